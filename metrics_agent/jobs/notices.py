"""Posts each critical alert once, without waiting for the next digest."""

from collections.abc import Iterable
from datetime import datetime

from metrics_agent.agent import Agent
from metrics_agent.alerts.memory import AlertMemory
from metrics_agent.alerts.runaways import RULE as RUNAWAY_RULE
from metrics_agent.alerts.status import AlertStatus
from metrics_agent.jobs.outbox import Outbox, OutboxKey
from metrics_agent.jobs.targets import ALERT, Targets, Unavailable
from metrics_agent.periods import DAY
from metrics_agent.rendering import renderer_for
from metrics_agent.warehouse.connection import Connection
from reports.model.report import Alert
from reports.render import slack_blocks

_MAX_NOTICES_A_DAY = 2


def queue_notice(agent: Agent, status: AlertStatus, targets: Targets) -> None:
    """Queue one message for all the critical alerts that have not been posted yet."""
    config = agent.config
    if all(target.name != "slack" or isinstance(target, Unavailable) for target in targets(agent, ALERT)):
        return
    with agent.warehouse.read() as db:
        remembered = AlertMemory(db, config.repo.key).on_at(status.timestamp)
        unposted = [
            alert
            for alert in _urgent(status.alerts)
            if alert.id in remembered and not _was_posted(db, config.repo.key, remembered[alert.id], status.timestamp)
        ]
    if not unposted:
        return
    markdown = renderer_for(config).fill(
        "alert.slack.md.j2",
        alerts=unposted,
        repository=config.repo.name,
        timestamp=status.timestamp,
        sources=status.sources,
    )
    message = slack_blocks.markdown_messages(markdown, f"Critical in {config.repo.name}: {unposted[0].message}")[:1]
    key = OutboxKey(ALERT, f"{status.timestamp:%Y-%m-%dT%H:%M:%S.%fZ}", "slack")
    with agent.warehouse.write() as db:
        Outbox(db, config.repo.key).queue(key, message, agent.clock())
        record_posted(db, config.repo.key, unposted, key, status.timestamp)


def record_posted(db: Connection, repo: str, shown: Iterable[Alert], key: OutboxKey, now: datetime) -> None:
    """Record that the message with this key shows these alerts, so that they are not posted again."""
    remembered = AlertMemory(db, repo).on_at(now)
    for alert in (remembered.get(alert.id) for alert in _urgent(shown)):
        if alert and alert.critical_since:
            where = {"period": key.period, "period_key": key.period_key}
            db.insert("alert_notices", repo=repo, id=alert.id, critical_since=alert.critical_since, **where)


def outdated_notices(agent: Agent, status: AlertStatus) -> list[OutboxKey]:
    """Return the pending notices that show an alert which is no longer urgent, as after an outage.

    Once such a notice is dropped, its other alerts get a new one.
    """
    urgent, repo = {alert.id for alert in _urgent(status.alerts)}, agent.config.repo.key
    query = "SELECT list(id) FROM alert_notices WHERE repo = $repo AND period = $period AND period_key = $key"
    with agent.warehouse.read() as db:
        pending = [each.key for each in Outbox(db, repo).pending() if each.key.period == ALERT]
        return [
            key
            for key in pending
            if not urgent.issuperset(db.value(query, repo=repo, period=ALERT, key=key.period_key) or ())
        ]


def _urgent(alerts: Iterable[Alert]) -> list[Alert]:
    """Return the alerts to post. Runaways have messages of their own."""
    return [
        alert
        for alert in alerts
        if alert.severity == "critical"
        and alert.rule != RUNAWAY_RULE
        and not (alert.resolved_at or alert.silenced_until)
    ]


def _was_posted(db: Connection, repo: str, alert: Alert, now: datetime) -> bool:
    """Return whether the alert was posted since it turned critical, or twice in 24 hours as it came and went."""
    return bool(
        db.value(
            """SELECT bool_or(critical_since = $since) OR count(DISTINCT critical_since) FILTER (critical_since > $day_ago) >= $most
               FROM alert_notices
               ANTI JOIN (FROM outbox WHERE target = 'slack' AND part = 0 AND dropped_at IS NOT NULL) USING (repo, period, period_key)
               WHERE repo = $repo AND id = $id""",
            repo=repo,
            id=alert.id,
            since=alert.critical_since,
            day_ago=now - DAY,
            most=_MAX_NOTICES_A_DAY,
        )
    )
