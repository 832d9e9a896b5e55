"""Reads Hermes Agent's `state.db`.

It has running totals in place of calls, so the warehouse records their increases.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from collectors.agent_logs import hermes_messages
from collectors.agent_logs.hermes import cron_job, profile_of, time_of
from collectors.agent_logs.parsing.increments import FileCursor, Sink, read_each
from collectors.agent_logs.parsing.rows import Session
from collectors.agent_logs.parsing.sqlite import Database, Record, open_database
from collectors.agent_logs.parsing.titles import title_rows
from collectors.common import values
from collectors.common.reading import Batch, Problems

PARSER_VERSION = 5

_COUNTERS = ("api_call_count", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_MONEY = ("actual_cost_usd", "estimated_cost_usd")
_USAGE_KEY = ("model", "billing_provider", "billing_mode", "task")
_SESSION_COLUMNS = (
    *("id", "source", "user_id", "profile_name", "model", "billing_provider", "model_config", "parent_session_id"),
    *("started_at", "ended_at", "cwd", "git_branch", "title", *_COUNTERS, *_MONEY),
)


class HermesUsage(Struct, kw_only=True, gc=False):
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


def find(path: Path) -> Iterable[str]:
    return [str(path / "state.db" if path.is_dir() else path)]


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    def read_file(path: str, signature: str) -> None:
        problems = Problems()
        with open_database(path) as database:
            database.require("Hermes state", sessions={"id", "started_at", "input_tokens"})
            position = hermes_messages.read(database, signature, cursors.get(path), sink)
            with database.snapshot():
                batches = _read_sessions(database, problems)
        sink.add(batches, FileCursor.of(path, signature, problems, position))

    read_each(changed, sink, read_file)


def _read_sessions(database: Database, problems: Problems) -> list[Batch]:
    by_session: dict[Any, list[Record]] = defaultdict(list)
    for record in database.records(
        "session_model_usage", ("session_id", *_USAGE_KEY, *_COUNTERS, *_MONEY, "first_seen", "last_seen")
    ):
        by_session[record["session_id"]].append(record)
    last_messages: dict[Any, Any] = {}
    if {"session_id", "timestamp"} <= database.columns("messages"):
        last_messages = dict(
            database.connection.execute("SELECT session_id, max(timestamp) FROM messages GROUP BY session_id")
        )
    sessions, usage, titles = [], [], []
    for record in database.records("sessions", _SESSION_COLUMNS):
        parts = by_session[record["id"]]
        session = _session(
            record, [last_messages.get(record["id"]), *(part["last_seen"] for part in parts)], database.path
        )
        if session is None:
            problems.skip(f"{database.path}: sessions", record["rowid"], "has no id or no start time")
            continue
        sessions.append(session)
        titles += title_rows(session.session_id, record["title"])
        usage += _session_usage(session, record, parts, problems, database.path)
    return [Batch("sessions", sessions), Batch("hermes_usage", usage), Batch("titles", titles)]


def _session(record: Record, activity: list[object], path: str) -> Session | None:
    session_id, started_at, ended_at = (
        values.text(record["id"]),
        time_of(record["started_at"]),
        time_of(record["ended_at"]),
    )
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
        last_at=max([started_at, *filter(None, map(time_of, activity))]),
        ended_at=ended_at,
        # `end_reason` says how a session closed, not whether it succeeded.
        status="ok" if ended_at else "open",
    )


def _session_usage(
    session: Session, record: Record, parts: list[Record], problems: Problems, path: str
) -> list[HermesUsage]:
    """Return a session's usage rows, and one more for what its own counters hold beyond its main rows."""
    totals: dict[str, HermesUsage] = {}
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
    # If a row is unreadable, the remainder is unknown. A guess would count that row twice once it is repaired.
    if all(map(_is_readable, [record, *main])):
        rest |= {name: max((record[name] or 0) - sum(part[name] or 0 for part in main), 0) for name in _COUNTERS}
        rest |= {"actual_cost_usd": max(_cost(record) - sum(map(_cost, main)), 0), "estimated_cost_usd": 0}
        if any(rest[name] for name in _COUNTERS):
            _add(totals, _usage(session, record, rest, "rest"))
    return list(totals.values())


def _add(totals: dict[str, HermesUsage], usage: HermesUsage) -> None:
    """Add a usage row to the totals, summing rows that differ only in their endpoint.

    The endpoint may hold a secret, so it is not read.
    """
    if earlier := totals.get(usage.usage_key):
        for name in ("calls", *_COUNTERS[1:], "reported_cost_usd"):
            setattr(usage, name, getattr(usage, name) + getattr(earlier, name))
        usage.first_at, usage.last_at = min(usage.first_at, earlier.first_at), max(usage.last_at, earlier.last_at)
    totals[usage.usage_key] = usage


def _usage(session: Session, record: Record, part: Record, key: str) -> HermesUsage:
    assert session.started_at and session.last_at
    first_at = time_of(part["first_seen"]) or session.started_at
    return HermesUsage(
        session_id=session.session_id,
        usage_key=key,
        model=values.text(part["model"]),
        provider=values.text(part["billing_provider"]),
        is_auxiliary=bool(part["task"]),
        calls=int(part["api_call_count"] or 0),
        **{name: int(part[name] or 0) for name in _COUNTERS[1:]},
        reported_cost_usd=_cost(part),
        first_at=first_at,
        last_at=max(first_at, time_of(part["last_seen"]) or session.last_at),
        cwd=session.cwd,
        branch=values.text(record["git_branch"]),
    )


def _cost(record: Record) -> float:
    """Return the recorded cost. It is 0 where Hermes had no price, or a subscription paid."""
    return float(record["actual_cost_usd"] or record["estimated_cost_usd"] or 0)


def _is_readable(record: Record) -> bool:
    limits = (dict.fromkeys(_COUNTERS, 1e14) | dict.fromkeys(_MONEY, 1e8)).items()
    return all(
        record[name] is None or (isinstance(record[name], int | float) and 0 <= record[name] < limit)
        for name, limit in limits
    )
