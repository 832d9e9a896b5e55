"""Bounds the work that `serve` does at once. Each computation opens an engine of its own, so this bounds its memory."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# DuckDB spreads a query over the cores, so more at once would add memory and little speed.
AT_ONCE = 2
# Requests that are being answered or wait for their turn. Each holds a thread of the web server.
MOST_REQUESTS = 64
RETRY_AFTER_SECONDS = 10


class BusyError(Exception):
    """The queue is full."""


class WorkQueue:
    """Runs computations in the order of their arrival, `AT_ONCE` at a time."""

    def __init__(self) -> None:
        self._thread = threading.local()
        self._pool = ThreadPoolExecutor(AT_ONCE, "work", setattr, (self._thread, "is_worker", True))
        self._lock = threading.Lock()
        self._shared: dict[Hashable, Future[Any]] = {}
        self.requests = 0

    def share(self, key: Hashable, compute: Callable[[], T], *, may_refuse: bool = True) -> T:
        """Wait for the computation's turn, and return its result. Calls with one key that overlap share it.

        Raise `BusyError` if the queue is full. A caller with a bounded queue of its own turns `may_refuse` off.
        """
        # A part of a computation has its turn already, and would wait for itself.
        if hasattr(self._thread, "is_worker"):
            return compute()
        with self._lock:
            if may_refuse and self.requests >= MOST_REQUESTS:
                raise BusyError(f"Too many requests are waiting. Ask again in {RETRY_AFTER_SECONDS} seconds.")
            if key not in self._shared or self._shared[key].done():
                self._shared[key] = self._pool.submit(compute)
            future: Future[T] = self._shared[key]
            self.requests += 1
        try:
            return future.result()
        finally:
            with self._lock:
                self.requests -= 1
                if self._shared.get(key) is future:
                    del self._shared[key]

    def change(self, write: Callable[[], T]) -> T:
        """Make a change in its turn. Later requests share no computation that began before it."""
        try:
            return self.share(object(), write)
        finally:
            with self._lock:
                self._shared.clear()
