"""Leads each subagent to the session that began its family."""

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.session_ids import SessionKey
from metrics_agent.warehouse.connection import Connection, scripts_beside

sql = scripts_beside(__file__)

_CHOSEN_SESSIONS = "(FROM sessions WHERE session_id IN (SELECT unnest($ids::VARCHAR[])))"


def session_roots(data: Dataset, *among: SessionKey) -> None:
    """Create `session_roots`: each `runtime` and `session_id`, with the `root_id` and `folder` of its topmost parent.

    If sessions are given, it holds only their families.
    """
    ids = data.require(subagent_roots, *among)
    data.db.execute(sql("session_roots").format(sessions=_CHOSEN_SESSIONS if among else "sessions"), ids=ids)


def subagent_roots(data: Dataset, *among: SessionKey) -> list[str]:
    """Create `subagent_roots`, which has a `root_id` for subagents alone, and so takes far less time.

    If sessions are given, it holds only their families, whose ids are returned.
    """
    ids = _with_relatives(data.db, {session_id for _, session_id in among})
    data.db.execute(sql("subagent_roots").format(sessions=_CHOSEN_SESSIONS if among else "sessions"), ids=ids)
    return ids


def _with_relatives(db: Connection, ids: set[str]) -> list[str]:
    """Return the ids of these sessions' whole families. A recursive query would index every session for each step."""
    new = ids
    while new:
        new = set(db.value(sql("relatives"), ids=sorted(new)) or ()) - ids
        ids = ids | new
    return sorted(ids)
