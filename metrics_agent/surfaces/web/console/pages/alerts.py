"""The alerts and silences, and one alert with its cause and its history."""

from contextlib import suppress

from msgspec import structs

from metrics_agent.agent import Agent
from metrics_agent.alerts import budgets, runaways, sources
from metrics_agent.alerts.memory import AlertMemory
from metrics_agent.alerts.silences import Silence
from metrics_agent.alerts.status import AlertStatus, alert_status, silenceable
from metrics_agent.errors import MetricsError, NotFoundError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.budgets import budget_states
from metrics_agent.metrics.spend.session_names import session_names
from metrics_agent.metrics.spend.spenders import top_spenders
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.views.alerts import alerts_reply
from reports.render import words

_TOP_SESSIONS = 10
_ALERT_COLUMNS = (
    Column("id"),
    Column("message", "Alert"),
    Column("severity", "Severity", value=lambda alert: "resolved" if alert.resolved_at else alert.severity),
    Column("state"),
    Column("value", kind="number"),
    Column("threshold", kind="number"),
    Column("since", "Since", "time", is_minor=True),
    Column("resolved_at", kind="time"),
    Column("silenced_until", kind="time"),
)
_SILENCE_COLUMNS = (Column("id", "Alert or rule"), Column("reason"), Column("ends_at", "Until", "time"))
_ITEM_COLUMNS = (
    Column("id"),
    Column("title", "What"),
    Column("agent", "Agent", is_minor=True),
    Column("priority", "Priority", "number", is_minor=True),
    Column("age_hours", "Age", "number"),
)
_SESSION_COLUMNS = (Column("session_id"), Column("name", "Session"), Column("cost_usd", "Cost", "number"))
_HISTORY_COLUMNS = (
    Column("changed_at", "When", "time"),
    Column("severity", "Severity", value=lambda row: "resolved" if row["resolved_at"] else row["severity"]),
    Column("message", "Figure", is_minor=True),
    Column("value", kind="number"),
    Column("threshold", kind="number"),
)


def _alerts(pages: PageData, _: Arguments) -> Variables:
    status = _current(pages.agent)
    return alerts_reply(status).variables() | {
        "sources": status.sources,
        "alerts": Listing(_ALERT_COLUMNS, status.alerts),
        "silences": Listing(_SILENCE_COLUMNS, status.silences),
        "rules": [name for name in silenceable(pages.agent.config, status) if name in _rules(pages.agent)],
    }


def _one_alert(pages: PageData, arguments: Arguments) -> Variables:
    """Gather an alert that is on or has been, or a rule, which a silence may name as well."""
    key, config, status = arguments.get("key", ""), pages.agent.config, _current(pages.agent)
    alert = next((each for each in status.alerts if each.id == key), None)
    named = Silence(key, status.timestamp, status.timestamp, None)
    silences = [each for each in status.silences if each.id == key or (alert and each.covers(alert))]
    can_silence = key in silenceable(config, status)
    with pages.agent.dataset() as data:
        history = AlertMemory(data.db, config.repo.key).history(key, data.now)
        if not (alert or history or silences or can_silence or key in _rules(pages.agent)):
            raise NotFoundError(f"There is no alert or rule {key!r}.")
        is_on_budget = alert and alert.rule == budgets.RULE and not alert.resolved_at
        spenders = _spenders(data, key) if is_on_budget else []
    rule = key.partition(":")[0].partition("@")[0]
    subject = key.partition(":")[2]
    return {
        "key": key,
        "label": words.alert_label(key) if rule != runaways.RULE else words.alert_name(rule),
        "rule": rule,
        "subject": subject,
        "alert_repository": next(
            (each.repo.name for each in config.members if key == f"{rule}@{each.repo.name}"), None
        ),
        "alert": alert,
        "sources": status.sources,
        "source": next((each for each in status.sources if rule == sources.RULE and each.name == subject), None),
        "is_known": status.is_known,
        "settings": structs.asdict(_rules(pages.agent)[rule]) if rule in _rules(pages.agent) else {},
        "can_silence": can_silence,
        "items": Listing(_ITEM_COLUMNS, alert.items if alert else []),
        "spenders": Listing(_SESSION_COLUMNS, spenders),
        "alerts": Listing(_ALERT_COLUMNS, [each for each in status.alerts if each.id != key and named.covers(each)]),
        "silences": Listing(_SILENCE_COLUMNS, silences),
        "history": Listing(_HISTORY_COLUMNS, history),
    }


def _current(agent: Agent) -> AlertStatus:
    """Return the alerts. Without a scheduler nothing else records that one began, and it would begin anew at each view."""
    if not agent.has_fixed_now:
        with suppress(MetricsError):  # a warehouse that cannot be written can still be shown
            return agent.alerts(collect=False, turns_only=True)
    with agent.dataset() as data:
        return alert_status(data)[0]


def _rules(agent: Agent) -> Variables:
    return structs.asdict(agent.config.settings.alerts)


def _spenders(data: Dataset, alert_id: str) -> list[Variables]:
    """Return the sessions that spent most of the money of the alert's budget."""
    budget = next((each for each in budget_states(data) if budgets.budget_id(each) == alert_id), None)
    spent = top_spenders(data, budget, _TOP_SESSIONS, names_all=True) if budget else {}
    names = session_names(data, spent)
    return [
        {"session_id": key[1], "short_id": names[key].short_id, "name": names[key].name, "cost_usd": usd}
        for key, usd in spent.items()
    ]


PAGES = (Page("/console/alerts", "alerts", _alerts), Page("/console/alerts/{key:text}", "one_alert", _one_alert))
