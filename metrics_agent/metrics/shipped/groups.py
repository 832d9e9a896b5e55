"""Sorts what shipped into groups: each epic, the other tasks, the changes that name no task, and the chores."""

import re
from collections import Counter, defaultdict
from typing import Any

from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.shipped import titles
from metrics_agent.metrics.shipped.changes import Change, landed_changes
from metrics_agent.metrics.tasks.tracker import task_history
from metrics_agent.warehouse.connection import Row, scripts_beside
from reports.model.shipped import Shipped, ShippedGroup, ShippedItem

sql = scripts_beside(__file__)

MAX_ITEMS = 50
_ID = re.compile(r"\w+(?:[-.]\w+)+")
# Lower numbers are more urgent, and a task without a priority counts as an ordinary one.
_USUAL_PRIORITY, _LOWEST_PRIORITY = 2, 4


def shipped(figures: Figures) -> Shipped | None:
    """Return what shipped in the period, or None if no source can tell."""
    throughput = figures.outcomes.throughput
    tasks = [] if throughput.tasks_completed is None else _completed(figures)
    task_ids = {task["id"].rpartition(":")[2].lower() for task in tasks}
    task_titles = {task["title"] for task in tasks}
    changes = [
        change
        for change in landed_changes(figures)
        if change.title not in task_titles and not _names_a_task(change, task_ids)
    ]
    if not changes and (throughput.tasks_completed, throughput.prs_merged, throughput.merges) == (None, None, None):
        return None
    routines = titles.routines([task["title"] for task in tasks] + [change.title for change in changes])
    by_epic = defaultdict[str | None, list[Row]](list)
    in_git: list[ShippedItem] = []
    chores: list[ShippedItem] = []
    for task in tasks:
        if task["issue_type"] == "chore" or task["title"] in routines or titles.is_chore(task["title"]):
            chores.append(_task_item(task))
        else:
            by_epic[task["epic_id"]].append(task)
    for change in changes:
        item = ShippedItem(kind=change.kind, id=change.id, title=titles.readable(change.title), commits=change.commits)
        is_chore = change.is_by_bot or change.title in routines or titles.is_chore(change.title)
        (chores if is_chore else in_git).append(item)
    task_count, kinds = sum(map(len, by_epic.values())), Counter(item.kind for item in in_git)
    without_epic = by_epic.pop(None, [])
    groups = [
        *map(_epic_group, sorted(by_epic.values(), key=_weight, reverse=True)),
        _group([_task_item(task) for task in without_epic], kind="tasks"),
        _group(in_git, kind="changes"),
        _group(chores, kind="chores"),
    ]
    return Shipped(
        tasks=task_count,
        pull_requests=kinds["pull_request"],
        commits=kinds["commit"],
        chores=len(chores),
        groups=[group for group in groups if group.count],
    )


def _completed(figures: Figures) -> list[Row]:
    data, window = figures.data, figures.period.window
    data.require(task_history)
    return data.db.rows(sql("tasks"), start=window.start, end=window.end)


def _names_a_task(change: Change, task_ids: set[str]) -> bool:
    """Tell whether the change is listed already, as one of these tasks. A branch may go on after the id."""
    for name in _ID.findall(" ".join([change.title, *change.texts]).lower()):
        parts = name.split("-")
        if any("-".join(parts[:count]) in task_ids for count in range(1, len(parts) + 1)):
            return True
    return False


def _weight(tasks: list[Row]) -> tuple[int, int]:
    """Rank an epic by its tasks, the urgent ones counting more. A bulk close is tidying, and only breaks ties."""
    priorities = [
        _USUAL_PRIORITY if task["priority"] is None else task["priority"] for task in tasks if not task["is_bulk"]
    ]
    return sum(max(_LOWEST_PRIORITY + 1 - priority, 1) for priority in priorities), len(tasks)


def _epic_group(tasks: list[Row]) -> ShippedGroup:
    first, items = tasks[0], [_task_item(task) for task in tasks]
    return _group(items, kind="epic", id=first["epic_id"], title=first["epic_title"], is_closed=first["is_epic_closed"])


def _group(items: list[ShippedItem], **fields: Any) -> ShippedGroup:
    """Return the group with each title once: a tracker whose prefix was renamed may hold every task twice."""
    by_title: dict[str, ShippedItem] = {}
    for item in items:
        by_title.setdefault(item.title, item)
    return ShippedGroup(count=len(items), items=list(by_title.values())[:MAX_ITEMS], **fields)


def _task_item(task: Row) -> ShippedItem:
    return ShippedItem(kind="task", id=task["id"], title=task["title"])
