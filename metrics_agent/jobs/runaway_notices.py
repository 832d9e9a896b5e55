"""Updates the runaway alerts and no others, and posts when a runaway begins and when it ends."""

from datetime import datetime

from metrics_agent.agent import Agent
from metrics_agent.alerts import lifecycle
from metrics_agent.alerts.memory import AlertMemory
from metrics_agent.alerts.runaways import RULE, runaway_alerts, runaway_title, session_of, unreadable_since
from metrics_agent.alerts.silences import Silences
from metrics_agent.alerts.status import remember
from metrics_agent.jobs.delivery import send_pending
from metrics_agent.jobs.outbox import Outbox, OutboxKey
from metrics_agent.jobs.results import Delivery
from metrics_agent.jobs.targets import RUNAWAY, Targets, Unavailable, targets_for
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.runaways import runaway_sessions, running_away
from metrics_agent.metrics.spend.session_ids import short_ids
from metrics_agent.metrics.spend.session_resume import resume_command
from metrics_agent.periods import DAY, HOUR, Window, last_24_hours
from metrics_agent.rendering import renderer_for
from metrics_agent.warehouse.locks import file_lock
from reports.model.report import Alert
from reports.render import slack_blocks
from reports.render.renderer import TemplateError

# The agents that `guard` can be a hook of.
_GUARDED = ("claude_code", "codex")


def check_runaways(
    agent: Agent, targets: Targets = targets_for, *, retry_now: bool
) -> tuple[list[Delivery], datetime | None]:
    """Check the stored sessions, and post. Return the deliveries, and when time alone could change something.

    The caller holds the watch's lock.
    """
    check_times = _update_alerts(agent)
    deliveries = _queue_notices(agent, targets)
    deliveries += send_pending(agent, targets, retry_now=retry_now, runaways=True)
    with agent.warehouse.read() as db:
        if any(each.key.period == RUNAWAY for each in Outbox(db, agent.config.repo.key).pending()):
            check_times.append(agent.now())
    return deliveries, min(check_times, default=None)


def _update_alerts(agent: Agent) -> list[datetime]:
    """Record the runaway alerts that changed, and return the times at which they could change again."""
    with file_lock(agent.warehouse.folder / "alerts.lock", timeout_seconds=agent.warehouse.lock_timeout_seconds):
        with agent.dataset() as opened:
            data, now = opened.for_period(last_24_hours(opened.now, agent.config.zone)), opened.now
            memory = AlertMemory(data.db, agent.config.repo.key)
            remembered = {name: alert for name, alert in memory.on_at(now).items() if alert.rule == RULE}
            firing = {alert.id: alert for alert in runaway_alerts(data)}
            alerts = lifecycle.advance(remembered, firing, {}, lambda alert: unreadable_since(data, alert), now)
            changed = memory.changed(alerts, data.times)
            times = [session.quiet_at for session in running_away(data)] if firing else []
            # Under --now, later calls are stored already.
            later = data.db.value("SELECT min(called_at) FROM model_calls WHERE called_at > $now", now=now)
            times += [later] if later else []
            times += [now] if any(alert.as_of for alert in alerts) else []
        remember(agent.warehouse, agent.config, changed, now)
    return times


def _queue_notices(agent: Agent, targets: Targets) -> list[Delivery]:
    """Queue a message for each runaway that began or ended. Return those that could not be written."""
    repo, failures = agent.config.repo.key, []
    with agent.dataset() as data:
        news = _news(data)
    if not news or all(target.name != "slack" or isinstance(target, Unavailable) for target in targets(agent, RUNAWAY)):
        return []
    for alert, key in news:
        try:
            with agent.dataset() as data:
                message = _message(data, alert)
        except TemplateError as error:
            failures.append(Delivery.of(key, "failed", str(error)))
            continue
        with agent.warehouse.write() as db:
            Outbox(db, repo).queue(key, message, agent.clock())
            if not alert.resolved_at:
                where = {"period": key.period, "period_key": key.period_key}
                db.insert("alert_notices", repo=repo, id=alert.id, critical_since=alert.critical_since, **where)
    return failures


def _news(data: Dataset) -> list[tuple[Alert, OutboxKey]]:
    """Return the alerts whose beginning or end has yet to be posted, each with the key of its message.

    A session is posted once, unless it runs away again more than a day after that.
    """
    db, repo, now = data.db, data.config.repo.key, data.now
    memory, silences = AlertMemory(db, repo), Silences(db, repo).at(now)
    news = []
    for alert in (memory.resolved_in(now - DAY, now) | memory.on_at(now)).values():
        if alert.rule != RULE or any(silence.covers(alert) for silence in silences):
            continue
        query = "SELECT max(critical_since) FROM alert_notices WHERE repo = $repo AND id = $id"
        posted = db.value(query, repo=repo, id=alert.id)
        began = alert.critical_since or now
        if not alert.resolved_at and (posted is None or began - posted > DAY):
            news.append((alert, _key(alert, began, "began")))
        elif alert.resolved_at and posted and not Outbox(db, repo).entries(key := _key(alert, posted, "ended")):
            news.append((alert, key))
    return news


def _key(alert: Alert, began: datetime, what: str) -> OutboxKey:
    return OutboxKey(RUNAWAY, f"{session_of(alert)} {began:%Y-%m-%dT%H:%MZ} {what}", "slack")


def _message(data: Dataset, alert: Alert) -> list[dict[str, object]]:
    session_id = session_of(alert)
    query = "SELECT runtime, cwd, profile FROM session_facts WHERE session_id = $id ORDER BY last_at DESC LIMIT 1"
    session = data.db.row(query, id=session_id) or {"runtime": "", "cwd": None, "profile": None}
    key = session["runtime"], session_id
    title = runaway_title(alert)
    markdown = renderer_for(data.config).fill(
        "runaway.slack.md.j2",
        alert=alert,
        title=title,
        repository=data.config.repo.name,
        timestamp=data.now,
        short_id=short_ids(data.db, [key])[key],
        folder=session["cwd"],
        resume=resume_command(session["runtime"], session_id, session["cwd"], session["profile"]),
        can_guard=session["runtime"] in _GUARDED,
        **(_final_cost(data, key, alert) if alert.resolved_at else {}),
    )
    return slack_blocks.markdown_messages(markdown, f"Ended: {title}" if alert.resolved_at else alert.message)[:1]


def _final_cost(data: Dataset, key: tuple[str, str], alert: Alert) -> dict[str, object]:
    """Return what the session has cost, and whether it is still at work."""
    found = (
        each for each in runaway_sessions(data, Window((alert.since or data.now) - HOUR, data.now)) if each[:2] == key
    )
    session = next(found, None)
    return {
        "cost_usd": session.usd if session else alert.value,
        "is_assumed": bool(session and session.is_assumed),
        "moved_on": bool(session and max(session.loops, key=lambda loop: loop.last_at).is_over),
    }
