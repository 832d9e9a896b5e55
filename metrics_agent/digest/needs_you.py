"""The few things that need a person today, most urgent first."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import islice

from metrics_agent.alerts.budgets import budget_id, budget_name
from metrics_agent.config.model import NeedsYouSettings
from metrics_agent.metrics.agents.toggles import LeftOut
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.ledger.progress import SpendSinceProgress
from metrics_agent.metrics.tasks.swarm import SwarmState
from metrics_agent.periods import HOUR
from reports.model.report import Alert, Need
from reports.model.services import PullRequests
from reports.model.telemetry import BudgetState
from reports.render import words

MAX_NEEDS = 5
# A pull request older than this has been abandoned, and is not today's work.
_FORGOTTEN_HOURS = 30 * 24
# A task whose last call is older than this has stopped spending.
_STILL_SPENDING = 6 * HOUR
# Spend of this many times the threshold is listed however briefly it went on.
_ALARMING = 10


@dataclass(frozen=True)
class Activity:
    """The last day's spend and calls by task, from the ledger. It is empty if no agent's log is read."""

    spending: list[SpendSinceProgress] = field(default_factory=list)
    last_calls: dict[str, datetime] = field(default_factory=dict)


def needs_you(
    figures: Figures,
    budgets: list[BudgetState],
    activity: Activity,
    alerts: list[Alert],
    hidden: LeftOut,
) -> list[Need]:
    """Return the items that need a person.

    The first of each kind gets a place before the second of any, so that ten waits cannot hide a runaway task.
    """
    config = figures.data.config
    settings, now = config.settings.needs_you, figures.period.instant
    if not settings.enabled:
        return []
    silenced = {alert.id for alert in alerts if alert.silenced_until}
    # A stale tracker's tasks may have been dealt with long ago.
    state = figures.state_of(lambda part: part.sources["beads"].state != "stale")
    kinds = [
        _budgets(
            [budget for budget in budgets if budget_id(budget) not in silenced and budget.scope_id not in hidden.names],
            settings,
            now.astimezone(config.zone).date(),
        ),
        _spend_without_progress(activity.spending, settings, now),
        _waits(state) if state and "waiting_for_human" not in silenced else (),
        _idle_claims(state, activity, hidden) if state else (),
        _reviews(figures.pull_requests, settings) if figures.pull_requests else (),
    ]
    candidates = [
        (place, rank, need)
        for rank, kind in enumerate(kinds)
        for place, need in enumerate(islice((need for need in kind if need.id not in hidden.tasks), MAX_NEEDS))
    ]
    chosen = sorted(candidates, key=lambda candidate: candidate[:2])[:MAX_NEEDS]
    return [need for *_, need in sorted(chosen, key=lambda candidate: (candidate[1], candidate[0]))]


def _budgets(budgets: list[BudgetState], settings: NeedsYouSettings, today: date) -> Iterator[Need]:
    for budget in sorted(budgets, key=lambda budget: budget.breach_date or date.max):
        if budget.breach_date is None or (budget.breach_date - today).days > settings.budget_days:
            continue
        spent = f"{words.dollars(budget.spent_so_far_usd)} of {words.dollars(budget.limit_usd)} spent"
        if (budget.spent_so_far_usd or 0) < (budget.limit_usd or 0):
            spent += (
                f", and on course to break {'today' if budget.breach_date <= today else f'about {budget.breach_date}'}"
            )
        yield Need(
            kind="budget",
            id=budget_id(budget),
            title=budget_name(budget),
            figure=spent,
            next_step="Pause the costliest work, or raise the limit",
        )


def _spend_without_progress(
    spending: list[SpendSinceProgress], settings: NeedsYouSettings, now: datetime
) -> Iterator[Need]:
    for spend in spending:
        hours = (spend.last_at - spend.first_at) / HOUR
        has_gone_on = hours >= settings.spend_hours and spend.quarter_hours >= 2 * settings.spend_hours
        if (has_gone_on or spend.cost_usd >= _ALARMING * settings.spend_usd) and now - spend.last_at <= _STILL_SPENDING:
            yield Need(
                kind="spend_without_progress",
                id=spend.id,
                title=spend.title,
                figure=f"{words.dollars(spend.cost_usd)} spent in {words.hours(hours)} with no commit or status change",
                next_step=f"Look at session {spend.session}, and stop it if it is stuck",
            )


def _waits(state: SwarmState) -> Iterator[Need]:
    waits = [
        issue for issue in state.waiting + state.waiting_epics if issue.status != "deferred" and not issue.is_postponed
    ]
    held_up = state.held_up_by(waits)
    for issue in sorted(waits, key=lambda issue: (-held_up[issue.id], -(state.waited_hours(issue) or 0))):
        hours = state.waited_hours(issue) or 0
        waited = f"has waited at least {words.hours(hours)}" if hours * 60 >= 1 else "is waiting"
        yield Need(
            kind="waiting_for_human",
            id=issue.id,
            title=issue.title,
            figure=f"{waited} for a person{_holding_up(held_up[issue.id])}",
            next_step="Answer it: " + state.command(issue, "bd show {}"),
        )


def _idle_claims(state: SwarmState, activity: Activity, hidden: LeftOut) -> Iterator[Need]:
    """Yield one item for all claimed tasks that show neither a change nor a model call."""
    since = state.known_until - state.settings.stalled_after_hours * HOUR
    # Gas Town's handoff notes have the status `hooked` and no assignee. They are not claims.
    claimed = [
        issue
        for issue in state.stalled
        if (issue.assignee or issue.status != "hooked") and issue.id not in hidden.tasks
    ]
    idle = [issue for issue in claimed if activity.last_calls.get(issue.id, since) <= since]
    others = f"; the first of {len(idle)} idle claims" if len(idle) > 1 else ""
    held_up = state.held_up_by(idle)
    for issue in sorted(idle, key=lambda issue: -held_up[issue.id])[:1]:
        holder = f"claimed by {issue.assignee}" if issue.assignee else "claimed"
        yield Need(
            kind="idle_claim",
            id=issue.id,
            title=issue.title,
            figure=f"{holder}, and unchanged for {words.hours(state.unchanged_hours(issue))}"
            f"{_holding_up(held_up[issue.id])}{others}",
            next_step="Release it: " + state.command(issue, "bd update {} --status open"),
        )


def _reviews(pulls: PullRequests, settings: NeedsYouSettings) -> Iterator[Need]:
    """Yield one item for all pull requests that have waited too long for a review."""
    waiting = [pull for pull in pulls.waiting if settings.review_hours <= (pull.age_hours or 0) <= _FORGOTTEN_HOURS]
    if waiting:
        others = f", the longest of {len(waiting)} PRs" if len(waiting) > 1 else ""
        yield Need(
            kind="review",
            id=waiting[0].id,
            title=waiting[0].title,
            figure=f"has waited {words.hours(waiting[0].age_hours)} for a review{others}",
            next_step="Review it",
        )


def _holding_up(count: int) -> str:
    return f"; it holds up {words.count(count, 'task')}" if count else ""
