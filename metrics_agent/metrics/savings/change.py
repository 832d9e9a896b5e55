"""Compares the cost of a unit of work before and after a change, and says whether chance explains the difference."""

import math
from datetime import datetime
from statistics import NormalDist
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.roots import session_roots
from metrics_agent.periods import DAY, Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import scripts_beside

sql = scripts_beside(__file__)

Verdict = Literal["cheaper", "dearer", "unclear"]
Unit = Literal["model_call", "prompt", "commit"]

DAYS_EACH_SIDE = 28
# The saving that `days_needed` is worked out for.
SAVING_TO_SHOW = 0.25
_LEAST_SESSIONS = 4
# A session of this many units has half the weight of a very long one. Short ones vary most, but no long one may decide alone.
_HALF_WEIGHT_UNITS: dict[Unit, float] = {"model_call": 15, "prompt": 2, "commit": 1}
# Standard errors for a 95% range, and the further ones that make a real change show 80% of the time.
_RANGE, _POWER = NormalDist().inv_cdf(0.975), NormalDist().inv_cdf(0.8)


class UnitChange(Struct, kw_only=True):
    """Typical dollars for one unit. `change` and its 95% range are fractions: -0.25 is a quarter less."""

    unit: Unit
    before: float | None = None
    after: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "unclear"
    sessions_before: int | None = None
    sessions_after: int | None = None


class Change(UnitChange, kw_only=True):
    changed_at: datetime
    # If the range leaves room for it: the days of work on each side, at this team's pace, that would show a saving of a quarter.
    days_needed: int | None = None
    other_units: list[UnitChange] = []


class _Side(NamedTuple):
    """The sessions before or after. Costs vary by factors, so the mean and its variance are those of their logarithms."""

    sessions: int
    mean: float
    variance: float
    # The number of equally weighted sessions that would be as precise.
    effective_sessions: float
    days: float


def cost_change(data: Dataset, window: Window, changed_at: datetime, profile: str | None) -> Change:
    """Compare the window's two parts by the cost of a model call, the unit that varies least."""
    if not data.known(SESSION_SOURCES, window):
        return Change(unit="model_call", changed_at=changed_at)
    data.require(session_roots)
    rows = data.db.rows(
        sql("change"),
        start=window.start,
        end=window.end,
        changed_at=changed_at,
        profile=profile,
        units=list(_HALF_WEIGHT_UNITS),
        half_weights=list(_HALF_WEIGHT_UNITS.values()),
    )
    sides = {(row.pop("unit"), row.pop("is_after")): _Side(**row) for row in rows}
    main, *others = (_compare(unit, sides.get((unit, False)), sides.get((unit, True))) for unit in _HALF_WEIGHT_UNITS)
    found = Change(
        **structs.asdict(main), changed_at=changed_at, other_units=[each for each in others if each.low is not None]
    )
    # Cheaper calls save nothing if the same work now takes more of them.
    if {main.verdict, *(each.verdict for each in others)} >= {"cheaper", "dearer"}:
        found.verdict = "unclear"
    elif main.verdict == "unclear":
        is_too_wide = main.low is None or main.low < -SAVING_TO_SHOW
        own_sides = [side for (unit, _), side in sides.items() if unit == main.unit]
        found.days_needed = _days_needed(own_sides) if is_too_wide else None
    return found


def _compare(unit: Unit, before: _Side | None, after: _Side | None) -> UnitChange:
    found = UnitChange(
        unit=unit,
        before=round(math.exp(before.mean), 6) if before else None,
        after=round(math.exp(after.mean), 6) if after else None,
        sessions_before=before.sessions if before else 0,
        sessions_after=after.sessions if after else 0,
    )
    if not (before and after):
        return found
    difference = after.mean - before.mean
    found.change = round(math.expm1(difference), 4)
    if min(before.sessions, after.sessions) >= _LEAST_SESSIONS:
        margin = _margin(before, after)
        found.low, found.high = round(math.expm1(difference - margin), 4), round(math.expm1(difference + margin), 4)
        found.verdict = "cheaper" if found.high < 0 else "dearer" if found.low > 0 else "unclear"
    return found


def _margin(before: _Side, after: _Side) -> float:
    """Return half the width of the 95% range, by Welch's test."""
    variance = before.variance + after.variance
    if not variance:
        return 0
    freedom = variance**2 / sum(side.variance**2 / max(side.effective_sessions - 1, 1) for side in (before, after))
    # Student's correction, to second order.
    z = _RANGE
    return math.sqrt(variance) * (z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2))


def _days_needed(sides: list[_Side]) -> int | None:
    """Return the days on each side that would show `SAVING_TO_SHOW`, or None if too few sessions say how much they vary."""
    sides = [side for side in sides if side.sessions >= _LEAST_SESSIONS]
    if not sides:
        return None
    sessions = sum(side.sessions for side in sides)
    variance_of_one = sum(side.variance * side.sessions**2 for side in sides) / sessions
    needed = 2 * variance_of_one * ((_RANGE + _POWER) / math.log1p(-SAVING_TO_SHOW)) ** 2
    return math.ceil(max(needed, _LEAST_SESSIONS) * sum(side.days for side in sides) / sessions)


def window_around(changed_at: datetime, days: float | None, now: datetime) -> Window:
    length = (days or DAYS_EACH_SIDE) * DAY
    return Window(changed_at - length, min(now, changed_at + length))
