"""The daily and weekly job: collect, store the slot's report, deliver it once."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from msgspec import Struct

from metrics_agent.agent import Agent
from metrics_agent.collection.plan import Need
from metrics_agent.config.loading import Config
from metrics_agent.jobs.delivery import Delivery, deliver
from metrics_agent.jobs.outbox import was_sent
from metrics_agent.jobs.targets import Target, Unavailable, targets_for
from metrics_agent.periods import Period, PeriodKind
from metrics_agent.reporting.archive import Archive
from metrics_agent.reporting.builder import require_data
from metrics_agent.warehouse.locks import file_lock
from reports.delivery import DeliveryError
from reports.delivery.files import History
from reports.model import Report

_TURN_TIMEOUT_SECONDS = 1800


class JobResult(Struct):
    report: Report
    deliveries: list[Delivery]
    failed_sources: list[str]

    @property
    def is_clean(self) -> bool:
        return not self.failed_sources and all(delivery.state != "failed" for delivery in self.deliveries)


def job_lock(agent: Agent) -> AbstractContextManager[None]:
    """Jobs take turns across processes, so that two at once cannot both find a report unsent."""
    return file_lock(agent.warehouse.folder / "jobs.lock", timeout_seconds=_TURN_TIMEOUT_SECONDS)


def run_job(
    agent: Agent,
    kind: PeriodKind,
    *,
    collect: bool = True,
    dry_run: bool = False,
    resend: bool = False,
    targets: Callable[[Config, Report], Sequence[Target | Unavailable]] = targets_for,
) -> JobResult:
    """Report on the latest slot at or before now. A dry run stores no report and sends nothing."""
    slots = agent.slots(kind)
    period = slots.period(kind, slots.at_or_before(agent.now()))
    with job_lock(agent):
        if collect:
            agent.collect_for(Need([period.window], is_fresh=True))
        report, failed_sources = _slot_report(agent, period, afresh=resend)
        deliveries = [_store(agent, report, dry_run)]
        deliveries += [
            deliver(agent, report, target, resend=resend, dry_run=dry_run) for target in targets(agent.config, report)
        ]
    return JobResult(report, deliveries, failed_sources)


def _slot_report(agent: Agent, period: Period, *, afresh: bool) -> tuple[Report, list[str]]:
    with agent.builder() as builder:
        report = builder.slot_report(period)
        stored = Archive(builder.session, agent.config.repo.key).get(period.kind, period.key)
    require_data(report, agent.config)
    report.origin = "live"
    failed_sources = [source.name for source in report.sources if source.state == "failed"]
    # The history keeps what was posted, and a good report is not replaced by one made during a fault.
    if stored and stored.origin == "live" and (failed_sources or (not afresh and was_sent(agent, stored))):
        return stored, failed_sources
    return report, failed_sources


def _store(agent: Agent, report: Report, dry_run: bool) -> Delivery:
    history = History(agent.config.history_dir)
    path = str(history.path(report.period, report.period_key))
    if dry_run:
        return Delivery("json", "would_send", path)
    with agent.warehouse.write() as session:
        Archive(session, agent.config.repo.key).save(report)
    try:
        history.save([report])
    except DeliveryError as error:
        return Delivery("json", "failed", str(error))
    return Delivery("json", "sent", path)
