"""What the tracker says of one task, and the tasks that it is tied to."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from metrics_agent.metrics.ledger.attribution import Attribution, TaskRef
from metrics_agent.metrics.ledger.costs import cost
from metrics_agent.metrics.tasks.by_status import open_tasks
from metrics_agent.metrics.tasks.listing import current_state
from metrics_agent.warehouse.connection import scripts_beside
from reports.model.ledger import Cost

sql = scripts_beside(__file__)


class RelatedTask(Cost, kw_only=True):
    """Its cost is that of a child, with all that is below it."""

    relation: Literal["parent", "child", "blocker", "dependent"]
    id: str
    title: str
    status: str
    agent: str | None


class TaskRecord(Struct, kw_only=True):
    issue_type: str
    # As the list of tasks shows it.
    status: str
    is_open: bool
    priority: int | None
    assignee: str | None
    labels: list[str]
    created_at: datetime | None
    closed_at: datetime | None
    related: list[RelatedTask]
    # What holds it up now, which may be a blocked parent or the children of a task that it waits for.
    waits_for: list[str] = []


def task_record(attribution: Attribution, task: TaskRef) -> TaskRecord | None:
    """Return the record of the task to which the attribution is narrowed, or None if it is only a ticket."""
    db, prefix, now = attribution.db, attribution.id_prefix, attribution.data.now
    if (row := db.row(sql("task_record"), id=task.id, now=now)) is None:
        return None
    ties = db.rows(sql("relations"), id=task.id, prefix=prefix, now=now)
    record = TaskRecord(**row, related=[RelatedTask(**tie | cost(tie)) for tie in ties])
    state = current_state(attribution.data) if record.is_open or record.related else None
    live = open_tasks(state) if state else {}
    for other in record.related:
        other.status = live[other.id].status if other.id in live else other.status
    if own := live.get(prefix + task.id):
        record.status, record.waits_for = own.status, own.waits_for
    return record
