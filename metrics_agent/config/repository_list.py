"""Turns `repos:` into distinct repositories. Worktrees and clones of one count once."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from collectors.git.commands import checkout_of, common_dir
from metrics_agent.config.model import RepoSettings
from metrics_agent.config.paths import resolve, search
from metrics_agent.config.repository import FOLDER_KEY, Repository, find_root, open_repository
from metrics_agent.errors import ConfigError

# Starts the key under which several repositories' joint reports, alerts and services are stored.
JOINT_KEY = "all:"
_MOST_NAMED = 3


class ListedFolder(NamedTuple):
    """A path that an entry of `repos:` gives."""

    path: Path
    entry: RepoSettings
    is_missing: bool


def listed_folders(
    entries: Sequence[RepoSettings], folder: Path, known: Mapping[str, Repository]
) -> tuple[ListedFolder, ...]:
    """Expand the globs, and see which folders are there. `known` has the repositories of the last collection."""
    return tuple(
        # A disk that is not mounted leaves an empty folder.
        ListedFolder(path, entry, not (has_content(path) if str(path) in known else os.path.isdir(path)))  # noqa: PTH112 - Path's raises without permission
        for entry in entries
        for path in _paths(entry, folder, known)
    )


def listed_repositories(
    listed: Sequence[ListedFolder], folder: Path, file: Path | None, known: Mapping[str, Repository]
) -> list[Repository]:
    found: list[Repository] = []
    # The first repository names the group, which a mistyped path must not.
    for each in sorted(listed, key=lambda each: each.is_missing and str(each.path) not in known):
        repo = replace(_open(each, folder, known.get(str(each.path))), listed_as=(str(each.path),))
        duplicate = next((index for index, other in enumerate(found) if _is_same(repo, other, file)), None)
        if duplicate is None:
            found.append(repo)
        else:
            found[duplicate] = _merge_clone(found[duplicate], repo)
    # A repository must not take over the history that another stores under its preferred key.
    taken = {repo.key for repo in found}
    return with_distinct_names(
        [replace(repo, keys=(repo.key, *(key for key in repo.keys if key not in taken))) for repo in found]
    )


def joint_repository(repos: Sequence[Repository]) -> Repository:
    """Return one Repository that represents them all.

    The first one's folder gets the JSON history and the report issue.
    """
    keys = tuple(JOINT_KEY + key for repo in repos for key in repo.keys)
    return replace(repos[0], name=joint_name(repos), keys=keys)


def joint_name(repos: Sequence[Repository]) -> str:
    return ", ".join(repo.name for repo in repos) if len(repos) <= _MOST_NAMED else f"{len(repos)} repositories"


def with_distinct_names(repos: list[Repository]) -> list[Repository]:
    """Make equal names distinct by putting the owner or the parent folder in front, or failing that by using the key."""
    for longer in (_with_owner, lambda repo: repo.key):
        uses = Counter(repo.name.lower() for repo in repos)
        repos = [
            replace(repo, name=longer(repo)) if uses[repo.name.lower()] > 1 and repo.name != repo.key else repo
            for repo in repos
        ]
    return repos


def _with_owner(repo: Repository) -> str:
    return f"{repo.github.partition('/')[0] if repo.github else repo.root.parent.name}/{repo.name}"


def _paths(entry: RepoSettings, folder: Path, known: Mapping[str, Repository]) -> Iterator[Path]:
    """Yield the entry's path, or its glob's matches. A glob that has lost all its matches gives those that it had."""
    path = resolve(folder, entry.path)
    if not glob.has_magic(entry.path) or os.path.lexists(path):
        yield path
        return
    # One that is still there, but empty or unreadable, was not removed.
    matches = [
        each
        for each in sorted(resolve(folder, found) for found in search(folder, entry.path))
        if _is_repository(each) or (str(each) in known and not has_content(each))
    ]
    yield from matches or [Path(each) for each in known if fnmatchcase(each, str(path))] or [path]


def _is_repository(path: Path) -> bool:
    return os.path.isdir(path / ".beads") or os.path.exists(path / ".git")  # noqa: PTH110, PTH112


def has_content(path: Path) -> bool:
    try:
        with os.scandir(path) as entries:
            return any(entries)
    except OSError:
        return False


def _open(listed: ListedFolder, folder: Path, before: Repository | None) -> Repository:
    """Return the repository in a listed folder. One that is missing keeps the identity that it had `before`."""
    path, entry = listed.path, listed.entry
    folders = tuple(str(resolve(folder, each)) for each in entry.folders)
    # If only a worktree or a second clone is gone, the repository is still there.
    if not listed.is_missing or (before and has_content(before.root)):
        root = before.root if before and listed.is_missing else find_root(path)
        return open_repository(root, entry.name, entry.github, folders, entry.former_remotes)
    name = entry.path if glob.has_magic(path.name) else path.name
    repo = before or Repository(path, path / ".beads", name, (FOLDER_KEY + name,), "", None, None, ())
    return replace(
        repo,
        name=entry.name or repo.name,
        keys=tuple(dict.fromkeys(filter(None, [entry.name, *repo.keys]))),
        github=entry.github or repo.github,
        folders=folders,
        is_missing=True,
    )


def _is_same(one: Repository, other: Repository, file: Path | None) -> bool:
    if one.beads_dir.resolve() == other.beads_dir.resolve() or _place_in_git(one) == _place_in_git(other):
        return True
    # Clones are one repository, unless each was given a name of its own.
    if one.remote and (one.remote, one.folder_in_checkout) == (other.remote, other.folder_in_checkout):
        return one.key in other.keys or other.key in one.keys
    if one.key == other.key:
        what = "their folder's name" if one.key.startswith(FOLDER_KEY) else f"the key {one.key!r}"
        raise ConfigError(
            f"{file}: repos: {other.root} and {one.root} are both known by {what}. Give each an entry with its own `name`."
        )
    return False


def _place_in_git(repo: Repository) -> tuple[Path, str]:
    checkout = None if repo.is_missing else checkout_of(repo.root)
    return (common_dir(checkout) if checkout else repo.root), repo.folder_in_checkout


def _merge_clone(first: Repository, copy: Repository) -> Repository:
    """Merge two checkouts of one repository.

    Only the first that is there is read, but spend in the other's folder counts for it too.
    """
    if first.is_missing and not copy.is_missing:
        first, copy = copy, first
    elsewhere = () if copy.root == first.root else (glob.escape(str(copy.root)),)
    return replace(
        first,
        folders=(*first.folders, *elsewhere, *copy.folders),
        github=first.github or copy.github,
        listed_as=(*first.listed_as, *copy.listed_as),
    )
