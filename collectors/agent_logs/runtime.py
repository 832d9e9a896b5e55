"""Reads the database of metrics-agent-runtime, which has one row for each request that it saw."""

import sqlite3
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from collectors.agent_logs.parsing.increments import FileCursor, Sink, read_each, unfinished
from collectors.agent_logs.parsing.sqlite import Database, open_database
from collectors.common.folders import walk
from collectors.common.reading import Batch, Problems, SourceError

PARSER_VERSION = 2
_KNOWN_FORMAT = 2
_ROWS_AT_ONCE = 20_000


class RuntimeRequest(Struct, kw_only=True, gc=False):
    id: str
    revision: int
    requested_at: datetime
    session_id: str | None = None
    is_shadow: bool
    matcher: str
    added_ms: float
    failure: str | None = None
    intent: str | None = None
    method: str | None = None
    rules: str | None = None
    confidence: float | None = None
    complexity: float | None = None
    token_budget: int | None = None
    history_depth: int | None = None
    tool_share: float | None = None
    start_tool_accuracy: float | None = None
    start_pressure: float | None = None
    start_stability: float | None = None
    kept_prefix: bool | None = None
    tools_before: int | None = None
    tools_after: int | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None
    usd_before: float | None = None
    usd_after: float | None = None
    tool_accuracy: float | None = None
    format: int | None = None
    unchanged_reason: str | None = None
    has_usage: bool


class _Position(Struct):
    """The last row that was read. If the database no longer has it, it was replaced and is read from the start."""

    revision: int = 0
    id: str = ""


def find(path: Path) -> Iterable[str]:
    return walk(path, ("runtime.db",)) if path.is_dir() else [str(path)]


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    def read_file(path: str, signature: str) -> None:
        with open_database(path) as database:
            _read_store(database, signature, cursors.get(path), sink)

    read_each(changed, sink, read_file)


def _read_store(database: Database, signature: str, earlier: FileCursor | None, sink: Sink) -> None:
    connection, path = database.connection, database.path
    database.require("metrics-agent-runtime", requests={"id", "revision", "requested_at"})
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > _KNOWN_FORMAT:
        raise SourceError(f"{path} has format {version}, from a newer metrics-agent-runtime. Upgrade metrics-agent.")
    position, problems = msgspec.json.decode(earlier.state, type=_Position) if earlier else _Position(), Problems()
    if (
        earlier
        and connection.execute(
            "SELECT 1 FROM requests WHERE id = ? AND revision >= ?", (position.id, position.revision)
        ).fetchone()
    ):
        problems.skipped, problems.skipped_at = earlier.skipped, earlier.problems
    else:
        position = _Position()
    connection.row_factory = sqlite3.Row
    while True:
        query = "SELECT * FROM requests WHERE revision > ? ORDER BY revision LIMIT ?"
        rows = connection.execute(query, (position.revision, _ROWS_AT_ONCE)).fetchall()
        requests = [request for row in rows if (request := _request(row, path, problems))]
        position, is_last = (
            _Position(rows[-1]["revision"], rows[-1]["id"]) if rows else position,
            len(rows) < _ROWS_AT_ONCE,
        )
        cursor = FileCursor.of(path, signature if is_last else unfinished(signature), problems, position)
        sink.add([Batch("runtime_requests", requests)], cursor)
        if is_last:
            return


def _request(row: sqlite3.Row, path: str, problems: Problems) -> RuntimeRequest | None:
    try:
        stored = dict(row)
        derived = {
            "requested_at": datetime.fromtimestamp(row["requested_at"], UTC),
            "has_usage": stored.get("input_tokens") is not None,
        }
        return msgspec.convert(stored | derived, RuntimeRequest, strict=False)
    except (ValueError, TypeError, OverflowError, OSError) as error:
        problems.skip(path, row["revision"], str(error))
        return None
