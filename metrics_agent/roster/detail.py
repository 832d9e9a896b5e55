"""What one agent needs, what it did last, and how it is set up."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from metrics_agent.alerts.budgets import RULE as BUDGET_RULE
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.toggles import Toggle, toggles_of
from metrics_agent.roster.directory import Entry
from metrics_agent.roster.queries import sql
from metrics_agent.telemetry.sessions import usd
from metrics_agent.warehouse.session import Row, Session
from reports import words
from reports.model import Alert

_RECENT_RUNS = 10
_RUNS_FOR_CADENCE = 30


class Action(Struct):
    kind: Literal["waiting_for_human", "blocked", "alert"]
    id: str
    title: str
    age_hours: float | None


class Run(Struct):
    kind: Literal["session", "task"]
    id: str
    title: str | None
    started_at: datetime | None
    last_at: datetime
    status: str
    cost_usd: float | None


class Store(Struct):
    name: str
    count: int
    first_at: datetime | None
    last_at: datetime | None


class Setup(Struct):
    models: list[str]
    cadence: str | None
    cadence_minutes: float | None
    toggles: list[Toggle]


def pending_actions(session: Session, entry: Entry, figures: Figures, alerts: list[Alert]) -> list[Action]:
    """Its own tasks, and those that carry its `source_kind` as a label."""
    labels = [entry.source_kind, *(prefix + name for name in entry.names_of("label") for prefix in ("", "agent:"))]
    query = "SELECT list(id) FROM versions WHERE is_last_known AND (agent = $name OR list_has_any(labels, $labels::VARCHAR[]))"
    own = set(session.value(query, name=entry.name, labels=labels) or ())
    actions = []
    if state := figures.state:
        waiting = [issue for issue in state.waiting + state.waiting_epics if issue.id in own]
        blocked = [issue for issue in state.blocked if issue.id in own and not issue.waiting_since]
        actions += [
            Action("waiting_for_human", task.id, task.title, task.age_hours) for task in state.named(waiting, "waiting")
        ]
        actions += [Action("blocked", task.id, task.title, task.age_hours) for task in state.named(blocked)]
    budgets = tuple(f"{BUDGET_RULE}:{member.kind}:{member.name}:" for member in entry.known_as)
    return actions + [
        Action("alert", alert.id, alert.message, None)
        for alert in alerts
        if not alert.resolved_at and (alert.id.startswith(budgets) or any(item.id in own for item in alert.items))
    ]


def recent_runs(session: Session) -> list[Run]:
    return [_run(row) for row in session.rows(f"FROM runs ORDER BY last_at DESC, id LIMIT {_RECENT_RUNS}")]


def last_error(session: Session) -> Run | None:
    row = session.row("FROM runs WHERE status IN ('error', 'failed') ORDER BY last_at DESC, id LIMIT 1")
    return _run(row) if row else None


def stores(session: Session, entry: Entry, now: datetime) -> list[Store]:
    return [Store(**row) for row in session.rows(sql("stores"), name=entry.name, now=now) if row["count"]]


def setup(session: Session, repo: str, entry: Entry) -> Setup:
    """The cadence is the median time between its last starts."""
    models = session.value(
        """SELECT list(model ORDER BY last_at DESC, model) FROM (
               SELECT model, max(last_at) AS last_at
               FROM (SELECT model, last_at FROM own_entries UNION ALL SELECT model, last_at FROM own_sessions)
               WHERE model IS NOT NULL GROUP BY model)"""
    )
    minutes = session.value(
        f"""SELECT CASE WHEN count(gap) >= 2 THEN round(median(gap) / 60, 1) END FROM (
                SELECT epoch(began - lag(began) OVER (ORDER BY began)) AS gap FROM (
                    SELECT coalesce(started_at, last_at) AS began
                    FROM runs WHERE kind = $kind ORDER BY began DESC LIMIT {_RUNS_FOR_CADENCE}))""",
        kind="task" if entry.names_of("assignee", "label") else "session",
    )
    cadence = (
        None if minutes is None else f"about every {words.minutes(minutes)}" if minutes >= 1 else "several a minute"
    )
    return Setup(models or [], cadence, minutes, toggles_of(session, repo, entry.name))


def _run(row: Row) -> Run:
    row["cost_usd"] = usd(row["cost_usd"])
    return Run(**row)
