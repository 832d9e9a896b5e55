"""The ledger: spend by what it was for, and how that ended. Dollars leave out calls that have no price."""

from typing import Literal

from msgspec import field

from reports.model.parts import Part
from reports.model.survival import Survival

Outcome = Literal["shipped", "in_flight", "abandoned", "unattributed"]


class Cost(Part, kw_only=True):
    """The cost and size of some model calls. `cost_usd` is None if no call has a price."""

    cost_usd: float | None = None
    tokens: int = 0
    calls: int = 0
    unpriced_calls: int = 0


class ByOutcome(Part, kw_only=True):
    shipped: float | None = None
    in_flight: float | None = None
    abandoned: float | None = None
    unattributed: float | None = None


class TokensByOutcome(Part, kw_only=True):
    shipped: int | None = None
    in_flight: int | None = None
    abandoned: int | None = None
    unattributed: int | None = None


class UnitCost(Part, kw_only=True):
    """The cost of one shipped task, commit or PR: all finished work, abandoned work included, divided by the `n` that shipped."""

    cost_usd: float | None = None
    tokens: int | None = None
    n: int | None = None


class CommitCost(Cost, kw_only=True):
    """The cost of the calls that led to a commit. `landed` is None if nobody can tell."""

    sha: str
    subject: str
    landed: bool | None
    outcome: Outcome
    evidence: list[str]
    pr: int | None
    tasks: list[str]
    sessions: int


class TaskCost(Cost, kw_only=True):
    id: str
    title: str
    outcome: Outcome
    evidence: list[str]
    agent: str | None
    sessions: int
    # The tracker calls it done, but none of its commits has landed.
    is_closed_unlanded: bool = False


class EpicCost(Cost, kw_only=True):
    """The cost of an epic and of everything below it. `tasks` counts those that had spend."""

    id: str
    title: str
    tasks: int
    by_outcome: ByOutcome


class PullCost(Cost, kw_only=True):
    number: int
    # Set only if there are several repositories.
    repository: str | None = None
    title: str | None
    state: Literal["open", "merged", "closed"] | None
    tasks: list[str]


class Worker(Cost, kw_only=True):
    """An agent or a model. `per_shipped_task` covers the tasks on which it was the biggest spender, at their whole cost."""

    name: str
    shipped_usd: float | None = None
    abandoned_usd: float | None = None
    tasks_abandoned: int
    per_shipped_task: UnitCost


class Comparison(Part, kw_only=True):
    """Two agents or models by cost per shipped task. It exists only if the samples are large and the difference is not chance."""

    kind: Literal["agent", "model"]
    cheaper: str
    dearer: str
    ratio: float


class Gap(Cost, kw_only=True):
    """Spend that is unattributed for one reason."""

    reason: str
    hint: str


class Ledger(Part, kw_only=True):
    """A window's spend by task and outcome. Figures are None if unknown. Lists are costliest first, and may be cut."""

    total_usd: float | None = None
    total_tokens: int | None = None
    unpriced_calls: int | None = None
    is_estimate: bool = False
    # If False, all spend is unattributed because nothing shows its outcome, and the other three zeros mean unknown.
    outcomes_known: bool = True
    by_outcome: ByOutcome = field(default_factory=ByOutcome)
    tokens_by_outcome: TokensByOutcome = field(default_factory=TokensByOutcome)
    outside_usd: float | None = None
    attributed_percent: float | None = None
    attributed_percent_in_repository: float | None = None
    per_shipped_task: UnitCost = field(default_factory=UnitCost)
    per_merged_pr: UnitCost = field(default_factory=UnitCost)
    per_landed_commit: UnitCost = field(default_factory=UnitCost)
    commit_count: int | None = None
    commits: list[CommitCost] = field(default_factory=list)
    survival: Survival | None = None
    task_count: int | None = None
    tasks: list[TaskCost] = field(default_factory=list)
    epics: list[EpicCost] = field(default_factory=list)
    prs: list[PullCost] = field(default_factory=list)
    agents: list[Worker] = field(default_factory=list)
    models: list[Worker] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    unattributed: list[Gap] = field(default_factory=list)
