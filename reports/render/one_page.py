"""Template filters that choose what fits on the one page of a weekly or monthly report."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from reports.model.anomalies import Anomaly
from reports.model.ledger import Ledger
from reports.model.report import Alert, Report
from reports.model.shipped import Shipped, ShippedGroup, ShippedItem
from reports.model.statement import StatementRow
from reports.model.telemetry import BudgetState
from reports.render import words
from reports.render.selection import OutcomeRow, outcome_rows

# A group is worth its heading if it can name so many items.
_LINES_PER_GROUP = 3


class ShownGroup(NamedTuple):
    group: ShippedGroup
    items: list[ShippedItem]


class ShippedPage(NamedTuple):
    groups: list[ShownGroup]
    # The epics that did not fit, and their tasks.
    more_epics: int
    more_tasks: int
    chores: ShippedGroup | None


def shipped_page(shipped: Shipped, lines: int) -> ShippedPage:
    """Share the lines among the groups: a heading each, an item each, and then more to the larger ones."""
    epics = [group for group in shipped.groups if group.kind == "epic"]
    others = [group for group in shipped.groups if group.kind in ("tasks", "changes")]
    fitting = max(lines // _LINES_PER_GROUP - len(others), 1)
    groups, left = epics[:fitting] + others, epics[fitting:]
    turns = sorted(
        (turn / group.count**0.5, place) for place, group in enumerate(groups) for turn in range(len(group.items))
    )
    taken = [place for _, place in turns[: max(lines - len(groups), len(groups))]]
    return ShippedPage(
        [ShownGroup(group, group.items[: taken.count(place)]) for place, group in enumerate(groups)],
        len(left),
        sum(group.count for group in left),
        next((group for group in shipped.groups if group.kind == "chores"), None),
    )


def risks(report: Report) -> list[Alert]:
    """Return the alerts that are on and not silenced, the critical ones first."""
    firing = [alert for alert in report.firing if not alert.silenced_until]
    return sorted(firing, key=lambda alert: alert.severity != "critical")


def bad_anomalies(report: Report) -> list[Anomaly]:
    """Return the anomalies that are a risk: all but a rise in finished work."""
    good = ("tasks_completed", "prs_merged")
    return [each for each in report.trends.anomalies if not (each.direction == "up" and each.metric in good)]


def monthly_budgets(budgets: Sequence[BudgetState]) -> list[BudgetState]:
    """Return the monthly budgets: the global one, and then the most used."""
    monthly = [budget for budget in budgets if budget.window == "monthly"]
    return sorted(
        monthly, key=lambda each: (each.scope != "global", -(each.spent_so_far_usd or 0) / (each.limit_usd or 1))
    )


def month_label(report: Report) -> str:
    """Name the month of `telemetry.month`: "This month", or its name if the report is on a range or on its last days."""
    zone = ZoneInfo(report.window.timezone)
    last = (report.window.end - timedelta.resolution).astimezone(zone)
    has_ended = last.month != report.timestamp.astimezone(zone).month
    return words.month_name(last) if report.is_range or has_ended else "This month"


def growth(now: float, before: float) -> float:
    return 100 * (now - before) / before


def difference(now: float | None, before: float | None) -> float | None:
    return None if now is None or before is None else round(now - before, 6)


class ShownRow(NamedTuple):
    row: StatementRow
    # Above 0 in the row that adds up those which did not fit.
    others: int
    share: float | None


def statement_rows(rows: Sequence[StatementRow], limit: int | None) -> list[ShownRow]:
    """Return the first rows and one for the others, in whole cents that add up to the rounded totals."""
    kept = list(rows if limit is None or len(rows) <= limit + 1 else rows[:limit])
    rest, total = rows[len(kept) :], sum(row.cost_usd or 0 for row in rows)
    parts = [[row] for row in kept] + ([list(rest)] if rest else [])
    costs, paid, before = (
        _in_cents([_known_sum([getattr(row, name) for row in part]) for part in parts])
        for name in ("cost_usd", "paid_usd", "before_usd")
    )
    return [
        ShownRow(
            StatementRow(
                name=part[0].name,
                cost_usd=costs[place],
                paid_usd=paid[place],
                before_usd=before[place],
                unpriced_calls=sum(row.unpriced_calls for row in part),
            ),
            len(rest) if place == len(kept) else 0,
            sum(row.cost_usd or 0 for row in part) / total if total else None,
        )
        for place, part in enumerate(parts)
    ]


def outcomes_in_cents(ledger: Ledger) -> list[OutcomeRow]:
    rows = outcome_rows(ledger)
    costs = _in_cents([row.cost_usd for row in rows])
    return [row._replace(cost_usd=cost) for row, cost in zip(rows, costs, strict=True)]


def _known_sum(amounts: Sequence[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None


def _in_cents(amounts: Sequence[float | None]) -> list[float | None]:
    """Round to cents so that the sum is kept: the amounts with the largest remainders are rounded up."""
    exact = {place: round(100 * amount, 4) for place, amount in enumerate(amounts) if amount is not None}
    cents = {place: int(amount) for place, amount in exact.items()}
    missing = round(100 * round(sum(exact.values()) / 100, 2)) - sum(cents.values())
    for place in sorted(exact, key=lambda place: cents[place] - exact[place])[:missing]:
        cents[place] += 1
    return [cents[place] / 100 if place in cents else None for place in range(len(amounts))]


FILTERS: tuple[Callable[..., Any], ...] = (
    bad_anomalies,
    difference,
    growth,
    month_label,
    monthly_budgets,
    outcomes_in_cents,
    risks,
    shipped_page,
    statement_rows,
)
