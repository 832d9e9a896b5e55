"""Chooses what of a daily digest goes on one phone screen, and measures whether it fits."""

import math
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from reports.model.digest import Digest
from reports.model.report import Need, Report
from reports.render import document, selection
from reports.render.document import Block, Bullets, Text
from reports.render.topics import Topic, topics

COLUMNS = 42
MOST_LINES = 30
MOST_LINES_WITHOUT_NEWS = 12
# The most items that a screen tells in full.
_MOST_ROOM = 9
_MOST_NAMED_AGAIN = 3
_NEARLY_ALL = 0.95
_HOUR = timedelta(hours=1)


class Shipped(NamedTuple):
    """What shipped, as (count, noun) without zeros, and the nouns whose source is on but gave no count."""

    counts: list[tuple[int, str]]
    unknown: list[str]
    # Whether the counts cover all of the window, in every repository.
    is_whole: bool

    @property
    def is_nothing(self) -> bool:
        return self.is_whole and not self.counts and not self.unknown


def shipped(report: Report) -> Shipped:
    done = report.throughput
    commits = report.digest.commits_landed if report.digest else None
    kinds = [(done.tasks_completed, "task", "beads"), (done.prs_merged, "PR", "github"), (commits, "commit", None)]
    counted = [source for count, _, source in kinds if source and count is not None]
    sources = [each for row in report.repositories for each in row.sources] or report.sources
    states = [each for each in sources if each.name in counted]
    ends_early = any(each.state == "failed" or (each.as_of and each.as_of < report.window.end) for each in states)
    return Shipped(
        [(count, noun) for count, noun, _ in kinds if count],
        [noun for count, noun, source in kinds if count is None and source and report.source(source).state != "off"],
        any(count is not None for count, *_ in kinds) and not ends_early and not done.closed_without_date,
    )


class Entry(NamedTuple):
    """A topic, with whether it is news and for how long it has been told."""

    topic: Topic
    state: str
    hours: float


class Cut(NamedTuple):
    """The entries that there is room for, and how many more there are."""

    shown: list[Entry]
    more: int


@dataclass(frozen=True)
class Screen:
    """A daily digest with room for `room` items in full. A report that an earlier version stored has only news."""

    report: Report
    entries: list[Entry]
    room: int

    @property
    def digest(self) -> Digest:
        return self.report.digest or Digest()

    @property
    def shipped(self) -> Shipped:
        return shipped(self.report)

    @property
    def needed(self) -> int:
        """Count what needs a person, told before or not."""
        return sum(_section(entry) == "needs" for entry in self.entries)

    @property
    def alerts(self) -> int:
        return sum(entry.topic.kind == "alert" for entry in self.entries)

    @property
    def lacks_data(self) -> bool:
        """Tell whether something could need a person without the digest knowing of it."""
        report = self.report
        misses_tracker = report.source("beads").state != "off" or report.status == "unknown"
        has_no_state = misses_tracker and report.swarm.active_tasks is None
        return has_no_state or any(entry.topic.kind == "source" for entry in self.entries)

    @property
    def is_healthy(self) -> bool:
        return self.report.status == "ok" and not (self.needed or self.report.tasks.stalled)

    def hours_since(self, moment: datetime) -> float:
        return (self.report.timestamp - moment) / _HOUR

    @property
    def unknown_hours(self) -> float | None:
        """Return how long ago the tracker's data ends, if that is before the window."""
        as_of = self.report.source("beads").as_of
        return self.hours_since(as_of) if as_of and as_of <= self.report.window.start else None

    @property
    def old_counts_hours(self) -> float | None:
        """Return the age of the swarm's counts, if they are not today's."""
        report = self.report
        as_of = report.source("beads").as_of or (report.swarm.as_of if selection.has_old_state(report) else None)
        return self.hours_since(as_of) if as_of else None

    @property
    def spent_here(self) -> float | None:
        """Return the dollars spent in the report's repositories, if it is known that much was spent elsewhere."""
        telemetry = self.report.telemetry
        if telemetry is None or telemetry.calls_without_folder:
            return None
        here, in_all = telemetry.spend_in_repository.cost_usd, telemetry.spend_all.cost_usd
        return here if here is not None and in_all and here < _NEARLY_ALL * in_all else None

    @property
    def is_recalling(self) -> bool:
        """Tell whether some of the changes are none, and only told again because a week has begun."""
        return any(entry.state == "recalled" for entry in self.section("changes").shown)

    @property
    def news(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.state != "unchanged"]

    @property
    def most_lines(self) -> int:
        return MOST_LINES if self.news else MOST_LINES_WITHOUT_NEWS

    def section(self, name: str) -> Cut:
        """Return the news of `needs`, `changes` or `shipped`. They take turns at the room, so none crowds out another."""
        sections = {key: [entry for entry in self.news if _section(entry) == key] for key in _TURNS}
        places = [(turn, key) for key, turns in _TURNS.items() for turn in turns[: len(sections[key])]]
        count = sum(key == name for _, key in sorted(places)[: self.room])
        return Cut(sections[name][:count], len(sections[name]) - count)

    @property
    def told_before(self) -> Cut:
        entries = self._unchanged
        count = min(self.room // 3 + 1 if self.news else self.room, self.room, _MOST_NAMED_AGAIN, len(entries))
        return Cut(entries[:count], len(entries) - count)

    @property
    def longest_told_hours(self) -> float:
        return max((entry.hours for entry in self._unchanged), default=0)

    @property
    def _unchanged(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.state == "unchanged" and entry.topic.lasts]


# The order in which each section's first, second and later items get room.
_TURNS = {"needs": (1, 3, 6, 10, 12), "changes": (2, 5, 7, 11, 13, 14), "shipped": (4, 8, 9)}


def _section(entry: Entry) -> str:
    return {"runaway": "needs", "need": "needs", "shipped": "shipped"}.get(entry.topic.kind, "changes")


def screens(report: Report) -> Iterator[Screen]:
    """Yield the digest with less and less room, down to none: only its opening and its counts."""
    told = {each.key: each for each in report.digest.told} if report.digest else {}
    entries = [
        Entry(topic, known.state, (report.timestamp - known.since) / _HOUR)
        if (known := told.get(topic.key))
        else Entry(topic, "new", 0)
        for topic in topics(report)
    ]
    return (Screen(report, entries, room) for room in range(_MOST_ROOM, -1, -1))


def step_names_it(need: Need) -> bool:
    """Tell whether the next step is a command with the need's id, which there lacks any repository's name."""
    return bool(re.search(rf"\s{re.escape(need.id.rpartition(':')[2])}[\s`]", need.next_step))


def height(blocks: list[Block], *, in_terminal: bool) -> int:
    """Count the lines that the text takes at a phone's width.

    The terminal has gaps between blocks. In Slack, one more line is kept for the pointer to the full report.
    """
    extra = sum(not document.needs_no_gap(*pair) for pair in pairwise(blocks)) if in_terminal else 1
    lines: list[tuple[str, int]] = []
    for block in blocks:
        if isinstance(block, Bullets):
            lines += [(document.text_of(line), 3 + len(marker)) for _, marker, line in block.lines()]
        elif isinstance(block, Text):
            lines += [(line, 0) for line in document.text_of(block.spans).split("\n")]
    return extra + sum(_wrapped(text, COLUMNS - indent) for text, indent in lines)


def _wrapped(text: str, width: int) -> int:
    # Emoji and Chinese characters take two columns.
    text = "".join("xx" if ord(letter) >= 0x2600 else letter for letter in text)
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return sum(math.ceil(len(line) / width) for line in lines)
