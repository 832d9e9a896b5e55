"""Finds the commits since a date on all branches, tags and reflogs, and reads who made them and when."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec import Struct

from collectors.common.line_hashes import subject_hash
from collectors.common.secrets import without_keys
from collectors.git.plumbing import Git
from collectors.git.refs import Branch, Reflog, Refs, default_branches, read_reflog, worktree_heads

# Git stops at the first commit that is too old. The default branch is followed this much further, because a wrong
# clock or a rebase that keeps dates can put an old commit on top of newer ones.
_EXTRA_COMMITS = 1_000
_LONGEST_SUBJECT = 500
_YEAR_3000 = 32_503_680_000


class Commit(Struct):
    sha: str
    parents: list[str]
    author: str | None
    authored_at: datetime
    committed_at: datetime
    subject: str
    subject_hash: int
    patch_id: str | None = None


@dataclass
class History:
    """The shape of a repository's recent history. Times are in seconds."""

    branches: list[Branch]
    defaults: list[Branch]
    # What the worktrees have checked out.
    heads: list[str]
    reflog: Reflog
    shallow: set[str]
    # These two also cover some older commits of the default branch.
    parents: dict[str, list[str]]
    committed_at: dict[str, int]
    # The commits since the date.
    recent: list[str]


def read_history(git: Git, refs: Refs, since: datetime) -> History:
    """Walk the history back to `since`, leaving out branches that share none with the default branch."""
    heads, start = worktree_heads(git), int(since.timestamp())
    reflog = read_reflog(git, list(heads)) if heads or refs.branches else Reflog()
    defaults = default_branches(git, refs)
    history = History(refs.branches, defaults, list(heads.values()), reflog, git.shallow_commits(), {}, {}, [])
    tips = {*(branch.sha for branch in refs.branches), *refs.tags, *heads.values(), *reflog.seen_at}
    _walk(git, history, tips, f"--max-age={start}")
    _walk(git, history, {each.sha for each in defaults}, f"--max-count={len(history.parents) + _EXTRA_COMMITS}")
    unrelated = _unrelated(git, history) if defaults else set()
    history.recent = [sha for sha, at in history.committed_at.items() if at >= start and sha not in unrelated]
    return history


def read_commits(git: Git, shas: Sequence[str]) -> list[Commit]:
    """Return these commits, without their changes. Of a message only the subject is read, so no trailer is."""
    fields = "--format=%x00%H%x00%P%x00%an%x00%at%x00%ct%x00%s"
    lines = git.lines("rev-list", "--no-walk=unsorted", fields, "--stdin", stdin=shas)
    rows = (line.split("\0", 6)[1:] for line in lines if line.startswith("\0"))
    return [
        Commit(
            sha,
            parents.split(),
            author or None,
            _time(authored or committed),
            _time(committed),
            without_keys(subject[: 2 * _LONGEST_SUBJECT])[:_LONGEST_SUBJECT],
            subject_hash(subject),
        )
        for sha, parents, author, authored, committed, subject in rows
    ]


def _time(seconds: str) -> datetime:
    return datetime.fromtimestamp(min(int(seconds), _YEAR_3000) if seconds.isdecimal() else 0, UTC)


def _walk(git: Git, history: History, tips: Iterable[str], limit: str) -> None:
    if tips := sorted(tips):
        for line in git.lines("rev-list", "--timestamp", "--parents", limit, "--stdin", stdin=tips):
            seconds, sha, *parents = line.split()
            history.parents[sha], history.committed_at[sha] = parents, min(int(seconds), _YEAR_3000)


def _unrelated(git: Git, history: History) -> set[str]:
    """Return the commits that share no history with the default branch, such as a tool's checkpoints."""
    neighbours = defaultdict(list)
    for sha, parents in history.parents.items():
        for parent in parents:
            neighbours[sha].append(parent)
            neighbours[parent].append(sha)
    defaults = [branch.sha for branch in history.defaults]
    seen, unrelated = _connected(neighbours, defaults), set()
    for sha in history.parents:
        if sha in seen:
            continue
        group = _connected(neighbours, [sha])
        seen |= group
        if group <= history.parents.keys():
            roots = {each for each in group if not history.parents[each]}
        else:
            # Unlike `merge-base`, this reads the default branch no further back than the other branch goes.
            roots = set(git.lines("rev-list", "--max-parents=0", sha, "--not", *defaults, "--"))
        # Where either side is cut off, they may meet in the part that the clone lacks.
        if roots and not roots & history.shallow:
            unrelated |= group
    return unrelated


def _connected(neighbours: dict[str, list[str]], starts: list[str]) -> set[str]:
    found, pending = set(starts), list(starts)
    while pending:
        new = set(neighbours.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
