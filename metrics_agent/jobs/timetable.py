"""Decides which jobs are due, from the schedule and the record of runs, and runs them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from metrics_agent.agent import Agent
from metrics_agent.errors import MetricsError
from metrics_agent.jobs.clock_check import check_clock, job_turn
from metrics_agent.jobs.delivery import send_pending
from metrics_agent.jobs.outbox import Outbox, OutboxKey
from metrics_agent.jobs.records import JobRecords, record_start_of_serve
from metrics_agent.jobs.relisting import follow_repositories
from metrics_agent.jobs.results import Delivery, JobResult
from metrics_agent.jobs.run import Job, JobName
from metrics_agent.jobs.targets import slack_client, targets_for
from metrics_agent.jobs.watch import last_check, watch
from metrics_agent.periods import HOUR
from metrics_agent.slots import Slots

logger = logging.getLogger(__name__)

# Reports come first: they collect too, and a new alert that a digest shows needs no message of its own.
_ORDER: tuple[JobName, ...] = ("daily", "weekly", "monthly", "collect")
_FIRST_PAUSE = timedelta(minutes=1)
_OUTBOX = "outbox"


class _Wait(NamedTuple):
    """The time until something is due. It also ends if the clock is set back to before it began."""

    since: datetime
    until: datetime

    def is_over(self, now: datetime) -> bool:
        return not self.since <= now < self.until

    def ends_at(self, now: datetime) -> datetime:
        return now if now < self.since else self.until


class Timetable:
    """The due times of the jobs and the outbox. Call `tick` at `next_due`, or more often."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        jobs = agent.config.schedule.jobs
        self.slots = {
            name: Slots(getattr(jobs, name).cron, agent.config.zone) for name in _ORDER if getattr(jobs, name).enabled
        }
        self.stopping = threading.Event()
        now = agent.clock()
        self._waits: dict[str, _Wait] = dict.fromkeys([*self.slots, _OUTBOX], _Wait(now, now))
        self._failures: dict[str, int] = {}
        record_start_of_serve(agent)

    def next_due(self) -> datetime:
        now = self.agent.clock()
        return min(wait.ends_at(now) for wait in self._waits.values())

    def tick(self) -> None:
        for name in self.slots:
            if self._attempt(name, partial(self._run_job, name)):
                now = self.agent.clock()
                self._waits[_OUTBOX] = _Wait(now, now)
        self._attempt(_OUTBOX, self._retry)

    def _attempt(self, name: str, work: Callable[[], _Wait]) -> bool:
        """Do the work if it is due, and return whether it was tried.

        A failure is logged and retried later, and does not stop the other jobs.
        """
        if self.stopping.is_set() or not self._waits[name].is_over(self.agent.clock()):
            return False
        try:
            with job_turn(self.agent):
                follow_repositories(self.agent)
                self._waits[name] = work()
            self._failures.pop(name, None)
        except Exception as error:
            failures = self._failures[name] = self._failures.get(name, 0) + 1
            pause = min(_FIRST_PAUSE * 3 ** min(failures - 1, 10), HOUR)
            now = self.agent.clock()
            self._waits[name] = _Wait(now, now + pause)
            cause = str(error) if isinstance(error, MetricsError) else f"unexpected {type(error).__name__}: {error}"
            logger.error("%s failed, and is tried again in %d min: %s", name, pause / timedelta(minutes=1), cause)
            logger.debug("traceback", exc_info=True)
        return True

    def _run_job(self, name: JobName) -> _Wait:
        """Run the job if it is still needed, and return the wait for its next slot."""
        now = self.agent.clock()
        job = Job(self.agent, name, retry_now=False)
        if _is_needed(job):
            started = time.monotonic()
            result = job.run(is_locked=True)
            title = f"{name} {job.period.key}" if job.period else name
            for warning in (
                *(f"the source {source} failed; `metrics-agent doctor` says why" for source in result.failed_sources),
                *result.warnings,
            ):
                logger.warning("%s: %s", title, warning)
            _log(result.deliveries)
            rebuilt = f", rebuilt {len(result.rebuilt)} missed" if result.rebuilt else ""
            logger.info("%s: done in %.1f s%s", title, time.monotonic() - started, rebuilt)
        return _Wait(now, self.slots[name].after(now))

    def _retry(self) -> _Wait:
        """Send the pending messages that are due, and return the wait until the next look."""
        _log(send_pending(self.agent, targets_for, retry_now=False))
        now = self.agent.clock()
        with self.agent.warehouse.read() as db:
            pending = Outbox(db, self.agent.config.repo.key).pending()
        # Look at least hourly, as another process may queue a message. Skip past due times: their target is not set up here.
        return _Wait(now, min([now + HOUR, *(each.due_at for each in pending if each.due_at > now)]))


class WatchTimetable:
    """The due time of `watch`. It ticks in a thread of its own, so that it waits for no other job."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.slots = Slots(agent.config.schedule.jobs.watch.cron, agent.config.zone)
        now = agent.clock()
        self._wait = _Wait(now, now)
        self._problems: list[str] = []

    def next_due(self) -> datetime:
        return self._wait.ends_at(self.agent.clock())

    def tick(self) -> None:
        """Run the job if it is due. Log what it posts, and a problem only when it begins."""
        if not self._wait.is_over(now := self.agent.clock()):
            return
        self._wait = _Wait(now, self.slots.after(now))
        try:
            result = watch(self.agent, retry_now=False)
        except Exception as error:
            problems = [
                str(error) if isinstance(error, MetricsError) else f"unexpected {type(error).__name__}: {error}"
            ]
            logger.debug("traceback", exc_info=True)
        else:
            problems = [f"the source {name} failed; `metrics-agent doctor` says why" for name in result.failed_sources]
            _log(result.deliveries)
        for problem in (problem for problem in problems if problem not in self._problems):
            logger.error("watch: %s", problem)
        self._problems = problems


def run_due(agent: Agent, *, collect: bool = True) -> Iterator[JobResult]:
    """Run each job that is due, once. It is for cron, in place of `serve`."""
    check_clock(agent)
    yield from _watch_if_due(agent, collect)
    with agent.warehouse.read() as db:
        has_started = JobRecords(db, agent.config.repo.key).first_slot("serve")
    if not has_started:
        record_start_of_serve(agent)
    retry_now = True
    for name in (name for name in _ORDER if getattr(agent.config.schedule.jobs, name).enabled):
        job = Job(agent, name, collect=collect, retry_now=retry_now)
        with job_turn(agent):
            if not _is_needed(job):
                continue
            try:
                job.run(is_locked=True)
            except MetricsError as error:  # the next job may be the one that tells people
                job.result.error = f"{name} failed. {error}"
            else:
                retry_now = False
        yield job.result


def _watch_if_due(agent: Agent, collect: bool) -> Iterator[JobResult]:
    """Run `watch` if it has not checked in this slot. Yield its result only if it has something to say."""
    schedule, now, checked_at = agent.config.schedule.jobs.watch, agent.now(), last_check(agent)
    if not schedule.enabled or (
        checked_at and Slots(schedule.cron, agent.config.zone).at_or_before(now) <= checked_at <= now
    ):
        return
    try:
        result = watch(agent, collect=collect)
    except MetricsError as error:
        result = JobResult(error=f"watch failed. {error}")
    if result.deliveries or result.error:
        yield result


def _is_needed(job: Job) -> bool:
    """Return False if the job has run already, in any process, or if its slot lies before the first start."""
    config, now = job.agent.config, job.agent.now()
    with job.agent.warehouse.read() as db:
        records = JobRecords(db, config.repo.key)
        if job.period is None:
            return not records.has_collected(
                Slots(config.schedule.jobs.collect.cron, config.zone).at_or_before(now), now
            )
        if job.slot < (records.first_slot(job.name) or now):
            return False
        # The process that did it may have had no Slack token.
        is_queued = Outbox(db, config.repo.key).entries(OutboxKey(job.name, job.period.key, "slack"))
        return not records.is_done(job.name, job.period.key) or (not is_queued and slack_client(config) is not None)


def _log(deliveries: list[Delivery]) -> None:
    for delivery in deliveries:
        level = logging.ERROR if delivery.state == "failed" else logging.INFO
        logger.log(
            level,
            "%s %s: %s %s: %s",
            delivery.period,
            delivery.period_key,
            delivery.target,
            delivery.state,
            delivery.detail,
        )
