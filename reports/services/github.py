"""Pull requests, from GitHub."""

from msgspec import field

from reports.parts import Duration, Part, Task


class PullFlow(Part, kw_only=True):
    """What happened in a window. The defaults are a window about which nothing is known."""

    created: int | None = None
    merged: int | None = None
    closed_unmerged: int | None = None
    reverts: int | None = None
    reviewed: int | None = None
    passed_first_review: int | None = None
    first_pass_review_rate: float | None = None
    avg_review_iterations: float | None = None
    reviewed_by_bots_only: int | None = None
    incomplete_commit_lists: int | None = None
    cycle_time: Duration = field(default_factory=Duration)
    time_to_merge: Duration = field(default_factory=Duration)
    time_to_first_review: Duration = field(default_factory=Duration)


class MakerFlow(PullFlow, kw_only=True):
    name: str
    kind: str


class PullRequests(Part, kw_only=True):
    flow: PullFlow = field(default_factory=PullFlow)
    previous: PullFlow = field(default_factory=PullFlow)
    by_author: list[MakerFlow] = field(default_factory=list)
    open: int | None = None
    waiting_for_review: int | None = None
    waiting: list[Task] = field(default_factory=list)
    ci: dict[str, int] | None = None
    failing: list[Task] = field(default_factory=list)
    reworked: list[Task] = field(default_factory=list)
