"""Selects the sessions, spend and tasks of one agent."""

from dataclasses import dataclass
from datetime import datetime

from metrics_agent.metrics.agents.directory import AgentEntry
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.spend.sessions import IS_RUNNING, idle_times
from metrics_agent.metrics.tasks.tracker import task_history
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Connection, scripts_beside

sql = scripts_beside(__file__)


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
        self.data.require(_select, self.entry, self.window, self.profile, self.data.now)
        return self.data.db


def _select(data: Dataset, entry: AgentEntry, window: Window, profile: str | None, now: datetime) -> None:
    data.require(task_history)
    db = Attribution(data, window, profile).db
    names = {f"{kind}s": entry.names_of(kind) for kind in ("profile", "cron_job", "runtime")}
    db.run(sql("own_work"), name=entry.name, profile=profile, now=now, **names)
    db.execute(sql("runs").format(is_running=IS_RUNNING), name=entry.name, now=now, **idle_times(data))
