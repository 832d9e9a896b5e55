"""The sessions of a window, a page at a time. They are those of `latest_sessions`, but can be sorted by their sums."""

from datetime import datetime

from msgspec import Struct

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.paging import Paging, Rows, page_of
from metrics_agent.metrics.spend.session_names import name_sessions
from metrics_agent.metrics.spend.sessions import IS_RUNNING, facts_at, idle_times
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Row, scripts_beside

sql = scripts_beside(__file__)


class ListedSession(Struct, kw_only=True, gc=False):
    """A session. Its sums include its subagents', at any depth."""

    runtime: str
    session_id: str
    short_id: str | None = None
    name: str | None = None
    model: str | None
    # Every model that it or a subagent called. Only a whole list has them, since that takes reading every call.
    models: str | None = None
    profile: str | None
    started_at: datetime
    last_at: datetime
    status: str
    subagent_count: int
    calls: int
    tokens: int
    unpriced_calls: int
    cost_usd: float | None


class SessionList:
    def __init__(self, data: Dataset, window: Window, profile: str | None, among: str | None = None) -> None:
        """Select the sessions. `among` is a query for runtimes and ids, of which a session or a subagent must be one."""
        self.data = data
        members = sql("session_members").format(latest_sessions=sql("latest_sessions"), is_running=IS_RUNNING)
        data.db.run(members, start=window.start, end=window.end, now=data.now, profile=profile, **idle_times(data))
        tops = f"SELECT runtime, top_id FROM session_members WHERE (runtime, session_id) IN ({among})"
        chosen = f"(runtime, top_id) IN ({tops})" if among else "true"
        listed = sql("session_list").format(facts=data.require(facts_at, data.now), chosen=chosen)
        data.db.execute(f"CREATE OR REPLACE TEMP TABLE session_list AS {listed}", now=data.now)

    def totals(self) -> Row:
        return self.data.db.totals(
            """SELECT count(*) AS sessions, count(*) FILTER (status = 'running') AS running,
                   count(*) FILTER (status = 'error') AS errors, sum(cost_usd) AS cost_usd,
                   sum(unpriced_calls) AS unpriced_calls, median(cost_usd) AS median_usd
               FROM session_list"""
        )

    def page(self, paging: Paging) -> Rows:
        """Return the wanted sessions, latest first unless they are sorted otherwise."""
        rows, total = page_of(self.data.db, "FROM session_list", "last_at DESC, session_id, runtime", paging)
        models = self._models() if paging.limit is None else {}
        sessions = [ListedSession(**row, models=models.get((row["runtime"], row["session_id"]))) for row in rows]
        name_sessions(self.data, sessions)
        return Rows(sessions, total)

    def _models(self) -> dict[tuple[str, str], str]:
        rows = self.data.db.rows(
            """SELECT runtime, top_id, string_agg(model, ' ' ORDER BY model) AS models
               FROM (SELECT DISTINCT runtime, top_id, coalesce(model_calls.model, 'unknown') AS model
                     FROM model_calls JOIN session_members USING (runtime, session_id) WHERE called_at <= $now)
               GROUP BY runtime, top_id""",
            now=self.data.now,
        )
        return {(row["runtime"], row["top_id"]): row["models"] for row in rows}
