"""Why one day cost what it did: the parts of its spend that rose most against a usual day."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Literal

from msgspec import Struct

from metrics_agent.metrics.anomalies.days import LEVEL_DAYS, Day
from metrics_agent.metrics.anomalies.drivers import LEAST_SHARE, MOST_OF_A_KIND
from metrics_agent.metrics.arithmetic import usd
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.breakdown import breakdown, sum_calls
from metrics_agent.metrics.spend.breakdown_periods import Gap, Gaps, calendar_window
from metrics_agent.metrics.spend.calls import DAY_OF_QUARTER, QUARTER, calls_in
from metrics_agent.periods import DAY, Window, midnight
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import Row, scripts_beside
from metrics_agent.warehouse.rebuilds import with_rebuilds

sql = scripts_beside(__file__)

Kind = Literal["person", "project", "model", "agent", "cache_rebuilds", "long_contexts", "session"]

LONG_PROMPT_TOKENS = 100_000
_GROUPS: tuple[Kind, ...] = ("person", "project", "model", "agent")
_FEWEST_LIKE_DAYS = 3
_MOST_SESSIONS = 5


class UsualDay(Struct):
    """The mean of `days`: those of this `kind` that had spend, in the four weeks before."""

    kind: Literal["weekday", "weekend day", "day"]
    days: list[str]
    cost_usd: float
    calls: float


class DayDriver(Struct, kw_only=True):
    """A part of the day's spend. Parts of different kinds overlap."""

    kind: Kind
    name: str | None
    cost_usd: float
    # Null for a session, since sessions come and go.
    usual_usd: float | None = None
    session_id: str | None = None
    short_id: str | None = None

    @property
    def rise_usd(self) -> float:
        return self.cost_usd - (self.usual_usd or 0)


class Explanation(Struct, kw_only=True):
    day: str
    partial_because: list[Gap]
    # Null if no earlier day can be compared.
    baseline: UsualDay | None
    drivers: list[DayDriver]


def explain_day(data: Dataset, window: Window, profile: str | None) -> Explanation:
    """Compare a calendar day, or what has passed of it, with a usual one."""
    zone = data.config.zone
    day = window.start.astimezone(zone).date()
    span = Window(midnight(day - LEVEL_DAYS * DAY, zone), window.end)
    rows = sum_calls(data, span, profile, ("day", *_GROUPS))
    usual = _usual_day(data, day, rows)
    drivers = _risen(data, span, profile, rows, _Comparison(str(day), usual.days)) if usual else []
    drivers += [
        DayDriver(kind="session", name=row["name"], cost_usd=cost, session_id=row["session"], short_id=row["short_id"])
        for row in breakdown(data, window, profile, ["session"], _MOST_SESSIONS).rows
        if not row["other_rows"] and (cost := row["cost_usd"])
    ]
    return Explanation(day=str(day), partial_because=Gaps(data, window).of(str(day)), baseline=usual, drivers=drivers)


def _usual_day(data: Dataset, day: date, rows: Sequence[Row]) -> UsualDay | None:
    """Average the earlier days whose spend is known: only weekdays or only weekend days, if there are enough."""
    days = [
        earlier
        for earlier, own in sorted(_grouped(rows, "day").items())
        if earlier != str(day)
        and _sum(own, "cost_usd")
        and _sum(own, "unpriced_calls") <= _sum(own, "calls") / 2
        and data.fully_known(SESSION_SOURCES, calendar_window(earlier, data.config.zone))
    ]
    if not days:
        return None
    alike = [each for each in days if _is_weekend(date.fromisoformat(each)) == _is_weekend(day)]
    has_enough = len(alike) >= _FEWEST_LIKE_DAYS
    days = alike if has_enough else days
    chosen = [row for row in rows if row["day"] in days]
    return UsualDay(
        kind="day" if not has_enough else "weekend day" if _is_weekend(day) else "weekday",
        days=days,
        cost_usd=round(_sum(chosen, "cost_usd") / len(days), 6),
        calls=round(_sum(chosen, "calls") / len(days), 1),
    )


class _Comparison(Struct):
    day: str
    usual_days: list[str]

    def part(self, kind: Kind, name: str | None, rows: Sequence[Row]) -> DayDriver:
        cost = _sum((row for row in rows if row["day"] == self.day), "cost_usd")
        usual = _sum((row for row in rows if row["day"] in self.usual_days), "cost_usd") / len(self.usual_days)
        return DayDriver(kind=kind, name=name, cost_usd=round(cost, 6), usual_usd=usd(usual))


def _risen(data: Dataset, span: Window, profile: str | None, rows: list[Row], compare: _Comparison) -> list[DayDriver]:
    """Return the parts that each explain a tenth or more of the day's rise, and of each kind the one that fell most."""
    rows = [row for row in rows if row["day"] in (compare.day, *compare.usual_days)]
    whole = compare.part("agent", None, rows)
    if whole.rise_usd <= 0:
        return []
    least, found = LEAST_SHARE * whole.rise_usd, []
    for kind in _GROUPS:
        parts = [compare.part(kind, name, own) for name, own in _grouped(rows, kind).items()]
        if not any(_is_nearly_all(part, whole) for part in parts):
            parts.sort(key=lambda part: (-part.rise_usd, part.name or ""))
            found += [part for part in parts[:MOST_OF_A_KIND] if part.rise_usd >= least]
            # A model that only took another's place would otherwise look like the cause.
            found += [part for part in parts[-1:] if -part.rise_usd >= least]
    for kind, days in _habits(data, span, profile).items():
        part = compare.part(kind, None, days)
        # These grow with any busy day, so they count only if their share of it grew.
        if part.rise_usd >= least and part.cost_usd / whole.cost_usd > (part.usual_usd or 0) / (whole.usual_usd or 1):
            found.append(part)
    return found


def _habits(data: Dataset, span: Window, profile: str | None) -> dict[Kind, list[Row]]:
    """Return what cache rebuilds and long contexts cost on each day."""
    calls = calls_in("global" if profile is None else "profile", of_one=True)
    kinds: tuple[Kind, ...] = ("cache_rebuilds", "long_contexts")
    rebuilds = with_rebuilds("overnight_calls", only_rebuilds=True)
    return {
        kind: data.db.rows(
            sql(kind).format(calls=calls, rebuilds=rebuilds, quarter=QUARTER, day=DAY_OF_QUARTER),
            start=span.start,
            end=span.end,
            zone=data.config.zone.key,
            scope_id=profile,
            long_prompt=LONG_PROMPT_TOKENS,
        )
        for kind in kinds
    }


def _is_nearly_all(part: DayDriver, whole: DayDriver) -> bool:
    """Return whether the part has nearly all spend on any day, as a team's only model does. That explains nothing."""
    most = 1 - LEAST_SHARE
    return part.cost_usd >= most * whole.cost_usd and (part.usual_usd or 0) >= most * (whole.usual_usd or 0)


def _is_weekend(day: date) -> bool:
    return Day(day.toordinal(), 0).is_weekend


def _sum(rows: Iterable[Row], name: str) -> float:
    return float(sum(row[name] or 0 for row in rows))


def _grouped(rows: Iterable[Row], key: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups
