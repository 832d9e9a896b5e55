"""Every agent's cost and failures in a window. Each figure equals the one on that agent's own page."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct

from metrics_agent.metrics.agents.directory import AgentEntry
from metrics_agent.metrics.agents.work import share_tasks, task_counts
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.costs import SUMS, cost
from metrics_agent.metrics.spend.sessions import FinishedSessions
from metrics_agent.metrics.tasks.outcomes import records_failures
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import Row, scripts_beside

sql = scripts_beside(__file__)


class AgentTotals(Struct, kw_only=True):
    """A figure is None if its source has no data, or if the agent has no tasks or no sessions to count.

    So is `tasks_failed` if the tracker has never marked a failure.
    """

    tasks_completed: int | None = None
    tasks_failed: int | None = None
    sessions: int | None = None
    sessions_failed: int | None = None
    cost_usd: float | None = None
    tokens: int | None = None
    calls: int | None = None
    unpriced_calls: int | None = None


def agent_totals(
    data: Dataset, entries: Sequence[AgentEntry], window: Window, profile: str | None
) -> dict[str, AgentTotals]:
    """Return the totals of each agent by its name. One call can count for several agents."""
    data = replace(data, groups_by_role=False)
    share_tasks(data, entries)
    tasks = _tasks(data, entries, window) if data.known("beads", window) else {}
    sessions = _sessions(data, entries, window, profile) if data.known(SESSION_SOURCES, window) else {}
    return {entry.name: AgentTotals(**tasks.get(entry.name, {}), **sessions.get(entry.name, {})) for entry in entries}


def _tasks(data: Dataset, entries: Sequence[AgentEntry], window: Window) -> dict[str, Row]:
    counts, knows_failures = task_counts(data, window), records_failures(data, window)
    return {
        entry.name: {
            "tasks_completed": counts[entry.name].completed,
            "tasks_failed": counts[entry.name].failed if knows_failures else None,
        }
        for entry in entries
        if entry.holds_tasks
    }


def _sessions(data: Dataset, entries: Sequence[AgentEntry], window: Window, profile: str | None) -> dict[str, Row]:
    db = Attribution(data, window, profile).db
    db.run(sql("owned_work"), start=window.start, end=window.end)
    spent = {row["owner"]: [row] for row in db.rows(f"SELECT owner, {SUMS} FROM owned_spend GROUP BY owner")}
    counted = {
        row["owner"]: {"sessions": row["finished"], "sessions_failed": row["failed"]}
        for row in FinishedSessions(data, window, profile).rows(sql("session_counts"))
    }
    return {
        entry.name: cost(*spent.get(entry.name, ())) | counted.get(entry.name, {"sessions": 0, "sessions_failed": 0})
        for entry in entries
        if entry.name in spent or entry.names_sessions
    }
