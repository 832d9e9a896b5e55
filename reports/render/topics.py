"""Lists what a daily digest has to tell, each thing once, the most pressing first."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from reports.model.digest import Landed
from reports.model.parts import Task
from reports.model.report import Alert, Report
from reports.render.selection import source_warnings

Kind = Literal[
    "runaway", "need", "source", "gap", "alert", "blocker", "anomaly", "failed", "ci", "finding", "resolved", "shipped"
]
# These go on until someone ends them. The other kinds happen once.
_LASTING: tuple[Kind, ...] = ("runaway", "need", "source", "gap", "alert", "blocker", "ci")
_NAMED_SHIPPED = 3
# A need that rises into the first few is told again, since it may only have been counted before.
_FIRST_NEEDS = 3
# A session with less at stake is left to the full report.
_LEAST_AT_STAKE_USD = 5
_LEVELS = {"stale": 1, "warning": 1, "failed": 2, "critical": 3}


@dataclass(frozen=True)
class Topic:
    """One thing to tell. `key` is the same from day to day, and `subject` is the part of the report that it is about."""

    kind: Kind
    key: str
    subject: Any
    level: int = 0
    size: float = 0
    # The task, pull request, budget or session that it names.
    names: str | None = None

    @property
    def lasts(self) -> bool:
        return self.kind in _LASTING


def topics(report: Report) -> list[Topic]:
    """Return the report's topics. Of two that name the same thing, only the more pressing is kept."""
    found: dict[str, Topic] = {}
    for group in (_runaways, _needs, _sources, _alerts, _blocker, _events, _shipped):
        for topic in group(report):
            found.setdefault(topic.names or topic.key, topic)
    return list(found.values())


def _firing(report: Report) -> list[Alert]:
    return [alert for alert in report.firing if not alert.silenced_until]


def _runaways(report: Report) -> Iterator[Topic]:
    for alert in _firing(report):
        if alert.rule == "runaway_session":
            yield Topic("runaway", alert.id, alert, size=alert.value, names=alert.id.partition(":")[2])


def _needs(report: Report) -> Iterator[Topic]:
    alerts = {alert.id: alert for alert in _firing(report)}
    for place, need in enumerate(report.all_needs):
        level, size = int(place < _FIRST_NEEDS), need.holds_up or need.at_stake_usd or 0
        if alert := alerts.get(need.id):  # a budget
            level, size = level + _LEVELS[alert.severity], alert.value
        yield Topic("need", f"{need.kind}:{need.id}", need, level, size, names=need.id)


def _sources(report: Report) -> Iterator[Topic]:
    """Yield the sources that are stale or failed. Each stands for its own alert too."""
    alerts = {alert.id: alert for alert in _firing(report)}
    for warning in source_warnings(report, None)[0]:
        name = "@".join(filter(None, (warning.source.name, warning.repository)))
        alert = alerts.get(alert_id := f"source_failing:{name}")
        level = max(_LEVELS[warning.source.state], _LEVELS[alert.severity] if alert else 0)
        yield Topic("source", f"source:{name}", warning, level, names=alert_id)
    yield from (Topic("gap", f"gap:{source.name}", source) for source in report.sources if source.gaps)


def _alerts(report: Report) -> Iterator[Topic]:
    for alert in sorted(_firing(report), key=lambda alert: -_LEVELS[alert.severity]):
        if alert.rule != "runaway_session":
            # A source's failures add up by the hour, and that is no news.
            size = 0 if alert.rule == "source_failing" else alert.value
            yield Topic("alert", alert.id, alert, _LEVELS[alert.severity], size, names=alert.id)


def _blocker(report: Report) -> Iterator[Topic]:
    """Yield the advice on the task that holds up most, unless the tracker is out of date."""
    held_up = {task.id: task.holds_up for task in report.tasks.blockers}
    is_current = bool(report.repositories) or report.source("beads").state == "ok"
    for step in report.recommendations:
        if step.id == "finish_blocker" and is_current and step.items and (first := step.items[0].id) in held_up:
            yield Topic("blocker", f"blocker:{first}", step, size=held_up[first], names=first)


def _events(report: Report) -> Iterator[Topic]:
    for anomaly in report.trends.anomalies:
        yield Topic("anomaly", f"anomaly:{anomaly.metric}:{anomaly.window.start:%Y-%m-%d}", anomaly)
    yield from (Topic("failed", f"failed:{task.id}", task, names=task.id) for task in report.tasks.failed)
    for pull in report.pull_requests.failing if report.pull_requests else ():
        yield Topic("ci", f"ci:{pull.id}", pull, names=pull.id)
    for alert in report.unsilenced_alerts:
        if alert.state == "resolved":
            yield Topic("resolved", f"resolved:{alert.id}", alert)
    for found in report.telemetry.findings[:1] if report.telemetry else ():
        if (found.at_stake_usd or 0) >= _LEAST_AT_STAKE_USD:
            yield Topic("finding", f"finding:{found.session_id}", found, names=found.session_id)


def _shipped(report: Report) -> Iterator[Topic]:
    """Yield the first few completed tasks, or else what landed in git. A title is named once."""
    items = report.tasks.completed or (report.digest.landed if report.digest else [])
    by_title: dict[str, Task | Landed] = {}
    for item in items:
        by_title.setdefault(item.title or item.id, item)
    for item in list(by_title.values())[:_NAMED_SHIPPED]:
        yield Topic("shipped", f"shipped:{item.id}", item, names=item.id)
