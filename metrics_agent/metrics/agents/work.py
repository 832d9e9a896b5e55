"""Selects the sessions, spend and tasks of one agent."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from metrics_agent.metrics.agents.directory import AgentEntry
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.spend.sessions import IS_RUNNING, idle_times
from metrics_agent.metrics.tasks.tracker import aliased_labels, task_history
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Connection, scripts_beside

sql = scripts_beside(__file__)

# A query for the sessions that `AgentWork` last selected.
OWN_SESSIONS = "SELECT runtime, session_id FROM own_sessions"


class TaskCounts(NamedTuple):
    completed: int = 0
    failed: int = 0


@dataclass(frozen=True)
class AgentWork:
    """One agent's work. The window and the profile narrow its spend and sessions."""

    data: Dataset
    entry: AgentEntry
    window: Window
    profile: str | None

    @property
    def db(self) -> Connection:
        """A connection on which `own_entries`, `own_sessions` and `runs` hold this work."""
        self.select()
        return self.data.db

    def select(self) -> None:
        self.data.require(_select, self.entry, self.window, self.profile, self.data.now)


def share_tasks(data: Dataset, entries: Sequence[AgentEntry]) -> None:
    """Create `agent_members`, and `shared_tasks`: those that name one of these agents, but are reported under another."""
    data.require(task_history)
    members = [(entry.name, member) for entry in entries for member in entry.known_as]
    data.db.run(
        sql("shared_tasks"),
        owners=[owner for owner, _ in members],
        kinds=[member.kind for _, member in members],
        names=[member.name for _, member in members],
        aliased_labels=aliased_labels(data.db, data.config),
    )


def task_counts(data: Dataset, window: Window) -> defaultdict[str, TaskCounts]:
    """Count each agent's tasks, with those that `share_tasks` has given it."""
    rows = data.db.rows(sql("task_counts"), start=window.start, end=window.end)
    return defaultdict(TaskCounts, {row["owner"]: TaskCounts(row["completed"], row["failed"]) for row in rows})


def _select(data: Dataset, entry: AgentEntry, window: Window, profile: str | None, now: datetime) -> None:
    share_tasks(data, [entry])
    db = Attribution(data, window, profile).db
    names = {f"{kind}s": entry.names_of(kind) for kind in ("profile", "cron_job", "runtime")}
    db.run(sql("own_work"), name=entry.name, profile=profile, now=now, **names)
    db.execute(sql("runs").format(is_running=IS_RUNNING), name=entry.name, now=now, **idle_times(data))
