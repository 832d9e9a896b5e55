"""Sessions with their subagents rolled up, and the list of the latest ones."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct, field

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.costs import cost
from metrics_agent.metrics.spend.session_ids import SessionKey
from metrics_agent.metrics.spend.session_names import name_sessions
from metrics_agent.metrics.spend.sessions import IS_RUNNING, idle_times, limit_clause
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import Row, scripts_beside

sql = scripts_beside(__file__)

# A query for the sessions that `read_families` last selected.
MEMBERS = "SELECT runtime, session_id FROM families"


class SessionSummary(Struct, kw_only=True):
    """A session. Its sums include its subagents', at any depth."""

    session_id: str
    short_id: str | None = None
    name: str | None = None
    runtime: str
    parent_session_id: str | None
    # running, ok, error, interrupted, or stale if its end was never recorded.
    status: str
    model: str | None
    started_at: datetime
    last_at: datetime
    cost_usd: float | None
    own_cost_usd: float | None
    tokens: int
    calls: int
    unpriced_calls: int
    subagent_count: int


class LatestSessions(Struct):
    # Null if no source could be read.
    session_count: int | None = None
    sessions: list[SessionSummary] = field(default_factory=list)


def latest_sessions(data: Dataset, window: Window, profile: str | None, limit: int) -> LatestSessions:
    """Return the sessions that were active in the window, latest first, with their whole cost. A `limit` of 0 lists all."""
    if not data.known(SESSION_SOURCES, window):
        return LatestSessions()
    query = f"{sql('latest_sessions')} {limit_clause(limit)}"
    rows = data.db.rows(query, start=window.start, end=window.end, now=data.now, profile=profile)
    keys = [(row["runtime"], row["session_id"]) for row in rows]
    families = read_families(data, keys)
    sessions = [Family(families[key]).summary(key[1]) for key in keys]
    name_sessions(data, sessions)
    return LatestSessions(rows[0]["session_count"] if rows else 0, sessions)


def read_families(data: Dataset, keys: Sequence[SessionKey]) -> dict[SessionKey, list[Row]]:
    """Return the rows of each session and its subagents, and leave their calls in the table `family_calls`."""
    data.db.run(
        sql("session_families").format(is_running=IS_RUNNING),
        runtimes=[runtime for runtime, _ in keys],
        ids=[session_id for _, session_id in keys],
        now=data.now,
        **idle_times(data),
    )
    families = defaultdict(list)
    for row in data.db.rows("FROM members ORDER BY started_at, session_id"):
        families[row["runtime"], row["top_id"]].append(row)
    return families


class Family:
    """One session and its subagents, as rows of `read_families`."""

    def __init__(self, rows: list[Row]) -> None:
        self.members = {row["session_id"]: row for row in rows}
        self._children = defaultdict(list)
        for row in rows:
            if row["session_id"] != row["top_id"]:
                self._children[row["parent_session_id"]].append(row)

    def summary(self, session_id: str) -> SessionSummary:
        """Sum a member and all below it. It is running while any of them is."""
        own = self.members[session_id]
        rows = [own]
        for row in rows:
            rows += self._children[row["session_id"]]
        is_running = any(row["status"] == "running" for row in rows)
        sums: Row = cost(*rows) | {"cost_usd": _dollars(*rows)}
        return SessionSummary(
            **{name: own[name] for name in ("session_id", "runtime", "parent_session_id", "model", "started_at")},
            **sums,
            own_cost_usd=_dollars(own),
            status="running" if is_running else own["status"],
            last_at=max(row["last_at"] for row in rows),
            subagent_count=len(rows) - 1,
        )


def _dollars(*rows: Row) -> float | None:
    dollars: float | None = cost(*rows)["cost_usd"]
    return dollars if any(row["cost_usd"] is not None for row in rows) else None
