"""Runs slow work, such as embedding a list of tools, in a thread, so that no request waits for all of it."""

import atexit
import logging
import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Made = TypeVar("Made")

# A thread holds this during each step in native code. A fork or the interpreter's exit waits for the step to
# end, since a thread that is stopped in there leaves the child's locks taken, or aborts the process.
native_step = threading.RLock()
atexit.register(native_step.acquire)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=native_step.acquire, after_in_parent=native_step.release, after_in_child=native_step.release
    )


class Job(Generic[Made]):
    """Work that starts at once in a thread. If it fails, `failure` is logged, with the error in place of its `%s`."""

    def __init__(self, work: Callable[[], Made], failure: str) -> None:
        self._work, self._failure = work, failure
        self._made: Made | None = None
        self._has_ended = False
        self._start()

    def result(self, seconds: float | None = 0) -> Made | None:
        """Return what the work made, or None if it failed or needs longer than `seconds`. None waits to the end."""
        if not self._has_ended:
            if self._process != os.getpid():  # a fork has none of its parent's threads
                self._start()
            self._ended.wait(seconds)
        return self._made

    def _start(self) -> None:
        self._ended, self._process = threading.Event(), os.getpid()
        _running.add(self)
        threading.Thread(target=self._run, name="metrics-agent-runtime embeddings", daemon=True).start()

    def _run(self) -> None:
        try:
            self._made = self._work()
        except Exception as error:
            logging.getLogger("metrics_agent_runtime").warning(self._failure, error)
        self._has_ended = True
        _running.discard(self)
        self._ended.set()


_running: set[Job[Any]] = set()


def wait_for_all() -> None:
    for job in _running.copy():
        job.result(None)
