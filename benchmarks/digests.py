"""How long the daily digest is on a phone, and how much of it repeats, over 28 days of each real team and tracker.

`python -m benchmarks.digests NAME...` prints those cases' messages, to be read.
"""

import html
import json
import os
import re
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

from benchmarks import teams
from benchmarks.measure import environment, shared
from benchmarks.replay import Branches, Tracker, Transcripts
from benchmarks.results import Result
from metrics_agent.agent import Agent
from metrics_agent.config.loading import load_config
from metrics_agent.jobs.run import Job
from tests.support.slack_server import SlackServer, shown

DAYS = 28
COLUMNS = 42
MOST_LINES = 30
MOST_LINES_WITHOUT_NEWS = 12
MOST_REPEATED_PERCENT = 25
_DAY = timedelta(days=1)
Past = Tracker | Transcripts | Branches


@dataclass(frozen=True)
class Message:
    """A digest as the webhook got it."""

    lines: list[str]
    has_news: bool

    @property
    def on_a_phone(self) -> list[str]:
        return [part for line in self.lines for part in textwrap.wrap(line, COLUMNS, break_on_hyphens=False)]


def as_read(payload: dict[str, Any]) -> list[str]:
    """Return a Slack message's lines as a person sees them: without the links' addresses and the marks of formatting."""
    text = shown(payload)  # type: ignore[no-untyped-call]
    return html.unescape(re.sub(r"<[^|>]*\|([^>]*)>|[*`]", r"\1", text)).splitlines()


def replay(config: Path, pasts: Sequence[Past], first: datetime, days: int = DAYS) -> list[Message]:
    """Run the daily job each morning from `first` on, and return the digests that it posted."""
    messages = []
    with SlackServer() as slack:  # type: ignore[no-untyped-call]
        variables = environment(config.parent) | {"SLACK_WEBHOOK_URL": slack.webhook_url}
        with mock.patch.dict(os.environ, variables, clear=True):
            for now in (first + number * _DAY for number in range(days)):
                for past in pasts:
                    past.move_to(now)
                slack.messages.clear()
                report = Job(Agent(load_config(config), clock=lambda now=now: now), "daily").run().report  # type: ignore[misc]
                assert report
                assert report.digest
                (digest,) = (each for each in slack.messages if "Daily Metrics" in each["blocks"][0]["text"]["text"])
                has_news = any(told.state != "unchanged" for told in report.digest.told)
                messages.append(Message(as_read(digest), has_news))
    return messages


def first_morning(times: list[datetime]) -> datetime:
    """Return the first of the 28 mornings that have most days with activity behind them."""
    days = sorted({(at.astimezone(UTC) - timedelta(hours=9)).date() + _DAY for at in times})
    first = max(days, key=lambda start: sum(start <= day < start + DAYS * _DAY for day in days))
    return datetime.combine(first, time(9), UTC)


def replay_tracker(source: Path, folder: Path, days: int = DAYS) -> list[Message]:
    tracker = Tracker(source, folder / "repo/.beads/issues.jsonl")
    config = folder / "metrics-agent.yaml"
    repos = [{"path": "repo", "name": folder.name.rpartition("__")[2]}]
    config.write_text(json.dumps({"timezone": "UTC", "state_dir": "state", "repos": repos, "beads": {"use_bd": False}}))
    return replay(config, [tracker], first_morning(tracker.times()), days)


def replay_team(team: str, folder: Path) -> list[Message]:
    config = teams.unpack(team, folder)
    root, settings = config.parent, json.loads(config.read_text())
    # The teams' own setting never lets a tracker go stale.
    config.write_text(json.dumps(settings | {"beads": {"use_bd": False}}))
    transcripts = Transcripts((root / "transcripts").rename(root / "recorded"), root / "transcripts")
    tasks = root / "repo/.beads/issues.jsonl"
    trackers = [Tracker(tasks, tasks)] if tasks.exists() else []
    return replay(config, [transcripts, Branches(root / "repo"), *trackers], first_morning(transcripts.times()))


def replays(names: Sequence[str] = ()) -> Iterator[tuple[str, list[Message]]]:
    """Yield the digests of the named teams and trackers, or of all."""
    data = shared("data/beads")
    trackers = {path.relative_to(data).parts[0]: path for path in sorted(data.glob("*/.beads/**/issues.jsonl"))}
    for name in names or (*teams.TEAMS, *trackers):
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, name)).mkdir()
            yield name, replay_tracker(trackers[name], folder) if name in trackers else replay_team(name, folder)


def repeated_percent(days: list[list[str]]) -> float:
    """Return the share of lines that the day before had too."""
    repeats = [line in before for before, today in pairwise(days) for line in today]
    return 100 * sum(repeats) / len(repeats)


def results(name: str, messages: list[Message]) -> Iterator[Result]:
    heights = [len(message.on_a_phone) for message in messages]
    yield Result(f"{name}: longest", max(heights), "", at_most=MOST_LINES, note=f"median {median(heights):g}")
    if quiet := [len(message.on_a_phone) for message in messages if not message.has_news]:
        note = f"{len(quiet)} days"
        yield Result(f"{name}: longest without news", max(quiet), "", at_most=MOST_LINES_WITHOUT_NEWS, note=note)
    wrapped = repeated_percent([message.on_a_phone for message in messages])
    unnumbered = repeated_percent([[re.sub(r"[\d.,]+", "", line) for line in each.lines] for each in messages])
    yield Result(
        f"{name}: lines repeated",
        repeated_percent([message.lines for message in messages]),
        "%",
        at_most=MOST_REPEATED_PERCENT,
        note=f"{wrapped:.0f}% once wrapped, {unnumbered:.0f}% if numbers are ignored",
    )


def run() -> Iterator[Result]:
    for name, messages in replays():
        yield from results(name, messages)


if __name__ == "__main__":
    for case, digests in replays(sys.argv[1:]):
        print(*("\n".join(digest.on_a_phone) for digest in digests), sep="\n\n")
        print("", *results(case, digests), "", sep="\n", flush=True)
