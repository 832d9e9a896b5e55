"""The telemetry section of the report."""

from datetime import date

from msgspec import field

from reports.model.parts import Part


class Spend(Part, kw_only=True):
    """The cost and size of some model calls. `cost_usd` leaves out calls without a price, and is None if none has one."""

    cost_usd: float | None = None
    is_estimate: bool = False
    estimated_usd: float | None = None
    calls: int | None = None
    tokens: int | None = None
    cache_hit_rate: float | None = None
    unpriced_calls: int | None = None
    unpriced_tokens: int | None = None


class ModelSpend(Part, kw_only=True):
    model: str | None
    spend: Spend


class DaySpend(Part, kw_only=True):
    date: date
    cost_usd: float | None


class CostlyFinding(Part, kw_only=True):
    """A smell that was found in one of the sessions with the most dollars at stake."""

    smell: str
    severity: str
    session_id: str
    runtime: str
    detail: str
    advice: str
    cost_usd: float | None
    at_stake_usd: float | None
    is_running: bool = False
    short_id: str | None = None
    name: str | None = None


class SavingAction(Part, kw_only=True):
    """A change, with what it alone would have saved, the assumption behind that, and the setting or habit."""

    id: str
    title: str
    saving_usd: float
    basis: str
    how: str


class BudgetState(Part, kw_only=True):
    """Spend so far in a day or month, and its forecast, against the limit if there is one."""

    scope: str
    scope_id: str | None
    window: str
    limit_usd: float | None
    spent_so_far_usd: float | None
    spent_status: str | None
    projected_total_usd: float | None
    projected_low_usd: float | None
    projected_high_usd: float | None
    status: str | None
    breach_date: date | None


class PlanSpend(Part, kw_only=True):
    """What a flat-rate plan cost in a window, and what its agent's calls come to at list prices."""

    agent: str
    seats: int
    monthly_usd: float
    since: date | None
    paid_usd: float
    list_usd: float | None
    # The part of `paid_usd` for months without priced use, which no call has a share of.
    unshared_usd: float


class Telemetry(Part, kw_only=True):
    spend_all: Spend = field(default_factory=Spend)
    spend_in_repository: Spend = field(default_factory=Spend)
    calls_without_folder: int | None = None
    spend_all_before: Spend = field(default_factory=Spend)
    spend_change: float | None = None
    days: list[DaySpend] = field(default_factory=list)
    models: list[ModelSpend] = field(default_factory=list)
    unpriced_models: list[str] = field(default_factory=list)
    sessions: int | None = None
    mean_efficiency_score: float | None = None
    lower_bound_sessions: int | None = None
    smell_counts: dict[str, int | None] = field(default_factory=dict)
    failed_detectors: list[str] = field(default_factory=list)
    findings: list[CostlyFinding] = field(default_factory=list)
    plans: list[PlanSpend] = field(default_factory=list)
    # The three that save most. Only a weekly report has them.
    saving_actions: list[SavingAction] = field(default_factory=list)
    month: BudgetState | None = None
    budgets: list[BudgetState] = field(default_factory=list)

    @property
    def is_month_unreadable(self) -> bool:
        """Tell whether the month's spend is None because no source could be read, rather than for lack of prices."""
        may_be_unpriced = self.spend_all.calls is not None and not self.spend_all.cost_usd
        return self.month is not None and self.month.spent_so_far_usd is None and not may_be_unpriced
