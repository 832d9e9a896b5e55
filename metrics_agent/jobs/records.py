"""The record of every job run. The scheduler reads it to find the runs that were missed."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

from metrics_agent.agent import Agent
from metrics_agent.errors import MetricsError
from metrics_agent.ingest.failures import storable
from metrics_agent.warehouse.connection import Connection, Row
from metrics_agent.warehouse.locks import file_lock

_LOCK_TIMEOUT_SECONDS = 1800
_DONE = "repo = $repo AND outcome IN ('ok', 'partial')"


@dataclass
class JobRun:
    """A run in progress. If it ends with `problems` set, it is recorded as partial."""

    problems: str | None = None


def job_lock(agent: Agent, timeout_seconds: float = _LOCK_TIMEOUT_SECONDS) -> AbstractContextManager[None]:
    """Return the lock that lets one job run at a time across processes, so that two cannot both send a report."""
    return file_lock(agent.warehouse.folder / "jobs.lock", timeout_seconds=timeout_seconds)


class JobRecords:
    def __init__(self, db: Connection, repo: str) -> None:
        self.db = db
        self.repo = repo

    def first_start(self) -> datetime | None:
        return self._select_time("min(started_at) FROM job_runs WHERE repo = $repo")

    def first_slot(self, job: str) -> datetime | None:
        """Return the time from which this job's slots count as missed if they have no run.

        Other report jobs are ignored, because their slot may lie long before they first ran.
        """
        return self._select_time(
            "min(slot) FROM job_runs WHERE repo = $repo AND job IN ($job, 'serve', 'collect')", job=job
        )

    def last_done_before(self, job: str, slot: datetime) -> datetime | None:
        return self._select_time(
            f"max(slot) FROM job_runs WHERE {_DONE} AND job = $job AND slot < $slot", job=job, slot=slot
        )

    def is_done(self, job: str, period_key: str) -> bool:
        return bool(
            self._select_time(
                f"max(slot) FROM job_runs WHERE {_DONE} AND job = $job AND period_key = $key", job=job, key=period_key
            )
        )

    def has_collected(self, start: datetime, end: datetime) -> bool:
        """Return whether any job finished a collection between the two times. Report jobs collect too."""
        return bool(
            self._select_time(
                f"""max(slot) FROM job_runs WHERE {_DONE} AND job <> 'serve'
                    AND CASE WHEN job = 'collect' THEN slot ELSE started_at END BETWEEN $start AND $end""",
                start=start,
                end=end,
            )
        )

    def latest(self) -> list[Row]:
        """Return the last run of each job."""
        return self.db.rows(
            """FROM job_runs WHERE repo = $repo AND job <> 'serve'
               QUALIFY row_number() OVER (PARTITION BY job ORDER BY started_at DESC) = 1 ORDER BY job""",
            repo=self.repo,
        )

    def _select_time(self, selection: str, **values: object) -> datetime | None:
        moment: datetime | None = self.db.value(f"SELECT {selection}", repo=self.repo, **values)
        return moment


def record_start_of_serve(agent: Agent) -> None:
    now = agent.clock()
    with agent.warehouse.write() as db:
        db.insert(
            "job_runs",
            repo=agent.config.repo.key,
            job="serve",
            slot=agent.now(),
            started_at=now,
            finished_at=now,
            outcome="ok",
        )


@contextmanager
def recorded(agent: Agent, job: str, slot: datetime, period_key: str | None) -> Iterator[JobRun]:
    """Record the start and the outcome of a run.

    The caller holds the jobs' lock, so an earlier run that still says `running` was killed.
    """
    run = JobRun()
    with agent.warehouse.write() as db:
        db.execute("UPDATE job_runs SET outcome = 'interrupted' WHERE outcome = 'running'")
        db.insert(
            "job_runs",
            repo=agent.config.repo.key,
            job=job,
            slot=slot,
            period_key=period_key,
            started_at=agent.clock(),
            outcome="running",
        )
    try:
        yield run
    except Exception as error:
        with suppress(MetricsError):  # the warehouse may be what failed
            _finish(agent, "failed", str(error) or type(error).__name__)
        raise
    _finish(agent, "partial" if run.problems else "ok", run.problems)


def _finish(agent: Agent, outcome: str, detail: str | None) -> None:
    with agent.warehouse.write() as db:
        db.execute(
            "UPDATE job_runs SET finished_at = $now, outcome = $outcome, detail = $detail WHERE outcome = 'running'",
            now=agent.clock(),
            outcome=outcome,
            detail=detail and storable(detail),
        )
