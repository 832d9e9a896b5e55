"""Publishes a report after every so many merged pull requests, and when an epic closes."""

from dataclasses import dataclass
from datetime import datetime

from collectors.registry import SERVICES
from metrics_agent.agent import Agent
from metrics_agent.config.loading import Config
from metrics_agent.digest.builder import build_report
from metrics_agent.ingest.log import CollectionLog
from metrics_agent.ingest.plan import CollectRequest
from metrics_agent.jobs import publishing
from metrics_agent.jobs.records import JobRecords
from metrics_agent.jobs.results import Delivery
from metrics_agent.jobs.targets import Targets
from metrics_agent.metrics.multi_repo import id_prefix
from metrics_agent.periods import DAY, Period, Window
from metrics_agent.warehouse.connection import Connection, Row, scripts_beside
from reports.model.parts import Task
from reports.model.report import Milestone

sql = scripts_beside(__file__)


@dataclass(frozen=True)
class _Progress:
    """One repository's merged pull requests and closed epics that are in no milestone yet."""

    repo: str
    id_prefix: str
    first_import: datetime | None
    pulls: list[Row]
    epics: list[Row]


@dataclass(frozen=True)
class _Reached:
    window: Window
    progress: list[_Progress]


def publish_milestone(agent: Agent, targets: Targets, *, collect: bool) -> list[Delivery]:
    """Store and queue one report for all milestones since the last one. Return the deliveries that failed to queue."""
    config = agent.config
    with agent.warehouse.read() as db:
        reached = _reached(db, config, agent.now())
    if reached is None:
        return []
    window = reached.window
    windowed_sources = [source.name for source in SERVICES if source.window_table and config.is_on(source)]
    if collect and windowed_sources:
        agent.collect_for(CollectRequest([window]), *windowed_sources)
    key = f"{window.end:%Y-%m-%dT%H%M%SZ}"
    with agent.dataset() as data:
        report = build_report(data, Period("milestone", _unique_key(data.db, config, key), window, window.end))
    report.origin = "live"
    report.milestone = Milestone(
        prs_merged=sum(len(each.pulls) for each in reached.progress) or None,
        epics_closed=[
            Task(id=each.id_prefix + epic["id"], title=epic["title"])
            for each in reached.progress
            for epic in each.epics
        ],
    )

    def record(db: Connection) -> None:
        for each in reached.progress:
            shared = {"repo": each.repo, "period_key": report.period_key, "reported_at": window.end}
            for epic in each.epics:
                db.insert("milestones", **shared, epic_id=epic["id"])
            for last in each.pulls[-1:]:
                db.insert("milestones", **shared, last_pr_number=last["number"], last_pr_merged_at=last["merged_at"])

    planned = publishing.plan(agent, report, targets)
    publishing.publish(agent, report, planned, record)
    return [delivery for delivery in planned.not_queued if delivery.state == "failed"]


def _reached(db: Connection, config: Config, now: datetime) -> _Reached | None:
    # Anything over a day older than the first job is no milestone, however it got into the warehouse.
    counted_from = (JobRecords(db, config.repo.key).first_start() or now) - DAY
    progress = [_progress(db, part, counted_from, now) for part in config.parts]
    if not (reached := [each for each in progress if each.pulls or each.epics]):
        return None
    last = db.value("SELECT max(reported_at) FROM milestones WHERE repo IN $repos", repos=config.repo_keys)
    # The first report reaches back to the first import, and to the first merge that it counts.
    first_import = min(each.first_import or now for each in progress)
    merges = [pull["merged_at"] for each in reached for pull in each.pulls[:1]]
    start = last or min([max(first_import, counted_from), now - DAY, *merges])
    return _Reached(Window(start, now), reached) if start < now else None


def _progress(db: Connection, config: Config, counted_from: datetime, now: datetime) -> _Progress:
    settings, repo = config.schedule.milestones, config.repo.key
    github, beads = (CollectionLog(db, repo, name).first_success() for name in ("github", "beads"))
    shared = {"repo": repo, "counted_from": counted_from, "now": now}
    pulls, epics = [], []
    if settings.prs_merged and config.settings.sources.github and github:
        pulls = db.rows(
            sql("milestone_pulls"),
            github_repo=config.repo.github_key,
            imported_until=github.newest_at or github.collected_at,
            **shared,
        )
        pulls = pulls[: len(pulls) - len(pulls) % settings.prs_merged]
    if settings.epic_closed and beads:
        epics = db.rows(
            sql("milestone_epics"),
            imported_at=beads.collected_at,
            imported_until=beads.newest_at or beads.collected_at,
            **shared,
        )
    first_import = min((each.collected_at for each in (github, beads) if each), default=None)
    return _Progress(repo, id_prefix(db, config) if epics else "", first_import, pulls, epics)


def _unique_key(db: Connection, config: Config, key: str) -> str:
    """Return the key, with a number added if a milestone has it already."""
    query = "SELECT count(DISTINCT period_key) FROM milestones WHERE repo IN $repos AND starts_with(period_key, $key)"
    taken = db.value(query, repos=config.repo_keys, key=key)
    return f"{key}-{taken + 1}" if taken else key
