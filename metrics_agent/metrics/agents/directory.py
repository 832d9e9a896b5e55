"""The agents that the data names, under their configured names."""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct

from metrics_agent.config.model import AgentSettings
from metrics_agent.errors import NotFoundError
from metrics_agent.metrics.agents.names import configured_name, role
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.tasks.tracker import aliased_labels
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import Row, scripts_beside

sql = scripts_beside(__file__)


class KnownName(Struct, frozen=True, order=True):
    """One name that an agent has in the data. `kind` is assignee, label, profile, cron_job or runtime."""

    kind: str
    name: str


class AgentEntry(Struct, kw_only=True):
    name: str
    title: str
    description: str | None
    source_kind: str | None
    agent_type: str
    known_as: list[KnownName]
    # As of each source's last collection. None if the source is on, but has never been read.
    active_tasks: int | None
    sessions: int | None
    last_active_at: datetime | None

    def names_of(self, *kinds: str) -> list[str]:
        return [member.name for member in self.known_as if member.kind in kinds]

    @property
    def holds_tasks(self) -> bool:
        return bool(self.names_of("assignee", "label"))

    @property
    def names_sessions(self) -> bool:
        return bool(self.names_of("profile", "cron_job", "runtime"))

    @property
    def role(self) -> str | None:
        """The role under which reports count this assignee, if that is not its own name."""
        return self.agent_type if self.agent_type != self.name and self.names_of("assignee") else None

    @property
    def is_role(self) -> bool:
        """Whether this entry is a role, which combines all assignees `rig/role/*` as reports do."""
        return any(name != self.name == role(name) for name in self.names_of("assignee"))


class Directory:
    def __init__(self, data: Dataset) -> None:
        db, config = data.db, data.config
        self.knows_tasks = data.status("beads").state == "off" or bool(data.known_until("beads"))
        self.knows_sessions = not data.statuses(SESSION_SOURCES) or bool(data.known_until(SESSION_SOURCES))
        self.settings = config.settings.agents
        self.rows = db.rows(
            sql("names"), repos=config.repo_keys, now=data.now, aliased_labels=aliased_labels(db, config)
        )

    def entries(self) -> list[AgentEntry]:
        groups: dict[str, list[Row]] = defaultdict(list)
        for row in self.rows:
            groups[self._display_name(row["name"])].append(row)
        return [self._entry(name, groups[name]) for name in sorted(groups, key=lambda name: (name.lower(), name))]

    def find(self, name: str) -> AgentEntry:
        """Return the agent with this name, alias or role.

        Letter case matters only if two names differ in nothing else.
        """
        entries, wanted = self.entries(), self._display_name(name)
        alike = [entry for entry in entries if entry.name.lower() == wanted.lower()]
        of_role = [
            row for row in self.rows if row["kind"] == "assignee" and role(self._display_name(row["name"])) == name
        ]
        if any(self._display_name(row["name"]) != name for row in of_role):
            return self._entry(name, of_role + [row for row in self.rows if row["name"] == name and row not in of_role])
        if not alike:
            raise NotFoundError(f"There is no agent {name!r}. `metrics-agent agents` lists them.")
        return max(alike, key=lambda entry: entry.name == wanted)

    def _display_name(self, name: str) -> str:
        return configured_name(name, self.settings) or name

    def _entry(self, name: str, rows: list[Row]) -> AgentEntry:
        settings = self.settings.get(name, AgentSettings())

        def total(column: str) -> int:
            # One task or session may have names of several kinds, so the kinds are not added up.
            return max(
                sum(row[column] for row in rows if row["kind"] == kind) for kind in {row["kind"] for row in rows}
            )

        return AgentEntry(
            name=name,
            title=settings.title or name,
            description=settings.description,
            source_kind=settings.source_kind,
            agent_type=name if name in self.settings else role(name),
            known_as=sorted(KnownName(row["kind"], row["name"]) for row in rows),
            active_tasks=total("active_tasks") if self.knows_tasks else None,
            sessions=total("sessions") if self.knows_sessions else None,
            last_active_at=max(filter(None, (row["last_active_at"] for row in rows)), default=None),
        )
