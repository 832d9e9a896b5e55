"""Adds up the cache's costs over all of a window's sessions. That needs no replay, so it is exact at any size."""

from collections import Counter, defaultdict

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import scripts_beside
from metrics_agent.warehouse.rebuilds import cache_use_of, with_rebuilds

sql = scripts_beside(__file__)

REBUILD_CAUSES = ("short_pause", "long_pause", "changed_prefix", "model_change")
# The sums of `cache_use.sql` by name, for each runtime's main sessions (False) and subagents (True).
CacheUse = defaultdict[tuple[str, bool], Counter[str]]

_IN_WINDOW = "last_at >= $start AND started_at < $end AND ($profile IS NULL OR profile = $profile)"
_IS_WHOLE = "started_at >= $start AND last_at < $end"
_CUT_SESSIONS = (
    f"SELECT runtime, session_id, parent_session_id FROM session_facts WHERE {_IN_WINDOW} AND NOT ({_IS_WHOLE})"
)
# Finding the rows first spares reading the other columns of every call.
_CUT_CALLS = """(FROM model_calls WHERE rowid IN (
                    SELECT model_calls.rowid FROM model_calls SEMI JOIN cut_sessions USING (session_id) WHERE called_at < $end
                ))"""


def cache_use(data: Dataset, window: Window, profile: str | None) -> CacheUse:
    """Take whole sessions from their stored facts, and those that the window cuts from their calls."""
    db, values = data.db, {"start": window.start, "end": window.end, "profile": profile}
    parts = [f"(FROM session_facts WHERE {_IN_WINDOW} AND {_IS_WHOLE})"]
    db.execute(f"CREATE OR REPLACE TEMP TABLE cut_sessions AS {_CUT_SESSIONS} AND cache_write_tokens > 0", **values)
    if db.value("SELECT count(*) FROM cut_sessions"):
        calls = f"(FROM {with_rebuilds(_CUT_CALLS)} WHERE called_at >= $start)"
        parts.append(f"{cache_use_of(calls)} JOIN cut_sessions USING (runtime, session_id)")
    found: CacheUse = defaultdict(Counter)
    for part in parts:
        for row in db.rows(sql("cache_use").format(sessions=part), **values):
            found[row.pop("runtime"), row.pop("is_subagent")].update(row)
    return found


def rebuild_costs(use: CacheUse) -> dict[str, float]:
    return {cause: sum(sums[f"{cause}_usd"] for sums in use.values()) for cause in REBUILD_CAUSES}
