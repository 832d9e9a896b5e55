"""Whether the work on each task is moving: its last call, and what it has spent since it last made progress."""

from dataclasses import dataclass
from datetime import datetime

from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.multi_repo import id_prefix
from metrics_agent.metrics.spend.session_names import SessionName, session_names
from metrics_agent.warehouse.connection import scripts_beside

sql = scripts_beside(__file__)


@dataclass(frozen=True)
class SpendSinceProgress:
    """Spend since a task's last commit or change of status."""

    id: str
    title: str
    cost_usd: float
    first_at: datetime
    last_at: datetime
    session: SessionName  # the one that spent last
    quarter_hours: int  # the number of quarter hours in which it made calls


def spend_since_progress(attribution: Attribution, at_least_usd: float) -> list[SpendSinceProgress]:
    """Return the unfinished tasks that have spent at least this much since their last progress, costliest first."""
    data = attribution.data
    rows = [
        row | {"id": id_prefix(data.db, part) + row["id"]}
        for part in data.config.parts
        for row in attribution.db_of(part).rows(
            sql("spend_since_progress"), repo=part.repo.key, now=data.now, at_least_usd=at_least_usd
        )
    ]
    keys = [tuple(row.pop("session_key")) for row in rows]
    names = session_names(data, keys)
    found = [SpendSinceProgress(**row, session=names[key]) for row, key in zip(rows, keys, strict=True)]
    return sorted(found, key=lambda burn: -burn.cost_usd)


def last_calls(attribution: Attribution) -> dict[str, datetime]:
    """Return the time of each task's last model call."""
    rows = attribution.db.rows(
        "SELECT task_id, max(last_at) AS last_at FROM entries WHERE task_id IS NOT NULL GROUP BY task_id"
    )
    return {row["task_id"]: row["last_at"] for row in rows}
