"""Stage 6: keeps one row for each request, without any message text.

Rows go to memory, and a thread writes them to the file, so trouble with the file never reaches a request.
"""

import atexit
import multiprocessing
import os
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from metrics_agent_runtime.database import COLUMNS, FORMAT, Database, Row, is_locked
from metrics_agent_runtime.record import RECENT_REQUESTS
from metrics_agent_runtime.warn import Warnings

MAX_PENDING = 10_000
# How long `close()` and the end of the process wait for another process to unlock the file.
PATIENCE_SECONDS = 5.0
_RETRY_SECONDS = 0.05
_BROKEN_RETRY_SECONDS = 1.0
_LONGEST_WAIT_SECONDS = 0.1
_FORK_WAIT_SECONDS = 2.0
_ROWS_AT_ONCE = 500
_REREAD_EVERY = 400
_PRUNE_EVERY_SECONDS = 3600
_WRITER = "metrics-agent-runtime"
_EMPTY_ROW: Row = dict.fromkeys(COLUMNS)


class Store:
    """The record of requests, in memory alone if it has no path. Any thread may use it."""

    def __init__(
        self, path: Path | None, keep_days: float | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        self.path, self._keep_days, self._clock = path, keep_days, clock
        self._database = Database(path) if path else None
        self._warnings = Warnings()
        self._own: dict[str, Row] = {}  # this process's latest rows
        self._stored: list[Row] = []  # the file's latest rows, when it was last read
        self._written_since_read, self._prune_at = 0, 0.0
        self._start_afresh(is_worker=multiprocessing.parent_process() is not None)
        with _stores_lock:
            _stores.add(self)
        self._read()

    def add(self, row: Mapping[str, Any]) -> None:
        whole = self._known_columns(row) | {"format": FORMAT}
        with self._changed:
            self._own[row["id"]] = whole
            if len(self._own) > RECENT_REQUESTS:
                del self._own[next(iter(self._own))]
            self._queue(whole)
        self._start_writer()
        if self._is_worker:  # a pool kills its workers without notice
            self._wait_until_written(row["id"])

    def update(self, request_id: str, changes: Mapping[str, Any]) -> None:
        """Change a row. While the file keeps up, the row is in it on return, for other programs to read."""
        known = self._known_columns(changes)
        with self._changed:
            row = (self._own.get(request_id) or self._pending.get(request_id) or {"id": request_id}) | known
            if request_id in self._own:
                self._own[request_id] = row
            self._queue(row)
        self._start_writer()
        self._wait_until_written(request_id)

    def latest(self, count: int) -> list[Row]:
        """Return the latest rows, newest first: those in the file now, and this process's, written yet or not."""
        self._read()
        return self.latest_in_memory(count)

    def latest_in_memory(self, count: int) -> list[Row]:
        """Return the latest rows without touching the file, so those of other processes may be behind."""
        with self._changed:
            rows = {row["id"]: row for row in self._stored} | self._own
        in_order = sorted(rows.values(), key=lambda row: row["requested_at"])
        return [_EMPTY_ROW | row for row in islice(reversed(in_order), count)]

    def outcomes(self) -> list[Row]:
        """Return the totals of the recent conversations in the file, or none if it cannot be read."""
        with self._file_lock, suppress(Exception):
            return self._database.outcomes() if self._database else []
        return []

    def close(self, patience_seconds: float | None = None) -> None:
        """Write the pending rows and close the file. A later row opens it again."""
        deadline = time.monotonic() + (PATIENCE_SECONDS if patience_seconds is None else patience_seconds)
        while self._pending:
            if error := self._write():
                if not is_locked(error) or time.monotonic() >= deadline:
                    self._warnings.once(
                        "unwritten", f"has not written {len(self._pending)} rows to {self.path}: {error}"
                    )
                    break
                time.sleep(_RETRY_SECONDS)
        with self._file_lock:
            self._close_file()

    def abandon(self) -> None:
        """Close the store of a runtime that was dropped. The garbage collector may call this in the middle of a write."""
        if threading.current_thread().name != _WRITER and not self._is_behind:
            self.close(patience_seconds=0)

    def _start_afresh(self, *, is_worker: bool) -> None:
        """Set what a forked process must not inherit: the locks, the writer, and the rows that its parent will write."""
        self._changed, self._file_lock = threading.Condition(), threading.RLock()
        self._pending: dict[str, Row] = {}
        self._is_worker, self._is_writing, self._is_behind, self._retry_at = is_worker, False, False, 0.0

    def _known_columns(self, row: Mapping[str, Any]) -> Row:
        for name in row.keys() - COLUMNS.keys():
            self._warnings.once(f"column {name}", f"does not record {name}, for which the store has no column")
        return {name: value for name, value in row.items() if name in COLUMNS}

    def _queue(self, row: Row) -> None:
        if not self._database:
            return
        self._pending[row["id"]] = row
        if len(self._pending) > MAX_PENDING:
            del self._pending[next(iter(self._pending))]
            self._warnings.once("overflow", f"is dropping its oldest rows: {MAX_PENDING:,} are waiting for {self.path}")

    def _start_writer(self) -> None:
        """See that a thread is writing the pending rows."""
        with self._changed:
            must_start = bool(self._pending) and not self._is_writing and time.monotonic() >= self._retry_at
            self._is_writing |= must_start
        if must_start:
            try:
                # Python waits for a thread that is no daemon, even in a `multiprocessing` child, which skips `atexit`.
                threading.Thread(target=self._write_behind, name=_WRITER, daemon=False).start()
            except RuntimeError:  # Python is exiting, or has no thread to spare
                self._is_writing = False
                self._write()

    def _wait_until_written(self, request_id: str) -> None:
        """Wait briefly for a row to be written, unless the file has been locked, broken or slow."""
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._is_behind or request_id not in self._pending, _LONGEST_WAIT_SECONDS
            ):
                self._is_behind = True

    def _write_behind(self) -> None:
        """Write until no row is pending. Wait for a locked file, and leave a broken one for a later request to try."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            error = self._write()
            if threading.main_thread().is_alive():
                deadline = time.monotonic() + PATIENCE_SECONDS
            gives_up = error is not None and (not is_locked(error) or time.monotonic() >= deadline)
            with self._changed:
                if gives_up or not self._pending:
                    self._is_writing = False
                    self._retry_at = time.monotonic() + _BROKEN_RETRY_SECONDS if gives_up else 0
                    return
            if error:
                time.sleep(_RETRY_SECONDS)

    def _write(self) -> Exception | None:
        """Write the oldest pending rows. If the file fails, they stay pending, and the error is returned."""
        assert self._database
        with self._file_lock:
            with self._changed:
                rows = list(islice(self._pending.values(), _ROWS_AT_ONCE))
            if not rows:
                return None
            started = time.monotonic()
            try:
                for refusal in self._database.write(rows):
                    self._warnings.once("refused", f"left a row out of {self.path}: {refusal}")
            except Exception as error:
                self._note_failure(error)
                return error
            self._note_written(rows, was_slow=time.monotonic() - started > _RETRY_SECONDS)
            self._tidy()
        return None

    def _note_written(self, rows: list[Row], *, was_slow: bool) -> None:
        self._written_since_read += len(rows)
        with self._changed:
            for row in rows:
                if self._pending.get(row["id"]) is row:  # or else it has changed since
                    del self._pending[row["id"]]
            self._is_behind = was_slow
            self._changed.notify_all()

    def _note_failure(self, error: Exception) -> None:
        if not is_locked(error):
            self._close_file()
            self._warnings.once("broken", f"cannot write to {self.path}: {error}. Requests are still trimmed.")
        with self._changed:
            self._is_behind = True
            self._changed.notify_all()

    def _tidy(self) -> None:
        """Now and then, delete expired rows and read what other processes have written."""
        assert self._database
        if self._keep_days is not None and (now := self._clock()) >= self._prune_at:
            with suppress(Exception):  # the next write tries again
                has_more = self._database.prune(now - self._keep_days * 86_400)
                self._prune_at = now if has_more else now + _PRUNE_EVERY_SECONDS
        if self._written_since_read >= _REREAD_EVERY:
            self._read()

    def _read(self) -> None:
        """Read the file's latest rows. If it cannot be read, those read before stand."""
        if self._database:
            with self._file_lock, suppress(Exception):
                self._written_since_read = 0
                self._stored = self._database.latest(RECENT_REQUESTS)

    def _close_file(self) -> None:
        if self._database:
            with suppress(Exception):
                self._database.close()


_stores: weakref.WeakSet[Store] = weakref.WeakSet()
_stores_lock = threading.RLock()
_paused: list[Store] = []
_never_closed: list[Database] = []


def _before_fork() -> None:
    """Close every file, because a child that inherits a connection believes that it holds its parent's file locks."""
    _stores_lock.acquire()
    for store in _stores:
        if store._file_lock.acquire(timeout=_FORK_WAIT_SECONDS):
            _paused.append(store)
            store._close_file()


def _after_fork_in_parent() -> None:
    while _paused:
        _paused.pop()._file_lock.release()
    _stores_lock.release()


def _after_fork_in_child() -> None:
    global _stores_lock
    _stores_lock = threading.RLock()
    for store in _stores:
        if store not in _paused and store._database:
            # The disk hung in the middle of a write. Even closing that connection could damage the parent's.
            _never_closed.append(store._database)
            store._database = Database(store._database.path)
        store._start_afresh(is_worker=True)
    _paused.clear()


@atexit.register
def _close_all() -> None:
    with _stores_lock:
        stores = list(_stores)
    for store in stores:
        store.close(patience_seconds=0)  # its writer has waited already


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
