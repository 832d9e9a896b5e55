"""A folder of small JSON files, which keeps the most recently written. Several processes may share it."""

import json
import os
import uuid
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from metrics_agent_runtime.warn import Warnings

_MAX_FILES = 10_000
_PRUNE_EVERY = 1000


def fingerprint(*parts: object) -> str:
    """Return a hash that, unlike Python's own, is the same in every process."""
    return sha256(ascii(parts).encode()).hexdigest()[:32]


class Folder:
    """Each file is named by a `fingerprint`. With no path, or one that cannot be used, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._new_files, self._warnings = path, 0, Warnings()

    def read(self, key: str) -> Any:
        """Return what was written under the key, or None."""
        try:
            return json.loads((self.path / key).read_bytes()) if self.path else None
        except (OSError, ValueError):
            return None

    def write(self, key: str, value: Any) -> None:
        self._write(json.dumps(value), key)
        if self._new_files >= _PRUNE_EVERY:
            self._new_files = 0
            self.prune()

    def is_writable(self) -> bool:
        """Return whether a file can be written now. Only a try tells, as the disk may be full."""
        return self._write("{}", key=None)

    def _write(self, content: str, key: str | None) -> bool:
        """Write a draft and give it the name `key`, or with None throw it away. Return whether that worked."""
        if self.path is None:
            return False
        draft = self.path / uuid.uuid4().hex
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            draft.write_text(content, encoding="utf-8")
            if key:
                self._new_files += not (self.path / key).exists()
                draft.replace(self.path / key)
        except OSError as error:
            self._warnings.once("write", f"cannot write to {self.path}: {error}. A restart will forget its changes.")
            return False
        finally:
            with suppress(OSError):
                draft.unlink()
        return True

    def prune(self) -> list[str]:
        """Delete the oldest files beyond the limit, and return the keys of the others, oldest first."""
        dated = []
        with suppress(OSError):
            for entry in os.scandir(self.path) if self.path else ():
                if len(entry.name) == 32 and entry.name.isalnum():
                    with suppress(OSError):
                        dated.append((entry.stat().st_mtime_ns, entry.path))
        paths = [Path(path) for _, path in sorted(dated)]
        for path in paths[:-_MAX_FILES]:
            with suppress(OSError):
                path.unlink()
        return [path.name for path in paths[-_MAX_FILES:]]
