"""Reads where a repository's branches point, which of them is the default, and what the reflogs remember."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from collectors.common.values import utf8
from collectors.git.plumbing import Git

# In order of preference. A fork's work lands in `upstream`. Other remotes are other people's forks.
_OWN_REMOTES = ("origin", "upstream")
_USUAL_DEFAULTS = (("main", "master", "trunk"), ("develop", "development", "dev", "default"))
# What changes when a worktree's HEAD moves, even if it has moved back since.
_HEAD_FILES = ("HEAD", "logs/HEAD", "reftable/tables.list")
_MOST_REFLOG_ENTRIES = 50_000
_REFLOG_ENTRY = re.compile(r"(\w+) (\S+)@\{(\d+)\} ?(.*)")
_MADE_A_COMMIT = re.compile(r"commit|cherry-pick|revert|am:")
_SWITCHED = re.compile(r"checkout: moving from (\S+) to (\S+)")


class Branch(NamedTuple):
    # Empty for a local branch.
    remote: str
    name: str
    sha: str


@dataclass
class Refs:
    branches: list[Branch] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    # The name of each remote's default branch, where it is recorded.
    remote_heads: dict[str, str] = field(default_factory=dict)
    # It changes whenever there may be something new to read.
    fingerprint: str = ""


@dataclass
class Reflog:
    """What the reflogs say of commits, by their hashes."""

    # When a branch or a HEAD last moved to the commit, in seconds.
    seen_at: dict[str, int] = field(default_factory=dict)
    made_on: dict[str, str] = field(default_factory=dict)
    amended_to: dict[str, str] = field(default_factory=dict)
    # When a local branch was fast-forwarded to the commit by merging another, by that branch's name and the hash.
    merged_at: dict[tuple[str, str], int] = field(default_factory=dict)


class _Entry(NamedTuple):
    sha: str
    seconds: int
    message: str


def read_refs(git: Git) -> Refs:
    """Return the branches and tags. It runs git once, and reads no object."""
    kinds = ("refs/heads", "refs/remotes", "refs/tags", "refs/replace")
    lines = git.lines("for-each-ref", "--format=%(objectname) %(refname) %(symref)", *kinds)
    files = [folder / name for folder in _worktree_dirs(git) for name in (*_HEAD_FILES, "shallow")]
    refs = Refs(fingerprint=sha256(repr((lines, [_signature(file) for file in files])).encode()).hexdigest())
    for sha, ref, target in (line.split(" ") for line in lines):
        _, kind, name = ref.split("/", 2)
        remote, _, remote_name = name.partition("/")
        if kind == "tags":
            refs.tags.append(sha)
        elif kind == "heads" and not target:
            refs.branches.append(Branch("", name, sha))
        elif kind == "remotes" and remote_name == "HEAD" and target:
            refs.remote_heads[remote] = target.removeprefix(f"refs/remotes/{remote}/")
        elif kind == "remotes" and not target:
            refs.branches.append(Branch(remote, remote_name or remote, sha))
    return refs


def default_branches(git: Git, refs: Refs) -> list[Branch]:
    """Return the default branch's copies, the remote ones first. There are none if nothing says which it is."""
    remotes = {branch.remote for branch in refs.branches} - {""}
    own = [remote for remote in _OWN_REMOTES if remote in remotes] or sorted(refs.remote_heads or remotes)
    branches = [branch for remote in (*own, "") for branch in refs.branches if branch.remote == remote]
    recorded = next((refs.remote_heads[remote] for remote in own if remote in refs.remote_heads), None)
    # Fetching does not update the record, so it still names `master` after a rename to `main`.
    if recorded == "master":
        recorded = _likely_default(git, [branch for branch in branches if branch.remote])
    name = recorded or _likely_default(git, branches)
    return [branch for branch in branches if branch.name == name]


def _likely_default(git: Git, branches: list[Branch]) -> str | None:
    """Return the branch with a usual name, or else the only branch of a repository without a remote."""
    for names in _USUAL_DEFAULTS:
        found = {branch.sha: branch.name for branch in reversed(branches) if branch.name in names}
        if len(set(found.values())) > 1:  # as after a rename that left the old branch behind
            return found[git.lines("rev-list", "--no-walk=sorted", "--stdin", stdin=found)[0]]
        if found:
            return next(iter(found.values()))
    return branches[0].name if len(branches) == 1 and not branches[0].remote else None


def worktree_heads(git: Git) -> dict[str, str]:
    """Return the commit of each worktree's HEAD, by git's name for that HEAD. An unborn one is left out."""
    names = ["main-worktree/HEAD", *(f"worktrees/{folder.name}/HEAD" for folder in _worktree_dirs(git)[1:])]
    answers = git.lines("cat-file", "--batch-check=%(objectname)", stdin=[utf8(name) for name in names])
    return {name: answer for name, answer in zip(names, answers, strict=True) if " " not in answer}


def read_reflog(git: Git, heads: list[str]) -> Reflog:
    """Read the reflogs of the branches and of these HEADs. Those of stashes and notes are left out."""
    logs: dict[str, list[_Entry]] = {}
    options = ("--walk-reflogs", "--date=unix", "--format=%H %gD %gs", f"--max-count={_MOST_REFLOG_ENTRIES}")
    for line in reversed(git.lines("log", *options, "--branches", "--remotes", *heads, "--")):
        if found := _REFLOG_ENTRY.match(line):
            logs.setdefault(found[2], []).append(_Entry(found[1], int(found[3]), found[4]))
    reflog = Reflog()
    # A branch's own log goes last, since it is right even after the branch was renamed.
    for ref, entries in sorted(logs.items(), key=lambda item: item[0] not in heads):
        names = _checked_out(entries) if ref in heads else [ref.removeprefix("refs/heads/")] * len(entries)
        for before, entry, branch in zip([None, *entries], entries, names, strict=False):
            _note(reflog, entry, before, branch)
    return reflog


def _note(reflog: Reflog, entry: _Entry, before: _Entry | None, branch: str | None) -> None:
    reflog.seen_at[entry.sha] = max(entry.seconds, reflog.seen_at.get(entry.sha, 0))
    if branch and _MADE_A_COMMIT.match(entry.message):
        reflog.made_on[entry.sha] = branch
    if before and before.sha != entry.sha and entry.message.startswith("commit (amend)"):
        reflog.amended_to[before.sha] = entry.sha
    merged = re.match(r"merge (\S+): Fast-forward", entry.message)
    # Merging origin/main into main only catches up with what landed earlier.
    if branch and merged and not merged[1].endswith((f"/{branch}", "FETCH_HEAD", "}")):
        reflog.merged_at.setdefault((branch, entry.sha), entry.seconds)


def _checked_out(entries: list[_Entry]) -> Iterator[str | None]:
    """Yield the branch that was checked out at each entry of a HEAD's log, or None where it does not say."""
    switches = [_SWITCHED.match(entry.message) for entry in entries]
    branch = next((switch[1] for switch in switches if switch), None)
    for entry, switch in zip(entries, switches, strict=True):
        if switch:
            branch = switch[2]
        elif returned := re.search(r"returning to refs/heads/(\S+)", entry.message):
            branch = returned[1]
        is_detached = branch is None or re.fullmatch(r"[0-9a-f]{7,}|HEAD|.*[~^].*", branch)
        yield None if is_detached else branch


def _worktree_dirs(git: Git) -> list[Path]:
    return [git.git_dir, *sorted(git.git_dir.glob("worktrees/*/"))]


def _signature(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
