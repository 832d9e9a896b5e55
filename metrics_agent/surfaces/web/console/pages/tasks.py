"""The tasks that are open now or ended in the window, by status."""

from metrics_agent.errors import NotFoundError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.multi_repo import only
from metrics_agent.metrics.tasks.by_status import STATUSES, tasks_by_status
from metrics_agent.periods import Window
from metrics_agent.surfaces.web.console import work
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.replies import coverage

_COLUMNS = (
    Column("id", "Task"),
    Column("title"),
    Column("status", "Status"),
    work.joined("waits_for"),
    # As text, it sorts from the most urgent, and a filter finds "p0".
    Column(
        "priority", "Priority", is_minor=True, value=lambda task: None if task.priority is None else f"P{task.priority}"
    ),
    Column("agent", "Agent", is_minor=True),
    Column("assignee"),
    Column("created_at", "Created", "time", is_minor=True),
    Column("ended_at", "Ended", "time", is_minor=True),
)


def _tasks(pages: PageData, arguments: Arguments) -> Variables:
    status, window = work.chosen_status(arguments, STATUSES), pages.window(arguments)
    members = {member.repo.name: member for member in pages.agent.config.members}
    name = arguments.get("repository")
    about = {"repository_choices": [None, *members] if members else [], "chosen_repository": name}
    with pages.agent.dataset() as data:
        if name is None:
            return _listed(data, status, window) | about
        if name not in members:
            raise NotFoundError(f"{name!r} is not one of several repositories under `repos`.")
        with only(data.db, trackers=[members[name].repo.key]):
            return _listed(data.with_config_of(members[name]), status, window) | about


def _listed(data: Dataset, status: str, window: Window) -> Variables:
    groups, tracker = tasks_by_status(data, window) or {}, data.status("beads")
    return {
        "chosen": status,
        "counts": work.counts(groups),
        "tasks": Listing(_COLUMNS, groups.get(status, [])),
        "window": coverage(data, window, None).window,
        "has_tracker": tracker.state != "off",
        "knows_open": "active" in groups,
        "knows_window": data.known("beads", window),
        "sources": [tracker],
    }


PAGES = (Page("/console/tasks", "tasks", _tasks, days=USUAL_DAYS, takes=("status", "repository")),)
