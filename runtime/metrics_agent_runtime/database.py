"""The store's SQLite file: its columns, its migration and its queries."""

import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Each row names its format. Format 1, from 0.1.0, has no such column.
FORMAT = 2
# The file's `user_version` is the oldest format that can still use it. Added columns do not raise it, because
# a process of 0.1.0 that shares the file would then stop trimming.
_OLDEST_FORMAT = 1
_BUSY_SECONDS = 0.05
_PRUNED_AT_ONCE = 5000
# A column that a file lacks is added when it is opened, so a new one must allow null.
COLUMNS = {
    "id": "TEXT PRIMARY KEY",
    "revision": "INTEGER NOT NULL",  # rises with each write, so that a reader can go on from where it stopped
    "requested_at": "REAL NOT NULL",  # seconds since 1970
    "session_id": "TEXT",
    "is_shadow": "INTEGER NOT NULL",
    "matcher": "TEXT NOT NULL",
    "added_ms": "REAL NOT NULL",
    "failure": "TEXT",
    "intent": "TEXT",
    "method": "TEXT",  # null within a tool loop, where the user's message has been routed already
    "rules": "TEXT",  # separated by commas
    "confidence": "REAL",
    "complexity": "REAL",
    "intent_changed": "INTEGER",
    "token_budget": "INTEGER",
    "history_depth": "INTEGER",
    "tool_share": "REAL",
    "start_tool_accuracy": "REAL",  # these three are the tuning of its intent at the time
    "start_pressure": "REAL",
    "start_stability": "REAL",
    "was_over_budget": "INTEGER",
    "kept_prefix": "INTEGER",  # null where the cache was cold anyway
    "tools_before": "INTEGER",
    "tools_after": "INTEGER",
    "tokens_before": "INTEGER",
    "tokens_after": "INTEGER",
    "usd_before": "REAL",
    "usd_after": "REAL",
    "tool_accuracy": "REAL",  # null where the response called no tool
    "input_tokens": "INTEGER",  # these three as the provider counted them, and null if it did not say
    "cache_read_tokens": "INTEGER",
    "output_tokens": "INTEGER",
    "format": "INTEGER",
    "model": "TEXT",
    "cache_write_tokens": "INTEGER",
    "unchanged_reason": "TEXT",  # why the request, or a part of it, was left as it came
    "budget": "TEXT",  # a name in `policy.BUDGETS`
    "first_request_id": "TEXT",  # the conversation's first row, for whose intent the budget was chosen
    "rereads": "INTEGER",  # cleared results that the response needed again
}
_NEXT_REVISION = "(SELECT coalesce(max(revision), 0) + 1 FROM requests)"
_OUTCOMES = """
WITH answered AS (
    SELECT * FROM requests WHERE rereads IS NOT NULL ORDER BY revision DESC LIMIT 100000
)
SELECT
    opening.intent,
    opening.budget,
    total(answered.usd_before) AS usd_before,
    total(answered.usd_after) AS usd_after,
    sum(answered.rereads) AS misses
FROM answered JOIN requests AS opening ON opening.id = answered.first_request_id
GROUP BY opening.id
ORDER BY opening.requested_at
"""
_BAD_VALUE = (sqlite3.IntegrityError, sqlite3.InterfaceError, sqlite3.ProgrammingError, OverflowError)


def is_locked(error: Exception) -> bool:
    """Return whether the error only means that another connection is writing."""
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_PROTOCOL"))


class Database:
    """The file, opened on first use. Only one thread may use it at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None

    def write(self, rows: Iterable[Row]) -> list[Exception]:
        """Write whole rows, or changes to rows, in one transaction. Return the errors of those that SQLite refused."""
        refused: list[Exception] = []
        with self._open() as connection:
            connection.execute("BEGIN IMMEDIATE")
            for row in rows:
                try:
                    connection.execute(_statement(row), {name: _storable(value) for name, value in row.items()})
                except _BAD_VALUE as error:
                    refused.append(error)
        return refused

    def latest(self, count: int) -> list[Row]:
        """Return the rows that were written last, oldest first, leaving out any that are damaged."""
        if not self.path.exists():
            return []
        rows = self._open().execute("SELECT * FROM requests ORDER BY revision DESC LIMIT ?", (count,)).fetchall()
        return [dict(row) for row in reversed(rows) if _is_intact(row)]

    def outcomes(self) -> list[Row]:
        """Return the intent, budget, dollars and misses of each recent conversation, oldest first."""
        return [dict(row) for row in self._open().execute(_OUTCOMES)] if self.path.exists() else []

    def prune(self, before: float) -> bool:
        """Delete some of the requests made before a time, and return whether more may be left."""
        query = "DELETE FROM requests WHERE rowid IN (SELECT rowid FROM requests WHERE requested_at < ? LIMIT ?)"
        return self._open().execute(query, (before, _PRUNED_AT_ONCE)).rowcount == _PRUNED_AT_ONCE

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _open(self) -> sqlite3.Connection:
        if self._connection and self.path.exists():
            return self._connection
        self.close()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        try:
            self._migrate(connection)
        except Exception:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        """Create the table, or add the columns that it lacks. Stored rows stay as they are."""
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise sqlite3.DatabaseError(f"it has format {version}, from a newer metrics-agent-runtime. Upgrade it")
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        if not _missing_columns(connection):
            return
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
            connection.execute(f"CREATE TABLE IF NOT EXISTS requests ({columns})")
            for name in _missing_columns(connection):
                connection.execute(f"ALTER TABLE requests ADD COLUMN {name} {COLUMNS[name]}")
            connection.execute("CREATE INDEX IF NOT EXISTS by_revision ON requests (revision)")
            connection.execute(f"PRAGMA user_version = {version or _OLDEST_FORMAT}")


def _missing_columns(connection: sqlite3.Connection) -> list[str]:
    present = {column["name"] for column in connection.execute("PRAGMA table_info(requests)")}
    return [name for name in COLUMNS if name not in present]


def _is_intact(row: sqlite3.Row) -> bool:
    """Return whether each value has its column's type, which SQLite does not enforce."""
    return all(
        row[name] is None or isinstance(row[name], str if kind.startswith("TEXT") else (int, float))
        for name, kind in COLUMNS.items()
    )


def _statement(row: Mapping[str, Any]) -> str:
    """Return the SQL that stores a row. Running it twice leaves one row."""
    settings = ", ".join([f"revision = {_NEXT_REVISION}", *(f"{name} = :{name}" for name in row if name != "id")])
    if "requested_at" not in row:
        return f"UPDATE requests SET {settings} WHERE id = :id"
    return (
        f"INSERT INTO requests (revision, {', '.join(row)}) VALUES ({_NEXT_REVISION}, :{', :'.join(row)}) "
        f"ON CONFLICT (id) DO UPDATE SET {settings}"
    )


def _storable(value: Any) -> Any:
    """Replace lone surrogates in text, which SQLite cannot take."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
