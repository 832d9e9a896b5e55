"""What a person can do now, ranked by what it frees or costs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime

from metrics_agent.alerts.budgets import budget_id, budget_name
from metrics_agent.config.model import NeedsYouSettings
from metrics_agent.metrics.agents.toggles import LeftOut
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.ledger.progress import SpendSinceProgress
from metrics_agent.metrics.tasks.swarm import LiveIssue, SwarmState
from metrics_agent.periods import HOUR
from reports.model.report import Alert, Need
from reports.model.services import PullRequests
from reports.model.telemetry import BudgetState
from reports.render import words

# In the ranking, this many dollars weigh as much as one task that is held up.
_DOLLARS_PER_TASK = 5
# A pull request older than this has been abandoned, and is not today's work.
_FORGOTTEN_HOURS = 30 * 24
# A task whose last call is older than this has stopped spending.
_STILL_SPENDING = 6 * HOUR
# Spend of this many times the threshold is listed however briefly it went on.
_ALARMING = 10
_LOOK_AT = "Look at session "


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
    """Return all that needs a person, each task once. Items of equal weight keep the order in which they are found."""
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
        _idle_claims(state, activity) if state and "stalled_tasks" not in silenced else (),
        _reviews(figures.pull_requests, settings) if figures.pull_requests else (),
    ]
    ranked: dict[str, Need] = {}
    for need in sorted((need for kind in kinds for need in kind), key=_weight, reverse=True):
        ranked.setdefault(need.id, need)
    return [need for need in ranked.values() if need.id not in hidden.tasks]


def session_to_look_at(need: Need) -> str:
    """Return the short id of the session that a need for spend without progress names."""
    return need.next_step.removeprefix(_LOOK_AT).partition(" (")[0]


def _weight(need: Need) -> float:
    return (need.holds_up or 0) + (need.at_stake_usd or 0) / _DOLLARS_PER_TASK


def _budgets(budgets: list[BudgetState], settings: NeedsYouSettings, today: date) -> Iterator[Need]:
    for budget in sorted(budgets, key=lambda budget: budget.breach_date or date.max):
        if budget.breach_date is None or (budget.breach_date - today).days > settings.budget_days:
            continue
        spent = f"{words.dollars(budget.spent_so_far_usd)} of {words.dollars(budget.limit_usd)} spent"
        if (budget.spent_so_far_usd or 0) < (budget.limit_usd or 0):
            spent += (
                f", and on course to break {'today' if budget.breach_date <= today else f'about {budget.breach_date}'}"
            )
        expected = max(budget.projected_total_usd or 0, budget.spent_so_far_usd or 0)
        yield Need(
            kind="budget",
            id=budget_id(budget),
            title=budget_name(budget),
            figure=spent,
            next_step="Pause the costliest work, or raise the limit",
            at_stake_usd=round(max(0, expected - (budget.limit_usd or 0)), 2),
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
                next_step=f"{_LOOK_AT}{spend.session}, and stop it if it is stuck",
                at_stake_usd=round(spend.cost_usd, 2),
            )


def _waits(state: SwarmState) -> Iterator[Need]:
    waits = [issue for issue in state.waiting + state.waiting_epics if issue.id not in state.not_actionable]
    held_up = state.held_up_by(waits)
    for issue in sorted(waits, key=_by_priority):
        hours = state.waited_hours(issue) or 0
        waited = f"has waited at least {words.hours(hours)}" if hours * 60 >= 1 else "is waiting"
        yield Need(
            kind="waiting_for_human",
            id=issue.id,
            title=issue.title,
            figure=f"{waited} for a person{_holding_up(held_up[issue.id])}",
            next_step=_how_to_end_wait(state, issue),
            holds_up=held_up[issue.id],
        )


def _how_to_end_wait(state: SwarmState, issue: LiveIssue) -> str:
    if issue.is_human_gate:
        return "If you approve: " + state.command(issue, "bd gate resolve {}")
    verb = "Take it up" if issue.is_for_a_person else "Decide on it" if issue.is_epic else "Answer it"
    return f"{verb}: " + state.command(issue, "bd show {}")


def _idle_claims(state: SwarmState, activity: Activity) -> Iterator[Need]:
    """Yield the claimed tasks that could move, and show no change, no model call and no work on a subtask."""
    since = state.known_until - state.settings.stalled_after_hours * HOUR
    quiet = {issue.id for issue in state.stalled if activity.last_calls.get(issue.id, since) <= since}
    quiet -= state.graph.ancestors(issue.id for issue in state.active if issue.id not in quiet)
    idle = [issue for issue in state.stalled if issue.id in quiet and issue.id not in state.not_actionable]
    held_up = state.held_up_by(idle)
    for issue in sorted(idle, key=lambda issue: (not issue.assignee, _by_priority(issue))):
        holder = f"claimed by {issue.assignee}" if issue.assignee else "active with no assignee"
        yield Need(
            kind="idle_claim",
            id=issue.id,
            title=issue.title,
            figure=f"{holder}, and unchanged for {words.hours(state.unchanged_hours(issue))}"
            f"{_holding_up(held_up[issue.id])}",
            next_step=_how_to_end_claim(state, issue),
            holds_up=held_up[issue.id],
        )


def _how_to_end_claim(state: SwarmState, issue: LiveIssue) -> str:
    subtasks = state.graph.children.get(issue.id)
    if subtasks and not any(subtask in state.issues for subtask in subtasks):
        return "Its subtasks are closed. If it is done: " + state.command(issue, "bd close {}")
    if issue.assignee:
        # bd refuses another agent's claim for as long as the assignee stays.
        return "Release it: " + state.command(issue, 'bd update {} --status open --assignee ""')
    return "Reopen it: " + state.command(issue, "bd update {} --status open")


def _reviews(pulls: PullRequests, settings: NeedsYouSettings) -> Iterator[Need]:
    for pull in pulls.waiting:
        if settings.review_hours <= (pull.age_hours or 0) <= _FORGOTTEN_HOURS:
            figure = f"has waited {words.hours(pull.age_hours)} for a review"
            yield Need(kind="review", id=pull.id, title=pull.title, figure=figure, next_step="Review it")


def _by_priority(issue: LiveIssue) -> tuple[bool, int]:
    return issue.priority is None, issue.priority or 0


def _holding_up(count: int) -> str:
    return f"; it holds up {words.count(count, 'task')}" if count else ""
