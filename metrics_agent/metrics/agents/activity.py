"""What one agent did last, and how it is set up."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from metrics_agent.metrics.agents.error_causes import session_cause, task_cause
from metrics_agent.metrics.agents.toggles import Toggle, toggles_of
from metrics_agent.metrics.agents.work import AgentWork
from metrics_agent.metrics.arithmetic import usd
from metrics_agent.metrics.spend.session_names import session_names
from metrics_agent.warehouse.connection import scripts_beside
from reports.render import words

sql = scripts_beside(__file__)

_RECENT_RUNS = 10
_RUNS_FOR_CADENCE = 30


class RecentRun(Struct):
    kind: Literal["session", "task"]
    id: str
    title: str | None
    started_at: datetime | None
    last_at: datetime
    status: str
    cost_usd: float | None
    # Null for a task.
    short_id: str | None = None
    name: str | None = None
    # What is known of why it failed. Only the last error has it.
    cause: str | None = None


class StoredRecords(Struct):
    name: str
    count: int
    first_at: datetime | None
    last_at: datetime | None


class Setup(Struct):
    models: list[str]
    cadence: str | None
    cadence_minutes: float | None
    toggles: list[Toggle]


def recent_runs(work: AgentWork) -> list[RecentRun]:
    return _runs(work, f"ORDER BY last_at DESC, id LIMIT {_RECENT_RUNS}")


def task_runs(work: AgentWork) -> list[RecentRun]:
    """Return the tasks that it holds, and those that it finished or failed in the window, latest first."""
    return _runs(
        work,
        """WHERE kind = 'task' AND (status IN ('in_progress', 'hooked') OR last_at >= $start AND last_at < $end)
           ORDER BY last_at DESC, id""",
        start=work.window.start,
        end=work.window.end,
    )


def last_error(work: AgentWork) -> RecentRun | None:
    """Return the latest run that failed, at any time, with its cause."""
    latest = "WHERE status IN ('error', 'failed') ORDER BY last_at DESC, id, runtime LIMIT 1"
    run = next(iter(_runs(work, latest)), None)
    if run and run.kind == "task":
        run.cause = task_cause(work.db, run.id, run.last_at)
    elif run:
        run.cause = session_cause(work.db, work.db.value(f"SELECT runtime FROM runs {latest}"), run.id)
    return run


def stores(work: AgentWork) -> list[StoredRecords]:
    """Count the agent's stored tasks, sessions and calls. Kinds of which it has none are left out."""
    rows = work.db.rows(sql("stores"), name=work.entry.name, now=work.data.now)
    return [StoredRecords(**row) for row in rows if row["count"]]


def setup(work: AgentWork) -> Setup:
    """Return the agent's models, cadence and toggles. The cadence is the median time between its last starts."""
    db, entry = work.db, work.entry
    models = db.value(
        """SELECT list(model ORDER BY last_at DESC, model) FROM (
               SELECT model, max(last_at) AS last_at
               FROM (SELECT model, last_at FROM own_entries UNION ALL SELECT model, last_at FROM own_sessions)
               WHERE model IS NOT NULL GROUP BY model)"""
    )
    minutes = db.value(
        f"""SELECT CASE WHEN count(gap) >= 2 THEN round(median(gap) / 60, 1) END FROM (
                SELECT epoch(began - lag(began) OVER (ORDER BY began)) AS gap FROM (
                    SELECT coalesce(started_at, last_at) AS began
                    FROM runs WHERE kind = $kind ORDER BY began DESC LIMIT {_RUNS_FOR_CADENCE}))""",
        kind="task" if entry.holds_tasks else "session",
    )
    cadence = (
        None if minutes is None else f"about every {words.minutes(minutes)}" if minutes >= 1 else "several a minute"
    )
    return Setup(models or [], cadence, minutes, toggles_of(db, work.data.config.repo.key, entry))


def _runs(work: AgentWork, clauses: str, **parameters: datetime) -> list[RecentRun]:
    """Return the runs that the SQL clauses select, each session with its name."""
    rows = work.db.rows(f"FROM runs {clauses}", **parameters)
    names = session_names(work.data, [(row["runtime"], row["id"]) for row in rows if row["kind"] == "session"])
    for row in rows:
        row["cost_usd"] = usd(row["cost_usd"])
        if found := names.get((row.pop("runtime"), row["id"])):
            row.update(short_id=found.short_id, name=found.name)
    return [RecentRun(**row) for row in rows]
