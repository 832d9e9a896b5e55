"""Writes the sample's git repository: its agents' commits, the merges and squashes that land them, and a person's rework."""

import os
import random
import shutil
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from collectors.common import subprocesses
from metrics_agent.onboarding.demo.swarm import DAYS, RUNAWAY, STALLED, SampleTask
from metrics_agent.periods import DAY, HOUR

_LEAD = "dev1"
_WORKTREES = {
    "sandbox": f"agent/{RUNAWAY}-sandbox",
    "reindex": f"agent/{STALLED}-reindex",
    "spare": "agent/idle",
}
_NO_COMMIT = "0" * 40

# The functions in each file, by its path.
Files = dict[str, list[str]]


@dataclass
class SampleCommit:
    task: SampleTask
    at: datetime
    added: Files


class _Import:
    """The input of one `git fast-import`. Commits are named by marks, such as `:1`."""

    def __init__(self, first_commit: str) -> None:
        self.commands: list[str] = []
        self.main = first_commit
        self.files: Files = {}
        self.marks: dict[str, str] = {}
        self.rng = random.Random(19)

    def commit(self, work: SampleCommit) -> None:
        task = work.task
        self.marks[task.id] = self._add(task.branch, task.person, work.at, task.subject, self._with(work.added))

    def land(self, work: SampleCommit, number: int, at: datetime) -> None:
        """Bring the work to main. The coder's pull requests are merged, and the others are squashed."""
        task, changed = work.task, self._with(work.added)
        if task.agent == "coder-agent":
            subject = f"Merge pull request #{number} from sample/{task.branch}"
            self.main = self._add("main", task.person, at, subject, changed, merged=self.marks[task.id])
        else:
            self.main = self._add("main", task.person, at, f"{task.title} (#{number})", changed)
        self.files |= changed

    def delete_branch(self, name: str) -> None:
        self.commands.append(f"reset refs/heads/{name}\nfrom {_NO_COMMIT}\n")

    def rework(self, at: datetime) -> None:
        """Remove the newest function from a few files, so that not all of the agents' lines survive."""
        paths = self.rng.sample(sorted(self.files), len(self.files) // 25)
        if changed := {path: self.files[path][:-1] for path in paths}:
            self.main = self._add("main", _LEAD, at, "refactor: remove unused helpers", changed)
            self.files |= changed

    def _with(self, added: Files) -> Files:
        return {path: self.files.get(path, []) + functions for path, functions in added.items()}

    def _add(
        self, branch: str, person: str, at: datetime, subject: str, files: Files, merged: str | None = None
    ) -> str:
        mark = f":{len(self.commands) + 1}"
        lines = [f"commit refs/heads/{branch}", f"mark {mark}", f"committer {_stamp(person, at)}", _data(subject)]
        lines += [f"from {self.main}", *([f"merge {merged}"] if merged else [])]
        lines += [f"M 644 inline {path}\n{_data(''.join(functions))}" for path, functions in files.items()]
        self.commands.append("\n".join(lines) + "\n")
        return mark


def create_repository(root: Path, tasks: list[SampleTask], commits: list[SampleCommit], end: datetime) -> None:
    """Create the repository and its worktrees. Without git it does nothing, and the reports have no commits."""
    if shutil.which("git") is None:
        return
    git = partial(_git, root, end - (DAYS + 1) * DAY)
    git("init", "-q", "-b", "main")
    git("add", ".")
    git("commit", "-q", "-m", "Start the sample shop")
    for name, branch in _WORKTREES.items():
        git("worktree", "add", "-q", "-b", branch, f"../worktrees/{name}")
    history = _play(git("rev-parse", "main").strip(), tasks, commits, end)
    commits = sorted(commits, key=lambda work: work.at)
    requests = [f"get-mark {history.marks[work.task.id]}\n" for work in commits]
    hashes = git("fast-import", "--quiet", stdin="".join(history.commands + requests)).split()
    git("reset", "-q", "--hard")
    # As in a real clone, only the reflog remembers the commits of deleted branches.
    with (root / ".git/logs/HEAD").open("a") as reflog:
        for work, sha in zip(commits, hashes, strict=True):
            reflog.write(f"{_NO_COMMIT} {sha} {_stamp(work.task.person, work.at)}\tcommit: {work.task.subject}\n")


def _play(first_commit: str, tasks: list[SampleTask], commits: list[SampleCommit], end: datetime) -> _Import:
    """Return all that happens to the repository until `end`, in order."""
    history = _Import(first_commit)
    numbers = {task.id: number for number, task in enumerate(tasks, start=1)}
    events = [(at, partial(history.rework, at)) for at in (end - day * DAY + 6 * HOUR for day in range(1, DAYS))]
    for work in commits:
        events.append((work.at, partial(history.commit, work)))
        if closed_at := work.task.closed_at:
            if work.task.labels_on_close:
                events.append((closed_at, partial(history.land, work, numbers[work.task.id], closed_at)))
            events.append((closed_at, partial(history.delete_branch, work.task.branch)))
    for at, happen in sorted(events, key=lambda event: event[0]):
        if at <= end:
            happen()
    return history


def _git(root: Path, moment: datetime, *arguments: str, stdin: str = "") -> str:
    # The user's own git settings, such as hooks and signing, must not apply here.
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {
            f"GIT_{role}_NAME": _LEAD,
            f"GIT_{role}_EMAIL": f"{_LEAD}@example.invalid",
            f"GIT_{role}_DATE": moment.isoformat(),
        }
    return subprocesses.run(
        ["git", *arguments], root, timeout_seconds=30, environment=environment, stdin=stdin.encode()
    )


def _stamp(person: str, moment: datetime) -> str:
    return f"{person} <{person}@example.invalid> {int(moment.timestamp())} +0000"


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}"
