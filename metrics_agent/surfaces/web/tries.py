"""Limits how fast the token can be guessed."""

import threading
import time
from collections import deque
from collections.abc import Callable
from math import ceil

from cachetools import LRUCache

WINDOW_SECONDS = 60
WRONG_FROM_ONE_ADDRESS = 10
# A guesser may have many addresses, or make them up in X-Forwarded-For.
WRONG_FROM_ALL = 100
_TRUSTED_ADDRESSES = 256


class TooManyTriesError(Exception):
    def __init__(self, wait_seconds: int) -> None:
        super().__init__(f"Too many wrong tokens were tried. Try again in {wait_seconds} s.")
        self.headers = {"Retry-After": str(wait_seconds)}


class Tries:
    """Remembers the last minute's wrong tries. Refused ones are not kept, so the limits also bound its memory."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._wrong: deque[tuple[float, str]] = deque()
        # Addresses that have given the token. Others' wrong tries do not count against them.
        self._trusted: LRUCache[str, bool] = LRUCache(_TRUSTED_ADDRESSES)

    def count(self, address: str, *, is_right: bool) -> None:
        """Count a try, or raise if the address must wait. A right one must wait too, or the reply would tell it apart."""
        with self._lock:
            now = self._clock()
            while self._wrong and self._wrong[0][0] <= now - WINDOW_SECONDS:
                self._wrong.popleft()
            own = [at for at, each in self._wrong if each == address]
            if len(own) >= WRONG_FROM_ONE_ADDRESS:
                raise TooManyTriesError(ceil(own[0] + WINDOW_SECONDS - now))
            if len(self._wrong) >= WRONG_FROM_ALL and address not in self._trusted:
                raise TooManyTriesError(ceil(self._wrong[-WRONG_FROM_ALL][0] + WINDOW_SECONDS - now))
            if is_right:
                self._trusted[address] = True
            else:
                self._wrong.append((now, address))
