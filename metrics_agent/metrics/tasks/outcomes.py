"""What became of tasks in a window: throughput, quality, and the same for each agent."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from metrics_agent.metrics.agents.names import UNASSIGNED
from metrics_agent.metrics.arithmetic import hours_between, percentage, rounded
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.tasks.swarm import MAX_NAMED_TASKS
from metrics_agent.metrics.tasks.tracker import task_history, task_versions
from metrics_agent.periods import MINUTES_PER_DAY, Window
from metrics_agent.warehouse.connection import Row, scripts_beside
from reports.model.parts import Duration, Task
from reports.model.report import AgentMetrics, PeriodName, Quality, Throughput

sql = scripts_beside(__file__)


@dataclass(frozen=True)
class Outcomes:
    """What became of tasks in a window. The defaults mean that the window is unknown."""

    throughput: Throughput = field(default_factory=Throughput)
    quality: Quality = field(default_factory=Quality)
    agents: list[AgentMetrics] = field(default_factory=list)


@dataclass(frozen=True)
class NamedOutcomes:
    completed: list[Task] = field(default_factory=list)
    failed: list[Task] = field(default_factory=list)
    bulk_closed: list[Task] = field(default_factory=list)
    reworked: list[Task] = field(default_factory=list)


def outcomes(data: Dataset, window: Window, period: PeriodName) -> Outcomes:
    if not data.known("beads", window):
        return Outcomes()
    data.require(task_history)
    db, bounds = data.db, {"start": window.start, "end": window.end, "instant": data.now}
    intake = db.totals(sql("intake"), **bounds)
    rows = db.rows(sql("outcomes"), **bounds)
    total = next(row for row in rows if row["agent"] is None)
    records_failures = intake["records_failures"]
    return Outcomes(
        throughput=_throughput(total, intake),
        quality=Quality(
            first_pass_review_rate=percentage(total["passed_first_review"], total["reviewed"]),
            avg_review_iterations=rounded(total["mean_review_iterations"]),
            reviewed=total["reviewed"],
            passed_first_review=total["passed_first_review"],
            security_issues_found=intake["security_found"] if intake["records_security"] else None,
        ),
        agents=[_agent(row, period, records_failures) for row in rows if row is not total],
    )


def records_failures(data: Dataset, window: Window) -> bool:
    """Return whether the tracker marks failures. If not, there is no success rate."""
    data.require(task_history)
    return bool(data.db.totals(sql("intake"), start=window.start, end=window.end, instant=data.now)["records_failures"])


def may_have_failures_or_reviews(data: Dataset, window: Window) -> bool:
    """Return False if the window surely has neither, which is far quicker to find out than its outcomes."""
    data.require(task_versions)
    query = """SELECT count(*) > 0 FROM versions
               WHERE (is_marked_failed OR close_outcome = 'failed' OR review_iterations IS NOT NULL)
                 AND greatest(closed_at, seen_from) >= $start"""
    return bool(data.db.value(query, start=window.start))


def completed_counts(data: Dataset, windows: Sequence[Window]) -> list[int | None]:
    """Return how many tasks were completed in each window."""
    known = [window for window in dict.fromkeys(windows) if data.known("beads", window)]
    if not known:
        return [None] * len(windows)
    data.require(task_history)
    starts, ends = [window.start for window in known], [window.end for window in known]
    counts = dict(zip(known, data.db.value(sql("completed_counts"), starts=starts, ends=ends), strict=True))
    return [counts.get(window) for window in windows]


def last_activity(data: Dataset) -> datetime | None:
    """Return when a work item was last created or closed."""
    data.require(task_history)
    moment: datetime | None = data.db.value(
        """SELECT max(moment) FROM (SELECT unnest([created_at, closed_at]) AS moment FROM versions WHERE is_work_item)
           WHERE moment < $before""",
        before=data.now,
    )
    return moment


def named_outcomes(data: Dataset, window: Window, counted: Outcomes) -> NamedOutcomes:
    """Return the tasks behind the window's counts. A list whose count is zero or unknown needs no query."""

    def named(count: int | None, source: str, order: str) -> list[Task]:
        if not count:
            return []
        data.require(task_history)
        query = (
            f"SELECT id, title, agent, priority, created_at FROM {source} ORDER BY {order}, id LIMIT {MAX_NAMED_TASKS}"
        )
        return [_task(row, window.end) for row in data.db.rows(query, start=window.start, end=window.end)]

    counts, closed = counted.throughput, "closures_in($start, $end)"
    completed = f"{closed} WHERE outcome = 'completed'"
    reworked = f"{closed} WHERE review_iterations > 1 AND outcome <> 'dropped'"
    return NamedOutcomes(
        completed=named(counts.tasks_completed, completed, "is_bulk, priority, closed_at DESC"),
        failed=named(counts.tasks_failed, "failures_in($start, $end)", "priority, failed_at DESC"),
        bulk_closed=named(counts.tasks_bulk_closed, f"{completed} AND is_bulk", "priority"),
        reworked=named(counted.quality.reviewed, reworked, "review_iterations DESC"),
    )


def _task(row: Row, end: datetime) -> Task:
    return Task(
        id=row["id"],
        title=row["title"],
        age_hours=rounded(hours_between(row["created_at"], end)),
        agent=None if row["agent"] == UNASSIGNED else row["agent"],
        priority=row["priority"],
    )


def duration(row: Row, kind: str) -> Duration:
    return Duration(
        mean_minutes=rounded(row[f"{kind}_mean"]), median_minutes=rounded(row[f"{kind}_median"]), n=row[f"{kind}_n"]
    )


def _success_rate(row: Row, records_failures: bool) -> float | None:
    # Most swarms never mark a failure, and a rate of 100% would then mislead.
    return percentage(row["completed"], row["completed"] + row["failed"]) if records_failures else None


def _throughput(total: Row, intake: Row) -> Throughput:
    return Throughput(
        tasks_created=intake["created"],
        tasks_closed=total["closed"],
        tasks_completed=total["completed"],
        tasks_dropped=total["dropped"],
        tasks_failed=total["failed"],
        tasks_bulk_closed=total["bulk_closed"],
        closed_before_created=total["closed_before_created"],
        closed_without_date=intake["closed_without_date"],
        success_rate=_success_rate(total, intake["records_failures"]),
        work_time=duration(total, "work"),
        lead_time=duration(total, "lead"),
        cycle_time=duration(total, "lead"),
        cycle_time_basis="closed_task" if total["lead_n"] else None,
        avg_cycle_time_days=round(total["lead_mean"] / MINUTES_PER_DAY, 4) if total["lead_n"] else None,
    )


def _agent(row: Row, period: PeriodName, records_failures: bool) -> AgentMetrics:
    return AgentMetrics(
        agent_type=row["agent"],
        period=period,
        tasks_assigned=row["assigned"],
        tasks_completed=row["completed"],
        tasks_failed=row["failed"],
        tasks_dropped=row["dropped"],
        success_rate=_success_rate(row, records_failures),
        effectiveness_score=percentage(row["completed"], row["assigned"]),
        average_task_duration_minutes=rounded(row["work_mean"]),
        review_pass_rate=percentage(row["passed_first_review"], row["reviewed"]),
        tasks_reviewed=row["reviewed"],
        work_time=duration(row, "work"),
        lead_time=duration(row, "lead"),
    )
