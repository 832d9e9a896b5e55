"""Runs git's plumbing on one repository, in a way that the user's settings cannot change and that never fetches."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from collectors.common import subprocesses
from collectors.git.commands import checkout_of, common_dir

_TIMEOUT_SECONDS = 120
_SETTINGS = (
    "core.attributesFile=" + os.devnull,
    # Larger files count as binary, so git does not load them.
    "core.bigFileThreshold=1m",
    "core.quotePath=true",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
)
# A partial clone fetches what it lacks. Older versions of git ignore the first variable, and are stopped by the second.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}


class Git:
    """A repository: the folder to run git in, and the git folder that its worktrees share."""

    def __init__(self, folder: Path, git_dir: Path) -> None:
        self.folder, self.git_dir = folder, git_dir

    @classmethod
    def at(cls, root: Path) -> "Git | None":
        """Return the repository that is at `root` or holds it, or None if there is none."""
        if (root / "HEAD").is_file() and (root / "objects").is_dir():
            return cls(root, root)
        checkout = checkout_of(root)
        return cls(checkout, common_dir(checkout)) if checkout else None

    def run(self, *arguments: str, stdin: Iterable[str] = (), stdout: IO[bytes] | None = None) -> str:
        """Return what git prints, given these lines of input. Bytes that are not UTF-8 are replaced."""
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        printed = subprocesses.run(
            ["git", "--no-optional-locks", *settings, *arguments],
            self.folder,
            timeout_seconds=_TIMEOUT_SECONDS,
            environment=os.environ | _OFFLINE,
            stdin="".join(f"{line}\n" for line in stdin).encode(),
            stdout=stdout,
        )
        return os.fsencode(printed).decode(errors="replace")

    def lines(self, *arguments: str, stdin: Iterable[str] = ()) -> list[str]:
        # Not `splitlines`, which also cuts at characters that a name may hold.
        return [line for line in self.run(*arguments, stdin=stdin).split("\n") if line]

    def shallow_commits(self) -> set[str]:
        """Return the commits whose parents a shallow clone has cut off."""
        path = self.git_dir / "shallow"
        return set(path.read_text().split()) if path.is_file() else set()

    def is_partial(self) -> bool:
        return any(self.git_dir.glob("objects/pack/*.promisor"))
