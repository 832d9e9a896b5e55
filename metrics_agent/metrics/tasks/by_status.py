"""Every task that is open now or ended in a window, by status."""

from datetime import datetime

from msgspec import Struct

from metrics_agent.metrics.agents.names import UNASSIGNED
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.tasks.listing import current_state
from metrics_agent.metrics.tasks.swarm import SwarmState
from metrics_agent.metrics.tasks.tracker import task_history
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import aware, scripts_beside

sql = scripts_beside(__file__)

# A task may be in several of these. It is shown as the first.
OPEN_STATUSES = ("waiting", "blocked", "stalled", "active", "ready")
ENDINGS = ("completed", "failed", "dropped")
STATUSES = ("all", *OPEN_STATUSES, "epics", *ENDINGS)


class TaskRow(Struct, kw_only=True, gc=False):
    id: str
    title: str
    # One of OPEN_STATUSES or ENDINGS, or else the tracker's own word, such as `deferred`.
    status: str
    priority: int | None
    assignee: str | None
    agent: str | None
    created_at: datetime | None
    ended_at: datetime | None = None
    is_epic: bool = False
    # The open tasks that it depends on, and its blocked parents.
    waits_for: list[str] = []


def tasks_by_status(data: Dataset, window: Window) -> dict[str, list[TaskRow]] | None:
    """Return the tasks of each of STATUSES, or None without a tracker that could be read.

    Open tasks are those of `data.now`, most urgent first. Ended ones are those of the window, latest first.
    If `data.now` is a past time at which the open tasks are unknown, their statuses are left out.
    """
    state = current_state(data)
    if state is None and not data.known("beads", window):
        return None
    live = open_tasks(state) if state else {}
    data.require(task_history)
    ended = [TaskRow(**row) for row in data.db.rows(sql("ended"), start=window.start, end=window.end)]
    # Of a task that failed and was then completed, the later ending stands.
    latest = {task.id: task for task in reversed(ended) if task.id not in live}
    return {
        "all": [*live.values(), *(task for task in ended if latest.get(task.id) is task)],
        **(_open_by_status(state, live) if state else {}),
        **{ending: [task for task in ended if task.status == ending] for ending in ENDINGS},
    }


def _open_by_status(state: SwarmState, live: dict[str, TaskRow]) -> dict[str, list[TaskRow]]:
    by_status = {status: [live[issue.id] for issue in getattr(state, status)] for status in OPEN_STATUSES}
    return {**by_status, "epics": [task for task in live.values() if task.is_epic]}


def open_tasks(state: SwarmState) -> dict[str, TaskRow]:
    """Return by id the open tasks and epics, and any other issue that a report counts, such as a gate."""
    statuses = {issue.id: status for status in reversed(OPEN_STATUSES) for issue in getattr(state, status)}
    # The tracker calls an epic ready even while its children are worked on.
    statuses |= {epic.id: "active" for epic in state.active_epics if statuses.get(epic.id, "ready") == "ready"}
    graph = state.graph
    return {
        issue.id: TaskRow(
            id=issue.id,
            title=issue.title,
            status=statuses.get(issue.id) or ("deferred" if issue.is_deferred else issue.status),
            priority=issue.priority,
            assignee=issue.assignee,
            agent=None if issue.agent == UNASSIGNED else issue.agent,
            created_at=aware(issue.created_at),
            is_epic=issue.is_epic,
            waits_for=[*graph.blockers_of(issue.id), *graph.blocked_parents.get(issue.id, ())],
        )
        for issue in state.issues.values()
        if issue.is_work_item or issue.is_epic or issue.id in statuses
    }
