"""Finds the repository to report on, and the key under which its history is kept."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from collectors.beads.workspace import find_beads_dir
from collectors.common.git_remotes import normalise_remote
from collectors.common.reading import SourceError
from collectors.common.values import file_name, utf8
from collectors.git.commands import checkout_of, common_dir, git, main_checkout

_ID_FILE = "metrics-agent-id"
FOLDER_KEY = "folder:"
CHECKOUT_KEY = "git:"


@dataclass(frozen=True)
class Repository:
    root: Path
    beads_dir: Path
    name: str
    # Preferred key first. History stored under a later one is moved to it, so adding a name or a remote loses nothing.
    keys: tuple[str, ...]
    # Empty unless the tracker is in a folder of a larger repository.
    folder_in_checkout: str
    # host/owner/name, and owner/name as configured or else as in the remote.
    remote: str | None
    github: str | None
    # Globs of other folders in which agents work on it.
    folders: tuple[str, ...]
    # host/owner/name before a rename or a transfer.
    former_remotes: tuple[str, ...] = ()
    # Known only from other machines' exports. Its paths are theirs, and it is not collected here.
    is_elsewhere: bool = False
    # If `is_elsewhere`: whether any of those machines collects its pull requests, and which of them have telemetry.
    has_pulls_elsewhere: bool = False
    telemetry_from: tuple[str, ...] = ()
    # The paths in `repos:` that lead to it.
    listed_as: tuple[str, ...] = ()
    # It is listed, but its folder is gone or empty. Nothing may be read or written there.
    is_missing: bool = False

    @property
    def key(self) -> str:
        return self.keys[0]

    @property
    def is_here(self) -> bool:
        """Whether its folder can be read on this machine."""
        return not (self.is_elsewhere or self.is_missing)

    @property
    def github_key(self) -> str:
        """The GitHub name in lower case, as the warehouse stores it."""
        return (self.github or "").lower()


def find_root(start: Path) -> Path:
    """Return the nearest folder with `.beads` or `.git`.

    In a linked worktree, return the same folder in the main checkout.
    """
    start = start.resolve()
    home = Path.home().resolve()
    for folder in (start, *start.parents):
        # bd keeps its own settings in ~/.beads, which does not make the home folder a repository.
        if (folder / ".git").exists() or ((folder / ".beads").is_dir() and (folder == start or folder != home)):
            break
    else:
        return start
    if checkout := checkout_of(folder):
        in_main = main_checkout(checkout) / folder.relative_to(checkout)
        if (in_main / ".beads").is_dir() or not (folder / ".beads").is_dir():
            return in_main
    return folder


def open_repository(
    root: Path,
    name: str | None = None,
    github: str | None = None,
    folders: tuple[str, ...] = (),
    former_remotes: tuple[str, ...] = (),
) -> Repository:
    keys = [name] if name else []
    former = tuple(normalise_remote(each) or each.strip("/").removesuffix(".git").lower() for each in former_remotes)
    shown, folder, remote = root.name, "", None
    if checkout := checkout_of(root):
        # Two trackers in one repository must not share a key.
        folder = "" if root == checkout else root.relative_to(checkout).as_posix()
        inner = folder and f"//{folder}"
        remote = _remote(checkout)
        stored_id = _stored_id(checkout, create=not (name or remote))
        keys += [key + inner for key in (remote, *former, stored_id) if key]
        shown = remote.rpartition("/")[2] if remote and not inner else shown
    keys.append(FOLDER_KEY + root.name)
    github = github or (remote.partition("/")[2] if remote and remote.count("/") == 2 else None)
    return Repository(
        root,
        find_beads_dir(root),
        utf8(name or shown),
        tuple(map(file_name, keys)),
        folder,
        remote,
        github,
        folders,
        former,
    )


def folder_name(key: str, root: Path) -> str:
    """Return a safe name for the default state folder."""
    # Outside git, only its path tells a folder from another of the same name.
    unique = os.fsencode(root) if key.startswith(FOLDER_KEY) else key.encode()
    readable = re.sub(r"[^A-Za-z0-9]+", "-", key).strip("-")[-40:]
    return f"{readable}-{hashlib.sha256(unique).hexdigest()[:8]}"


def _remote(checkout: Path) -> str | None:
    try:
        listing = git(checkout, "config", "--local", "--get-regexp", r"^remote\..*\.url$")
    except SourceError:
        return None
    urls = {name: url for name, _, url in (line.partition(" ") for line in listing.splitlines())}
    return normalise_remote(utf8(urls.get("remote.origin.url") or urls[min(urls)]))


def _stored_id(checkout: Path, *, create: bool) -> str | None:
    path = common_dir(checkout) / _ID_FILE
    if create and not path.exists():
        draft = path.with_name(f"{_ID_FILE}.{os.urandom(4).hex()}")
        with suppress(OSError):
            draft.write_text(os.urandom(8).hex())
            try:
                path.hardlink_to(draft)  # of two first runs at once, one wins and both read its id
            finally:
                draft.unlink()
    with suppress(OSError):
        return f"{CHECKOUT_KEY}{path.read_text().strip()}"
    return None
