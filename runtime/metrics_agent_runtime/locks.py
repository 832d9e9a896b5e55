"""Tools for state that threads share, which also work in a forked process."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Kept = TypeVar("Kept")


class Lock:
    """A reentrant lock that starts out free in a forked process, where the thread that held it does not exist."""

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}
        self._held = threading.local()

    def __enter__(self) -> None:
        lock = self._by_process.setdefault(os.getpid(), threading.RLock())
        lock.acquire()
        # The holder may itself fork, and must then release the lock that it took.
        vars(self._held).setdefault("locks", []).append(lock)

    def __exit__(self, *_: object) -> None:
        self._held.locks.pop().release()


class Recent(Generic[Kept]):
    """A cache of the `most` recently used values."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, Lock()
        self._values: dict[Hashable, Kept] = {}

    def get(self, key: Hashable) -> Kept | None:
        with self._lock:
            return self.put(key, self._values[key]) if key in self._values else None

    def get_or_make(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """Return the key's value, making it if there is none. A slow `make` holds up no other thread."""
        with self._lock:
            if key in self._values:
                return self.put(key, self._values[key])
        made = make()
        with self._lock:
            return self.put(key, self._values.get(key, made))

    def put(self, key: Hashable, value: Kept) -> Kept:
        with self._lock:
            self._values.pop(key, None)
            self._values[key] = value
            if len(self._values) > self._most:
                del self._values[next(iter(self._values))]
        return value

    def pop(self, key: Hashable) -> Kept | None:
        with self._lock:
            return self._values.pop(key, None)
