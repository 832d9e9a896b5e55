"""What flat-rate plans cost in a window, beside the list price of the calls that they paid for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.budgets import next_month
from metrics_agent.metrics.spend.calls import DAY_OF_QUARTER, QUARTER
from metrics_agent.periods import Window, midnight
from metrics_agent.sources import SESSION_SOURCES
from reports.model.telemetry import PlanSpend


@dataclass(frozen=True)
class PlanMonth:
    """One plan, in the part of a calendar month that a window covers."""

    agent: str
    month: date
    window: Window
    paid_usd: float
    # None if it is unknown, or no call has a price.
    list_usd: float | None

    @property
    def paid_per_list_usd(self) -> float | None:
        """What each list-price dollar of its calls takes of the payment. None if there is no use to share it by."""
        return self.paid_usd / self.list_usd if self.list_usd else None


def plan_months(data: Dataset, window: Window) -> list[PlanMonth]:
    """Prorate each plan over the window's months. Time after `now` is not yet paid for."""
    if not (plans := data.config.settings.plans.by_agent()):
        return []
    window = Window(window.start, min(window.end, data.now))
    found = []
    for agent, plan in plans.items():
        sources = [source for source in SESSION_SOURCES if getattr(source, "runtime", agent) == agent]
        began_at = midnight(plan.since, data.config.zone) if plan.since else window.start
        paid_for = Window(max(began_at, window.start), window.end)
        used = _list_prices(data, paid_for, agent)
        for month, part, share in _months(paid_for, data.config.zone):
            list_usd = used.get(month, 0.0 if data.known(sources, part) else None)
            found.append(PlanMonth(agent, month, part, plan.monthly_usd * plan.seats * share, list_usd))
    return found


def share_of_plans(months: Sequence[PlanMonth]) -> str:
    """Return SQL for a model call's share of what was paid: its share of its agent's list prices in that month."""
    rates = [
        f"WHEN called_at >= make_timestamp({int(month.window.start.timestamp() * 1e6)}) AND runtime = '{month.agent}' "
        f"THEN {month.paid_per_list_usd or 0!r}::DOUBLE"
        for month in sorted(months, key=lambda month: month.window.start, reverse=True)
    ]
    return f"cost_usd::DOUBLE * CASE {' '.join(rates)} END" if rates else "NULL::DOUBLE"


def plan_spend(data: Dataset, window: Window) -> list[PlanSpend]:
    """Return what each plan cost in the window, and what its agent's calls would have cost at list prices."""
    months, found = data.require(plan_months, window), []
    for agent, plan in data.config.settings.plans.by_agent().items():
        own = [month for month in months if month.agent == agent]
        if not own:  # it had not begun
            continue
        known = [month.list_usd for month in own if month.list_usd is not None]
        found.append(
            PlanSpend(
                agent=agent,
                seats=plan.seats,
                monthly_usd=plan.monthly_usd,
                since=plan.since,
                paid_usd=round(sum(month.paid_usd for month in own), 6),
                list_usd=round(sum(known), 6) if known else None,
                unshared_usd=round(sum(month.paid_usd for month in own if not month.list_usd), 6),
            )
        )
    return found


def month_so_far(data: Dataset) -> list[PlanSpend]:
    """Return the plans' figures for this month so far."""
    first = data.now.astimezone(data.config.zone).date().replace(day=1)
    return plan_spend(data, Window(midnight(first, data.config.zone), data.now))


def _months(window: Window, zone: ZoneInfo) -> Iterator[tuple[date, Window, float]]:
    """Yield each month that the window touches, the part that it covers, and that part's share of the month."""
    month = window.start.astimezone(zone).date().replace(day=1)
    while max(start := midnight(month, zone), window.start) < window.end:
        end = midnight(next_month(month), zone)
        part = Window(max(start, window.start), min(end, window.end))
        yield month, part, part.length / (end - start)
        month = next_month(month)


def _list_prices(data: Dataset, window: Window, agent: str) -> dict[date, float | None]:
    rows = data.db.execute(
        f"""SELECT date_trunc('month', {DAY_OF_QUARTER})::DATE AS month, sum(cost)::DOUBLE
            FROM (SELECT {QUARTER} AS quarter, sum(cost_usd) AS cost FROM model_calls
                  WHERE called_at >= $start AND called_at < $end AND runtime = $agent
                  GROUP BY quarter)
            GROUP BY month""",
        start=window.start,
        end=window.end,
        zone=data.config.zone.key,
        agent=agent,
    ).fetchall()
    return dict(rows)
