"""A session's context and cost over time, and its cache rebuilds. Both read the table `family_calls`."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

from msgspec import Struct

from metrics_agent.metrics.arithmetic import usd
from metrics_agent.warehouse.connection import Connection, scripts_beside
from metrics_agent.warehouse.rebuilds import with_rebuilds

sql = scripts_beside(__file__)


class Step(Struct, kw_only=True, gc=False):
    """One call, or several in a row."""

    at: datetime
    calls: int
    # The largest prompt of the session itself. Null if only subagents called, or only totals are recorded.
    context_tokens: int | None
    cost_usd: float | None
    # All that was spent up to the step's end.
    total_usd: float | None


class Rebuild(Struct, kw_only=True, gc=False):
    at: datetime
    session_id: str
    cause: str
    tokens: int
    cost_usd: float | None


class RebuildCause(Struct, kw_only=True):
    cause: str
    count: int
    cost_usd: float | None


def each_call(db: Connection) -> list[Step]:
    rows = db.rows(sql("session_series").format(calls=with_rebuilds("family_calls")))
    return [Step(**row) for row in rows]


def in_steps(series: Sequence[Step], most: int) -> list[Step]:
    """Merge neighbours into at most that many steps of about equal length."""
    count = min(most, len(series))
    cuts = [len(series) * number // count for number in range(count + 1)] if series else []
    return [_merged(series[start:end]) for start, end in pairwise(cuts)]


def _merged(steps: Sequence[Step]) -> Step:
    return Step(
        at=steps[0].at,
        calls=sum(step.calls for step in steps),
        context_tokens=max((step.context_tokens for step in steps if step.context_tokens), default=None),
        cost_usd=_sum_known([step.cost_usd for step in steps]),
        total_usd=steps[-1].total_usd,
    )


def rebuilds(db: Connection) -> list[Rebuild]:
    rows = db.rows(
        f"""SELECT called_at AS "at", session_id, rebuild_cause AS cause, rebuilt_tokens AS tokens, round(rebuild_usd, 6) AS cost_usd
            FROM {with_rebuilds("family_calls", only_rebuilds=True)} ORDER BY called_at, call_id"""
    )
    return [Rebuild(**row) for row in rows]


def by_cause(found: Sequence[Rebuild]) -> list[RebuildCause]:
    """Sum the rebuilds by their cause, costliest first."""
    costs = {
        cause: [each.cost_usd for each in found if each.cause == cause] for cause in {each.cause for each in found}
    }
    causes = [RebuildCause(cause=cause, count=len(each), cost_usd=_sum_known(each)) for cause, each in costs.items()]
    return sorted(causes, key=lambda each: (-(each.cost_usd or 0), each.cause))


def _sum_known(dollars: list[float | None]) -> float | None:
    known = [each for each in dollars if each is not None]
    return usd(sum(known)) if known else None
