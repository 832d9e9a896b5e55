"""What shipped in a week, by name. It holds no money, so it may be shown wherever the report is."""

from typing import Literal

from reports.model.parts import Part

ItemKind = Literal["task", "pull_request", "commit"]


class ShippedItem(Part, kw_only=True):
    """A completed task, a merged pull request, or a commit that landed outside any."""

    kind: ItemKind
    id: str
    title: str
    # For a pull request whose commits git shows.
    commits: int | None = None


class ShippedGroup(Part, kw_only=True):
    """One epic's tasks, the tasks of no epic, the changes in git that name no task, or the chores."""

    kind: Literal["epic", "tasks", "changes", "chores"]
    # Set for an epic.
    id: str | None = None
    title: str | None = None
    is_closed: bool = False
    count: int
    # The most notable first. There may be fewer than `count`.
    items: list[ShippedItem]


class Shipped(Part, kw_only=True):
    """The three counts leave out the chores."""

    tasks: int
    pull_requests: int
    commits: int
    chores: int
    groups: list[ShippedGroup]
