"""Hermes Agent's own `state.db`. It has lifetime counters in place of calls, so the warehouse books their increase."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from collectors import values
from collectors.base import Batch, Problems, SourceError
from collectors.telemetry import tools
from collectors.telemetry.hermes import cron_job, profile_of
from collectors.telemetry.increments import FileCursor, Sink, size_in
from collectors.telemetry.rows import Rows, Session, ToolCall
from collectors.telemetry.sqlite import Database, open_database

PARSER_VERSION = 1

Record = dict[str, Any]
_COUNTERS = ("api_call_count", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_MONEY = ("actual_cost_usd", "estimated_cost_usd")
_USAGE_KEY = ("model", "billing_provider", "billing_mode", "task")
_SESSION_COLUMNS = (
    *("id", "source", "user_id", "profile_name", "model", "billing_provider", "model_config", "parent_session_id"),
    *("started_at", "ended_at", "cwd", "git_branch", *_COUNTERS, *_MONEY),
)
_IS_ABOUT_A_TOOL = "coalesce(tool_calls, tool_call_id) IS NOT NULL"
_MESSAGES_PER_SLICE = 20_000


class Usage(Struct, kw_only=True, gc=False):
    """Lifetime totals of one session for one model and purpose."""

    session_id: str
    usage_key: str
    model: str | None
    provider: str | None
    # Compression, vision and the like, which no other Hermes record holds.
    is_auxiliary: bool
    calls: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    reported_cost_usd: float
    first_at: datetime
    last_at: datetime
    cwd: str | None
    branch: str | None


class _Place(Struct):
    message_id: int = 0
    message: str = "None"
    pending: dict[str, tools.Pending] = field(default_factory=dict)


def find(path: Path) -> Iterable[str]:
    return [str(path / "state.db" if path.is_dir() else path)]


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    for path, signature in changed.items():
        earlier = cursors.get(path)
        try:
            with open_database(path) as database:
                database.require("Hermes state", sessions={"id", "started_at", "input_tokens"})
                place = _read_messages(
                    database, msgspec.json.decode(earlier.state if earlier else "{}", type=_Place), sink
                )
                problems = Problems()
                with database.snapshot():
                    batches = _read_sessions(database, problems)
            state = msgspec.json.encode(place).decode()
            sink.add(
                batches,
                FileCursor(
                    path=path,
                    signature=signature,
                    state=state,
                    skipped=problems.skipped,
                    problems=problems.skipped_at[:3],
                ),
            )
        except SourceError as error:
            sink.fail(str(error))
        sink.advance(size_in(signature))


def _records(database: Database, table: str, wanted: Iterable[str], rest: str = "") -> Iterator[Record]:
    present = database.columns(table)
    names = ["rowid", *wanted]
    if present:
        selected = ", ".join(name if name in present or name == "rowid" else "NULL" for name in names)
        yield from (
            dict(zip(names, row, strict=True))
            for row in database.connection.execute(f"SELECT {selected} FROM {table} {rest}")
        )


def _read_sessions(database: Database, problems: Problems) -> list[Batch]:
    by_session: dict[Any, list[Record]] = defaultdict(list)
    for record in _records(
        database, "session_model_usage", ("session_id", *_USAGE_KEY, *_COUNTERS, *_MONEY, "first_seen", "last_seen")
    ):
        by_session[record["session_id"]].append(record)
    last_messages: dict[Any, Any] = {}
    if {"session_id", "timestamp"} <= database.columns("messages"):
        last_messages = dict(
            database.connection.execute("SELECT session_id, max(timestamp) FROM messages GROUP BY session_id")
        )
    sessions, usage = [], []
    for record in _records(database, "sessions", _SESSION_COLUMNS):
        parts = by_session[record["id"]]
        session = _session(
            record, [last_messages.get(record["id"]), *(part["last_seen"] for part in parts)], database.path
        )
        if session is None:
            problems.skip(f"{database.path}: sessions", record["rowid"], "has no id or no start time")
            continue
        sessions.append(session)
        usage += _session_usage(session, record, parts, problems, database.path)
    return [Batch("sessions", sessions), Batch("hermes_usage", usage)]


def _session(record: Record, activity: list[object], path: str) -> Session | None:
    session_id, started_at, ended_at = values.text(record["id"]), _time(record["started_at"]), _time(record["ended_at"])
    if session_id is None or started_at is None:
        return None
    return Session(
        session_id=session_id,
        parent_session_id=values.text(record["parent_session_id"]),
        profile=values.text(record["profile_name"]) or profile_of(path),
        cron_job_id=cron_job(session_id),
        sender_id=values.text(record["user_id"]),
        cwd=values.text(record["cwd"]),
        started_at=started_at,
        last_at=max([started_at, *filter(None, map(_time, activity))]),
        ended_at=ended_at,
        # `end_reason` says how a session closed, not whether it succeeded.
        status="ok" if ended_at else "open",
    )


def _session_usage(session: Session, record: Record, parts: list[Record], problems: Problems, path: str) -> list[Usage]:
    """Every usage row, and whatever the session's own counters hold beyond its main rows."""
    totals: dict[str, Usage] = {}
    rest = record | {"task": None, "billing_mode": None, "first_seen": None, "last_seen": None}
    unreadable = [
        (table, row)
        for table, rows in (("sessions", [record]), ("session_model_usage", parts))
        for row in rows
        if not _is_readable(row)
    ]
    for table, row in unreadable:
        problems.skip(f"{path}: {table}", row["rowid"], "a number cannot be read")
    main = [part for part in parts if not part["task"]]
    for part in filter(_is_readable, parts):
        _add(totals, _usage(session, record, part, "|".join(str(part[name] or "") for name in _USAGE_KEY)))
    # With a row unreadable the rest is unknown, and guessing would count that row twice once it is mended.
    if all(map(_is_readable, [record, *main])):
        rest |= {name: max((record[name] or 0) - sum(part[name] or 0 for part in main), 0) for name in _COUNTERS}
        rest |= {"actual_cost_usd": max(_cost(record) - sum(map(_cost, main)), 0), "estimated_cost_usd": 0}
        if any(rest[name] for name in _COUNTERS):
            _add(totals, _usage(session, record, rest, "rest"))
    return list(totals.values())


def _add(totals: dict[str, Usage], usage: Usage) -> None:
    """Rows that differ only in their endpoint are one: its address may hold a secret, and is not read."""
    if earlier := totals.get(usage.usage_key):
        for name in ("calls", *_COUNTERS[1:], "reported_cost_usd"):
            setattr(usage, name, getattr(usage, name) + getattr(earlier, name))
        usage.first_at, usage.last_at = min(usage.first_at, earlier.first_at), max(usage.last_at, earlier.last_at)
    totals[usage.usage_key] = usage


def _usage(session: Session, record: Record, part: Record, key: str) -> Usage:
    assert session.started_at and session.last_at
    first_at = _time(part["first_seen"]) or session.started_at
    return Usage(
        session_id=session.session_id,
        usage_key=key,
        model=values.text(part["model"]),
        provider=values.text(part["billing_provider"]),
        is_auxiliary=bool(part["task"]),
        calls=int(part["api_call_count"] or 0),
        **{name: int(part[name] or 0) for name in _COUNTERS[1:]},
        reported_cost_usd=_cost(part),
        first_at=first_at,
        last_at=max(first_at, _time(part["last_seen"]) or session.last_at),
        cwd=session.cwd,
        branch=values.text(record["git_branch"]),
    )


def _cost(record: Record) -> float:
    """0 where Hermes had no price, or a subscription paid."""
    return float(record["actual_cost_usd"] or record["estimated_cost_usd"] or 0)


def _is_readable(record: Record) -> bool:
    limits = (dict.fromkeys(_COUNTERS, 1e14) | dict.fromkeys(_MONEY, 1e8)).items()
    return all(
        record[name] is None or (isinstance(record[name], int | float) and 0 <= record[name] < limit)
        for name, limit in limits
    )


def _read_messages(database: Database, place: _Place, sink: Sink) -> _Place:
    if not {"session_id", "timestamp", "tool_calls", "tool_call_id"} <= database.columns("messages"):
        return place
    if _message_identity(database.connection, place.message_id) != place.message:
        place = _Place()  # undone, pruned or made anew; the calls that we have are known by their ids
    wanted = ("session_id", "timestamp", "tool_calls", "tool_call_id", "content")
    while True:
        rest = f"WHERE rowid > {place.message_id} AND {_IS_ABOUT_A_TOOL} ORDER BY rowid LIMIT {_MESSAGES_PER_SLICE}"
        rows, before = Rows(), place.message_id
        for message in _records(database, "messages", wanted, rest):
            _feed(message, place.pending, rows)
            place.message_id = message["rowid"]
        if place.message_id == before:
            return place
        place.message = _message_identity(database.connection, place.message_id)
        sink.add(
            rows.batches(),
            FileCursor(path=database.path, signature=f"{PARSER_VERSION}:0", state=msgspec.json.encode(place).decode()),
        )


def _message_identity(connection: sqlite3.Connection, message_id: int) -> str:
    return repr(
        connection.execute("SELECT session_id, timestamp FROM messages WHERE rowid = ?", [message_id]).fetchone()
    )


def _feed(message: Record, pending: dict[str, tools.Pending], rows: Rows) -> None:
    """Compaction stores messages again under new ids, so a call is known by its session and its own id."""
    session_id, moment = values.text(message["session_id"]), _time(message["timestamp"])
    if session_id is None or moment is None:
        return
    requested = tools.decoded(message["tool_calls"])
    for position, entry in enumerate(requested if isinstance(requested, list) else ()):
        if isinstance(entry, dict):
            function = entry["function"] if isinstance(entry.get("function"), dict) else entry
            key = f"{session_id}:{values.text(entry.get('id')) or f'{moment.timestamp()}-{position}'}"
            call = ToolCall(
                session_id=session_id,
                tool_call_id=key,
                called_at=moment,
                tool=values.text(function.get("name")) or "unknown",
            )
            tools.begin(pending, rows, key, call, tools.decoded(function.get("arguments")))
    if (key := f"{session_id}:{message['tool_call_id']}") in pending:
        result = _result(message["content"])
        failed = (
            result["exit_code"] not in (0, None)
            if "exit_code" in result
            else result.get("error") or result.get("success") is False
        )
        tools.finish(pending, rows, key, "failed" if failed else "ok", lambda: str(result.get("output", "")))


def _result(content: object) -> Record:
    """The JSON object in a tool's result, which may have text around it."""
    text = content.decode(errors="replace") if isinstance(content, bytes) else str(content)
    try:
        found = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _time(seconds: object) -> datetime | None:
    if isinstance(seconds, int | float) and 1e8 < seconds < 3e10:
        return datetime.fromtimestamp(seconds, UTC)
    return values.timestamp(seconds)
