"""The ledger as flat rows: each model call, or the spend of each task and commit."""

from datetime import datetime

from msgspec import Struct

from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.costs import COSTLIEST, SUMS, cost, split_pull
from metrics_agent.metrics.spend.session_ids import short_ids
from metrics_agent.metrics.spend.sessions import limit_clause
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import Row, scripts_beside
from reports.model.ledger import Outcome

sql = scripts_beside(__file__)


class Call(Struct, kw_only=True):
    session_id: str
    runtime: str
    called_at: datetime
    model: str | None
    cost_usd: float | None
    tokens: int
    task_id: str | None
    commit: str | None
    pr: int | None
    outcome: Outcome
    # How its commit is known, or else its task or pull request. For an unattributed call, the reason.
    evidence: str
    task_evidence: str | None
    short_id: str


class Calls(Struct):
    # Null if no source could be read.
    call_count: int | None
    calls: list[Call]


class Line(Struct, kw_only=True):
    """The spend that shares a task, a commit, a pull request and an outcome. A window's lines add up to its total."""

    outcome: Outcome
    reason: str | None
    task_id: str | None
    title: str | None
    commit: str | None
    subject: str | None
    pr: int | None
    cost_usd: float | None
    tokens: int
    calls: int
    unpriced_calls: int


def latest_calls(attribution: Attribution, limit: int) -> Calls:
    """Return the latest calls, oldest first. A `limit` of 0 lists all."""
    if not attribution.data.known(SESSION_SOURCES, attribution.window):
        return Calls(None, [])
    rows = attribution.db.rows(f"{sql('calls')} {limit_clause(limit)}")
    count, zone = 0, attribution.config.zone
    short = short_ids(attribution.db, {(row["runtime"], row["session_id"]) for row in rows})
    for row in rows:
        row["short_id"] = short[row["runtime"], row["session_id"]]
        count, row["called_at"] = row.pop("call_count"), row["called_at"].astimezone(zone)
    return Calls(count, [Call(**_with_labels(attribution, row)) for row in reversed(rows)])


def lines(attribution: Attribution, limit: int) -> list[Line]:
    """Return the costliest lines. A `limit` of 0 lists all."""
    if not attribution.data.known(SESSION_SOURCES, attribution.window):
        return []
    rows = attribution.db.rows(
        f"""SELECT outcome, reason, task_id, title, sha AS commit, subject, pr_number, {SUMS}
            FROM listed LEFT JOIN ledger_tasks ON id = task_id
            GROUP BY ALL {COSTLIEST}, task_id, sha, pr_number, outcome, reason {limit_clause(limit)}"""
    )
    return [Line(**_with_labels(attribution, row | cost(row))) for row in rows]


def _with_labels(attribution: Attribution, row: Row) -> Row:
    """Write a row's task and pull request as the ledger's lists do."""
    number = row.pop("pr_number")
    task_id = row["task_id"] and attribution.id_prefix + row["task_id"]
    return row | {"task_id": task_id, "pr": number and split_pull(number)["number"]}
