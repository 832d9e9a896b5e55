"""Remembers which questions were taken, across restarts and between processes that share a state folder.

One file each, and not a table: a question must be claimed at once, also while the warehouse is busy. The file is
empty once the question is answered.
"""

import logging
import time
from collections import deque
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

logger = logging.getLogger(__name__)

# Slack retries for minutes, or for a day where an app has delayed events on.
KEPT_SECONDS = 3 * 24 * 3600
_PRUNE_EVERY_SECONDS = 3600
_KEPT_IN_MEMORY = 1000


class Seen:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "slack-events"
        self._unwritten: deque[str] = deque(maxlen=_KEPT_IN_MEMORY)
        self._next_prune = time.monotonic()

    def path(self, key: str) -> Path:
        return self.folder / sha256(key.encode()).hexdigest()[:32]

    def claim(self, key: str) -> bool:
        """Mark a question as taken. Return True only for the first caller with this key, in any process."""
        if key in self._unwritten:
            return False
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self.folder.mkdir(exist_ok=True)
            self._prune()
            return _create(self.path(key))
        except OSError as error:
            # With a full disk the asker should still hear what is wrong.
            if not self._unwritten:
                logger.warning(
                    "slack bot: cannot write to %s (%s), so a restart may repeat an answer. Check `state_dir`.",
                    self.folder,
                    error.strerror,
                )
            self._unwritten.append(key)
            return True

    def _prune(self) -> None:
        if time.monotonic() < self._next_prune:
            return
        self._next_prune = time.monotonic() + _PRUNE_EVERY_SECONDS
        for path in self.folder.iterdir():
            with suppress(OSError):  # another process may be pruning too
                if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                    path.unlink()


def _create(path: Path) -> bool:
    try:
        path.touch(0o600, exist_ok=False)
    except FileExistsError:
        return False
    return True
