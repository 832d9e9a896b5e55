"""The alert for each session that is running away."""

from datetime import datetime

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.runaway_rule import LEAST_USD
from metrics_agent.metrics.spend.runaways import RunawaySession, running_away
from metrics_agent.metrics.spend.session_names import SessionName, session_names
from metrics_agent.periods import DAY
from metrics_agent.sources import AGENT_LOGS
from reports.model.report import Alert
from reports.render import words

RULE = "runaway_session"
HOW_TO_STOP = "To stop it, press Esc in its terminal or end its process"
_AFTER_NAME = " has spent "


def runaway_alerts(data: Dataset) -> list[Alert]:
    """Return an alert for each runaway, the costliest first. Pass a dataset with a period, so that names have no titles."""
    if not data.config.settings.alerts.runaway_session.enabled:
        return []
    found = sorted(running_away(data), key=lambda session: -session.usd)
    names = session_names(data, [(session.runtime, session.session_id) for session in found])
    return [
        Alert(
            id=f"{RULE}:{session.session_id}",
            rule=RULE,
            severity="critical",
            value=round(session.usd, 2),
            threshold=LEAST_USD,
            message=_message(session, names[session.runtime, session.session_id]),
        )
        for session in found
    ]


def session_of(alert: Alert) -> str:
    return alert.id.removeprefix(f"{RULE}:")


def runaway_title(alert: Alert) -> str:
    """Return the start of its message, which names the session."""
    return alert.message.rpartition(_AFTER_NAME)[0]


def runaway_figure(alert: Alert) -> str:
    """Return the middle of its message: what the session has spent, and the evidence."""
    return alert.message.removeprefix(runaway_title(alert)).removesuffix(f". {HOW_TO_STOP}").strip()


def unreadable_since(data: Dataset, alert: Alert) -> datetime | None:
    """Return a time if the session's records cannot be read, since it may then be quiet only to us. That lasts a day."""
    query = "SELECT list(runtime) FROM session_facts WHERE session_id = $id AND last_at > $since"
    runtimes = data.db.value(query, id=session_of(alert), since=data.now - DAY) or ()
    statuses = data.statuses([log for log in AGENT_LOGS if log.runtime in runtimes])
    return next((status.as_of or alert.since for status in statuses if status.state == "failed"), None)


def _message(session: RunawaySession, name: SessionName) -> str:
    about = "about " if session.is_assumed else ""
    assumed = " (its model has no price, so a usual one is assumed)" if session.is_assumed else ""
    # The session's own loop already includes what its subagents spend.
    own = sum(loop.usd_per_hour for loop in session.loops if not loop.agent)
    rate = max(own, sum(loop.usd_per_hour for loop in session.loops) - own)
    return (
        f"Runaway session {name}{_AFTER_NAME}{about}{words.dollars(session.usd)} so far, "
        f"now {words.dollars(rate)} an hour{assumed}: {words.plain(session.evidence)}. {HOW_TO_STOP}"
    )
