"""Finds a `.beads` folder and its issue files, and runs `bd` on it."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from collectors.common import subprocesses, text_files

# Only these names, in this order: the folder also holds merge leftovers and logs that look like issue files.
ISSUE_FILES = ("issues.jsonl", "beads.jsonl", "backup/issues.jsonl")
# Since 1.0.5, bd writes and stages the file only if these two settings are on.
REFRESH_HINT = (
    "run metrics-agent where `bd` works, or run `bd export -o .beads/issues.jsonl` and keep that file current with "
    "`bd config set export.auto true` and `bd config set export.git-add true`"
)
_NOT_TRACKER_DATA = {"knowledge", "metrics", "README.md", ".gitignore", ".DS_Store"}


def find_beads_dir(root: Path) -> Path:
    """Return the repository's `.beads`, or the one that its `redirect` file names."""
    folder = root / ".beads"
    lines = (line.strip() for line in text_files.beginning(folder / "redirect").splitlines())
    target = next((line for line in lines if line and not line.startswith("#")), None)
    is_folder = target and os.path.isdir(root / target)  # noqa: PTH112 - Path's raises on a name that is too long
    return (root / target).resolve() if target and is_folder else folder


@dataclass(frozen=True)
class Workspace:
    folder: Path
    timeout_seconds: float

    def has_tracker(self) -> bool:
        """Return False if there is no folder, or it holds only knowledge and our own reports."""
        if not self.folder.is_dir():
            return False
        names = {path.name for path in self.folder.iterdir()}
        return bool(names - _NOT_TRACKER_DATA) or not names & {"knowledge", "metrics"}

    def files(self) -> list[Path]:
        """Return all that a read without bd may look at: the folder, what is in it, and the backup's files."""
        entries = [*self.folder.glob("*"), *self.folder.glob("backup/*")]
        # Our own reports change after every job.
        return [self.folder, *sorted(path for path in entries if path.name not in _NOT_TRACKER_DATA)]

    def has_content(self, name: str) -> bool:
        path = self.folder / name
        return path.exists() and path.stat().st_size > 0

    def has_exported_issues(self) -> bool:
        return any(map(self.has_content, ISSUE_FILES))

    def has_bd(self) -> bool:
        return shutil.which("bd") is not None

    def uses_dolt(self) -> bool:
        return '"dolt"' in text_files.beginning(self.folder / "metadata.json")

    def bd_version(self) -> str | None:
        """Return the version of bd that last wrote here."""
        found = re.search(r"(?<!\d)\d+\.\d+\.\d+", text_files.beginning(self.folder / ".local_version"))
        return found[0] if found else None

    def bd(
        self,
        arguments: Sequence[str],
        stdin: str = "",
        stdout: IO[bytes] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> str:
        environment = {key: value for key, value in os.environ.items() if key not in ("BEADS_DB", "BD_JSON_ENVELOPE")}
        # BEADS_DIR keeps bd from walking up to another project's workspace.
        environment |= {"BEADS_DIR": str(self.folder), "BD_DISABLE_METRICS": "1", "NO_COLOR": "1", **(variables or {})}
        return subprocesses.run(
            ["bd", *arguments],
            self.folder.parent,
            timeout_seconds=self.timeout_seconds,
            environment=environment,
            stdin=stdin.encode(),
            stdout=stdout,
        )
