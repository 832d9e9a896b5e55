"""The tasks that are in one state now, by name."""

from msgspec import Struct

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.multi_repo import only
from metrics_agent.metrics.tasks.swarm import LiveIssue, SwarmState, joint_state, state_at
from reports.model.parts import Task

# `stuck` is blocked, waiting and stalled together.
STATES = ("blocked", "waiting", "stalled", "stuck", "active", "ready")


class ListedTask(Struct):
    task: Task
    # The open tasks that it depends on, or else its blocked parents.
    waits_for: list[str]


class TaskList(Struct):
    state: str
    # Null without a tracker that could be read.
    count: int | None
    items: list[ListedTask]


def current_state(data: Dataset) -> SwarmState | None:
    """Return the state of all repositories now, or None without a tracker that could be read."""
    parts = []
    for member in data.config.members:
        with only(data.db, trackers=[member.repo.key]):
            parts.append(state_at(data.with_config_of(member), data.now, is_slot=False))
    return joint_state(parts) if parts else state_at(data, data.now, is_slot=False)


def task_lists(data: Dataset, wanted: str) -> list[TaskList]:
    """Return the list for a state, or the three for `stuck`."""
    state = current_state(data)
    names = ("waiting", "stalled", "blocked") if wanted == "stuck" else (wanted,)
    return [_listed(state, name) if state else TaskList(name, None, []) for name in names]


def _listed(state: SwarmState, name: str) -> TaskList:
    issues: list[LiveIssue] = getattr(state, name)
    tasks = state.named(issues, {"waiting": "waiting", "stalled": "unchanged"}.get(name, "created"))
    graph = state.graph
    items = [
        ListedTask(task, list(graph.blockers_of(task.id)) or graph.blocked_parents.get(task.id, [])) for task in tasks
    ]
    return TaskList(name, len(issues), items)
