"""Windows of time. Everything is held in UTC, and days and weeks are cut in the configured zone."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from metrics_agent.errors import ConfigError

Clock = Callable[[], datetime]
PeriodKind = Literal["daily", "weekly", "monthly"]

KINDS: tuple[PeriodKind, ...] = ("daily", "weekly", "monthly")
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
WEEK = timedelta(days=7)
MINUTES_PER_DAY = 24 * 60
BEGINNING = datetime(1971, 1, 1, tzinfo=UTC)
_USABLE_YEARS = range(BEGINNING.year, 3000)


def system_clock() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Times:
    """The two clocks. `now` is what `--now` says, and collections are stamped with the `real` time."""

    now: datetime
    real: datetime


@dataclass(frozen=True)
class Window:
    """A span of time that includes its start and excludes its end."""

    start: datetime
    end: datetime

    @classmethod
    def before(cls, end: datetime, length: timedelta) -> "Window":
        return cls(end - length, end)

    @property
    def length(self) -> timedelta:
        return self.end - self.start

    def previous(self, zone: ZoneInfo) -> "Window":
        """Return the window just before. Whole days follow the wall clock, so a week may have 167 or 169 hours.

        Before a calendar month comes the calendar month before.
        """
        start, end = self.start.astimezone(zone), self.end.astimezone(zone)
        if self == month_window(start.date(), zone):
            return month_window(start.date() - DAY, zone)
        if start.time() == end.time() and start.date() != end.date():
            return Window((start - (end.date() - start.date())).astimezone(UTC), self.start)
        return Window.before(self.start, self.length)


@dataclass(frozen=True)
class Period:
    """What a report covers: events in `window`, and the swarm's state at `instant`."""

    kind: PeriodKind | Literal["milestone"]
    key: str
    window: Window
    instant: datetime
    is_slot: bool = False
    is_range: bool = False

    @property
    def week(self) -> Window:
        """The window of the figures that are always weekly."""
        return self.window if self.kind == "weekly" else Window.before(self.instant, WEEK)


def midnight(day: date, zone: ZoneInfo) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC)


def days_in(window: Window, zone: ZoneInfo) -> dict[date, Window]:
    """Return each calendar day that the window touches, with the part of the window that falls on it."""
    days, start = {}, window.start
    while start < window.end:
        day = start.astimezone(zone).date()
        days[day] = Window(start, min(midnight(day + DAY, zone), window.end))
        start = days[day].end
    return days


def monday_of(moment: datetime, zone: ZoneInfo) -> date:
    day = moment.astimezone(zone).date()
    return day - timedelta(days=day.weekday())


def week_window(monday: date, zone: ZoneInfo) -> Window:
    return Window(midnight(monday, zone), midnight(monday + WEEK, zone))


def month_window(day: date, zone: ZoneInfo) -> Window:
    """Return the calendar month that holds the day."""
    first = day.replace(day=1)
    return Window(midnight(first, zone), midnight((first + 32 * DAY).replace(day=1), zone))


def week_key(day: date) -> str:
    year, week, _ = day.isocalendar()
    return f"{year}-W{week:02}"


def period_ending(kind: PeriodKind, window: Window, zone: ZoneInfo) -> Period:
    """Return the period of a report on demand, which describes the swarm at the end of its window."""
    day = window.end.astimezone(zone).date()
    return Period(kind, day.isoformat() if kind == "daily" else f"to-{day}", window, window.end)


def last_24_hours(now: datetime, zone: ZoneInfo) -> Period:
    return period_ending("daily", Window.before(now, DAY), zone)


def parse_week(text: str) -> date:
    """Return the Monday of an ISO week such as 2026-W02."""
    found = re.fullmatch(r"(\d{4})-?W(\d{1,2})", text.strip(), re.IGNORECASE)
    try:
        if found and int(found[1]) in _USABLE_YEARS:
            return date.fromisocalendar(int(found[1]), int(found[2]), 1)
    except ValueError:
        pass
    raise ConfigError(f"--week: {text!r} is not an ISO week. Write it like 2026-W02.")


def parse_time(value: str | date, zone: ZoneInfo, option: str) -> datetime:
    """Parse an ISO date or time into UTC. One without an offset is in the configured zone."""
    try:
        moment = datetime.fromisoformat(value.strip().upper() if isinstance(value, str) else value.isoformat())
        if moment.year in _USABLE_YEARS:
            return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except ValueError:
        pass
    raise ConfigError(
        f"{option}: {value!r} is not a usable date or time. Write it like 2026-01-07 or 2026-01-07T09:00Z."
    )


def requested_window(
    now: datetime,
    zone: ZoneInfo,
    default: timedelta,
    days: float | None,
    since: str | date | None,
    until: str | date | None,
) -> Window:
    """Return the window that `--days`, `--since` and `--until` ask for. It never reaches past now."""
    if days is not None and since is not None:
        raise ConfigError("--days and --since both set the start. Give one of them.")
    if days is not None and not 0 < days <= 36_500:
        raise ConfigError(f"--days must be above 0 and at most 36500, not {days:g}.")
    end = now if until is None else min(now, parse_time(until, zone, "--until"))
    start = end - (default if days is None else days * DAY) if since is None else parse_time(since, zone, "--since")
    if start >= end:
        raise ConfigError(f"--since must be before the end of the window, {end.astimezone(zone):%Y-%m-%d %H:%M %Z}.")
    return Window(start, end)
