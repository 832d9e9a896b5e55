"""Why a session's prompt cache was rebuilt, and whether the 1-hour cache would have paid."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.session_ids import SessionKey
from metrics_agent.warehouse.connection import Row, scripts_beside
from metrics_agent.warehouse.rebuilds import with_rebuilds

sql = scripts_beside(__file__)

# Finding the rows first spares reading the other columns of every call.
_CALLS = """(FROM model_calls WHERE rowid IN (
                SELECT rowid FROM model_calls WHERE session_id IN (SELECT unnest($ids)) AND called_at <= $now
            ))"""


class RebuildCauses(NamedTuple):
    # The number of rebuilds with each cause, the costliest cause first.
    counts: dict[str, int]
    # Also if it changed to that cache midway.
    is_on_hour_cache: bool
    # What the 1-hour cache would have saved, net of its dearer writes. None if that is unknown.
    hour_cache_saving_usd: float | None


def rebuild_causes(data: Dataset, sessions: Sequence[SessionKey]) -> dict[SessionKey, RebuildCauses]:
    if not sessions:
        return {}
    by_session = defaultdict(list)
    for row in data.db.rows(
        sql("rebuild_causes").replace("{calls_with_rebuilds}", with_rebuilds(_CALLS)),
        ids=[session_id for _, session_id in sessions],
        now=data.now,
    ):
        by_session[row["runtime"], row["session_id"]].append(row)
    return {session: _causes(by_session[session]) for session in sessions}


def _causes(rows: list[Row]) -> RebuildCauses:
    rebuilds = [row for row in rows if row["cause"]]
    rebuilds.sort(key=lambda row: (row["cost_usd"] or 0, row["tokens"], row["cause"]), reverse=True)
    saved = next((row["cost_usd"] for row in rebuilds if row["cause"] == "short_pause"), None)
    surcharge = sum(row["surcharge_usd"] or 0 for row in rows)
    return RebuildCauses(
        counts={row["cause"]: row["rebuilds"] for row in rebuilds},
        is_on_hour_cache=any(row["written_for_an_hour"] for row in rows),
        # A model with no higher price for that cache does not have it.
        hour_cache_saving_usd=saved - surcharge if saved is not None and surcharge > 0 else None,
    )
