"""Rebuilds past JSON history from the warehouse. It never posts, and never replaces a report that was made live."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice

from msgspec import Struct, field

from metrics_agent.agent import Agent
from metrics_agent.digest.builder import build_report, require_data
from metrics_agent.errors import MetricsError
from metrics_agent.ingest.plan import CollectRequest
from metrics_agent.jobs.records import job_lock
from metrics_agent.periods import Period
from metrics_agent.warehouse.archive import Archive
from reports.delivery import DeliveryError
from reports.delivery.files import History
from reports.model.report import Report

# The read lock is released this often, so that a collection need not wait for a long backfill.
_PERIODS_PER_BATCH = 25


class BackfillResult(Struct):
    folder: str
    written: list[str] = field(default_factory=list)
    kept_live: list[str] = field(default_factory=list)
    failed_sources: list[str] = field(default_factory=list)
    without_github: list[str] = field(default_factory=list)


def backfill(
    agent: Agent,
    since: datetime,
    until: datetime,
    track: Callable[[list[Period]], Iterable[Period]] = iter,
    *,
    collect: bool = False,
) -> BackfillResult:
    """Rebuild the report of every slot from `since` to `until`, both included. `track` may show progress."""
    periods = [
        *agent.slots("daily").periods("daily", since, until),
        *agent.slots("weekly").periods("weekly", since, until),
    ]
    if agent.config.schedule.jobs.monthly.enabled:
        periods += agent.slots("monthly").periods("monthly", since, until)
    if collect:
        _collect(agent, periods)
    result = BackfillResult(str(agent.config.history_dir))
    remaining = iter(track(periods))
    try:
        while batch := list(islice(remaining, _PERIODS_PER_BATCH)):
            with job_lock(agent):
                _store(agent, _rebuild(agent, batch, result))
    finally:
        # Only once, since it rewrites every agent's whole history.
        if result.written or result.kept_live:
            with job_lock(agent):
                _write_agent_lines(agent, periods)
    return result


def rebuild(agent: Agent, periods: list[Period]) -> BackfillResult:
    """Rebuild the reports of these periods. The caller holds the jobs' lock."""
    result = BackfillResult(str(agent.config.history_dir))
    for start in range(0, len(periods), _PERIODS_PER_BATCH):
        batch = periods[start : start + _PERIODS_PER_BATCH]
        _store(agent, _rebuild(agent, batch, result))
        # A job that is killed does not come back to these periods, as a backfill that is run again does.
        _write_agent_lines(agent, batch)
    return result


def _collect(agent: Agent, periods: list[Period]) -> None:
    """Collect, fetching past windows from GitHub only. PostHog and AWS would charge a query for every window."""
    if agent.config.settings.sources.github:
        agent.collect_for(CollectRequest([period.window for period in periods], is_fresh=True), "github")
    agent.collect()


def _rebuild(agent: Agent, periods: list[Period], result: BackfillResult) -> list[Report]:
    history, reports = History(agent.config.history_dir), []
    with agent.dataset() as data:
        archive = Archive(data.db, agent.config.repo.key)
        for period in periods:
            name = f"{period.kind}/{period.key}.json"
            if history.has_live_report(period.kind, period.key):
                result.kept_live.append(name)
            elif (stored := archive.get(period.kind, period.key)) and stored.origin == "live":
                result.kept_live.append(name)
                reports.append(stored)  # its file was deleted
            else:
                report = build_report(data, period)
                require_data(report, agent.config)
                report.origin = "backfill"
                result.written.append(name)
                if report.pull_requests and report.pull_requests.flow.merged is None:
                    result.without_github.append(name)
                result.failed_sources = [source.name for source in report.sources if source.state == "failed"]
                reports.append(report)
    return reports


def _store(agent: Agent, reports: list[Report]) -> None:
    with agent.warehouse.write() as db:
        for report in reports:
            Archive(db, agent.config.repo.key).save(report)
    with _history(agent) as history:
        history.save_reports(reports)


def _write_agent_lines(agent: Agent, periods: list[Period]) -> None:
    with _history(agent) as history:
        history.save_agent_lines((period.kind, period.key) for period in periods)


@contextmanager
def _history(agent: Agent) -> Iterator[History]:
    try:
        yield History(agent.config.history_dir)
    except DeliveryError as error:
        raise MetricsError(str(error)) from error
