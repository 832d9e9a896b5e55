"""One open connection. It takes and returns aware datetimes, and stores them as UTC `TIMESTAMP`s."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from collectors.common.values import storable

Row = dict[str, Any]
_SETTINGS = "SET search_path = 'warehouse,scratch.{scratch}'; SET enable_progress_bar = false"
CONNECTION_SETTINGS = _SETTINGS.format(scratch="main")
_BULK_ROWS = 20_000
_MAX_PARSED = 1000
_fork_numbers = count()
_parsed: dict[str, tuple[duckdb.Statement | str, set[str]]] = {}


class Connection:
    """A DuckDB connection whose queries take named parameters, written `$name`. Unused parameters are ignored."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, *, is_read_only: bool = False) -> None:
        self.raw = connection
        # If set, the engine is not reused for another connection.
        self.has_changed_engine = False
        # The settings to reset before the engine is reused.
        self.tuned_settings: set[str] = set()
        self._row_cache: dict[object, list[Row]] | None = {} if is_read_only else None
        # The schema that `scratch` stands for.
        self._scratch = "main"
        self._forks: dict[str, Connection] = {}

    def note_rows_written(self, rows: int) -> None:
        """After a large write, stop the checkpoint from merging row groups, which would compress the rows a second time.

        Small writes need the merge: each would otherwise keep a block of its own for ever.
        The commit of a large write also goes straight into the file, where the log's copy would be moved at once.
        """
        if rows >= _BULK_ROWS:
            self.tune(max_vacuum_tasks=0, checkpoint_threshold="1MB")

    def tune(self, **settings: str | int | bool) -> None:
        """Change settings of the whole engine until the file is detached. They then return to DuckDB's defaults."""
        self.tuned_settings.update(settings)
        self.raw.execute("; ".join(f"SET {name} = '{value}'" for name, value in settings.items()))

    def configure(self, statements: str) -> None:
        """Change settings of the whole engine that cannot be reset.

        It is then closed with this connection, so that they do not outlast it.
        """
        self.has_changed_engine = True
        self.raw.execute(statements)

    def execute(self, sql: str, /, **parameters: Any) -> duckdb.DuckDBPyConnection:
        statement, used = _parse(sql, self.raw)
        values = {name: _as_parameter(value) for name, value in parameters.items() if name in used}
        return self.raw.execute(statement, values)

    def run(self, statements: str, /, **parameters: Any) -> duckdb.DuckDBPyConnection:
        """Run several statements, each ending its line with a semicolon. Return the result of the last."""
        for statement in re.split(r";\s*\n", statements.strip()):
            self.execute(statement, **parameters)
        return self.raw

    def insert(self, table: str, /, **row: Any) -> None:
        self.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join(f'${name}' for name in row)})", **row)

    @property
    def is_read_only(self) -> bool:
        return self._row_cache is not None

    def fork(self, *, shares_scratch: bool = True) -> "Connection":
        """Open a second connection, for another thread. They share no temporary tables."""
        fork = Connection(self.raw.cursor())
        fork._row_cache = self._row_cache
        fork._scratch = self._scratch if shares_scratch else f"fork_{next(_fork_numbers)}"
        if not shares_scratch:
            fork.raw.execute(f"CREATE SCHEMA scratch.{fork._scratch}")
        fork.raw.execute(_SETTINGS.format(scratch=fork._scratch))
        return fork

    def named_fork(self, name: str, *, shares_scratch: bool = True) -> "Connection":
        """Return the fork of this name, opening it the first time. It keeps its temporary tables between calls."""
        if name not in self._forks:
            self._forks[name] = self.fork(shares_scratch=shares_scratch)
        return self._forks[name]

    def close_forks(self) -> None:
        while self._forks:
            _, fork = self._forks.popitem()
            fork.close_forks()
            fork.raw.close()

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        result = self.execute(sql, **parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, map(aware, row), strict=True)) for row in result.fetchall()]

    def row(self, sql: str, /, **parameters: Any) -> Row | None:
        return next(iter(self.rows(sql, **parameters)), None)

    def stored_rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        """Return the rows of a query on stored tables only.

        A read-only connection caches them, since those cannot change.
        """
        cached, key = {} if self._row_cache is None else self._row_cache, (sql, *parameters.items())
        if key not in cached:
            cached[key] = self.rows(sql, **parameters)
        return cached[key]

    def stored_row(self, sql: str, /, **parameters: Any) -> Row | None:
        return next(iter(self.stored_rows(sql, **parameters)), None)

    def totals(self, sql: str, /, **parameters: Any) -> Row:
        """Return the single row of an aggregate query."""
        (row,) = self.rows(sql, **parameters)
        return row

    def value(self, sql: str, /, **parameters: Any) -> Any:
        row = self.execute(sql, **parameters).fetchone()
        return aware(row[0]) if row else None


def scripts_beside(module_file: str) -> Callable[[str], str]:
    """Return a function that reads a file, by name, from the `sql/` folder beside a module."""
    return cache(lambda name: (Path(module_file).parent / "sql" / f"{name}.sql").read_text())


script = scripts_beside(__file__)


def aware(value: Any) -> Any:
    return value.replace(tzinfo=UTC) if type(value) is datetime and value.tzinfo is None else value


def _parse(sql: str, parser: duckdb.DuckDBPyConnection) -> tuple[duckdb.Statement | str, set[str]]:
    """Return the statement and the names of its parameters, parsing a text only the first time.

    A parsed statement refers to no table yet, so it serves every connection. A text of several statements stays text.
    """
    if (parsed := _parsed.get(sql)) is None:
        statements = parser.extract_statements(sql)
        parsed = statements[0] if len(statements) == 1 else sql, set(re.findall(r"\$(\w+)", sql))
        if len(_parsed) >= _MAX_PARSED:
            _parsed.clear()
        _parsed[sql] = parsed
    return parsed


def _as_parameter(value: Any) -> Any:
    return value.astimezone(UTC).replace(tzinfo=None) if isinstance(value, datetime) else storable(value)
