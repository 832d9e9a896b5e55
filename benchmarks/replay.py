"""Plays a real tracker, git history or folder of transcripts forward in time, so that a day sees only its own past."""

import json
import os
import re
import subprocess
from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks.measure import environment
from collectors.common.values import timestamp

Record = dict[str, Any]
_LINE_TIME = re.compile(rb'"timestamp": ?"(\d{4}-[^"]+)"')


class Tracker:
    """A BEADS file. It holds only each task's last state, so earlier ones are rebuilt from its dates.

    A task counts as open until it was started or last changed. Its labels are there from its creation.
    """

    def __init__(self, source: Path, target: Path) -> None:
        # One tracker has the markers of a merge conflict between its records.
        self.records = [json.loads(line) for line in source.read_text().splitlines() if line.startswith("{")]
        self.target = target

    def times(self) -> list[datetime]:
        return [
            at for record in self.records for key in ("created_at", "closed_at") if (at := timestamp(record.get(key)))
        ]

    def move_to(self, now: datetime) -> None:
        records = [as_of(record, now) for record in self.records if _has_happened(record, "created_at", now)]
        text = "".join(json.dumps(record) + "\n" for record in records)
        if not self.target.exists() or self.target.read_text() != text:
            self.target.parent.mkdir(parents=True, exist_ok=True)
            self.target.write_text(text)
            os.utime(self.target, (now.timestamp(), now.timestamp()))


def as_of(record: Record, now: datetime) -> Record:
    """Return a task as it was at that time."""
    past = {key: value for key, value in record.items() if not key.endswith("_at") or _has_happened(record, key, now)}
    for name in ("dependencies", "comments"):
        past[name] = [each for each in record.get(name) or () if _has_happened(each, "created_at", now)]
    if "updated_at" not in past:
        past["updated_at"] = past.get("closed_at") or past.get("started_at") or past.get("created_at")
    if not past.get("closed_at") and (record.get("closed_at") or not _has_happened(record, "updated_at", now)):
        past |= {"status": "in_progress" if past.get("started_at") else "open", "close_reason": None}
    return past


def _has_happened(record: Record, key: str, now: datetime) -> bool:
    return (timestamp(record.get(key)) or now) <= now


class Transcripts:
    """Agents' records, which grow line by line. A line without a time goes with the one before it."""

    def __init__(self, source: Path, target: Path) -> None:
        self.source, self.target = source, target
        self.ends = {path: _line_ends(path) for path in source.rglob("*.jsonl")}

    def times(self) -> list[datetime]:
        return [ends[-1][0] for ends in self.ends.values() if ends]

    def move_to(self, now: datetime) -> None:
        self.target.mkdir(exist_ok=True)
        for path, ends in self.ends.items():
            copy = self.target / path.relative_to(self.source)
            at, size = max((end for end in ends if end[0] <= now), default=(now, 0))
            if size > (copy.stat().st_size if copy.exists() else 0):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(path.read_bytes()[:size])
                os.utime(copy, (at.timestamp(), at.timestamp()))


def _line_ends(path: Path) -> list[tuple[datetime, int]]:
    """Return for each line the latest time so far, and the offset at which the line ends."""
    ends: list[tuple[datetime, int]] = []
    offset = 0
    for line in path.read_bytes().splitlines(keepends=True):
        offset += len(line)
        times = [datetime.fromisoformat(text.decode()) for text in _LINE_TIME.findall(line)]
        if times := times + [at for at, _ in ends[-1:]]:
            ends.append((max(times), offset))
    return ends


class Branches:
    """A repository whose branches are set back to their last commit before a time."""

    def __init__(self, root: Path) -> None:
        self.root = root
        rows = (line.split() for line in self._git("log", "--all", "--format=%H %ct %P").splitlines())
        self.commits = {sha: (int(seconds), parents[0] if parents else None) for sha, seconds, *parents in rows}
        listed = self._git("for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/heads", "refs/remotes")
        self.tips = {row[0]: row[1] for line in listed.splitlines() if len(row := line.split()) == 2}
        for tag in self._git("tag").split():
            self._git("tag", "--delete", tag)

    def move_to(self, now: datetime) -> None:
        commands = []
        for name, tip in self.tips.items():
            sha: str | None = tip
            while sha and self.commits[sha][0] > now.timestamp():
                sha = self.commits[sha][1]
            commands.append(f"update {name} {sha}\n" if sha else f"delete {name}\n")
        self._git("-c", "core.logAllRefUpdates=false", "update-ref", "--no-deref", "--stdin", given="".join(commands))

    def _git(self, *arguments: str, given: str = "") -> str:
        return subprocess.run(
            ["git", *arguments],
            cwd=self.root,
            input=given,
            env=environment(self.root.parent),
            capture_output=True,
            text=True,
            check=True,
        ).stdout
