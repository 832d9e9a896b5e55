"""Resolves the paths and globs that a configuration file holds."""

import os
from pathlib import Path

from collectors.common.folders import matching
from metrics_agent.errors import ConfigError


def resolve(folder: Path, written: str) -> Path:
    """Expand `~`, and resolve a relative path against `folder`."""
    return Path(os.path.normpath(folder / os.path.expanduser(written)))  # noqa: PTH111 - Path's raises on ~unknown


def search(folder: Path, pattern: str) -> list[str]:
    """Return the paths that match a path or a glob, and the folders that hid matches, as `matching` marks them."""
    if os.path.lexists(literal := resolve(folder, pattern)):
        return [str(literal)]
    return matching(folder, os.path.expanduser(pattern))  # noqa: PTH111


def existing_folder(path: Path, setting: str) -> Path:
    if not path.is_dir():
        raise ConfigError(f"{setting}: there is no folder {path}. Check the path.")
    return path
