"""The sessions of a window, over which efficiency and smells are computed."""

from datetime import datetime, timedelta
from typing import Any

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.paging import Paging, Rows, page_of
from metrics_agent.metrics.spend.session_ids import is_among
from metrics_agent.periods import Window
from metrics_agent.warehouse import derived
from metrics_agent.warehouse.connection import Row

_STARTED = "started_at >= $start AND started_at < $end"
# A session that has run for days matters most, so it is in each window that it was last active in.
_STILL_ACTIVE = "is_running AND started_at < $end AND last_at >= $start AND last_at <= $end"
# SQL over a row of `session_facts`. It takes the parameters of `idle_times`.
IS_RUNNING = "(NOT has_ended AND last_at > CASE WHEN status = 'running' THEN $running_idle_since ELSE $idle_since END)"


def idle_times(data: Dataset) -> dict[str, datetime]:
    """Return the times since which a session must have been idle to count as finished."""
    settings = data.config.settings.telemetry
    return {
        "idle_since": data.now - timedelta(minutes=settings.idle_minutes),
        "running_idle_since": data.now - timedelta(hours=settings.running_idle_hours),
    }


class FinishedSessions:
    """A selection of sessions, which a query given to `rows` reads as `finished`, with a column `is_running`."""

    def __init__(
        self,
        data: Dataset,
        window: Window,
        profile: str | None = None,
        *,
        among: str | None = None,
        include_running: bool = False,
    ) -> None:
        """Select the sessions that started in the window. `among` is a query for the only runtimes and ids to consider."""
        self.data, self.window, self.among = data, window, among
        self.parameters: dict[str, Any] = {
            "start": window.start,
            "end": window.end,
            "now": data.now,
            "profile": profile,
            **idle_times(data),
        }
        self._condition = f"({_STARTED} OR {_STILL_ACTIVE})" if include_running else f"{_STARTED} AND NOT is_running"
        self._condition += "" if profile is None else " AND profile = $profile"
        self._condition += f" AND {is_among(among)}" if among else ""

    def rows(self, query: str, **parameters: Any) -> list[Row]:
        return self.data.db.rows(self.with_finished(query), **self.parameters, **parameters)

    def page(self, query: str, order: str, paging: Paging) -> Rows:
        """Return the wanted rows of a query, as `page_of` does."""
        return page_of(self.data.db, self.with_finished(query), order, paging, **self.parameters)

    def create(self, table: str, query: str) -> None:
        """Keep the result of a query in a temporary table."""
        self.data.db.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS {self.with_finished(query)}", **self.parameters)

    def with_finished(self, query: str) -> str:
        facts = self.data.require(facts_at, self.data.now)
        definition = f"WITH finished AS NOT MATERIALIZED (SELECT *, {IS_RUNNING} AS is_running FROM {facts} WHERE {self._condition})"
        return f"{definition} {query}"


def facts_at(data: Dataset, now: datetime) -> str:
    """Return SQL for the facts of all sessions. One that went on after `now` is taken as it stood then."""
    db = data.db
    went_on = "SELECT runtime, session_id FROM session_facts WHERE started_at <= $now AND last_at > $now"
    if not db.value(f"SELECT count(*) FROM ({went_on})", now=now):
        return "(FROM session_facts WHERE last_at <= $now)"
    db.execute(f"CREATE OR REPLACE TEMP TABLE wanted AS {went_on}", now=now)
    derived.derive_facts(db, "CREATE OR REPLACE TEMP TABLE facts_then AS", now + timedelta(microseconds=1))
    return "(FROM session_facts WHERE last_at <= $now UNION ALL BY NAME FROM facts_then)"


def limit_clause(limit: int) -> str:
    return f"LIMIT {int(limit)}" if limit else ""
