"""Paths as a configuration writes them."""

import os
from pathlib import Path

from metrics_agent.errors import ConfigError


def resolve(folder: Path, written: str) -> Path:
    """`~` expands, and a relative path starts at the file."""
    return Path(os.path.normpath(folder / os.path.expanduser(written)))  # noqa: PTH111 - Path's raises on ~unknown


def expand(folder: Path, pattern: str) -> list[Path]:
    """The existing paths that a path or glob stands for."""
    import glob

    if (literal := resolve(folder, pattern)).exists():
        return [literal]
    found = glob.glob(os.path.expanduser(pattern), root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH111, PTH207
    return sorted(resolve(folder, match) for match in found)


def existing_folder(path: Path, setting: str) -> Path:
    if not path.is_dir():
        raise ConfigError(f"{setting}: there is no folder {path}. Check the path.")
    return path
