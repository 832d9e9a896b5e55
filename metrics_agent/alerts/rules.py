"""The alert rules. Each fires when its figure is strictly greater than a threshold."""

from collections.abc import Callable, Iterator, Mapping

from metrics_agent.alerts.budgets import budget_alerts
from metrics_agent.alerts.lifecycle import Thresholds
from metrics_agent.alerts.sources import RULE as SOURCE_RULE
from metrics_agent.config.model import AlertRule, AlertSettings, WaitingRule
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.tasks.swarm import LiveIssue, SwarmState
from reports.model.parts import Task
from reports.model.report import Alert, Severity, SourceStatus, Status
from reports.model.telemetry import BudgetState
from reports.render import words

NAMED_BLOCKERS = 3
# Rules on what happened in the report's window, not on the state at its end.
OF_A_WINDOW = ("task_failure_rate", "review_iterations")


def evaluate(figures: Figures, budgets: list[BudgetState], thresholds: Thresholds) -> list[Alert]:
    """Return the alerts that the figures and budgets raise. On the sum of several repositories, only budgets do."""
    config = figures.data.config
    rules = () if figures.parts else _RULES
    alerts = [alert for rule in rules for alert in rule(figures, config.settings.alerts, thresholds)]
    if config.settings.alerts.budget.enabled:
        alertable = [budget for budget in budgets if budget.scope_id not in figures.unalerted.names]
        alerts += budget_alerts(alertable, config.budgets.levels, thresholds)
    return alerts


def verdict(alerts: list[Alert], sources: Mapping[str, SourceStatus], *, knows_state: bool) -> Status:
    """Return the overall status.

    Missing data never reads as healthy, and never hides an alert. An alert about a failing source says nothing of the
    swarm, so it does not count.
    """
    if on := [alert for alert in alerts if alert.state != "resolved" and alert.rule != SOURCE_RULE]:
        return "critical" if any(alert.severity == "critical" for alert in on) else "warning"
    return "ok" if knows_state and all(source.state in ("ok", "off") for source in sources.values()) else "unknown"


def _crossed(name: str, rule: AlertRule, value: float, thresholds: Thresholds) -> Iterator[tuple[Severity, float]]:
    """Yield the severity and threshold of the highest level that the value is above, if any."""
    if rule.enabled and value > thresholds.of(name, "critical", rule.critical):
        yield "critical", rule.critical
    elif rule.enabled and value > thresholds.of(name, "warning", rule.warning):
        yield "warning", rule.warning


def _has_too_few(name: str, cases: int, min_cases: int, thresholds: Thresholds) -> bool:
    """Return whether there are too few cases to judge.

    An alert that is firing needs only one, so that it does not end just because the count dipped.
    """
    return cases < (1 if name in thresholds.held else min_cases)


def _alert(name: str, level: tuple[Severity, float], value: float, message: str, items: list[Task]) -> Alert:
    return Alert(id=name, rule=name, severity=level[0], value=value, threshold=level[1], message=message, items=items)


def _limit(level: tuple[Severity, float], unit: str = "") -> str:
    return f"{level[0]} above {level[1]:g}{unit}"


def _alertable(figures: Figures, issues: list[LiveIssue]) -> list[LiveIssue]:
    """Leave out the tasks of agents whose `alerts` toggle is off."""
    return [issue for issue in issues if issue.id not in figures.unalerted.tasks]


def _blocked_tasks(figures: Figures, settings: AlertSettings, thresholds: Thresholds) -> Iterator[Alert]:
    state, rule = figures.state, settings.blocked_tasks
    if state is None:
        return
    blocked = _alertable(figures, state.blocked if rule.count == "all" else state.blocked_by_status)
    for level in _crossed("blocked_tasks", rule, len(blocked), thresholds):
        how = "blocked" if rule.count == "all" else "marked blocked"
        message = f"{words.count(len(blocked), 'task is', 'tasks are')} {how} ({_limit(level)})"
        alert = _alert("blocked_tasks", level, len(blocked), message, state.named(blocked))
        alert.blockers = state.root_blockers[:NAMED_BLOCKERS] if rule.count == "all" else []
        yield alert


def _waiting_for_human(figures: Figures, settings: AlertSettings, thresholds: Thresholds) -> Iterator[Alert]:
    if (
        figures.state
        and settings.waiting_for_human.enabled
        and (
            alert := _longest_waits(
                figures.state, _alertable(figures, figures.state.waiting), settings.waiting_for_human, thresholds
            )
        )
    ):
        yield alert


def _longest_waits(
    state: SwarmState, waiting: list[LiveIssue], rule: WaitingRule, thresholds: Thresholds
) -> Alert | None:
    levels: list[tuple[tuple[Severity, float], float]] = [
        (("critical", rule.critical), rule.critical_hours),
        (("warning", rule.warning), rule.warning_hours),
    ]
    for level, hours in levels:
        overdue = [issue for issue in waiting if (state.waited_hours(issue) or 0) >= hours]
        if len(overdue) > thresholds.of("waiting_for_human", *level):
            message = f"{words.count(len(overdue), 'task has', 'tasks have')} waited at least {hours:g} h for a human ({_limit(level)})"
            return _alert("waiting_for_human", level, len(overdue), message, state.named(overdue, "waiting"))
    return None


def _task_failure_rate(figures: Figures, settings: AlertSettings, thresholds: Thresholds) -> Iterator[Alert]:
    throughput, rule = figures.outcomes.throughput, settings.task_failure_rate
    if throughput.tasks_failed is None or throughput.tasks_completed is None:
        return
    failed = throughput.tasks_failed - figures.unalerted.failed
    cases = failed + throughput.tasks_completed - figures.unalerted.completed
    if _has_too_few("task_failure_rate", cases, rule.min_cases, thresholds):
        return
    rate = 100 * failed / cases
    for level in _crossed("task_failure_rate", rule, rate, thresholds):
        message = f"{failed} of {words.count(cases, 'task')} failed, {words.number(rate)}% ({_limit(level, '%')})"
        yield _alert(
            "task_failure_rate",
            level,
            round(rate, 2),
            message,
            [task for task in figures.named.failed if task.id not in figures.unalerted.tasks],
        )


def _queue_depth(figures: Figures, settings: AlertSettings, thresholds: Thresholds) -> Iterator[Alert]:
    state = figures.state
    if state is None:
        return
    for level in _crossed("queue_depth", settings.queue_depth, len(state.ready), thresholds):
        message = f"{words.count(len(state.ready), 'task is', 'tasks are')} ready and not started ({_limit(level)})"
        yield _alert("queue_depth", level, len(state.ready), message, state.named(state.ready))


def _stalled_tasks(figures: Figures, settings: AlertSettings, _: Thresholds) -> Iterator[Alert]:
    """Warn of any stalled task. There is no threshold to raise, since a swarm with stalled work is not healthy."""
    state = figures.state
    # A tracker that is out of date cannot tell a stalled task from one that has moved on.
    if state is None or not settings.stalled_tasks.enabled or figures.sources["beads"].state != "ok":
        return
    if stalled := _alertable(figures, state.stalled):
        message = stalled_share(state, len(stalled))
        yield _alert("stalled_tasks", ("warning", 0), len(stalled), message, state.named(stalled, "unchanged"))


def stalled_share(state: SwarmState, stalled: int) -> str:
    return (
        f"{stalled} of {words.count(len(state.active), 'active task')} "
        f"{'has' if stalled == 1 else 'have'} not changed for over {state.settings.stalled_after_hours:g} h"
    )


def _review_iterations(figures: Figures, settings: AlertSettings, thresholds: Thresholds) -> Iterator[Alert]:
    quality, rule = figures.outcomes.quality, settings.review_iterations
    mean, cases = quality.avg_review_iterations, quality.reviewed or 0
    if mean is None or _has_too_few("review_iterations", cases, rule.min_cases, thresholds):
        return
    for level in _crossed("review_iterations", rule, mean, thresholds):
        message = f"{words.count(cases, 'review')} took {mean:g} iterations on average ({_limit(level)})"
        yield _alert("review_iterations", level, mean, message, figures.named.reworked)


_RULES: tuple[Callable[[Figures, AlertSettings, Thresholds], Iterator[Alert]], ...] = (
    _waiting_for_human,
    _task_failure_rate,
    _blocked_tasks,
    _stalled_tasks,
    _review_iterations,
    _queue_depth,
)
