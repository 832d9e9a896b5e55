"""The command `metrics-agent-proxy`."""

import argparse
import logging
import os
import signal
import socket
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from metrics_agent_runtime.proxy.server import ProxyServer
from metrics_agent_runtime.proxy.trimming import logger
from metrics_agent_runtime.proxy.upstream import Upstream
from metrics_agent_runtime.runtime import DEFAULT_MODEL, Runtime

_ADDRESS = "127.0.0.1"


def default_store() -> Path:
    """Return the place where `metrics-agent init` looks for the proxy's store."""
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "metrics-agent-runtime/runtime.db").expanduser()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="metrics-agent-proxy",
        description="Trims the requests of Claude Code, or of any client of Anthropic's Messages API, on this machine.",
    )
    parser.add_argument("--port", type=int, default=8377, help="0 takes any free port (default: %(default)s)")
    # Never ANTHROPIC_BASE_URL, which names the proxy itself once it is in use.
    parser.add_argument(
        "--upstream",
        default="https://api.anthropic.com",
        metavar="URL",
        help="the provider, or your gateway (default: %(default)s)",
    )
    parser.add_argument(
        "--store", default=default_store(), metavar="FILE", help="the SQLite record (default: %(default)s)"
    )
    parser.add_argument("--keep-days", type=float, metavar="DAYS", help="delete older rows (default: keep all)")
    parser.add_argument("--shadow", action="store_true", help="record what would be done, and change nothing")
    parser.add_argument(
        "--embeddings",
        default=os.environ.get("METRICS_AGENT_RUNTIME_EMBEDDINGS", DEFAULT_MODEL),
        metavar="MODEL",
        help="a Hugging Face name or a folder, or '' to match by words (default: %(default)s)",
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    """Serve until interrupted or terminated."""
    parser = build_parser()
    options = parser.parse_args(arguments)
    try:
        upstream = Upstream(options.upstream)
        runtime = Runtime(
            options.store, embeddings=options.embeddings, shadow=options.shadow, keep_days=options.keep_days
        )
    except ValueError as error:
        parser.error(str(error))
    if upstream.is_local and upstream.port == options.port:
        parser.error("--upstream is the proxy itself. Give the provider's address, or another --port.")
    try:
        listener = socket.create_server((_ADDRESS, options.port))
    except (OSError, OverflowError) as error:
        parser.error(f"Cannot listen on port {options.port}: {error}. Choose another with --port.")

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), closing(runtime), ProxyServer(listener, upstream, runtime) as server:
        mode = " unchanged (shadow mode)" if options.shadow else ""
        logger.info("Passing requests on to %s%s, and recording in %s", upstream.url, mode, options.store)
        logger.info("Start Claude Code with ANTHROPIC_BASE_URL=%s", server.url)
        server.serve_forever()


if __name__ == "__main__":
    main()
