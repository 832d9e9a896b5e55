"""The list of agents, or the page of one."""

from dataclasses import replace
from typing import Literal

from msgspec import Struct, structs

from metrics_agent.alerts.budgets import RULE as BUDGET_RULE
from metrics_agent.alerts.period import PeriodAlerts
from metrics_agent.errors import ConfigError
from metrics_agent.metrics.agents import activity
from metrics_agent.metrics.agents.directory import AgentEntry, Directory
from metrics_agent.metrics.agents.performance import Performance, performance
from metrics_agent.metrics.agents.work import OWN_SESSIONS, AgentWork
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.gather import gather_for_alerts
from metrics_agent.metrics.spend.smells import Smells, smells
from metrics_agent.metrics.tasks.tracker import task_versions
from metrics_agent.periods import WEEK, Window, last_24_hours, requested_window
from metrics_agent.sources import SESSION_SOURCES, SOURCES
from metrics_agent.views.parameters import PROFILE, WINDOW, Parameter
from metrics_agent.views.replies import Reply, coverage
from metrics_agent.views.view import Values, View
from reports.model.report import SourceStatus

_SOURCES = [source for source in SOURCES if source.name == "beads" or source in SESSION_SOURCES]
_COLLECTED = [source for source in SOURCES if source.name == "git" or source in _SOURCES]

_LISTED_SMELLS = 5


class Listing(Struct):
    agents: list[AgentEntry]


class Action(Struct):
    kind: Literal["waiting_for_human", "blocked", "alert"]
    id: str
    title: str
    age_hours: float | None


class AgentPage(AgentEntry, kw_only=True):
    pending_actions: list[Action]
    recent_runs: list[activity.RecentRun]
    last_error: activity.RecentRun | None
    stores: list[activity.StoredRecords]
    settings: activity.Setup
    metrics: Performance
    smells: Smells


def _agents(
    data: Dataset, name: str | None, days: float | None, since: str | None, until: str | None, profile: str | None
) -> Reply:
    sources = listed_sources(data)
    if name is None:
        return Reply(Listing(Directory(data).entries()), sources=sources)
    window = requested_window(data.now, data.config.zone, WEEK, days, since, until)
    page, _ = agent_page(data, Directory(data).find(name), window, profile)
    return Reply(page, "agent.md.j2", name, coverage(data, window, profile), sources)


def listed_sources(data: Dataset) -> list[SourceStatus]:
    """Return how fresh the tracker and the agents' logs are. Those that are off are left out."""
    return [status for source in _SOURCES if (status := data.status(source.name)).state != "off"]


def agent_page(data: Dataset, entry: AgentEntry, window: Window, profile: str | None) -> tuple[AgentPage, AgentWork]:
    """Return one agent's page, and the work that it describes. The window and the profile apply to its metrics and sessions."""
    figures = gather_for_alerts(replace(data, groups_by_role=entry.is_role), last_24_hours(data.now, data.config.zone))
    work = AgentWork(figures.data, entry, window, profile)
    page = AgentPage(
        **structs.asdict(entry),
        pending_actions=_pending_actions(entry, figures),
        recent_runs=activity.recent_runs(work),
        last_error=activity.last_error(work),
        stores=activity.stores(work),
        settings=activity.setup(work),
        metrics=performance(work),
        smells=smells(work.data, window, profile, _LISTED_SMELLS, among=OWN_SESSIONS),
    )
    return page, work


def _pending_actions(entry: AgentEntry, figures: Figures) -> list[Action]:
    """Return the waits, blocks and alerts of the agent's own tasks, and of those labelled with its `source_kind`."""
    labels = [entry.source_kind, *(prefix + name for name in entry.names_of("label") for prefix in ("", "agent:"))]
    query = """SELECT list(id) FROM versions WHERE is_last_known AND
               (agent = $name OR list_contains($assignees::VARCHAR[], assignee) OR list_has_any(labels, $labels::VARCHAR[]))"""
    figures.data.require(task_versions)
    own = set(figures.data.db.value(query, name=entry.name, assignees=entry.names_of("assignee"), labels=labels) or ())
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
        for alert in PeriodAlerts(figures).tracked()
        if not alert.resolved_at and (alert.id.startswith(budgets) or any(item.id in own for item in alert.items))
    ]


def _check(values: Values) -> None:
    if values["name"] is None and any(value is not None for value in values.values()):
        raise ConfigError("--profile and a window are for one agent. `metrics-agent agents` lists their names.")


AGENTS = View(
    name="agents",
    command="agents",
    title="Agents",
    summary="The agents, or what one of them needs and did",
    description="List the agents, or show one: what it needs, its recent runs and last error, its settings, and its last 7 days.",
    parameters=(Parameter("name", "An agent's name, alias or role.", is_positional=True), *WINDOW, PROFILE),
    check=_check,
    answer=_agents,
    sources=_COLLECTED,
    reply_types=(Listing, AgentPage),
    template="agents.md.j2",
    table="agents",
    examples={
        "List them": "agents",
        "One agent's month": "agents coder --days 30",
        "Leave its tasks out of the alerts": "agents coder --set alerts=off",
    },
)
VIEWS = (AGENTS,)
