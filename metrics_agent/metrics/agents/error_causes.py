"""Says what is known of why a run failed. Error messages and close reasons are not stored."""

from datetime import datetime

from metrics_agent.warehouse.connection import Connection
from reports.render import words


def task_cause(db: Connection, task_id: str, failed_at: datetime) -> str:
    was_labelled = db.value(
        """SELECT count(*) > 0 FROM versions
           WHERE id = $id AND is_marked_failed AND (is_live AND seen_from = $failed_at OR closed_at = $failed_at)""",
        id=task_id,
        failed_at=failed_at,
    )
    return "It was labelled agent:failed." if was_labelled else "It was closed with a reason that says it failed."


def session_cause(db: Connection, runtime: str, session_id: str) -> str:
    facts = db.totals(
        """SELECT api_calls, tool_calls, failed_tool_calls - doubtful_failures AS failures, most_failed_tool
           FROM session_facts WHERE runtime = $runtime AND session_id = $id""",
        runtime=runtime,
        id=session_id,
    )
    calls = facts["api_calls"]
    when = f"after {words.count(calls, 'model call')}" if calls else "before the model had answered"
    cause = f"Its last turn ended in an error, {when}."
    if facts["failures"]:
        tool_calls = words.count(facts["tool_calls"], "tool call")
        cause += f" {facts['failures']:,} of {tool_calls} failed, most often {facts['most_failed_tool']}."
    return cause
