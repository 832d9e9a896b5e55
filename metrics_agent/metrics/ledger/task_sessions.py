"""Finds the sessions that may have worked on one task, so that the ledger need not attribute all the others."""

from datetime import datetime

from metrics_agent.warehouse.connection import Connection, scripts_beside

sql = scripts_beside(__file__)

# A larger family would leave few sessions out, and its pattern would be slow.
_MOST_WORDS = 1000
_HELD = """
    SELECT min(least(started_at, status_held_from)) AS held_from,
        max(CASE WHEN is_active THEN coalesce(next_status_from, seen_until, $now) ELSE closed_at END) AS held_until
    FROM versions WHERE assignee IS NOT NULL AND is_work_item AND id IN (SELECT id FROM task_family)"""
_ADD_SUBAGENTS = """
    INSERT INTO task_sessions
    SELECT session_id FROM session_facts WHERE parent_session_id IN (FROM task_sessions) EXCEPT FROM task_sessions"""


def task_sessions(db: Connection, task_id: str, now: datetime) -> str | None:
    """Return a query for the only sessions that can have spent on the task or below it, or None if any may have.

    `db` must hold the repository's `ledger_tasks` and `pull_tasks`.
    """
    db.execute(sql("task_family"), id=task_id)
    words = db.value("SELECT list(DISTINCT word) FROM task_family")
    if not words or len(words) > _MOST_WORDS:
        return None
    names_task = f"(?:^|[^a-z0-9])(?:{'|'.join(words)})(?:$|[^a-z0-9])"
    db.run(sql("task_sessions"), names_task=names_task, **db.totals(_HELD, now=now))
    while db.value(_ADD_SUBAGENTS):
        pass
    return "SELECT runtime, session_id FROM session_facts WHERE session_id IN (FROM task_sessions)"
