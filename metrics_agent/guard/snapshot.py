"""Copies the warehouse's dollars into the hooks' tally, so that a hook never has to open DuckDB."""

import sqlite3
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec

from metrics_agent.config.loading import Config, load_config
from metrics_agent.errors import MetricsError
from metrics_agent.guard import problems
from metrics_agent.guard.store import QUARTER_SECONDS, Store, sql
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.roots import session_roots
from metrics_agent.periods import BEGINNING, DAY, Times, Window
from metrics_agent.warehouse import derived
from metrics_agent.warehouse.database import Warehouse

_RECENT = 3 * DAY
_KEPT_SECONDS = 30 * 86_400
_HOOK_WAITS_SECONDS = 0.2


def after_collection(data: Dataset) -> None:
    """Save a snapshot. A failure is left for `doctor`, and does not fail the collection."""
    try:
        save(data)
    except (OSError, sqlite3.Error) as error:
        problems.report(["snapshot"], problems.explain(error, str(data.config.state_dir)))


def save_first(file: str | None, repo: str | None, now: float) -> None:
    """Save a snapshot for a hook whose caps were set after the last collection. It hardly waits for the warehouse."""
    config, moment = load_config(file, repo), datetime.fromtimestamp(now, UTC)
    warehouse = Warehouse(config.state_dir, _HOOK_WAITS_SECONDS)
    try:
        with warehouse.write() as db:
            derived.refresh(db, config.settings.prices)
        with warehouse.read() as db:
            save(Dataset(db, config, Times(moment, moment)))
    except MetricsError as error:
        problems.report(["snapshot"], f"Until the next collection, it counts only what hooks have seen. {error}")


def save(data: Dataset) -> None:
    """Replace the tally's totals by the warehouse's, and add again what only hooks have seen."""
    db, config = data.db, data.config
    data.require(session_roots)
    since = min(data.now, db.value("SELECT max(called_at) FROM model_calls") or data.now) - _RECENT
    threads = db.execute(sql("threads"), now=max(data.now, data.times.real)).fetchall()
    calls = db.execute(sql("recent_calls"), since=since).fetchall()
    by_quarter = f"""SELECT 'quarter', epoch_ms(called_at) // {1000 * QUARTER_SECONDS} AS quarter, sum(cost_usd)::DOUBLE
                     FROM model_calls WHERE called_at >= $since AND cost_usd IS NOT NULL GROUP BY quarter"""
    totals = db.execute(by_quarter, since=since).fetchall()
    totals += [*(("session", session, usd) for session, _, usd, _ in threads), *_task_totals(data)]
    with Store(str(config.state_dir)) as store:
        store.lock()
        store.use_prices(msgspec.to_builtins(config.settings.prices))
        store.db.execute("DELETE FROM totals WHERE scope <> 'claimed'")
        store.db.execute("DELETE FROM collected")
        store.db.executemany("REPLACE INTO collected VALUES (?, ?)", [(row[1], row[3]) for row in threads if row[3]])
        store.db.execute(sql("mark_collected"))
        store.db.executemany(sql("add_collected"), calls)
        store.add_totals(totals)
        store.db.execute(sql("add_uncollected"))
        _prune(store, since.timestamp())
        store.set_note("basis", "snapshot", {"has_tasks": _has_task_cap(config)})
    problems.clear(["snapshot"])


def _has_task_cap(config: Config) -> bool:
    return bool(config.settings.guard.task_usd)


def _task_totals(data: Dataset) -> Iterator[tuple[str, str, float]]:
    """Yield what the ledger gives each task, over all time."""
    if not _has_task_cap(data.config):
        return
    from metrics_agent.metrics.ledger.attribution import Attribution

    everything = Attribution(data, Window(BEGINNING, data.now))
    query = """SELECT 'task', lower(task_id) AS task, sum(cost_usd)::DOUBLE FROM entries
               WHERE task_id IS NOT NULL AND cost_usd IS NOT NULL GROUP BY task"""
    for repository in data.config.parts:
        yield from everything.db_of(repository).execute(query).fetchall()


def _prune(store: Store, since: float) -> None:
    """Drop old calls that are collected, and the notes of files and sessions that have long been idle."""
    query = "DELETE FROM calls WHERE usd <= collected_usd + 1e-8 AND at < CASE WHEN task IS NULL THEN ? ELSE ? END"
    store.db.execute(query, (since, since - _KEPT_SECONDS))
    store.db.execute(
        "DELETE FROM notes WHERE kind NOT IN ('basis', 'cursor') AND at < ?", (time.time() - _KEPT_SECONDS,)
    )
