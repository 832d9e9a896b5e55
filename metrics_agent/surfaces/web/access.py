"""Who may read, and who may write."""

import hmac
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from metrics_agent.surfaces.web.cookies import Cookies
from metrics_agent.surfaces.web.tries import TooManyTriesError, Tries

TOKEN_VARIABLE = "METRICS_AGENT_TOKEN"
SIGN_IN = "/console/sign-in"
SIGN_OUT = "/console/sign-out"
_OPEN_TO_ALL = ("/healthz", SIGN_IN, SIGN_OUT)
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Access:
    """Where the server listens, and its token."""

    host: str
    is_loopback: bool
    token: str | None
    public_url: str | None


class NotSignedInError(HTTPException):
    """A refusal that sends a browser to the sign-in."""


class Gate:
    """Checks each request, and knows who is signed in and who has been guessing."""

    def __init__(self, access: Access, state_dir: Path) -> None:
        self._access = access
        self._tries = Tries()
        self.cookies = Cookies(state_dir, access.token or "")

    def check(self, request: Request) -> None:
        """Raise an HTTP error if the request may not be answered. Otherwise set `request.state.is_signed_in`."""
        access, name, path = self._access, _host_name(request), request.scope["path"]
        is_local = access.is_loopback and name in (*_LOOPBACK_NAMES, access.host)
        is_public_name = name is not None and name == urlsplit(access.public_url or "").hostname
        # Another site's page can reach a loopback port by pointing its own name at it, but not with our Host header.
        if access.is_loopback and not is_local and not is_public_name:
            raise HTTPException(400, "The Host header names another site. To serve under that name, set `public_url`.")
        if self._is_foreign(request) and (is_write(request) or not is_page(path)):
            raise HTTPException(403, "Another site's page may not call this.")
        request.state.is_signed_in = False
        if access.token is None:
            if is_write(request):
                raise NotSignedInError(403, f"Changes need a token. Start `serve` with {TOKEN_VARIABLE} set.")
            return
        is_proxied = any(header in request.headers for header in ("Forwarded", "X-Forwarded-For"))
        needs_token = (is_write(request) or is_proxied or not is_local) and path not in _OPEN_TO_ALL
        try:
            # The cookie comes first, so that no guesser can lock out a browser that is signed in.
            request.state.is_signed_in = self.cookies.is_valid(request) or self._has_bearer_token(request)
        except TooManyTriesError as refusal:
            if needs_token:
                raise HTTPException(429, str(refusal), refusal.headers) from None
        if needs_token and not request.state.is_signed_in:
            raise NotSignedInError(
                401, f"Send `Authorization: Bearer` with {TOKEN_VARIABLE}.", {"WWW-Authenticate": "Bearer"}
            )

    def try_token(self, request: Request, given: str) -> bool:
        """Return whether it is the token. Raise `TooManyTriesError` if the client must wait to be told."""
        is_right = self._access.token is not None and _are_equal(given.strip(), self._access.token)
        self._tries.count(request.client.host if request.client else "", is_right=is_right)
        return is_right

    def _has_bearer_token(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self.try_token(request, given)

    def _is_foreign(self, request: Request) -> bool:
        """Return whether a browser sent the request from another site's page. Other clients send no such headers."""
        if site := request.headers.get("Sec-Fetch-Site"):
            return site not in ("same-origin", "none")
        origin = request.headers.get("Origin")
        own = {request.headers.get("Host"), urlsplit(self._access.public_url or "").netloc}
        return origin is not None and (origin.partition("://")[2] or origin) not in own


def is_write(request: Request) -> bool:
    return request.method not in ("GET", "HEAD")


def is_page(path: str) -> bool:
    return path == "/" or path.startswith("/console")


def _host_name(request: Request) -> str | None:
    try:
        return urlsplit(f"//{request.headers.get('Host', '')}").hostname
    except ValueError:
        return None


def _are_equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
