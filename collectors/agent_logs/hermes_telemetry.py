"""Reads hermes-telemetry's SQLite database, of any schema version.

It can have millions of rows, so they are streamed to DuckDB as Arrow and never become Python objects.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import Struct

from collectors.agent_logs.hermes import profile_of
from collectors.agent_logs.parsing.increments import (
    LISTED_PROBLEMS_PER_FILE,
    FileCursor,
    Sink,
    Stream,
    StreamFailed,
    size_in,
    unfinished,
)
from collectors.agent_logs.parsing.sqlite import BUSY_TIMEOUT_SECONDS, Database, explain_error, open_database
from collectors.common.reading import SourceError

PARSER_VERSION = 1

# Four of DuckDB's row groups: threads share them evenly, and no partly filled one is compressed a second time.
_ROWS_PER_SLICE = 4 * 122_880
_ROWS_PER_BATCH = 8192
# ADBC takes each column's type from the first rows, so a row of these goes first.
_TYPE_SAMPLES = {"text": "''", "count": "0", "money": "0.0"}
_CALL_TABLES = {
    "llm_calls": {
        **dict.fromkeys(("session_id", "ts", "model", "provider"), "text"),
        **dict.fromkeys(("tokens_in", "tokens_out", "cache_read_tokens", "cache_write_tokens", "estimated"), "count"),
        "cost_usd": "money",
    },
    "tool_calls": {"session_id": "text", "ts": "text", "tool_name": "text", "ok": "count"},
}
_RUN_COLUMNS = (
    "session_id",
    "cron_job_id",
    "sender_id",
    "profile",
    "started_at",
    "ended_at",
    "status",
    "parent_session_id",
)
_GUARDS = {
    "text": "CASE WHEN {0} GLOB '*[^ -~]*' THEN char(1) || hex({0}) ELSE CAST({0} AS TEXT) END",
    # A value that is not a number becomes -1, and the warehouse skips and counts that row.
    "count": "CASE WHEN typeof({0}) IN ('integer', 'real', 'null') THEN CAST({0} AS INTEGER) ELSE -1 END",
    "money": "CASE WHEN typeof({0}) IN ('integer', 'real', 'null') THEN CAST({0} AS REAL) ELSE -1.0 END",
}


class _TablePosition(Struct):
    """The last row read from one table, and the rows skipped up to it."""

    id: int = 0
    row: str = ""
    skipped: int = 0
    problems: list[str] = []


def find(path: Path) -> Iterable[str]:
    inside = (path / name for name in ("telemetry.db", "telemetry/telemetry.db"))
    return [str(next((file for file in inside if file.is_file()), path / "telemetry.db") if path.is_dir() else path)]


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    for path, signature in changed.items():
        try:
            with open_database(path) as database:
                _Import(database, signature, cursors.get(path), sink).run()
        except SourceError as error:
            sink.fail(str(error))


class _Import:
    """One read of one database.

    Calls never change, so only those after the last id are read. Runs can change at any age, so all are read.
    """

    def __init__(self, database: Database, signature: str, earlier: FileCursor | None, sink: Sink) -> None:
        self.database, self.signature, self.sink = database, signature, sink
        self.positions = msgspec.json.decode(earlier.state if earlier else "{}", type=dict[str, _TablePosition])

    def run(self) -> None:
        database, is_first_file = self.database, self.sink.is_empty()
        with database.snapshot():
            database.require("hermes-telemetry", runs={"session_id", "started_at"}, llm_calls={"session_id", "ts"})
            last_ids = {table: self._last_id(table) for table in _CALL_TABLES if database.columns(table)}
            # In a file that was truncated or recreated, another row has the last id. Its table is then read again.
            self.positions = {
                table: position
                for table, position in self.positions.items()
                if table in last_ids and self._row(table, position.id) == position.row
            }
        unread = sum(last - self._position(table).id for table, last in last_ids.items())
        for table, last_id in last_ids.items():
            # A new or recreated file may hold stored calls under other ids. Finding them takes the whole table.
            may_repeat = table not in self.positions and not is_first_file
            while (after := self._position(table).id) < last_id:
                until = last_id if may_repeat else self._slice_end(table, after, last_id)
                self._load_calls(table, after, until, may_repeat)
                self.sink.advance(size_in(self.signature) * (until - after) // unread)
        self._load("hermes_runs", [self._runs_query], lambda _: self._cursor(self.positions, self.signature))

    def _load_calls(self, table: str, after: int, until: int, may_repeat: bool) -> None:
        earlier, row = self._position(table), self._row(table, until)
        positions = dict(self.positions)

        def cursor(bad_ids: list[int]) -> FileCursor:
            places = [
                f"{self.database.path}: {table} row {row_id}: a time or a number cannot be read"
                for row_id in bad_ids[:LISTED_PROBLEMS_PER_FILE]
            ]
            positions[table] = _TablePosition(
                until, row, earlier.skipped + len(bad_ids), (earlier.problems + places)[:LISTED_PROBLEMS_PER_FILE]
            )
            return self._cursor(positions, unfinished(self.signature))

        halves = pairwise((after, (after + until) // 2, until))
        self._load(f"hermes_{table}", [partial(self._calls_query, table, *ids) for ids in halves], cursor, may_repeat)
        self.positions = positions

    def _load(
        self,
        name: str,
        queries: list[Callable[[bool], str]],
        cursor: Callable[[list[int]], FileCursor],
        may_repeat: bool = False,
    ) -> None:
        try:
            self.sink.add_stream(Stream(name, [self._stream(query(False)) for query in queries], may_repeat), cursor)
        except SourceError:
            # A value of the wrong type ends the fast read. Retry with a check of each value, which is 50% slower.
            self.sink.add_stream(Stream(name, [self._stream(query(True)) for query in queries], may_repeat), cursor)

    def _calls_query(self, table: str, after: int, until: int, guarded: bool) -> str:
        present = self.database.columns(table)
        selected = {"id": ("rowid", "count")}
        for name, kind in _CALL_TABLES[table].items():
            selected[name] = (name if name in present else "NULL", kind)
        if table == "llm_calls":
            # A cost of 0 means that the model had no price, unless it is listed as free.
            has_list = "model" in self.database.columns("known_free_models") and {"model", "cost_usd"} <= present
            selected["is_free"] = (
                "CASE WHEN cost_usd = 0 THEN model IN (SELECT model FROM known_free_models) END"
                if has_list
                else "NULL",
                "count",
            )
        return _typed_query(selected, f"{table} WHERE rowid > {after} AND rowid <= {until}", guarded)

    def _runs_query(self, guarded: bool) -> str:
        present = self.database.columns("runs")
        columns = {name: name if name in present else "NULL" for name in _RUN_COLUMNS}
        if {"child_session_id", "parent_session_id"} <= self.database.columns("subagent_edges"):
            parent = (
                "SELECT edge.parent_session_id FROM subagent_edges AS edge WHERE child_session_id = runs.session_id"
            )
            columns["parent_session_id"] = f"coalesce(({parent}), {columns['parent_session_id']})"
        if profile := profile_of(self.database.path):
            columns["profile"] = (
                f"coalesce({columns['profile']}, CAST(x'{profile.encode(errors='replace').hex()}' AS TEXT))"
            )
        return _typed_query({name: (expression, "text") for name, expression in columns.items()}, "runs", guarded)

    @contextmanager
    def _stream(self, query: str) -> Iterator[object]:
        import adbc_driver_manager as adbc
        import adbc_driver_sqlite

        try:
            with (
                adbc_driver_sqlite.connect(self.database.uri) as database,
                adbc.AdbcConnection(database) as connection,
                adbc.AdbcStatement(connection) as statement,
            ):
                statement.set_sql_query(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_SECONDS * 1000}")
                statement.execute_update()
                statement.set_options(**{"adbc.sqlite.query.batch_rows": str(_ROWS_PER_BATCH)})
                statement.set_sql_query(query)
                yield statement.execute_query()[0]
        except (adbc.Error, StreamFailed) as error:
            raise explain_error(self.database.path, error) from error

    def _cursor(self, positions: dict[str, _TablePosition], signature: str) -> FileCursor:
        return FileCursor(
            path=self.database.path,
            signature=signature,
            state=msgspec.json.encode(positions).decode(),
            skipped=sum(position.skipped for position in positions.values()),
            problems=[problem for position in positions.values() for problem in position.problems],
        )

    def _position(self, table: str) -> _TablePosition:
        return self.positions.get(table, _TablePosition())

    def _last_id(self, table: str) -> int:
        return int(self.database.connection.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()[0])

    def _slice_end(self, table: str, after: int, last_id: int) -> int:
        query = f"SELECT min(rowid) FROM {table} WHERE rowid >= ?"
        return int(
            min(self.database.connection.execute(query, [after + _ROWS_PER_SLICE]).fetchone()[0] or last_id, last_id)
        )

    def _row(self, table: str, row_id: int) -> str:
        return repr(
            self.database.connection.execute(f"SELECT session_id, ts FROM {table} WHERE rowid = ?", [row_id]).fetchone()
        )


def _typed_query(columns: dict[str, tuple[str, str]], source: str, guarded: bool) -> str:
    samples = ", ".join(f"{_TYPE_SAMPLES[kind]} AS {name}" for name, (_, kind) in columns.items())
    selected = ", ".join(_GUARDS[kind].format(value) if guarded else value for value, kind in columns.values())
    return f"SELECT {samples} UNION ALL SELECT {selected} FROM {source}"
