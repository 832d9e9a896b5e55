"""Runs `schedules.yaml` on APScheduler."""

import logging
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from metrics_agent.agent import Agent
from metrics_agent.errors import MetricsError
from metrics_agent.jobs.run import run_job
from metrics_agent.periods import KINDS, PeriodKind
from metrics_agent.reporting.archive import Archive
from metrics_agent.slots import Slots

logger = logging.getLogger(__name__)


class SlotTrigger(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own cron trigger counts weekdays from Monday and fires twice when the clocks go back."""

    def __init__(self, slots: Slots) -> None:
        self.slots = slots

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return self.slots.after(previous_fire_time or now)


def build_scheduler(agent: Agent) -> BackgroundScheduler:
    scheduler = BackgroundScheduler(
        timezone=UTC,
        # One at a time: on Mondays all three jobs are due together.
        executors={"default": ThreadPoolExecutor(1)},
        # By default a job that is a second late is skipped. A late report is still wanted, once.
        job_defaults={"misfire_grace_time": None, "coalesce": True},
    )
    for name in ("collect", *KINDS):
        job = getattr(agent.config.schedule.jobs, name)
        if not job.enabled:
            continue
        slots = Slots(job.cron, agent.config.zone)
        due = slots.after(datetime.now(UTC))
        logger.info("%s: next at %s", name, f"{due.astimezone(slots.zone):%a %Y-%m-%d %H:%M %Z}")
        first_run = datetime.now(UTC) if _runs_at_start(agent, name) else due
        scheduler.add_job(perform, SlotTrigger(slots), args=(agent, name), id=name, next_run_time=first_run)
    return scheduler


def perform(agent: Agent, name: str) -> None:
    """One job, whose failure is logged and must not stop the next."""
    try:
        if name == "collect":
            _collect(agent)
        else:
            _report(agent, "daily" if name == "daily" else "weekly")
    except MetricsError as error:
        logger.error("%s failed: %s", name, error)
    except Exception as error:
        logger.error("%s failed with an unexpected %s: %s", name, type(error).__name__, error)
        logger.debug("traceback", exc_info=True)


def _runs_at_start(agent: Agent, name: str) -> bool:
    """The scheduler forgets what it missed while stopped, so a report that has run before is run again.

    That posts nothing twice. A first start posts nothing until its first slot.
    """
    if name == "collect":
        return True
    with agent.warehouse.read() as session:
        return Archive(session, agent.config.repo.key).latest_live(name) is not None


def _collect(agent: Agent) -> None:
    attempts = agent.collect()
    for attempt in attempts:
        if attempt.outcome == "failed":
            logger.warning("collect: %s failed: %s", attempt.source, attempt.message)
    logger.info("collect: %d changes", sum(attempt.changes for attempt in attempts))


def _report(agent: Agent, kind: PeriodKind) -> None:
    result = run_job(agent, kind)
    for source in result.failed_sources:
        logger.warning("%s %s: source %s failed", kind, result.report.period_key, source)
    for delivery in result.deliveries:
        level = logging.ERROR if delivery.state == "failed" else logging.INFO
        logger.log(
            level, "%s %s: %s %s: %s", kind, result.report.period_key, delivery.target, delivery.state, delivery.detail
        )
