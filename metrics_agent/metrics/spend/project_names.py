"""Names the projects of folders outside the listed repositories, from their paths and remotes alone.

The disk is not asked: the folders may be gone, or on another machine.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from metrics_agent.metrics.spend.people import HOME

# Where tools put worktrees. Each pattern's group is a path that ends with the repository's name.
_WORKTREES = (
    r"(.*/\.codex/worktrees/[^/]+/[^/]+)",
    r"(.*/(?:\.cursor/worktrees|conductor/workspaces|\.claude-worktrees)/[^/]+)",
    r"(~/\.?worktrees/[^/]+)",
    r"(.*?)(?:/\.claude/worktrees|/\.?worktrees?|[._-]worktrees|/\.trees|/\.wt)/",
)
# Folders that hold many projects, and are none themselves.
_HOLDER = re.compile(
    r"(?:~|[a-z]:|(?:/mnt)?/[a-z]|/private|/var)?"
    r"(?:/(?:code|src|source|dev|git|github(?:\.com)?|go|repos|repositories|projects?|work|workspaces?|documents|desktop"
    r"|downloads|developer|tmp|temp|opt|srv|mnt|home|users))*/?",
    re.IGNORECASE,
)


class ProjectNames:
    """`listed` has the folders in listed repositories, with their names, which are `taken`.

    `starts` has the other folders in which sessions began, with their remotes if known.
    """

    def __init__(self, listed: Mapping[str, str], starts: Mapping[str, str | None], taken: Iterable[str]) -> None:
        self.listed, self.taken = listed, {name.lower() for name in taken}
        self.remotes = {_checkout(folder): remote for folder, remote in sorted(starts.items()) if remote}
        above = {parent for folder in (*listed, *self.remotes) for parent in _checkout(str(folder)).parents}
        self.roots = {
            root for root in map(_checkout, starts) if root not in above and not _HOLDER.fullmatch(str(root))
        } | self.remotes.keys()
        self.namesakes: dict[str, set[str]] = defaultdict(set)
        for remote in self.remotes.values():
            self.namesakes[remote.rpartition("/")[2]].add(remote)

    def project(self, folder: str) -> str | None:
        """Return the project that the folder is known to be in, or None."""
        if folder in self.listed:
            return self.listed[folder]
        path = _checkout(folder)
        roots = [each for each in (path, *path.parents) if each in self.roots]
        if remote := next((self.remotes[root] for root in roots if root in self.remotes), None):
            name = remote.rpartition("/")[2]
            return remote.partition("/")[2] if name.lower() in self.taken or len(self.namesakes[name]) > 1 else name
        return self._name(roots[-1]) if roots else None

    def loose_name(self, folder: str) -> str:
        """Return a name for a folder that is in no project, such as `~` or `~/code`."""
        path = _checkout(folder)
        return str(path) if _HOLDER.fullmatch(str(path)) else self._name(path)

    def _name(self, root: PurePosixPath) -> str:
        """Return the folder's name, or its path if a listed repository has that name: nothing shows that they are one."""
        return str(root) if root.name.lower() in self.taken or not root.name else root.name


def _checkout(folder: str) -> PurePosixPath:
    """Return the folder with `~` for any home, and for a worktree, the checkout that it belongs to."""
    path = re.sub(rf"{HOME}|^/root(?=/|$)", "~", folder.replace("\\", "/"))
    found = next(filter(None, (re.match(pattern, path) for pattern in _WORKTREES)), None)
    return PurePosixPath(found[1] if found and not _HOLDER.fullmatch(found[1]) else path)
