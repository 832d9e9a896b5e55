"""A folder of small JSON files, which keeps the most recently written. Several processes may share it."""

import json
import os
import uuid
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

_MAX_FILES = 10_000
_PRUNE_EVERY = 1000


def fingerprint(*parts: object) -> str:
    """Return a hash that, unlike Python's own, is the same in every process."""
    return sha256(ascii(parts).encode()).hexdigest()[:32]


class Folder:
    """Each file is named by a `fingerprint`. With no path, or one that cannot be used, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._new_files = path, 0

    def read(self, key: str) -> Any:
        """Return what was written under the key, or None."""
        try:
            return json.loads((self.path / key).read_bytes()) if self.path else None
        except (OSError, ValueError):
            return None

    def write(self, key: str, value: Any) -> None:
        if self.path is None:
            return
        draft = self.path / uuid.uuid4().hex
        with suppress(OSError):
            self.path.mkdir(parents=True, exist_ok=True)
            self._new_files += not (self.path / key).exists()
            draft.write_text(json.dumps(value), encoding="utf-8")
            draft.replace(self.path / key)
        if self._new_files >= _PRUNE_EVERY:
            self._new_files = 0
            self.prune()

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
