"""The alert rules. Each fires when its figure is strictly greater than a threshold."""

from collections.abc import Callable, Iterator, Mapping

from metrics_agent.alerts.budgets import budget_alerts
from metrics_agent.config.loading import Config
from metrics_agent.config.model import AlertSettings, Rule, WaitingRule
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.swarm import SwarmState
from reports import words
from reports.model import Alert, Severity, SourceStatus, Status
from reports.parts import Task
from reports.telemetry_model import Telemetry

NAMED_BLOCKERS = 3


def evaluate(
    figures: Figures, telemetry: Telemetry | None, config: Config, earlier: Mapping[str, Severity]
) -> list[Alert]:
    """The alerts that fire, critical first. `earlier` holds the severities in the report before."""
    alerts = [alert for rule in _RULES for alert in rule(figures, config.settings.alerts)]
    if telemetry and config.settings.alerts.budget.enabled:
        alerts += budget_alerts(telemetry.budgets, config.budgets.levels)
    for alert in alerts:
        if alert.id in earlier:
            alert.state = "escalated" if (earlier[alert.id], alert.severity) == ("warning", "critical") else "ongoing"
    return sorted(alerts, key=lambda alert: alert.severity != "critical")


def verdict(alerts: list[Alert], sources: Mapping[str, SourceStatus], *, knows_state: bool) -> Status:
    """Missing data never reads as healthy, and never hides an alert."""
    if alerts:
        return "critical" if any(alert.severity == "critical" for alert in alerts) else "warning"
    return "ok" if knows_state and all(source.state in ("ok", "off") for source in sources.values()) else "unknown"


def _crossed(rule: Rule, value: float) -> Iterator[tuple[Severity, float]]:
    """The highest threshold that the value is above, if any."""
    if rule.enabled and value > rule.critical:
        yield "critical", rule.critical
    elif rule.enabled and value > rule.warning:
        yield "warning", rule.warning


def _alert(name: str, level: tuple[Severity, float], value: float, message: str, items: list[Task]) -> Alert:
    severity, threshold = level
    return Alert(
        id=name,
        rule=name,
        severity=severity,
        state="new",
        value=value,
        threshold=threshold,
        message=message,
        items=items,
    )


def _limit(level: tuple[Severity, float], unit: str = "") -> str:
    return f"{level[0]} above {level[1]:g}{unit}"


def _blocked_tasks(figures: Figures, settings: AlertSettings) -> Iterator[Alert]:
    state, rule = figures.state, settings.blocked_tasks
    if state is None:
        return
    blocked = state.blocked if rule.count == "all" else state.blocked_by_status
    for level in _crossed(rule, len(blocked)):
        how = "blocked" if rule.count == "all" else "marked blocked"
        message = f"{words.count(len(blocked), 'task is', 'tasks are')} {how} ({_limit(level)})"
        alert = _alert("blocked_tasks", level, len(blocked), message, state.named(blocked))
        alert.blockers = state.root_blockers[:NAMED_BLOCKERS] if rule.count == "all" else []
        yield alert


def _waiting_for_human(figures: Figures, settings: AlertSettings) -> Iterator[Alert]:
    if (
        figures.state
        and settings.waiting_for_human.enabled
        and (alert := _longest_waits(figures.state, settings.waiting_for_human))
    ):
        yield alert


def _longest_waits(state: SwarmState, rule: WaitingRule) -> Alert | None:
    levels: list[tuple[tuple[Severity, float], float]] = [
        (("critical", rule.critical), rule.critical_hours),
        (("warning", rule.warning), rule.warning_hours),
    ]
    for level, hours in levels:
        overdue = [issue for issue in state.waiting if (state.waited_hours(issue) or 0) >= hours]
        if len(overdue) > level[1]:
            message = f"{words.count(len(overdue), 'task has', 'tasks have')} waited at least {hours:g} h for a human ({_limit(level)})"
            return _alert("waiting_for_human", level, len(overdue), message, state.named(overdue, "waiting"))
    return None


def _task_failure_rate(figures: Figures, settings: AlertSettings) -> Iterator[Alert]:
    throughput, rule = figures.outcomes.throughput, settings.task_failure_rate
    failed = throughput.tasks_failed or 0
    cases = failed + (throughput.tasks_completed or 0)
    if cases < rule.min_cases:
        return
    rate = 100 * failed / cases
    for level in _crossed(rule, rate):
        message = f"{failed} of {words.count(cases, 'task')} failed, {words.number(rate)}% ({_limit(level, '%')})"
        yield _alert("task_failure_rate", level, round(rate, 2), message, figures.named.failed)


def _queue_depth(figures: Figures, settings: AlertSettings) -> Iterator[Alert]:
    state = figures.state
    if state is None:
        return
    for level in _crossed(settings.queue_depth, len(state.ready)):
        message = f"{words.count(len(state.ready), 'task is', 'tasks are')} ready and not started ({_limit(level)})"
        yield _alert("queue_depth", level, len(state.ready), message, state.named(state.ready))


def _review_iterations(figures: Figures, settings: AlertSettings) -> Iterator[Alert]:
    quality, rule = figures.outcomes.quality, settings.review_iterations
    mean, cases = quality.avg_review_iterations, quality.reviewed or 0
    if mean is None or cases < rule.min_cases:
        return
    for level in _crossed(rule, mean):
        message = f"{words.count(cases, 'review')} took {mean:g} iterations on average ({_limit(level)})"
        yield _alert("review_iterations", level, mean, message, figures.named.reworked)


_RULES: tuple[Callable[[Figures, AlertSettings], Iterator[Alert]], ...] = (
    _waiting_for_human,
    _task_failure_rate,
    _blocked_tasks,
    _review_iterations,
    _queue_depth,
)
