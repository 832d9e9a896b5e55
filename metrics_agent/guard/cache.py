"""Small JSON files in the user's cache folder, which can be found without reading the configuration."""

import json
import os
import zlib
from typing import Any


def folder() -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "metrics-agent", "guard")


def path_of(kind: str, key: object) -> str:
    return os.path.join(folder(), f"{kind}-{zlib.crc32(ascii(key).encode()):08x}.json")


def read(path: str) -> dict[str, Any]:
    """Return the file's object, which is empty if the file is missing or damaged."""
    try:
        with open(path, "rb") as file:
            value = json.load(file)
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def write(path: str, value: dict[str, Any]) -> bool:
    """Replace the file in one step, and return whether that worked."""
    try:
        os.makedirs(folder(), 0o700, exist_ok=True)
        with open(partial := f"{path}.{os.getpid()}", "w") as file:
            json.dump(value, file)
        os.replace(partial, path)
    except OSError:
        return False
    return True
