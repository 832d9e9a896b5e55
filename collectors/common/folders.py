"""Searches folders. It follows symbolic links, and passes over nothing in silence.

A folder that cannot be listed, or a link that leads nowhere, is returned among the results with a final slash.
`raise_if_unreadable` gives the reason.
"""

import os
from collections import deque
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

_WILDCARDS = "*?["


def walk(folder: Path | str, suffixes: tuple[str, ...]) -> list[str]:
    """Return the files with these suffixes at any depth. A folder that does not exist has none."""
    found = []
    for parent, entries in _folders_below(str(folder)):
        if entries is None:
            found.append(_as_unreadable(parent))
        for entry in entries or ():
            if entry.name.endswith(suffixes) and not _is_folder(entry):
                found.append(entry.path)
    return found


def matching(folder: Path | str, pattern: str) -> list[str]:
    """Return the paths in a folder that match a glob, in which `**` stands for any depth."""
    found = [str(folder)]
    for part in Path(pattern).parts:
        found = [match for path in found for match in ([path] if is_unreadable(path) else _matching_part(path, part))]
    return sorted(found)


def is_glob(pattern: str) -> bool:
    return any(mark in pattern for mark in _WILDCARDS)


def is_unreadable(found: str) -> bool:
    return found.endswith("/") and found != "/"


def raise_if_unreadable(found: str) -> None:
    """Raise the `OSError` that kept a search out of this result, if one did."""
    if is_unreadable(found):
        os.scandir(found.rstrip("/")).close()


def is_broken_link(path: str) -> bool:
    return os.path.islink(path) and not os.path.exists(path)


def _matching_part(folder: str, part: str) -> list[str]:
    if part == "**":
        return [_as_unreadable(each) if entries is None else each for each, entries in _folders_below(folder)]
    if is_glob(part):
        entries = _entries(folder)
        if entries is None:
            return [_as_unreadable(folder)]
        return [entry.path for entry in entries if fnmatchcase(entry.name, part)]
    path = os.path.join(folder, part)
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return [_as_unreadable(folder)] if is_broken_link(folder) else []
    except OSError:
        pass  # it may exist, and reading it will say why that is not known
    return [path]


def _folders_below(top: str) -> Iterator[tuple[str, list[os.DirEntry[str]] | None]]:
    """Yield a folder and each one below it once, with its entries, or None if it cannot be listed."""
    real_top, seen = Path(os.path.realpath(top)), set()
    # Links wait until last, so that a folder which can be reached both ways goes by its own name.
    waiting = deque([(top, str(real_top))])
    while waiting:
        folder, real = waiting.popleft()
        # A link to a folder above the top would lead to everything beside it.
        if real in seen or (real != folder and Path(real) in real_top.parents):
            continue
        seen.add(real)
        yield folder, (entries := _entries(folder))
        for entry in entries or ():
            if entry.is_symlink():
                # If its target is missing, only its name can tell a link to a folder from one to a file.
                if _is_folder(entry) or (not Path(entry.name).suffix and is_broken_link(entry.path)):
                    waiting.append((entry.path, os.path.realpath(entry.path)))
            elif _is_folder(entry):
                waiting.appendleft((entry.path, f"{real}/{entry.name}"))


def _entries(folder: str) -> list[os.DirEntry[str]] | None:
    """Return what is in a folder, in order of name, or None if that cannot be known."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return None if is_broken_link(folder.rstrip("/")) else []
    except OSError:
        return None


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that cannot be followed
        return False


def _as_unreadable(folder: str) -> str:
    return f"{folder.rstrip('/')}/"
