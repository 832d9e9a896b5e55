"""Writes the JSON history: `daily/`, `weekly/`, `milestones/` and `agents/`. A reader never sees half a file."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from reports.delivery import DeliveryError, Payload
from reports.model.report import Report

_GITIGNORE = "# Reports can hold spend and revenue. Delete this file to commit them.\n*\n"
_SAFE_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,79}")


class _Stamp(msgspec.Struct, rename="camel", gc=False):
    timestamp: Any = ""
    period: Any = ""
    period_key: Any = ""


# Every save goes through each agent's whole history, so nothing else of a line is decoded.
_STAMP = msgspec.json.Decoder(_Stamp)


class _Agents(msgspec.Struct, rename="camel"):
    """The part of a report from which the agents' lines are made."""

    period: str
    period_key: str
    timestamp: str
    window: dict[str, Any]
    agents: list[dict[str, Any]]


class History:
    """The folder of JSON reports."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, period: str, key: str) -> Path:
        return self.folder / ("milestones" if period == "milestone" else period) / f"{key}.json"

    def has_live_report(self, period: str, key: str) -> bool:
        """Return whether the report's file exists and was not made by a backfill."""
        try:
            stored = json.loads(self.path(period, key).read_bytes())
        except (OSError, ValueError):
            return False
        return isinstance(stored, dict) and stored.get("origin") != "backfill"

    def save(self, reports: Sequence[Report]) -> None:
        self.save_reports(reports)
        self.save_agent_lines((report.period, report.period_key) for report in reports)

    def save_reports(self, reports: Sequence[Report]) -> None:
        """Write the reports' own files, and not yet the agents'."""
        with self._writing():
            for report in reports:
                write_atomically(self.path(report.period, report.period_key), report.to_json() + "\n")

    def save_agent_lines(self, periods: Iterable[tuple[str, str]]) -> None:
        """Write to each agent's file a line for each period and key, from that report's file.

        A rebuilt period replaces its line, and removes it for an agent that is no longer in the report. Each call
        rewrites the agents' files whole, so give it all the periods at once.
        """
        with self._writing():
            self._replace_lines(filter(None, (self._agents_of(period, key) for period, key in periods)))

    def remove(self, periods: set[tuple[str, str]]) -> None:
        """Delete the reports with these periods and keys, and their lines in the agents' files."""
        if not periods or not self.folder.exists():
            return
        with self._writing():
            for period, key in periods:
                self.path(period, key).unlink(missing_ok=True)
            for path in (self.folder / "agents").glob("*.jsonl"):
                lines = path.read_text("utf-8-sig", errors="replace").splitlines()
                write_atomically(path, "".join(f"{line}\n" for line in lines if _stamp(line)[1:] not in periods))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            # Written only when the folder is created: a team that deleted the file wants its reports in git.
            if not self.folder.exists():
                write_atomically(self.folder / ".gitignore", _GITIGNORE)
            yield
        except OSError as error:
            raise DeliveryError(
                f"Cannot write to {self.folder}: {error.strerror}. Check its permissions and the disk."
            ) from error

    def _agents_of(self, period: str, key: str) -> _Agents | None:
        """Return None if the report has no file, or one that we did not write."""
        try:
            return msgspec.json.decode(self.path(period, key).read_bytes(), type=_Agents)
        except (FileNotFoundError, UnicodeError, msgspec.DecodeError):
            return None

    def _replace_lines(self, reports: Iterable[_Agents]) -> None:
        periods = set()
        new_lines: dict[Path, list[str]] = defaultdict(list)
        for report in reports:
            periods.add((report.period, report.period_key))
            shared_fields = {"periodKey": report.period_key, "timestamp": report.timestamp, "window": report.window}
            for agent in report.agents:
                new_lines[self.folder / "agents" / agent_file_name(agent["agentType"])].append(
                    json.dumps(agent | shared_fields)
                )
        for path in {*new_lines, *(self.folder / "agents").glob("*.jsonl")}:
            before = path.read_text("utf-8-sig", errors="replace").splitlines() if path.exists() else []
            stamped = [(_stamp(line), line) for line in before if line.strip()]
            kept = [(stamp, line) for stamp, line in stamped if stamp[1:] not in periods]
            added = [(_stamp(line), line) for line in new_lines[path]]
            lines = [line for _, line in sorted(kept + added, key=lambda pair: pair[0][:2])]
            if lines != before:
                write_atomically(path, "".join(f"{line}\n" for line in lines))


@dataclass(frozen=True)
class JsonTarget:
    history: History
    # Returns the stored report of a period and key. The payload only names it.
    load_report: Callable[[str, str], Report | None]
    name: str = "json"

    def payloads(self, report: Report) -> list[Payload]:
        return [{"period": report.period, "key": report.period_key}]

    def send(self, payload: Payload, first: Payload) -> Payload:
        report = self.load_report(payload["period"], payload["key"])
        self.history.save([report] if report else [])
        return {}

    def describe(self, period: str, period_key: str, first: Payload) -> str:
        return str(self.history.path(period, period_key))


def agent_file_name(agent: str) -> str:
    """Return a name that is safe on any file system, and unique to the agent even where case is ignored."""
    if _SAFE_NAME.fullmatch(agent):
        return f"{agent}.jsonl"
    readable = re.sub(r"[^\w-]+", "-", agent, flags=re.ASCII).strip("-")[:60] or "agent"
    return f"{readable}-{hashlib.sha256(agent.encode()).hexdigest()[:8]}.jsonl"


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _stamp(line: str) -> tuple[str, ...]:
    """Return the line's time, period and key, or () for a line that we did not write."""
    try:
        found = _STAMP.decode(line)
    except msgspec.DecodeError:
        return ()
    return str(found.timestamp), str(found.period), str(found.period_key)
