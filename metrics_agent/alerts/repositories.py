"""Alerts of one of several repositories.

Each repository has its own, since thresholds that fit one would always fire for their sum.
"""

from collections.abc import Iterable

from msgspec import structs

from metrics_agent.alerts import runaways
from metrics_agent.alerts.lifecycle import Thresholds
from reports.model.report import Alert
from reports.render import words


def in_repository(name: str, alert: Alert) -> Alert:
    """Return the alert with the repository's name in its id and message."""
    return structs.replace(alert, id=f"{alert.id}@{name}", message=f"{name}: {alert.message}")


def repository_of(alert: Alert) -> str | None:
    """Return the name of the alert's repository, if it has one.

    A budget or a session has none, though its id may hold an `@`, as of a sender's address.
    """
    return None if alert.rule in ("budget", runaways.RULE) else alert.id.partition("@")[2] or None


def alerts_of(name: str, alerts: Iterable[Alert]) -> list[Alert]:
    return [alert for alert in alerts if repository_of(alert) == name]


def thresholds_of(name: str, thresholds: Thresholds) -> Thresholds:
    """Return the thresholds of one repository, with its name removed from the alerts' ids."""
    suffix = f"@{name}"
    return Thresholds({key.removesuffix(suffix): held for key, held in thresholds.held.items() if key.endswith(suffix)})


def alert_title(alert: Alert) -> str:
    if alert.rule == runaways.RULE:
        return runaways.runaway_title(alert)
    name = repository_of(alert)
    return f"{words.alert_name(alert.id.partition('@')[0])} in {name}" if name else words.alert_name(alert.id)
