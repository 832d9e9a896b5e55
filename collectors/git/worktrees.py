"""Reads git worktrees, with the signs of work from which "busy" is derived."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from collectors.common import jsonl, text_files, values
from collectors.common.reading import Batch, Problems, Reading, SourceOff
from collectors.git.commands import checkout_of, git

STATUS_FILE = "agents/worktree-status.jsonl"
_PARALLEL_GIT_CALLS = 8


class Worktree(Struct):
    path: str
    branch: str | None
    has_changes: bool
    last_commit_at: datetime | None
    declared_busy: bool | None


def read(root: Path, beads_dir: Path, now: datetime) -> Reading:
    if checkout_of(root) is None:
        raise SourceOff
    problems = Problems()
    declared = _declared_states(beads_dir / STATUS_FILE, problems)
    with ThreadPoolExecutor(_PARALLEL_GIT_CALLS) as pool:
        found = list(pool.map(lambda entry: _inspect(entry, declared, now + values.CLOCK_SLACK), _list(root)))
    return Reading(
        batches=[Batch("worktree_versions", [worktree for worktree, _ in found])],
        origin="git worktree list",
        newest_at=max((changed_at for _, changed_at in found if changed_at), default=None),
        problems=problems,
    )


def parse_listing(listing: str) -> list[dict[str, str]]:
    """Return the attributes of each entry of `git worktree list --porcelain`, leaving out a bare repository."""
    # Not `splitlines`, which also cuts at characters that a path or a branch may hold.
    entries = [
        {key: value for key, _, value in (line.partition(" ") for line in paragraph.split("\n") if line)}
        for paragraph in listing.split("\n\n")
    ]
    return [entry for entry in entries if "worktree" in entry and "bare" not in entry]


def _list(root: Path) -> list[dict[str, str]]:
    entries = parse_listing(git(root, "worktree", "list", "--porcelain"))
    return [entry for entry in entries if (Path(entry["worktree"]) / ".git").exists()]


def _inspect(entry: dict[str, str], declared: dict[str, bool], latest: datetime) -> tuple[Worktree, datetime | None]:
    """Return a worktree's row, and when the worktree last changed. A time after `latest` is wrong, and ignored."""
    path = Path(entry["worktree"])
    branch = values.text(entry.get("branch", "").removeprefix("refs/heads/"))
    committed_at = None
    if entry.get("HEAD", "").strip("0"):
        seconds = git(path, "log", "-1", "--no-show-signature", "--format=%ct")
        committed_at = datetime.fromtimestamp(int(seconds), UTC)
    changed = _changed_files(path)
    times = [committed_at] if committed_at else []
    for file in changed:
        with suppress(OSError):
            times.append(datetime.fromtimestamp(file.lstat().st_mtime, UTC))
    times = [time for time in times if time <= latest]
    state = next((declared[name] for name in (str(path), path.name, branch) if name in declared), None)
    return Worktree(values.text(str(path)) or "", branch, bool(changed), committed_at, state), max(times, default=None)


def _changed_files(worktree: Path) -> list[Path]:
    # The tracker's own files change all day without anyone working in the checkout.
    listing = git(worktree, "status", "--porcelain", "-z", "--no-renames", "--", ".", ":(exclude).beads")
    files = [worktree / line[3:] for line in listing.split("\0") if line]
    return [file for file in files if not _holds_only_worktrees(file)]


def _holds_only_worktrees(path: Path) -> bool:
    """Return True for a folder with only worktrees in it. Swarms often keep one, untracked, in the main checkout."""
    if not path.is_dir() or path.is_symlink():
        return False
    if (pointer := path / ".git").is_file():
        return "/worktrees/" in text_files.beginning(pointer)
    return all(_holds_only_worktrees(child) for child in path.iterdir())


def _declared_states(path: Path, problems: Problems) -> dict[str, bool]:
    """Return whether a coordinator last declared each worktree busy, by path and by folder name."""
    states: dict[str, bool] = {}
    if not path.is_file():
        return states
    label = f".beads/{STATUS_FILE}"
    for line, record in jsonl.read_file(path, label, problems):
        name, status = values.text(record.get("worktree")), values.word(record.get("status"))
        if name and status in ("busy", "idle"):
            states[name] = states[Path(name).name] = status == "busy"
        else:
            problems.skip(label, line, "needs a worktree, and a status of busy or idle")
    return states
