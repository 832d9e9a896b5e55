"""The jobs. Each collects, stores what is due, queues alerts and milestones, and sends what is pending."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Literal

from metrics_agent.agent import Agent
from metrics_agent.alerts.status import AlertStatus
from metrics_agent.digest.builder import build_slot_report, require_data
from metrics_agent.errors import ConfigError
from metrics_agent.ingest.plan import CollectRequest
from metrics_agent.jobs import backfill, notices, publishing
from metrics_agent.jobs.clock_check import job_turn
from metrics_agent.jobs.delivery import drop, send_heartbeat, send_pending
from metrics_agent.jobs.milestones import publish_milestone
from metrics_agent.jobs.outbox import Outbox, OutboxKey
from metrics_agent.jobs.records import JobRecords, recorded
from metrics_agent.jobs.results import Delivery, JobResult
from metrics_agent.jobs.runaway_notices import check_runaways
from metrics_agent.jobs.targets import ALERT, Targets, targets_for
from metrics_agent.jobs.watch import watch_lock
from metrics_agent.periods import DAY, WEEK, Period, Window, month_window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.archive import Archive
from reports.model.report import Report
from reports.render.renderer import TemplateError

JobName = Literal["collect", "daily", "weekly", "monthly"]
# PostHog and AWS charge for the query of each window.
_MAX_MISSED_WINDOWS_FETCHED = 14
# How far back missed reports are rebuilt. A clock that jumps by years must not cost a report for every day.
_CATCH_UP = {"daily": 31 * DAY, "weekly": 13 * WEEK, "monthly": 366 * DAY}


class Job:
    """One run of `collect`, `daily`, `weekly` or `monthly`, for the slot that is due now.

    `retry_now` sends pending messages without waiting for their next retry, as a person or cron expects.
    `month` names a whole month for `monthly` to report on instead.
    """

    def __init__(
        self,
        agent: Agent,
        name: JobName,
        *,
        collect: bool = True,
        retry_now: bool = True,
        targets: Targets = targets_for,
        month: str | None = None,
    ) -> None:
        self.agent, self.name, self.collect, self.retry_now, self.targets = agent, name, collect, retry_now, targets
        self.slot = agent.now() if name == "collect" else agent.slots(name).at_or_before(agent.now())
        self.period = None if name == "collect" else agent.slots(name).period(name, self.slot)
        if month is not None:
            self.period = agent.month(month)
            if self.period.window != month_window(
                self.period.window.start.astimezone(agent.config.zone).date(), agent.config.zone
            ):
                raise ConfigError(
                    f"{self.period.key} has not ended. `metrics-agent report monthly --month this` shows it so far."
                )
        self.result = JobResult()

    def run(self, *, resend: bool = False, is_locked: bool = False) -> JobResult:
        """Do the job. With `is_locked`, the caller is inside `job_turn` already."""
        agent, result, key = self.agent, self.result, self.period.key if self.period else None
        with (
            nullcontext() if is_locked else job_turn(agent),
            recorded(agent, self.name, self.slot, key) as run,
        ):
            missed = self._missed()
            self._align_window(missed)
            self._collect(missed)
            status = agent.alerts(collect=False)
            result.note_failures(status.sources)
            if self.period:
                self._publish(self.period, resend)
            self._notify_and_send(status)
            # Last, so that today's report does not wait for them.
            if missed:
                result.rebuilt = backfill.rebuild(agent, missed).written
            if agent.config.settings.export.to:
                self._export(key or f"{self.slot:%Y-%m-%dT%H:%MZ}")
            run.problems = " ".join(result.problems) or None
        self._send_heartbeat()
        return result

    def preview(self, *, resend: bool = False) -> JobResult:
        """Return what `run` would deliver. It collects, but stores no report and sends nothing."""
        assert self.period
        self._align_window(self._missed())
        self._collect([])
        self.result.report = report = self._report(self.period, rebuild=resend)
        planned = publishing.plan(self.agent, report, self.targets, resend=resend)
        self.result.deliveries = planned.previews + planned.not_queued
        return self.result

    def _align_window(self, missed: list[Period]) -> None:
        """Move the daily window's start to the previous one's end, which differs if the schedule's hour changed."""
        if self.name != "daily" or self.period is None:
            return
        window = self.period.window
        key = window.start.astimezone(self.agent.config.zone).date().isoformat()
        with self.agent.warehouse.read() as db:
            stored = Archive(db, self.agent.config.repo.key).get("daily", key)
        start = (
            stored.window.end if stored else next((each.window.end for each in missed if each.key == key), window.start)
        )
        if start < window.end:
            self.period = replace(self.period, window=Window(start, window.end))

    def _collect(self, missed: list[Period]) -> None:
        if self.collect and self.period:
            windows = [period.window for period in (*missed[-_MAX_MISSED_WINDOWS_FETCHED:], self.period)]
            self.agent.collect_for(CollectRequest(windows, is_fresh=True))
        elif self.collect:
            self.agent.collect()

    def _missed(self) -> list[Period]:
        """Return the earlier periods for which this job should have run and did not."""
        if self.name == "collect" or self.period is None:
            return []
        with self.agent.warehouse.read() as db:
            records = JobRecords(db, self.agent.config.repo.key)
            since = records.last_done_before(self.name, self.slot) or records.first_slot(self.name) or self.slot
            if since < (oldest := self.slot - _CATCH_UP[self.name]):
                since = oldest
                warning = (
                    f"Missed reports before {oldest:%Y-%m-%d} are not rebuilt. `metrics-agent backfill` does that."
                )
                self.result.warnings.append(warning)
            return [
                period
                for period in self.agent.slots(self.name).periods(self.name, since, self.slot)
                if period.key != self.period.key and not records.is_done(self.name, period.key)
            ]

    def _publish(self, period: Period, resend: bool) -> None:
        self.result.report = report = self._report(period, rebuild=resend)
        planned = publishing.plan(self.agent, report, self.targets, resend=resend)
        publishing.publish(self.agent, report, planned)
        self.result.deliveries += planned.not_queued

    def _report(self, period: Period, *, rebuild: bool) -> Report:
        repo = self.agent.config.repo.key
        with self.agent.dataset() as data:
            report = build_slot_report(data, period)
            stored = Archive(data.db, repo).get(period.kind, period.key)
            was_sent = Outbox(data.db, repo).was_posted(period.kind, period.key)
        require_data(report, self.agent.config)
        report.origin = "live"
        self.result.note_failures(report.sources)
        failed = self.result.failed_sources
        # The history keeps what was posted, and a good report is not replaced by one made during a fault.
        return stored if stored and stored.origin == "live" and (failed or (was_sent and not rebuild)) else report

    def _notify_and_send(self, status: AlertStatus) -> None:
        agent, deliveries = self.agent, self.result.deliveries
        for key in notices.outdated_notices(agent, status):
            deliveries.append(drop(agent, key, "one of its alerts is no longer critical"))
        try:
            notices.queue_notice(agent, status, self.targets)
        except TemplateError as error:
            deliveries.append(Delivery.of(OutboxKey(ALERT, "", "slack"), "failed", str(error)))
        deliveries += publish_milestone(agent, self.targets, collect=self.collect)
        deliveries[:0] = send_pending(agent, self.targets, retry_now=self.retry_now)
        if any(agent.config.is_on(source) for source in SESSION_SOURCES):
            with watch_lock(agent):
                deliveries += check_runaways(agent, self.targets, retry_now=self.retry_now)[0]

    def _export(self, period_key: str) -> None:
        from metrics_agent.jobs.exporting import export_after_job

        delivery, warnings = export_after_job(self.agent, self.name, period_key)
        self.result.deliveries.append(delivery)
        self.result.warnings += warnings

    def _send_heartbeat(self) -> None:
        """Send the heartbeat, unless a delivery is failing: the monitor's alarm is then the only way to tell anyone."""
        with self.agent.warehouse.read() as db:
            is_failing = any(each.last_error for each in Outbox(db, self.agent.config.repo.key).pending())
        if not is_failing and all(delivery.state != "failed" for delivery in self.result.deliveries):
            self.result.warnings += filter(None, [send_heartbeat(self.agent.config)])
