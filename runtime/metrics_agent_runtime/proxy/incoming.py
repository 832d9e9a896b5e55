"""Checks a client's request, and reads its body."""

import re
from email.message import Message
from io import BufferedIOBase

from metrics_agent_runtime.proxy.upstream import LOOPBACK_NAMES

# Twice the Messages API's own limit, so that the provider's answer to a large request reaches the client.
MAX_BODY_MB = 64
_MAX_LINE_BYTES = 1024
_ERROR_TYPES = {400: "invalid_request_error", 403: "permission_error", 413: "request_too_large"}


class ProxyError(Exception):
    """An error that the proxy answers itself. Its message never quotes the request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def body(self) -> dict[str, object]:
        """Return the error in the provider's format, which clients know how to show."""
        kind = _ERROR_TYPES.get(self.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": f"metrics-agent-proxy: {self}"}}


def check(path: str, headers: Message) -> None:
    """Raise unless the request comes from a program on this machine.

    A web page can reach loopback too, directly or through a host name of its own that resolves to it.
    """
    host = re.sub(r":\d+$", "", headers.get("Host", "")).strip("[]").lower()
    if host not in LOOPBACK_NAMES:
        raise ProxyError(403, "Only this machine is served. Use 127.0.0.1 or localhost in the base URL.")
    if "Origin" in headers or headers.get("Sec-Fetch-Site", "none") != "none":
        raise ProxyError(403, "Requests from web pages are refused.")
    if not re.fullmatch(r"/[!-~]*", path):
        raise ProxyError(400, "The path is not valid. Set ANTHROPIC_BASE_URL to this proxy, not HTTP_PROXY.")


def read_body(stream: BufferedIOBase, headers: Message) -> bytes:
    """Return the whole body, whether it has a length or comes in chunks."""
    if headers.get("Transfer-Encoding", "").lower() != "chunked":
        return _read(stream, headers.get("Content-Length", "0"), base=10, so_far=0)
    body = bytearray()
    while chunk := _read(stream, _line(stream).partition(";")[0], base=16, so_far=len(body)):
        body += chunk
        _line(stream)
    return bytes(body)


def _line(stream: BufferedIOBase) -> str:
    return stream.readline(_MAX_LINE_BYTES).decode("latin-1")


def _read(stream: BufferedIOBase, length: str, *, base: int, so_far: int) -> bytes:
    try:
        size = int(length, base)
    except ValueError:
        size = -1
    if size < 0:
        raise ProxyError(400, "The body's length is not a number of bytes. Check the client's Content-Length.")
    if so_far + size > MAX_BODY_MB * 2**20:
        raise ProxyError(413, f"The request is over the limit of {MAX_BODY_MB} MB. Send it to the provider directly.")
    content = stream.read(size)
    if len(content) < size:
        raise ProxyError(400, "The body ended before its stated length. Send it again.")
    return content
