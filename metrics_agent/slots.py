"""Slots, the times at which a job is scheduled, and the period that each one reports on."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from metrics_agent.config.syntax import cron_fields
from metrics_agent.periods import (
    DAY,
    WEEK,
    Period,
    PeriodKind,
    Window,
    midnight,
    monday_of,
    month_window,
    week_key,
    week_window,
)

_SECOND = timedelta(seconds=1)


class Slots:
    """The times at which a cron expression fires in a zone, as Debian's cron would fire it across clock changes."""

    def __init__(self, cron: str, zone: ZoneInfo) -> None:
        self.cron = cron_fields(cron)
        self.zone = zone

    def after(self, moment: datetime) -> datetime:
        return next(slot for slot in self._from(moment, reverse=False) if slot > moment)

    def at_or_before(self, moment: datetime) -> datetime:
        # A slot in the hour that the clocks skip or repeat may lie on the other side of `moment` by the wall clock.
        slot = next(slot for slot in self._from(moment + _SECOND, reverse=True) if slot <= moment)
        while (following := self.after(slot)) <= moment:
            slot = following
        return slot

    def period(self, kind: PeriodKind, slot: datetime) -> Period:
        if kind == "weekly":
            monday = monday_of(slot, self.zone) - WEEK
            return Period(kind, week_key(monday), week_window(monday, self.zone), slot, is_slot=True)
        day = slot.astimezone(self.zone).date()
        if kind == "monthly":
            last_day = day.replace(day=1) - DAY
            return Period(kind, f"{last_day:%Y-%m}", month_window(last_day, self.zone), slot, is_slot=True)
        return Period(kind, day.isoformat(), Window(self._slot_of_day_before(slot), slot), slot, is_slot=True)

    def periods(self, kind: PeriodKind, since: datetime, until: datetime) -> Iterator[Period]:
        """Yield one period for each day, week or month that has a slot in the range."""
        slot = self.after(since - _SECOND)
        while slot <= until:
            yield self.period(kind, slot)
            day = slot.astimezone(self.zone).date()
            next_starts = {
                "daily": midnight(day + DAY, self.zone),
                "weekly": midnight(monday_of(slot, self.zone) + WEEK, self.zone),
                "monthly": month_window(day, self.zone).end,
            }
            slot = self.after(next_starts[kind] - _SECOND)

    def week(self, monday: date, now: datetime) -> Period:
        """Return the period of an ISO week as its slot reports it, or up to now if it has not ended."""
        window = week_window(monday, self.zone)
        slot = self.after(window.end - _SECOND)
        return Period(
            "weekly", week_key(monday), Window(window.start, min(window.end, now)), min(slot, now), slot <= now
        )

    def _slot_of_day_before(self, slot: datetime) -> datetime:
        """Return where a daily window starts: at the same time yesterday, if that was a slot.

        Otherwise, as after a weekend, it starts at the last slot before today, so that no hour goes unreported.
        """
        local = slot.astimezone(self.zone)
        last_before_today = self.at_or_before(midnight(local.date(), self.zone) - _SECOND)
        same_time_yesterday = (local - DAY).astimezone(UTC)
        fires_then = self.at_or_before(same_time_yesterday) == same_time_yesterday
        return same_time_yesterday if fires_then else last_before_today

    def _from(self, moment: datetime, *, reverse: bool) -> Iterator[datetime]:
        return (slot.astimezone(UTC) for slot in CronSim(self.cron, moment.astimezone(self.zone), reverse=reverse))
