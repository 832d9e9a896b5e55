"""Spend against its limits, its forecast, and how past forecasts did."""

from datetime import UTC, datetime
from functools import partial
from typing import TypedDict

from msgspec import Struct

from metrics_agent.config.budgets import BudgetWindow
from metrics_agent.errors import ConfigError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.backtest import Backtest, backtest
from metrics_agent.metrics.spend.budgets import LOOKBACK_DAYS, SCOPES, WINDOWS, Budgets, Forecast
from metrics_agent.metrics.spend.calls import Scope
from metrics_agent.metrics.spend.plans import month_so_far
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.views.parameters import Parameter
from metrics_agent.views.replies import Reply
from metrics_agent.views.view import Values, View
from reports.model.telemetry import PlanSpend

_LEVELS = (None, "ok", "soft", "hard")


class BudgetUse(TypedDict):
    """How much of one limit has been spent. Its `status` is of that spend, not of the forecast."""

    enabled: bool
    scope: Scope
    scope_id: str | None
    window: BudgetWindow
    limit_usd: float | None
    spent_so_far_usd: float | None
    spent_pct: float | None
    unpriced_calls: int | None
    is_estimate: bool
    status: str | None


class Standing(Struct):
    # The worst of the budgets'.
    status: str | None
    budgets: list[BudgetUse]
    # For this month so far.
    plans: list[PlanSpend]


def _standing(
    data: Dataset, scope: Scope | None, id: str | None, window: BudgetWindow | None, lookback_days: int
) -> Reply:
    budgets = Budgets(data, lookback_days)
    found = [] if id else budgets.limited((scope,) if scope else SCOPES)
    if id or (not found and scope in (None, "global")):
        found = [budgets.forecast(scope or "global", id, each) for each in WINDOWS]
    found.sort(key=lambda forecast: (forecast.scope != "global", -(forecast.spent_pct or 0)))
    rows = [use_of(forecast) for forecast in found if window in (None, forecast.window)]
    worst = max((row["status"] for row in rows), key=_LEVELS.index, default=None)
    return Reply(
        Standing(worst, rows, month_so_far(data) if scope in (None, "global") else []),
        spend_window=budgets.spend_window,
    )


def use_of(forecast: Forecast) -> BudgetUse:
    return BudgetUse(
        enabled=forecast.enabled,
        scope=forecast.scope,
        scope_id=forecast.scope_id,
        window=forecast.window,
        limit_usd=forecast.limit_usd,
        spent_so_far_usd=forecast.spent_so_far_usd,
        spent_pct=forecast.spent_pct,
        unpriced_calls=forecast.unpriced_calls,
        is_estimate=forecast.is_estimate,
        status=forecast.spent_status,
    )


def _forecast(
    data: Dataset, scope: Scope | None, id: str | None, window: BudgetWindow | None, lookback_days: int
) -> Reply:
    budgets = Budgets(data, lookback_days)
    return Reply(budgets.forecast(scope or "global", id, window or "monthly"), spend_window=budgets.spend_window)


def _backtest(
    data: Dataset, scope: Scope | None, id: str | None, window: BudgetWindow | None, lookback_days: int
) -> Reply:
    ever = Window(datetime.fromtimestamp(0, UTC), data.now)
    return Reply(backtest(data, scope or "global", id, lookback_days), spend_window=ever)


def _check_scope(values: Values) -> None:
    """Turn `profile` into a scope and an id, and check that an id has its scope."""
    if (profile := values.pop("profile")) and values["scope"] is None:
        values |= {"scope": "profile", "id": profile}
    if values["id"] and values["scope"] in (None, "global"):
        raise ConfigError("--id needs --scope cron_job, sender or profile.")


def _check_forecast(values: Values) -> None:
    _check_scope(values)
    if (scope := values["scope"]) not in (None, "global") and not values["id"]:
        raise ConfigError(
            f"--scope {scope} needs --id. `metrics-agent budget --scope {scope}` lists those with a limit."
        )


def _check_backtest(values: Values) -> None:
    _check_forecast(values)
    if values["window"] == "daily":
        raise ConfigError("The backtest covers monthly forecasts. Leave out --window.")


_of_budgets = partial(
    View,
    parameters=(
        Parameter("scope", "Whose spend. [default: global, or every limit]", choices=SCOPES),
        Parameter("id", "The cron job, sender or profile.", metavar="ID"),
        Parameter("profile", "Short for the scope profile with this id, where no scope is given.", metavar="NAME"),
        Parameter("window", "Which limit. [default: monthly, or both]", choices=WINDOWS),
        Parameter("lookback_days", "Days in the average.", int, LOOKBACK_DAYS, bounds=(1, 3650), metavar="N"),
    ),
    sources=SESSION_SOURCES,
    needs=SESSION_SOURCES,
)
BUDGET = _of_budgets(
    name="budget",
    command="budget",
    title="Budget standing",
    summary="Spend against each limit",
    description="Show spend against its limits.",
    check=_check_scope,
    answer=_standing,
    reply_types=(Standing,),
    template="budget_standing.md.j2",
    table="budgets",
    examples={"Each limit, and the spend against it": "budget"},
)
FORECAST = _of_budgets(
    name="forecast",
    command="budget forecast",
    own_route="/api/budget/forecast",
    title="Budget forecast",
    summary="Where this month's spend is heading",
    description="Show where spend is heading, with an 80% range, against its limit.",
    check=_check_forecast,
    answer=_forecast,
    reply_types=(Forecast,),
    template="budget_forecast.md.j2",
    examples={"Where one profile's month is heading": "budget forecast --scope profile --id coder"},
)
BACKTEST = _of_budgets(
    name="backtest",
    command="budget backtest",
    own_route="/api/budget/backtest",
    title="Budget backtest",
    summary="How past forecasts did",
    description="Compare what the forecast would have said in each finished month with that month's real total.",
    check=_check_backtest,
    answer=_backtest,
    reply_types=(Backtest,),
    template="budget_backtest.md.j2",
    table="months",
    examples={"How forecasts did in your finished months": "budget backtest"},
)
VIEWS = (BUDGET, FORECAST, BACKTEST)
