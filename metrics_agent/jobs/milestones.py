"""A report after every so many merged pull requests, and when an epic closes."""

from dataclasses import dataclass
from datetime import datetime

from metrics_agent.agent import Agent
from metrics_agent.collection.log import CollectionLog
from metrics_agent.collection.plan import Need
from metrics_agent.collection.sources import SOURCES, Source
from metrics_agent.config.loading import Config
from metrics_agent.jobs import publishing
from metrics_agent.jobs.delivery import Delivery
from metrics_agent.jobs.records import JobRecords
from metrics_agent.jobs.targets import Targets
from metrics_agent.metrics.queries import sql
from metrics_agent.periods import DAY, Period, Window
from metrics_agent.warehouse.session import Row, Session
from reports.model import Milestone
from reports.parts import Task


@dataclass(frozen=True)
class _Reached:
    window: Window
    pulls: list[Row]
    epics: list[Row]


def publish_milestone(agent: Agent, targets: Targets, *, collect: bool) -> list[Delivery]:
    """One report for all that has been reached since the last. Returns what could not be queued."""
    config = agent.config
    with agent.warehouse.read() as session:
        reached = _reached(session, config, agent.now())
    if reached is None:
        return []
    window = reached.window
    by_window = [
        source.name for source in SOURCES if isinstance(source, Source) and source.window_table and source.is_on(config)
    ]
    if collect and by_window:
        agent.collect_for(Need([window]), *by_window)
    key = f"{window.end:%Y-%m-%dT%H%M%SZ}"
    with agent.builder() as builder:
        report = builder.report(Period("milestone", _unused(builder.session, config, key), window, window.end))
    report.origin = "live"
    report.milestone = Milestone(
        prs_merged=len(reached.pulls) or None, epics_closed=[Task(**epic) for epic in reached.epics]
    )

    def record(session: Session) -> None:
        about = {"repo": config.repo.key, "period_key": report.period_key, "reported_at": window.end}
        for epic in reached.epics:
            session.insert("milestones", **about, epic_id=epic["id"])
        for last in reached.pulls[-1:]:
            session.insert("milestones", **about, last_pr_number=last["number"], last_pr_merged_at=last["merged_at"])

    planned = publishing.plan(agent, report, targets)
    publishing.publish(agent, report, planned, record)
    return [delivery for delivery in planned.settled if delivery.state == "failed"]


def _reached(session: Session, config: Config, now: datetime) -> _Reached | None:
    settings, repo = config.schedule.milestones, config.repo.key
    # What happened long before any job ran is history, however it got into the warehouse.
    watched_from = (JobRecords(session, repo).first_start() or now) - DAY
    last = session.value("SELECT max(reported_at) FROM milestones WHERE repo = $repo", repo=repo)
    imports = {name: CollectionLog(session, repo, name).first_success() for name in ("beads", "github")}
    pulls, epics = [], []
    if settings.prs_merged and config.settings.sources.github and imports["github"]:
        pulls = session.rows(
            sql("milestone_pulls"),
            repo=repo,
            github_repo=(config.repo.github or "").lower(),
            imported_until=imports["github"].newest_at or imports["github"].collected_at,
            watched_from=watched_from,
            now=now,
        )
        pulls = pulls[: len(pulls) - len(pulls) % settings.prs_merged]
    if settings.epic_closed and imports["beads"]:
        epics = session.rows(
            sql("milestone_epics"),
            repo=repo,
            imported_at=imports["beads"].collected_at,
            imported_until=imports["beads"].newest_at or imports["beads"].collected_at,
            watched_from=watched_from,
            now=now,
        )
    if not (pulls or epics):
        return None
    # The first report reaches back to the first import, and to the first thing that it celebrates.
    first_import = min(each.collected_at for each in imports.values() if each)
    start = last or min([max(first_import, watched_from), now - DAY, *(pull["merged_at"] for pull in pulls[:1])])
    return _Reached(Window(start, now), pulls, epics) if start < now else None


def _unused(session: Session, config: Config, key: str) -> str:
    query = "SELECT count(DISTINCT period_key) FROM milestones WHERE repo = $repo AND starts_with(period_key, $key)"
    taken = session.value(query, repo=config.repo.key, key=key)
    return f"{key}-{taken + 1}" if taken else key
