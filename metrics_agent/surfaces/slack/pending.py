"""Keeps a question on disk from its acknowledgement until its answer, since Slack will not send it again.

The process that is answering holds a lock on the file. The system releases it if that process is killed.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TypeVar

import msgspec

from metrics_agent.surfaces.slack.events import Question
from reports.delivery.slack import SlackNotPosted

T = TypeVar("T")

_MENTION_SECONDS = 24 * 3600
# Slack takes an answer through a response_url for this long.
_COMMAND_SECONDS = 1800


class Asked(msgspec.Struct):
    question: Question
    # The day from which "yesterday" counts, and the time in seconds since 1970.
    day: date
    at: float

    @property
    def is_too_old(self) -> bool:
        return abs(time.time() - self.at) > (_COMMAND_SECONDS if self.question.response_url else _MENTION_SECONDS)


class Pending:
    """A question that this process is to answer. Without a file, as on a full disk, it is in memory only."""

    def __init__(self, asked: Asked, descriptor: int | None) -> None:
        self.asked, self._descriptor = asked, descriptor
        self._has_posted = False

    @classmethod
    def keep(cls, asked: Asked, path: Path) -> "Pending":
        try:
            pending = cls(asked, _open_locked(path))
        except OSError:
            return cls(asked, None)
        pending._store(msgspec.json.encode(asked))
        return pending

    def post(self, send: Callable[[], T]) -> T:
        """Send one message of the answer. The question is erased first, so that a kill cannot lead to a second answer.

        It is stored again if Slack certainly has nothing of the answer.
        """
        self.erase()
        try:
            posted = send()
        except SlackNotPosted:
            if not self._has_posted:
                self._store(msgspec.json.encode(self.asked))
            raise
        self._has_posted = True
        return posted

    def erase(self) -> None:
        self._store(b"")

    def release(self) -> None:
        """Let go of the file. Unless it was erased, the question is taken up again later."""
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _store(self, content: bytes) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.ftruncate(self._descriptor, 0)
                os.pwrite(self._descriptor, content, 0)


def left_unanswered(folder: Path) -> Iterator[Pending]:
    """Yield the stored questions that no process is answering, oldest first. Erase those that are too old."""
    try:
        paths = sorted((path for path in folder.iterdir() if path.stat().st_size), key=os.path.getmtime)
    except OSError:  # nothing was ever asked, or another process is pruning
        return
    for path in paths:
        with suppress(OSError):
            if pending := _take_over(_open_locked(path)):
                yield pending


def _take_over(descriptor: int) -> Pending | None:
    # It is empty if it was answered just now.
    with suppress(msgspec.DecodeError):
        asked = msgspec.json.decode(os.pread(descriptor, os.fstat(descriptor).st_size, 0), type=Asked)
        if not asked.is_too_old:
            # Another process's monotonic time means nothing here.
            asked.question = replace(asked.question, received_at=time.monotonic())
            return Pending(asked, descriptor)
    os.ftruncate(descriptor, 0)
    os.close(descriptor)
    return None


def _open_locked(path: Path) -> int:
    descriptor = os.open(path, os.O_RDWR)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
