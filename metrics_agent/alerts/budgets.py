"""Alerts for budgets that are nearly spent, spent, or forecast to be."""

from collections.abc import Iterator

from msgspec import structs

from metrics_agent.alerts.lifecycle import Thresholds
from metrics_agent.config.budgets import Levels
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.budgets import budget_key
from metrics_agent.metrics.spend.session_names import session_names
from metrics_agent.metrics.spend.spenders import top_spenders
from reports.model.report import Alert
from reports.model.telemetry import BudgetState
from reports.render import words

RULE = "budget"
NAMED_SESSIONS = 3


def budget_alerts(budgets: list[BudgetState], levels: Levels, thresholds: Thresholds) -> Iterator[Alert]:
    """Yield an alert for each budget that is past a level.

    Only money already spent is critical, since a forecast is often wrong and leaves time to act.
    """
    for budget in sorted(budgets, key=lambda budget: -(budget.projected_total_usd or 0)):
        is_spent = budget.spent_status != "ok"
        level = budget.spent_status if is_spent else budget.status
        if level is None or budget.limit_usd is None:
            continue
        alert_id = budget_id(budget)
        amount = (budget.spent_so_far_usd if is_spent else budget.projected_total_usd) or 0
        if level == "ok" and amount / budget.limit_usd <= thresholds.of(alert_id, "warning", levels.soft_pct):
            continue
        yield Alert(
            id=alert_id,
            rule=RULE,
            severity="critical" if budget.spent_status == "hard" else "warning",
            value=round(100 * amount / budget.limit_usd, 2),
            threshold=100 * (levels.hard_pct if level == "hard" else levels.soft_pct),
            message=_message(budget, is_spent),
        )


def name_spenders(data: Dataset, budget: BudgetState, alert: Alert) -> Alert:
    """Return the budget's alert, with the sessions that spent most of its money."""
    spent = top_spenders(data, budget, NAMED_SESSIONS)
    names = session_names(data, spent)
    listed = "; ".join(f"{words.dollars(usd)} by {names[session]}" for session, usd in spent.items())
    return structs.replace(alert, message=f"{alert.message}. Top sessions: {listed}") if spent else alert


def budget_id(budget: BudgetState) -> str:
    return f"{RULE}:{budget_key(budget)}"


def budget_name(budget: BudgetState) -> str:
    owner = "" if budget.scope == "global" else f" of {budget.scope.replace('_', ' ')} {budget.scope_id}"
    return f"The {budget.window} budget{owner}"


def _message(budget: BudgetState, is_spent: bool) -> str:
    name, limit = budget_name(budget), words.dollars(budget.limit_usd)
    when = (
        f", and would reach its limit about {budget.breach_date}"
        if budget.breach_date and budget.window == "monthly"
        else ""
    )
    if not is_spent:
        return f"{name} is heading for {words.dollars(budget.projected_total_usd)} of {limit}{when}"
    spent = f"{name} has {words.dollars(budget.spent_so_far_usd)} of {limit} spent"
    return spent if (budget.spent_so_far_usd or 0) >= (budget.limit_usd or 0) else spent + when
