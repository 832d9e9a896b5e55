"""Finds the signs that an agent's format has changed: totals that differ from ours, and usage in unknown shapes."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from collectors.registry import AGENT_LOGS
from metrics_agent.warehouse.connection import Connection, Row, script, scripts_beside

sql = scripts_beside(__file__)

_TOLERANCES = {
    # A difference is a gap if it is above this share of the agent's total, and above these amounts.
    "share": 0.01,
    "tokens": 100,
    "usd": 0.005,
    # Agents make small calls on the side, as for a session's title, and write them only into the total.
    "unrecorded_share": 0.2,
    "unrecorded_tokens": 5_000,
}
# A subagent's file may have been read just before it was completed, and the total that covers it just after.
_SETTLING_TIME = timedelta(seconds=10)


class FormatGap(Struct, kw_only=True):
    """One kind of gap in the records of one version of an agent."""

    source: str
    agent_version: str | None
    # total: sessions whose own total differs from ours. The amounts are theirs minus ours.
    # only_in_total: sessions of which much is in no call that we can read. The amounts are counted, from the total.
    # unknown_shape: records with usage of `shape`, which is not counted.
    kind: Literal["total", "only_in_total", "unknown_shape"]
    count: int
    tokens: int | None
    cost_usd: float | None = None
    shape: str | None = None
    # The session with the largest gap, and the time of the latest.
    session_id: str
    last_at: datetime


def format_gaps(db: Connection, now: datetime, since: datetime | None = None) -> list[FormatGap]:
    """Return every source's gaps, the largest first. With `since`, older totals and records are left out."""
    return _largest_first(_total_gaps(db, now, since) + db.rows(sql("unknown_shapes"), now=now, since=since))


def uncounted_usage(db: Connection, until: datetime, since: datetime | None) -> list[FormatGap]:
    """Return only the gaps that make sums lower bounds: usage that took place, and is in no call."""
    if not db.value("SELECT count(*) FROM unknown_usage"):
        return []
    return _largest_first(db.rows(sql("unknown_shapes"), now=until, since=since))


def _largest_first(rows: list[Row]) -> list[FormatGap]:
    gaps = [FormatGap(**row) for row in rows]
    return sorted(gaps, key=lambda gap: (-abs(gap.tokens or 0), -abs(gap.cost_usd or 0), gap.source, gap.session_id))


def _total_gaps(db: Connection, now: datetime, since: datetime | None) -> list[Row]:
    if not db.value(
        """CREATE OR REPLACE TEMP TABLE totals AS FROM own_totals
           WHERE counted_at BETWEEN coalesce($since, counted_at) AND CASE WHEN includes_subagents THEN $settled ELSE $now END""",
        since=since,
        now=now,
        settled=now - _SETTLING_TIME,
    ):
        return []
    db.execute(script("covered_sessions"))
    db.execute(
        f"""CREATE OR REPLACE TEMP VIEW compared_calls AS
            SELECT source, session_id, called_at, web_searches, cost_usd::DOUBLE AS cost_usd, cost_basis,
                input_tokens + output_tokens + cache_read_tokens + cache_write_tokens AS tokens,
                seen_in_sessions IS NOT NULL AS is_shared, starts_with(call_id, 'total:') AS is_from_total
            FROM ({script("covered_calls")})"""
    )
    can_fall = [log.name for log in AGENT_LOGS if log.own_total_can_fall]
    return db.rows(sql("total_gaps"), totals_can_fall=can_fall, **_TOLERANCES)
