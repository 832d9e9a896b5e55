"""The days and months of a breakdown: which one a user means, and whether all of it is counted."""

import calendar
import re
from contextlib import suppress
from datetime import date, datetime
from typing import Literal
from zoneinfo import ZoneInfo

from metrics_agent.errors import ConfigError
from metrics_agent.fleet.machines import machines
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.periods import BEGINNING, DAY, WEEK, Window, midnight
from metrics_agent.sources import SESSION_SOURCES

# Why a day or month is not whole: it has not ended, the window cuts it, or a source's data stops before its end.
Gap = Literal["running", "window", "source"]

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def calendar_window(period: str, zone: ZoneInfo) -> Window:
    """Return the whole of a day such as 2026-01-07, or of a month such as 2026-01."""
    is_month = period.count("-") == 1
    first = date.fromisoformat(f"{period}-01" if is_month else period)
    days = calendar.monthrange(first.year, first.month)[1] if is_month else 1
    return Window(midnight(first, zone), midnight(first + days * DAY, zone))


def parse_month(text: str, today: date) -> str | None:
    """Return the month that `2026-01`, `this month` or `last month` means, or None."""
    words = text.strip().lower().removesuffix("month").strip()
    if words in ("this", "last"):
        return f"{today if words == 'this' else today.replace(day=1) - DAY:%Y-%m}"
    found = re.fullmatch(r"([12][0-9]{3})-(0?[1-9]|1[0-2])", words)
    return f"{found[1]}-{int(found[2]):02}" if found else None


def parse_day(text: str, today: date) -> str | None:
    """Return the day that a date, `today`, `yesterday` or a weekday means, or None.

    A weekday is the latest such day, which may be today. After `last` it is never today.
    """
    words = text.strip().lower()
    if words in ("today", "yesterday"):
        return str(today if words == "today" else today - DAY)
    name = words.removeprefix("last ")
    for number, weekday in enumerate(_WEEKDAYS):
        if len(name) >= 3 and weekday.startswith(name):
            day = today - (today.weekday() - number) % 7 * DAY
            return str(day - WEEK if day == today and name != words else day)
    with suppress(ValueError):
        return str(date.fromisoformat(words)) if re.fullmatch(r"[12]\d{3}-\d\d-\d\d", words) else None
    return None


def window_so_far(period: str, now: datetime, zone: ZoneInfo) -> Window:
    whole = calendar_window(period, zone)
    if whole.start >= now:
        raise ConfigError(f"{period} has not begun. It is now {now.astimezone(zone):%Y-%m-%d %H:%M %Z}.")
    return Window(whole.start, min(whole.end, now))


class Gaps:
    """Says what the days and months of a window lack."""

    def __init__(self, data: Dataset, window: Window) -> None:
        self.data, self.window = data, window
        statuses = data.statuses(SESSION_SOURCES)
        ends = [status.as_of for status in statuses if status.as_of]
        ends += [BEGINNING for status in statuses if status.state == "failed" and not status.collected_at]
        others = machines(data.db, data.config, data.now, data.times.now)
        ends += [machine.exported_at for machine in others if machine.state == "stale" and machine.has_telemetry]
        self.complete_until = min(ends, default=data.now)

    def of(self, period: str) -> list[Gap]:
        whole, now = calendar_window(period, self.data.config.zone), self.data.now
        found: dict[Gap, bool] = {
            "running": whole.end > now,
            "window": self.window.start > whole.start or self.window.end < min(whole.end, now),
            "source": self.complete_until < min(whole.end, self.window.end),
        }
        return [gap for gap, applies in found.items() if applies]
