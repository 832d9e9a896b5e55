"""One agent's figures for a window. Rates are fractions, and None where there is nothing to divide by."""

from collections import defaultdict
from datetime import date
from typing import Literal

from msgspec import Struct

from collectors.registry import runtimes_where
from metrics_agent.metrics.agents.names import role
from metrics_agent.metrics.agents.work import OWN_SESSIONS, AgentWork, task_counts
from metrics_agent.metrics.ledger.costs import COSTLIEST, SUMS, cost
from metrics_agent.metrics.spend.sessions import FinishedSessions
from metrics_agent.metrics.tasks.outcomes import records_failures
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import scripts_beside

sql = scripts_beside(__file__)


class ModelShare(Struct, kw_only=True):
    model: str | None
    cost_usd: float | None
    tokens: int
    calls: int
    unpriced_calls: int
    share: float | None


class LedgerShare(Struct, kw_only=True):
    """The part of an agent's spend that the ledger, which counts each call once, lists under `agent`."""

    agent: str
    # Whether that is this agent itself.
    is_own: bool
    cost_usd: float | None
    tokens: int
    calls: int
    unpriced_calls: int


class DayCount(Struct):
    date: date
    count: int | None


class Performance(Struct, kw_only=True):
    """One agent's figures. `volume` and `success_rate` count tasks if it holds tasks, and sessions otherwise."""

    volume: int | None
    volume_unit: Literal["tasks", "sessions"]
    success_rate: float | None
    tasks_completed: int | None
    tasks_failed: int | None
    sessions: int | None
    sessions_failed: int | None
    sessions_corrected: int | None
    user_correction_rate: float | None
    mean_tokens: int | None
    cost_usd: float | None = None
    tokens: int | None = None
    calls: int | None = None
    unpriced_calls: int | None = None
    by_model: list[ModelShare]
    in_ledger: list[LedgerShare]
    days: list[DayCount]


def performance(work: AgentWork) -> Performance:
    data, entry, window, db = work.data, work.entry, work.window, work.db
    (runs,) = FinishedSessions(data, window, among=OWN_SESSIONS).rows(
        sql("session_metrics"), without_commands=runtimes_where(lambda log: not log.records_commands)
    )
    models = db.rows(f"SELECT model, {SUMS} FROM own_entries GROUP BY model {COSTLIEST}, model")
    # If no call can be tied to an assignee's tasks, its cost is unknown, not zero.
    has_sessions = bool(models) or entry.names_sessions
    knows_sessions = data.known(SESSION_SOURCES, window) and has_sessions
    holds_tasks = entry.holds_tasks
    completed, failed = task_counts(data, window)[entry.name]
    knows_tasks = holds_tasks and data.known("beads", window)
    if holds_tasks:
        volume = completed + failed if knows_tasks else None
        success = _rate(completed, completed + failed) if knows_tasks and records_failures(data, window) else None
    else:
        volume = runs["finished"] if knows_sessions else None
        success = _rate(runs["succeeded"], runs["succeeded"] + runs["failed"])
    total = cost(*models)
    return Performance(
        volume=volume,
        volume_unit="tasks" if holds_tasks else "sessions",
        success_rate=success,
        tasks_completed=completed if knows_tasks else None,
        tasks_failed=failed if knows_tasks else None,
        sessions=runs["finished"] if knows_sessions else None,
        sessions_failed=runs["failed"] if knows_sessions else None,
        sessions_corrected=runs["corrected"] if runs["observable"] else None,
        user_correction_rate=_rate(runs["corrected"], runs["observable"]),
        mean_tokens=None if runs["mean_tokens"] is None else round(runs["mean_tokens"]),
        by_model=[
            ModelShare(model=row["model"], share=_rate(row["calls"], total["calls"]), **cost(row)) for row in models
        ],
        in_ledger=_in_ledger(work),
        days=_days(work, holds_tasks),
        **(total if knows_sessions else {}),
    )


def _in_ledger(work: AgentWork) -> list[LedgerShare]:
    """Split the agent's spend by the ledger's agents, costliest first. There, assignees go by their roles."""
    configured, groups = work.data.config.settings.agents, defaultdict(list)
    for row in work.db.rows(f"SELECT agent, agent = task_agent AS is_of_task, {SUMS} FROM own_entries GROUP BY ALL"):
        groups[role(row["agent"]) if row["is_of_task"] and row["agent"] not in configured else row["agent"]].append(row)
    shares = [
        LedgerShare(agent=agent, is_own=agent == work.entry.name, **cost(*rows)) for agent, rows in groups.items()
    ]
    return sorted(shares, key=lambda share: (-(share.cost_usd or 0), -share.tokens, share.agent))


def _days(work: AgentWork, of_tasks: bool) -> list[DayCount]:
    """Count the tasks finished, or the sessions begun, on each day.

    Days with none are left out. Days for which the source has no data are listed with a count of None.
    """
    data, window, zone = work.data, work.window, work.data.config.zone
    moment, which = ("last_at", "status IN ('completed', 'failed')") if of_tasks else ("started_at", "kind = 'session'")
    counts: dict[date, int | None] = dict(
        work.db.execute(
            f"""SELECT timezone($zone, {moment}::TIMESTAMPTZ)::DATE AS date, count(*) FROM runs
                WHERE {which} AND {moment} >= $start AND {moment} < $end GROUP BY date""",
            zone=zone.key,
            start=window.start,
            end=window.end,
        ).fetchall()
    )
    for day in data.unknown_days("beads" if of_tasks else SESSION_SOURCES, window):
        counts.setdefault(day, None)
    return [DayCount(day, counts[day]) for day in sorted(counts)]


def _rate(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
