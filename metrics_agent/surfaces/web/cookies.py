"""The browsers that are signed in. Each has an empty file in the state folder, so a restart changes nothing."""

import hashlib
import hmac
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fastapi import Request, Response

from metrics_agent.errors import MetricsError

SIGNED_IN_SECONDS = 30 * 24 * 3600


class Cookies:
    def __init__(self, state_dir: Path, token: str) -> None:
        self._folder = state_dir / "sign-ins"
        self._token = token

    def is_valid(self, request: Request) -> bool:
        cookie = request.cookies.get(self._name(request))
        return cookie is not None and _is_current(self._file(cookie))

    def give(self, request: Request, response: Response) -> None:
        """Sign the browser in, in place of any sign-in that it had, and forget those that have run out."""
        cookie = secrets.token_urlsafe(32)
        with self._writing():
            self._forget(request)
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            for file in self._folder.iterdir():
                if not _is_current(file):
                    file.unlink(missing_ok=True)
            self._file(cookie).touch()
        is_secure = request.headers.get("Origin", "").startswith("https:")
        name = self._name(request)
        response.set_cookie(name, cookie, SIGNED_IN_SECONDS, httponly=True, samesite="lax", secure=is_secure)

    def end(self, request: Request, response: Response) -> None:
        """Sign the browser out. No copy of its cookie works afterwards."""
        with self._writing():
            self._forget(request)
        response.delete_cookie(self._name(request))

    def _forget(self, request: Request) -> None:
        if cookie := request.cookies.get(self._name(request)):
            self._file(cookie).unlink(missing_ok=True)

    def _name(self, request: Request) -> str:
        """Return a name that is this console's alone, since a browser keeps one set of cookies for all ports of a host."""
        _, port = request.scope.get("server") or (None, None)
        return f"metrics_agent_{port}_{hashlib.sha256(os.fsencode(self._folder)).hexdigest()[:8]}"

    def _file(self, cookie: str) -> Path:
        """Return the cookie's file. Its name does not give the cookie away, and changes with the token."""
        return self._folder / hmac.new(self._token.encode(), cookie.encode(errors="replace"), "sha256").hexdigest()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MetricsError(
                f"Cannot keep sign-ins in {self._folder}: {error.strerror}. Set `state_dir` to a folder you may write to."
            ) from error


def _is_current(file: Path) -> bool:
    with suppress(OSError):
        return time.time() - file.stat().st_mtime < SIGNED_IN_SECONDS
    return False
