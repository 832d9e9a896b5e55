"""The connection to the provider."""

import socket
import ssl
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_CONNECT_SECONDS = 30
# These describe one connection or one framing of the body, so each side gets its own (RFC 9110, 7.6.1).
_NOT_PASSED_ON = {
    *("connection", "keep-alive", "proxy-connection", "proxy-authenticate", "proxy-authorization", "upgrade"),
    *("te", "trailer", "transfer-encoding", "content-length", "expect", "host"),
}
Headers = list[tuple[str, str]]


def end_to_end(headers: Headers) -> Headers:
    """Return the headers that a proxy passes on."""
    connection = ",".join(value for name, value in headers if name.lower() == "connection")
    dropped = _NOT_PASSED_ON | {name.strip().lower() for name in connection.split(",")}
    return [(name, value) for name, value in headers if name.lower() not in dropped]


class Upstream:
    """The provider's address. Raises ValueError for one that is unusable, or that would expose credentials."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.query:
            raise ValueError("--upstream must look like https://host/path, with no password or query.")
        self.url, self.host, self.path = url, parts.hostname, parts.path.rstrip("/")
        self.port = parts.port or (443 if parts.scheme == "https" else 80)
        self.is_local = self.host in LOOPBACK_NAMES
        if parts.scheme == "http" and not self.is_local:
            raise ValueError("--upstream must use https, or your key would leave this machine unencrypted.")
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None

    def connection(self) -> HTTPConnection:
        """Return a new connection, through `HTTPS_PROXY` if that applies."""
        if self._tls is None:
            return HTTPConnection(self.host, self.port, _CONNECT_SECONDS)
        address = None if self.is_local or proxy_bypass(self.host) else getproxies().get("https")
        if not address:
            return HTTPSConnection(self.host, self.port, timeout=_CONNECT_SECONDS, context=self._tls)
        via = urlsplit(address if "://" in address else f"http://{address}")
        login = b64encode(unquote(f"{via.username}:{via.password or ''}").encode()).decode()
        connection = HTTPSConnection(via.hostname or "", via.port or 80, timeout=_CONNECT_SECONDS, context=self._tls)
        connection.set_tunnel(self.host, self.port, {"Proxy-Authorization": f"Basic {login}"} if via.username else {})
        return connection


class UpstreamCall:
    """The attempts that are made for one request of a client. Another thread may `cancel` them."""

    def __init__(self, upstream: Upstream, method: str, path: str) -> None:
        self._upstream, self._method, self._path = upstream, method, upstream.path + path
        self._socket: socket.socket | None = None
        self._response: HTTPResponse | None = None
        self.is_cancelled = False

    def send(self, headers: Iterable[tuple[str, str]], body: bytes) -> HTTPResponse:
        """End any earlier attempt, send the request, and return as soon as the response's headers are in."""
        self.close()
        connection = self._upstream.connection()
        connection.connect()
        self._socket = connection.sock
        # A model may be silent for many minutes. The client has its own limit, and its leaving ends the call.
        connection.sock.settimeout(None)
        if self.is_cancelled:
            raise ConnectionAbortedError
        connection.putrequest(self._method, self._path, skip_accept_encoding=True)
        for name, value in headers:
            connection.putheader(name, value)
        if body or self._method in ("POST", "PUT", "PATCH"):
            connection.putheader("Content-Length", str(len(body)))
        # A provider may answer and hang up before it has read the whole body, as with a 413.
        with suppress(BrokenPipeError, ConnectionResetError):
            connection.endheaders(body)
        self._response = connection.getresponse()
        return self._response

    def cancel(self) -> None:
        """Hang up on the provider, which stops its work and wakes the thread that waits for it."""
        self.is_cancelled = True
        if self._socket:
            with suppress(OSError):
                # A TLS socket's own method would drop its state while the other thread uses it.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        for opened in (self._response, self._socket):
            if opened:
                opened.close()
