"""Spend against its limits, and where it is heading."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from msgspec import Struct

from metrics_agent.config.budgets import BudgetWindow
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.calls import DAY_OF_QUARTER, QUARTER, Scope, calls_in
from metrics_agent.metrics.spend.projection import project
from metrics_agent.periods import DAY, Window, midnight
from metrics_agent.sources import SESSION_SOURCES
from reports.model.telemetry import BudgetState

Level = Literal["ok", "soft", "hard"]

LOOKBACK_DAYS = 14
SCOPES: tuple[Scope, ...] = ("global", "cron_job", "sender", "profile")
WINDOWS: tuple[BudgetWindow, ...] = ("monthly", "daily")


class Forecast(Struct, kw_only=True):
    """One budget's spend and forecast.

    Without a limit, `enabled` is false and what depends on a limit is None. Unknown amounts are None.
    """

    enabled: bool
    scope: Scope
    scope_id: str | None
    window: BudgetWindow
    limit_usd: float | None
    spent_so_far_usd: float | None = None
    spent_pct: float | None = None
    spent_status: Level | None = None
    avg_daily_usd: float | None = None
    lookback_days: int
    days_left: float
    projected_total_usd: float | None = None
    projected_low_usd: float | None = None
    projected_high_usd: float | None = None
    projected_pct: float | None = None
    status: Level | None = None
    est_days_to_breach: float | None = None
    breach_date: date | None = None
    unpriced_calls: int | None = None
    is_estimate: bool = False

    def for_report(self) -> BudgetState:
        return BudgetState(
            scope=self.scope,
            scope_id=self.scope_id,
            window=self.window,
            limit_usd=self.limit_usd,
            spent_so_far_usd=self.spent_so_far_usd,
            spent_status=self.spent_status,
            projected_total_usd=self.projected_total_usd,
            projected_low_usd=self.projected_low_usd,
            projected_high_usd=self.projected_high_usd,
            status=self.status,
            breach_date=self.breach_date,
        )


@dataclass
class DailySpend:
    dollars: dict[date, float] = field(default_factory=dict)
    unpriced_calls: dict[date, int] = field(default_factory=dict)
    is_estimate: bool = False


def daily_spend(data: Dataset, window: Window, scope: Scope, scope_id: str | None) -> dict[str | None, DailySpend]:
    """Return the spend by day for the given id, or else for each id of the scope."""
    rows = data.db.execute(
        f"""SELECT scope_id, {DAY_OF_QUARTER} AS day, coalesce(sum(cost), 0)::DOUBLE, sum(unpriced), bool_or(is_estimate)
            FROM (SELECT scope_id, {QUARTER} AS quarter, sum(cost_usd) AS cost,
                      sum(CASE WHEN cost_usd IS NULL THEN calls ELSE 0 END) AS unpriced,
                      bool_or(cost_basis <> 'reported' AND cost_usd > 0) AS is_estimate
                  FROM {calls_in(scope, of_one=scope_id is not None)} GROUP BY scope_id, quarter)
            GROUP BY scope_id, day ORDER BY day""",
        start=window.start,
        end=window.end,
        zone=data.config.zone.key,
        scope_id=scope_id,
    ).fetchall()
    spend: dict[str | None, DailySpend] = defaultdict(DailySpend)
    for owner, day, dollars, unpriced, is_estimate in rows:
        spend[owner].dollars[day], spend[owner].unpriced_calls[day] = dollars, unpriced
        spend[owner].is_estimate |= bool(is_estimate)
    return spend


def next_month(day: date) -> date:
    return (day.replace(day=1) + 32 * DAY).replace(day=1)


class Budgets:
    """Spend and forecasts by calendar day and month, in the configured zone.

    If every source is down, they stand as of the end of its data, since an unreadable day is not a day without spend.
    A day or a month that began after that is unknown.
    """

    def __init__(self, data: Dataset, lookback_days: int = LOOKBACK_DAYS) -> None:
        self.data, self.config, self.lookback_days = data, data.config, lookback_days
        self.now = data.known_until(SESSION_SOURCES) or data.now
        self.today = self.now.astimezone(self.config.zone).date()

    def forecast(
        self, scope: Scope = "global", scope_id: str | None = None, window: BudgetWindow = "monthly"
    ) -> Forecast:
        return self._forecast(self._spend(scope, scope_id)[scope_id], scope, scope_id, window)

    def limited(self, scopes: tuple[Scope, ...] = SCOPES) -> list[Forecast]:
        """Return every budget with a limit: the global ones, each override, and each id that spent under a default."""
        found = []
        for scope in (scope for scope in scopes if self.config.budgets.has_limits(scope)):
            spend = self._spend(scope, None)
            ids: list[str | None] = (
                [None]
                if scope == "global"
                else [*sorted({*filter(None, spend), *self.config.budgets.overridden(scope)})]
            )
            found += [
                self._forecast(spend[scope_id], scope, scope_id, window) for scope_id in ids for window in WINDOWS
            ]
        return [forecast for forecast in found if forecast.enabled]

    @property
    def spend_window(self) -> Window:
        """The time whose spend the figures rest on: this month, and the days in the average."""
        first_day = min(self.today.replace(day=1), self.today - self.lookback_days * DAY)
        return Window(midnight(first_day, self.config.zone), self.now)

    def _spend(self, scope: Scope, scope_id: str | None) -> dict[str | None, DailySpend]:
        return daily_spend(self.data, self.spend_window, scope, scope_id)

    def _forecast(self, spend: DailySpend, scope: Scope, scope_id: str | None, window: BudgetWindow) -> Forecast:
        limit, current = self.config.budgets.limit(scope, scope_id, window), self._window_at(self.data.now, window)
        is_known = self.data.known(SESSION_SOURCES, Window(current.start, self.data.now))
        forecast = Forecast(
            enabled=limit is not None,
            scope=scope,
            scope_id=scope_id,
            window=window,
            limit_usd=limit,
            lookback_days=self.lookback_days,
            days_left=round((current.end - (self.now if is_known else self.data.now)) / DAY, 4),
        )
        if is_known:
            self._add_amounts(forecast, spend, current)
        return forecast

    def _window_at(self, instant: datetime, window: BudgetWindow) -> Window:
        """Return the calendar day or month that holds the instant."""
        zone = self.config.zone
        day = instant.astimezone(zone).date()
        first_day, day_after = (day.replace(day=1), next_month(day)) if window == "monthly" else (day, day + DAY)
        return Window(midnight(first_day, zone), midnight(day_after, zone))

    def _add_amounts(self, forecast: Forecast, spend: DailySpend, current: Window) -> None:
        zone, limit, today = self.config.zone, forecast.limit_usd, self._window_at(self.now, "daily")
        first_day, days_left = current.start.astimezone(zone).date(), (current.end - self.now) / DAY
        forecast.unpriced_calls = sum(count for day, count in spend.unpriced_calls.items() if day >= first_day)
        forecast.is_estimate = spend.is_estimate
        if forecast.unpriced_calls and not any(spend.dollars.values()):
            return  # no call has a price, so the dollars are unknown
        elapsed = (self.now - today.start) / today.length
        outlook = project(spend.dollars, self.today, elapsed, days_left, self.lookback_days)
        # Rounded, so that cents which add up to the limit exactly do reach it.
        spent = round(sum(dollars for day, dollars in spend.dollars.items() if day >= first_day), 9)
        projected = spent + outlook.remaining
        forecast.spent_so_far_usd, forecast.avg_daily_usd = round(spent, 6), round(outlook.avg_daily, 6)
        forecast.projected_total_usd = round(projected, 6)
        forecast.projected_low_usd = round(spent + outlook.remaining_low, 6)
        forecast.projected_high_usd = round(spent + outlook.remaining_high, 6)
        if limit is None:
            return
        forecast.spent_pct, forecast.spent_status = round(spent / limit, 4), self._level(spent / limit)
        forecast.projected_pct, forecast.status = round(projected / limit, 4), self._level(projected / limit)
        days_to_breach = 0 if spent >= limit else (limit - spent) / outlook.avg_daily if outlook.avg_daily else None
        forecast.est_days_to_breach = None if days_to_breach is None else round(days_to_breach, 2)
        if spent >= limit:
            forecast.breach_date = _day_reached(spend.dollars, first_day, limit)
        elif days_to_breach is not None and days_to_breach < days_left:
            forecast.breach_date = (self.now + days_to_breach * DAY).astimezone(zone).date()

    def _level(self, share: float) -> Level:
        thresholds, share = self.config.budgets.levels, round(share, 12)
        return "hard" if share >= thresholds.hard_pct else "soft" if share >= thresholds.soft_pct else "ok"


def budget_states(data: Dataset) -> list[BudgetState]:
    """Return every budget that has a limit, as reports and alerts hold it. There are none before the first collection."""
    if data.known_until(SESSION_SOURCES) is None:
        return []
    return [forecast.for_report() for forecast in Budgets(data).limited()]


def _day_reached(dollars: dict[date, float], first_day: date, limit: float) -> date | None:
    """Return the day on which the spend since `first_day` reached the limit."""
    total = 0.0
    for day in sorted(day for day in dollars if day >= first_day):
        total += dollars[day]
        if round(total, 9) >= limit:
            return day
    return None


def budget_key(budget: Forecast | BudgetState) -> str:
    """Return what names a budget in addresses and in its alert's id, such as `global:monthly` or `profile:coder:daily`."""
    return ":".join(filter(None, (budget.scope, budget.scope_id, budget.window)))
