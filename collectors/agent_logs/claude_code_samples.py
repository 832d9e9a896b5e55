"""The file in which the status line keeps Claude Code's limits until they are collected.

It is in Claude Code's own folder, so each login has its own, and the status line needs no configuration.
The status line runs several times a second, so this module imports only the standard library.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

# The newest samples, and the ones before them.
SAMPLE_FILES = ("metrics-agent/limits.samples", "metrics-agent/limits.old.samples")
MAX_FILE_BYTES = 1 << 20
_TAIL_BYTES = 128 << 10
_UNCHANGED_SECONDS = 60


def home_of(transcript: str) -> str:
    """Return Claude Code's folder, given a path in its `projects` folder. Empty for any other path."""
    return f"{transcript}/".rpartition("/projects/")[0]


def add_sample(home: Path, sample: dict[str, Any], transcript: str) -> None:
    """Append the sample, unless it says nothing new. A full file replaces the older one."""
    path, older = (home / name for name in SAMPLE_FILES)
    path.parent.mkdir(exist_ok=True)
    # Without O_NONBLOCK, a pipe in the file's place would make us wait.
    file = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o644)
    try:
        status = os.fstat(file)
        tail = os.pread(file, _TAIL_BYTES, max(0, status.st_size - _TAIL_BYTES))
        last = _last_sample(tail, sample["session_id"])
        if not last:
            # The session may have been idle for long. Its figures are no newer than its transcript.
            with suppress(OSError):
                sample["at"] = min(sample["at"], round(os.stat(transcript).st_mtime, 3))  # noqa: PTH116 - "" is no file
        if _is_news(sample, last):
            # One appending write: sessions cannot interleave, and a cancelled command leaves no half line.
            start = b"\n" if tail and not tail.endswith(b"\n") else b""
            os.write(file, start + json.dumps(sample).encode() + b"\n")
            if status.st_size > MAX_FILE_BYTES and os.path.samestat(status, path.stat()):
                path.replace(older)
    finally:
        os.close(file)


def _last_sample(tail: bytes, session_id: str) -> dict[str, Any]:
    wanted = json.dumps(session_id).encode()
    for line in reversed(tail.splitlines()):
        with suppress(ValueError, TypeError):
            if wanted in line:
                return dict(json.loads(line))
    return {}


def _is_news(sample: dict[str, Any], last: dict[str, Any]) -> bool:
    """Return whether the sample is worth keeping. An idle session is redrawn with the figures of its last answer."""
    if sample["limits"] != last.get("limits"):
        return True
    return bool(sample["api_ms"] != last.get("api_ms") and sample["at"] - last.get("at", 0) >= _UNCHANGED_SECONDS)
