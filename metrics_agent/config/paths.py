"""Resolves the paths and globs that a configuration file holds."""

import os
from pathlib import Path

from collectors.common.folders import matching
from metrics_agent.errors import ConfigError


def resolve(folder: Path, written: str) -> Path:
    """Expand `~`, and resolve a relative path against `folder`."""
    return Path(os.path.normpath(folder / os.path.expanduser(written)))  # noqa: PTH111 - Path's raises on ~unknown


def expand(folder: Path, pattern: str) -> list[Path]:
    """Return the existing paths that match a path or a glob."""
    import glob

    if (literal := resolve(folder, pattern)).exists():
        return [literal]
    found = glob.glob(os.path.expanduser(pattern), root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH111, PTH207
    return sorted(resolve(folder, match) for match in found)


def search(folder: Path, pattern: str) -> list[str]:
    """Return what `expand` does, and also the folders that hid matches, marked as `collectors.common.folders` says."""
    if os.path.lexists(literal := resolve(folder, pattern)):
        return [str(literal)]
    return matching(folder, os.path.expanduser(pattern))  # noqa: PTH111


def existing_folder(path: Path, setting: str) -> Path:
    if not path.is_dir():
        raise ConfigError(f"{setting}: there is no folder {path}. Check the path.")
    return path
