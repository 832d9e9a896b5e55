"""The alerts, with their states and silences."""

from metrics_agent.alerts.status import AlertStatus, alert_status
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.views.replies import Reply, StatusReply
from metrics_agent.views.view import View


def alerts_reply(status: AlertStatus) -> Reply:
    return StatusReply(status, ALERTS.template, sources=status.sources, variable="watch")


def _alerts(data: Dataset) -> Reply:
    status, _changed = alert_status(data)
    return alerts_reply(status)


ALERTS = View(
    name="alerts",
    command="alerts",
    title="Alerts",
    summary="Each alert, with its state and age",
    description="List the alerts with their states, and the silences.",
    answer=_alerts,
    reply_types=(AlertStatus,),
    template="alerts.md.j2",
    table="alerts",
    examples={
        "What fires now, and since when": "alerts",
        "Stop posting one for a while": 'alerts silence blocked_tasks --for 2d --reason "the migration"',
        "End that silence early": "alerts unsilence blocked_tasks",
    },
)
VIEWS = (ALERTS,)
