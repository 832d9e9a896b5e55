"""`agents` for every surface."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, structs

from metrics_agent.agent import Agent
from metrics_agent.analyses import Analysis, described
from metrics_agent.collection.sources import SESSION_SOURCES, SOURCES
from metrics_agent.errors import ConfigError
from metrics_agent.metrics.freshness import covers, source_statuses
from metrics_agent.metrics.toggles import TOGGLES, Toggle, set_toggle, toggles_of
from metrics_agent.metrics.tracker import prepare_versions
from metrics_agent.periods import DAY, WEEK, Window, period_ending, requested_window
from metrics_agent.reporting.builder import ReportBuilder
from metrics_agent.roster import detail
from metrics_agent.roster.directory import Directory, Entry
from metrics_agent.roster.performance import Performance, performance
from metrics_agent.telemetry.view import TelemetryView
from metrics_agent.warehouse.session import Session
from reports.model import SourceStatus

_SOURCES = [source for source in SOURCES if source.name == "beads" or source in SESSION_SOURCES]
_SWITCH_WORDS = {"on": True, "true": True, "off": False, "false": False}


class Listing(Struct):
    agents: list[Entry]


class AgentPage(Entry, kw_only=True):
    pending_actions: list[detail.Action]
    recent_runs: list[detail.Run]
    last_error: detail.Run | None
    stores: list[detail.Store]
    settings: detail.Setup
    metrics: Performance


class Change(Struct):
    name: str
    toggles: list[Toggle]
    restart_required: bool


def list_agents(agent: Agent, *, collect: bool = True) -> Analysis:
    if collect:
        _collect(agent)
    with agent.warehouse.read() as session:
        listing = Listing(Directory(session, agent.config, agent.now()).entries())
        return Analysis("agents.md.j2", structs.asdict(listing), _statuses(session, agent))


def show_agent(
    agent: Agent,
    name: str,
    *,
    days: float | None = None,
    since: str | None = None,
    until: str | None = None,
    profile: str | None = None,
    collect: bool = True,
) -> Analysis:
    """The window, a week unless given, and the profile apply to its metrics and sessions."""
    requested_window(agent.now(), agent.config.zone, WEEK, days, since, until)
    if collect:
        _collect(agent)
    config = agent.config
    with agent.warehouse.read() as session:
        times = agent.times()
        window = requested_window(times.now, config.zone, WEEK, days, since, until)
        entry = Directory(session, config, times.now).find(name)
        prepare_versions(session, config, by_role=entry.is_role)
        builder = ReportBuilder(session, config, times)
        figures = builder.figures(period_ending("daily", Window.before(times.now, DAY), config.zone))
        view = TelemetryView(session, config, times, SESSION_SOURCES)
        metrics = performance(view, entry, window, profile, knows_tasks=covers(figures.sources["beads"], window))
        page = AgentPage(
            **structs.asdict(entry),
            pending_actions=detail.pending_actions(session, entry, figures, builder.alerts(figures).tracked()),
            recent_runs=detail.recent_runs(session),
            last_error=detail.last_error(session),
            stores=detail.stores(session, entry, times.now),
            settings=detail.setup(session, config.repo.key, entry),
            metrics=metrics,
        )
        return Analysis(
            "agent.md.j2", structs.asdict(page) | described(window, config, profile), _statuses(session, agent)
        )


def change_settings(agent: Agent, name: str, changes: Mapping[str, Any], *, collect: bool = True) -> Change:
    """All of them, or none."""
    declared = [toggle.key for toggle in TOGGLES]
    if unknown := [key for key in changes if key not in declared]:
        raise ConfigError(f"{unknown[0]!r} is no toggle. Choose from: {', '.join(declared)}.")
    if not changes:
        raise ConfigError(f"Name a toggle to set: {', '.join(declared)}.")
    wanted = {key: _is_on(key, value) for key, value in changes.items()}
    if collect:
        _collect(agent)
    with agent.warehouse.write() as session:
        entry, repo = Directory(session, agent.config, agent.now()).find(name), agent.config.repo.key
        for key, is_on in wanted.items():
            set_toggle(session, repo, entry.name, key, is_on, agent.clock())
        toggles = toggles_of(session, repo, entry.name)
    return Change(entry.name, toggles, any(toggle.applies == "restart" for toggle in toggles if toggle.key in wanted))


def _is_on(key: str, value: object) -> bool:
    if (is_on := _SWITCH_WORDS.get(str(value).strip().lower())) is None:
        raise ConfigError(f"{key} is on or off, not {value!r}.")
    return is_on


def _collect(agent: Agent) -> None:
    agent.collect("git", *(source.name for source in _SOURCES if source.is_on(agent.config)))


def _statuses(session: Session, agent: Agent) -> list[SourceStatus]:
    found = source_statuses(session, agent.config, agent.now(), agent.times(), _SOURCES)
    return [source for source in found if source.state != "off"]
