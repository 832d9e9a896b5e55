"""The HTTP server. It passes each request on to the provider, and each piece of the response back as it arrives."""

import json
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from http.client import HTTPException, HTTPResponse, IncompleteRead
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from metrics_agent_runtime.proxy import incoming
from metrics_agent_runtime.proxy.incoming import ProxyError
from metrics_agent_runtime.proxy.trimming import TrimmedCall, logger
from metrics_agent_runtime.proxy.upstream import Headers, Upstream, UpstreamCall, end_to_end
from metrics_agent_runtime.runtime import Runtime

_PIECE_BYTES = 65536


class ProxyServer(ThreadingHTTPServer):
    """Serves on a socket that is already listening, with a thread for each request."""

    def __init__(self, listener: socket.socket, upstream: Upstream, runtime: Runtime) -> None:
        host, port = listener.getsockname()
        super().__init__((host, port), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.upstream, self.runtime = listener, upstream, runtime
        self.url = f"http://{host}:{port}"

    def handle_error(self, *_: Any) -> None:
        """Log only the exception's type, since a traceback can quote a header."""
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            logger.error("A request failed, after %s", type(sys.exception()).__name__)


class _Handler(BaseHTTPRequestHandler):
    """Serves one request on each connection, so that the connection's end always means that the client has left."""

    server: ProxyServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60  # for the client to send its request

    def _serve(self) -> None:
        try:
            incoming.check(self.path, self.headers)
            self._pass_on(incoming.read_body(self.rfile, self.headers))
        except ProxyError as error:
            self._send_error(error)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def _pass_on(self, body: bytes) -> None:
        is_message = self.command == "POST" and self.path.partition("?")[0].endswith("/v1/messages")
        trimmed = TrimmedCall(self.server.runtime, body, self.headers) if is_message else None
        with closing(UpstreamCall(self.server.upstream, self.command, self.path)) as call:
            self.connection.settimeout(None)
            threading.Thread(target=self._cancel_when_client_leaves, args=(call,), daemon=True).start()
            try:
                response = self._send(call, trimmed, body)
                self._relay(response, trimmed)
            except (OSError, HTTPException) as error:
                # The body's end mark is not sent, so the client sees that the response is incomplete.
                if not call.is_cancelled:
                    logger.warning("A response was cut off, after %s", type(error).__name__)
            finally:
                if trimmed:
                    trimmed.finish()

    def _send(self, call: UpstreamCall, trimmed: TrimmedCall | None, body: bytes) -> HTTPResponse:
        headers = end_to_end(self.headers.items())
        try:
            return trimmed.send(call, headers) if trimmed else call.send(headers, body)
        except (OSError, HTTPException) as error:
            if call.is_cancelled:
                raise
            cause = getattr(error, "strerror", None) or type(error).__name__
            message = f"No answer from {self.server.upstream.url} ({cause}). Check the network and --upstream."
            raise ProxyError(502, message) from None

    def _relay(self, response: HTTPResponse, trimmed: TrimmedCall | None) -> None:
        headers = end_to_end(response.getheaders())
        if self.command == "HEAD" or response.status in (204, 304):
            self._start(response.status, headers)
            return
        self._start(response.status, [*headers, ("Transfer-Encoding", "chunked")])
        for piece in _pieces(response):
            if trimmed:
                trimmed.observe(piece)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        if trimmed:
            trimmed.finish()
        self.wfile.write(b"0\r\n\r\n")

    def _cancel_when_client_leaves(self, call: UpstreamCall) -> None:
        self._discard_input()
        call.cancel()

    def _send_error(self, error: ProxyError) -> None:
        logger.warning("%s %s", error.status, error)
        body = json.dumps(error.body()).encode()
        self._start(error.status, [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
        self.wfile.write(body)
        # Closing with a body unread would reset the connection, and the client would never see the error.
        self.connection.shutdown(socket.SHUT_WR)
        self._discard_input()

    def _start(self, status: int, headers: Headers) -> None:
        self.send_response_only(status)
        for name, value in [*headers, ("Connection", "close")]:
            self.send_header(name, value)
        self.end_headers()

    def _discard_input(self) -> None:
        """Read until the client closes its connection."""
        with suppress(OSError):
            while self.connection.recv(_PIECE_BYTES):
                pass

    def log_message(self, *_: Any) -> None:
        """Log no request line, since a query can hold a key."""


def _pieces(response: HTTPResponse) -> Iterator[bytes]:
    """Yield the body as it arrives, and raise if it ends early."""
    while piece := response.read1(_PIECE_BYTES):
        yield piece
    if response.length:
        raise IncompleteRead(b"", response.length)
