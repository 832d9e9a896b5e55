"""The window and the profile that a visitor has chosen, which follow every link."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from metrics_agent.periods import DAY, WEEK, Window, parse_time
from metrics_agent.views.parameters import DAYS
from reports.render import words

_PRESET_DAYS = (1, 7, 30, 90)


@dataclass(frozen=True)
class Scope:
    """What the address says of the options `--days`, `--since`, `--until` and `--profile`."""

    days: float | None = None
    since: str | None = None
    until: str | None = None
    profile: str | None = None

    @classmethod
    def read(cls, query: Mapping[str, str], zone: ZoneInfo) -> "Scope":
        """Return the scope of an address. The form of dates sends `through`, its last day, where `until` excludes it."""
        since, until, profile = (query.get(name) or None for name in ("since", "until", "profile"))
        if through := query.get("through"):
            until = str(parse_time(through, zone, "through").astimezone(zone).date() + DAY)
        return cls(DAYS.parse(query.get("days")), since, until, profile)

    @property
    def has_start(self) -> bool:
        return self.days is not None or self.since is not None

    def arguments(self) -> dict[str, Any]:
        """Return what is chosen, as a view takes it."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def query(self) -> dict[str, str]:
        """Return what is chosen, as an address gives it."""
        return {name: f"{value:g}" if name == "days" else value for name, value in self.arguments().items()}


class Preset(NamedTuple):
    label: str
    days: int | None = None
    since: date | None = None
    until: date | None = None

    @property
    def scope(self) -> Scope:
        return Scope(self.days, *(day.isoformat() if day else None for day in (self.since, self.until)))


class ShownWindow(NamedTuple):
    """What the window's picker says of a page's window."""

    label: str
    first_day: date
    last_day: date


def shown_window(window: Window, scope: Scope, today: date, zone: ZoneInfo) -> ShownWindow:
    """Name the window after its preset, or else by its length or its dates."""
    first, last = (each.astimezone(zone).date() for each in (window.start, window.end - timedelta.resolution))
    asked = Scope(scope.days, scope.since, scope.until)
    other = f"Last {words.count(scope.days, 'day')}" if scope.days and not scope.until else f"{first} to {last}"
    return ShownWindow(next((each.label for each in presets(today) if each.scope == asked), other), first, last)


def presets(today: date) -> list[Preset]:
    """Return the windows that are offered with one click. Calendar ones have dates, so that their links stay true."""
    monday, first = today - today.weekday() * DAY, today.replace(day=1)
    return [
        *(Preset("Last 24 hours" if days == 1 else f"Last {days} days", days) for days in _PRESET_DAYS),
        Preset("This week", since=monday),
        Preset("Last week", since=monday - WEEK, until=monday),
        Preset("This month", since=first),
        Preset("Last month", since=(first - DAY).replace(day=1), until=first),
    ]
