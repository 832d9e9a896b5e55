"""Calls the timetable when a job is due, from an APScheduler thread."""

import logging
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from metrics_agent.agent import Agent
from metrics_agent.jobs.timetable import Timetable, WatchTimetable

logger = logging.getLogger(__name__)

# The wall clock is read this often, so that a machine which has slept catches up as it wakes.
_LONGEST_WAIT = timedelta(seconds=5)


class _WhenDue(BaseTrigger):  # type: ignore[misc]
    """A trigger that fires when the timetable is next due.

    APScheduler's own cron trigger counts weekdays from Monday, and fires twice when the clocks go back.
    """

    def __init__(self, timetable: Timetable | WatchTimetable) -> None:
        self.timetable = timetable

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        due = self.timetable.next_due()
        return due if now < due < now + _LONGEST_WAIT else now + _LONGEST_WAIT


class Scheduler(BackgroundScheduler):  # type: ignore[misc]
    def __init__(self, timetable: Timetable) -> None:
        # By default a job that is a second late is skipped. A late report is still wanted.
        super().__init__(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
        self.timetable = timetable
        self.add_job(timetable.tick, _WhenDue(timetable), next_run_time=datetime.now(UTC))
        if timetable.agent.config.schedule.jobs.watch.enabled:
            watch = WatchTimetable(timetable.agent)
            self.add_job(watch.tick, _WhenDue(watch), next_run_time=datetime.now(UTC))

    def _process_jobs(self) -> float:
        """Run the ticks that are due, and return the seconds to wait.

        APScheduler plans by the wall clock, and would sleep for as long as the clock was set back.
        """
        now = datetime.now(UTC)
        for job in self.get_jobs():
            if job.next_run_time > now + _LONGEST_WAIT:
                job.modify(next_run_time=now)
        seconds: float | None = super()._process_jobs()
        return _LONGEST_WAIT.total_seconds() if seconds is None else min(seconds, _LONGEST_WAIT.total_seconds())

    def shutdown(self, wait: bool = True) -> None:
        """Let the running job finish, and start no other."""
        self.timetable.stopping.set()
        super().shutdown(wait)


def build_scheduler(agent: Agent) -> Scheduler:
    # APScheduler would warn of every tick that finds a job still running.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    timetable = Timetable(agent)
    for name, slots in timetable.slots.items():
        logger.info("%s: next at %s", name, f"{slots.after(agent.clock()).astimezone(slots.zone):%a %Y-%m-%d %H:%M %Z}")
    return Scheduler(timetable)
