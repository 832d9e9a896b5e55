"""Reads what a session's files have gained since the last hook, and adds it to the tally."""

import json
import os
import zlib
from typing import Any

from metrics_agent.guard.settings import Settings
from metrics_agent.guard.store import Store
from metrics_agent.guard.thread import Thread

_CHECKED_BYTES = 512
_BAD_SHAPE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
# A subagent that has written nothing for this long has no part in what the session is doing.
_IDLE_SECONDS = 600


def catch_up(store: Store, settings: Settings, agent: str, session_id: str, transcript: str | None) -> list[Thread]:
    """Return the session's own thread, and then those of its active subagents.

    Files are read without a lock. Hooks that run at once may read the same lines, which the tally counts once.
    """
    layout: Any = __import__(f"metrics_agent.guard.{agent}", fromlist=["files"])
    session, threads, grown = f"{agent}:{session_id}", [], []
    paths = layout.files(transcript, session_id, lambda path: _header(store, layout, path))
    store.db.commit()
    statuses = {path: os.stat(path) for path in paths if os.path.exists(path)}
    newest = max((status.st_mtime for status in statuses.values()), default=0)
    for path, status in statuses.items():
        signature = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}"
        cursor = store.note("cursor", path) or {}
        has_changed = cursor.get("signature") != signature
        if not has_changed and path != paths[0] and status.st_mtime < newest - _IDLE_SECONDS:
            continue
        with open(path, "rb") as file:
            if not cursor or _checksum(file, cursor["offset"]) != cursor["checksum"]:
                cursor = {"offset": 0}
            state = store.note("state", path) if cursor["offset"] else None
            threads.append(thread := layout.Reader(state or {}, session_id, settings.values["tools"]))
            if has_changed:
                offset = _feed(thread, file, cursor["offset"] if state else 0)
                cursor = {"signature": signature, "offset": offset, "checksum": _checksum(file, offset)}
                grown.append((path, cursor, thread, [settings.cost(call) for call in thread.calls]))
    for path, cursor, thread, costs in grown:
        store.lock()
        for call, usd in zip(thread.calls, costs, strict=True):
            thread.note_cost(call, usd)
            if usd is None:
                store.set_note("unpriced", session, call.price_key[0] or "an unnamed model")
            else:
                store.add_call(session, call, usd, thread.task_at(call.at) or threads[0].task_at(call.at))
        store.set_note("cursor", path, cursor)
        store.set_note("state", path, thread.state)
    store.db.commit()
    return threads


def _feed(thread: Thread, file: Any, offset: int) -> int:
    """Give the thread each whole line from the offset on, and return where they end."""
    file.seek(offset)
    for line in file:
        try:  # noqa: SIM105 - importing contextlib takes time
            thread.feed(line)
        except _BAD_SHAPE:
            pass  # a collection reports it
        # A last line may be half written, so it is read again.
        offset += len(line) if line.endswith(b"\n") else 0
    return offset


def _checksum(file: Any, offset: int) -> int:
    length = min(offset, _CHECKED_BYTES)
    return zlib.crc32(os.pread(file.fileno(), length, offset - length))


def _header(store: Store, layout: Any, path: str) -> list[Any]:
    """Return the thread and the parent of a file. Each file is opened once."""
    found: list[Any] | None = store.note("header", path)
    if found is None:
        try:
            with open(path, "rb") as file:
                found = layout.header(json.loads(file.readline()))
        except (OSError, *_BAD_SHAPE):
            return [None, None]
        store.set_note("header", path, found)
    return found or [None, None]
