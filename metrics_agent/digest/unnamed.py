"""Removes from a digest's lists the tasks and sessions of agents whose `digest` toggle is off. Counts are unchanged."""

import re
from collections.abc import Iterable

from msgspec import structs

from metrics_agent.metrics.agents.toggles import LeftOut
from metrics_agent.metrics.dataset import Dataset
from reports.model.report import Alert, Report


def leave_unnamed(data: Dataset, report: Report, hidden: LeftOut) -> None:
    lists = [*structs.astuple(report.tasks), report.ledger.tasks if report.ledger else []]
    lists += [step.items for step in report.recommendations]
    leave_out_of_alerts(report.alerts, hidden)
    for tasks in lists:
        tasks[:] = [task for task in tasks if task.id not in hidden.tasks]
    if report.ledger:
        report.ledger.commits = [each for each in report.ledger.commits if not set(each.tasks) & set(hidden.tasks)]
    if report.telemetry and report.telemetry.findings:
        sessions = data.db.value(
            """SELECT list(session_id) FROM session_facts
               WHERE list_contains($ids, session_id) AND (
                   list_has_any($names, [profile, cron_job_id, runtime])
                   OR session_id IN (
                       SELECT session_id FROM session_events WHERE kind = 'claim' AND list_contains($tasks::VARCHAR[], task_id)
                   )
               )""",
            ids=[finding.session_id for finding in report.telemetry.findings],
            names=list(hidden.names),
            tasks=list(hidden.tasks),
        )
        report.telemetry.findings = [
            found
            for found in report.telemetry.findings
            if found.session_id not in (sessions or ()) and not _names_any(found.name or "", hidden.tasks)
        ]


def leave_out_of_alerts(alerts: Iterable[Alert], hidden: LeftOut) -> None:
    for alert in alerts:
        alert.items = [task for task in alert.items if task.id not in hidden.tasks]
        alert.blockers = [task for task in alert.blockers if task.id not in hidden.tasks]


def _names_any(session_name: str, tasks: Iterable[str]) -> bool:
    """Return whether a session's name has one of these task ids, as in its branch."""
    return any(task in session_name and re.search(rf"\b{re.escape(task)}\b", session_name) for task in tasks)
