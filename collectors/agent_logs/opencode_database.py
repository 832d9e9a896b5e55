"""Reads the database of OpenCode or Kilo. Its rows change in place, so a message is read again until it has ended."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from collectors.agent_logs import opencode_messages
from collectors.agent_logs.opencode_messages import MESSAGE, PART, REASONING_APART_SINCE, Message, Part, titles_of
from collectors.agent_logs.parsing import lines
from collectors.agent_logs.parsing.fields import cost, time_of
from collectors.agent_logs.parsing.increments import FileCursor, Sink, unfinished
from collectors.agent_logs.parsing.rows import OwnTotal, Rows, RunningTotal, Session
from collectors.agent_logs.parsing.spreading import Tokens
from collectors.agent_logs.parsing.sqlite import Database, Record, open_database
from collectors.common import limits, values
from collectors.common.jsonl import BadLine
from collectors.common.reading import Problems

# Each slice is one short read transaction. A long one would keep the program from emptying its -wal file.
_MESSAGES_PER_SLICE = 500
# Several programs write at once, so a row can be committed after one with a later time.
_OVERLAP_MS = 10_000
# A program that is killed leaves its message unfinished for ever.
_MAX_UNFINISHED = 200
# The cursor names this many skipped rows, and only counts the rest.
_MAX_SKIPPED = 1000
_SECOND_VERSION = (2, 0, 0)
_DATA = f"CASE WHEN length(CAST(data AS BLOB)) <= {limits.TRANSCRIPT_LINE_BYTES} THEN CAST(data AS BLOB) END"
_TOKEN_COLUMNS = ("tokens_input", "tokens_output", "tokens_reasoning", "tokens_cache_read", "tokens_cache_write")
_SESSION_COLUMNS = (
    *("parent_id", "directory", "version", "time_created", "workspace_id", "title"),
    *("cost", *_TOKEN_COLUMNS),
)


class _Layout(NamedTuple):
    messages: str
    # The first of these tables that has a session counts.
    sessions: tuple[str, ...]
    parts: str
    part_order: str


# Version 2 copies the messages of version 1 under their ids, and both can go on writing.
_LAYOUTS = (
    _Layout("message", ("session",), "part", "id"),
    _Layout("session_message", ("session_v2", "session"), "session_part", "ordinal"),
)


class _Position(Struct):
    """How far one table of messages has been read."""

    first_id: str = ""
    last_rowid: int = 0
    updated_ms: int = 0
    unfinished: list[int] = field(default_factory=list)


class _State(Struct):
    positions: dict[str, _Position] = field(default_factory=dict)
    # Why each row was skipped, so that one that is read again counts once, and one that is repaired no longer.
    skipped: dict[str, str] = field(default_factory=dict)
    other_skipped: int = 0

    def skip(self, place: str, why: str) -> None:
        if len(self.skipped) < _MAX_SKIPPED:
            self.skipped[place] = why
        else:
            self.other_skipped += 1

    def cursor(self, path: str, signature: str) -> FileCursor:
        places = [f"{values.text(path)}: {place}: {why}" for place, why in self.skipped.items()]
        return FileCursor.of(
            path, signature, Problems(skipped=len(places) + self.other_skipped, skipped_at=places), self
        )


def read(path: str, signature: str, earlier: FileCursor | None, sink: Sink) -> None:
    state = msgspec.json.decode(earlier.state, type=_State) if earlier else _State()
    with open_database(path) as database:
        layouts = [layout for layout in _LAYOUTS if database.columns(layout.messages)] or [_LAYOUTS[0]]
        for layout in layouts:
            database.require("Kilo or OpenCode", **{layout.messages: {"id", "session_id", "data"}})
            table = _Table(database, layout, state)
            rowids, position = table.changes(state.positions.get(layout.messages, _Position()))
            for start in range(0, len(rowids), _MESSAGES_PER_SLICE):
                with database.snapshot():
                    rows = table.read(rowids[start : start + _MESSAGES_PER_SLICE])
                sink.add(rows.batches(), state.cursor(path, unfinished(signature)))
            position.unfinished = table.unfinished[-_MAX_UNFINISHED:]
            state.positions[layout.messages] = position
    sink.add([], state.cursor(path, signature))


class _Table:
    """One read of one table of messages."""

    def __init__(self, database: Database, layout: _Layout, state: _State) -> None:
        self.database, self.layout, self.state = database, layout, state
        self.query = database.connection.execute
        self.columns = database.columns(layout.messages)
        self.has_parts = {"message_id", "data", layout.part_order} <= database.columns(layout.parts)
        self.unfinished: list[int] = []

    def changes(self, earlier: _Position) -> tuple[list[int], _Position]:
        """Return the messages that are new, changed or unfinished, and the position after them."""
        table, updated = self.layout.messages, "time_updated" if "time_updated" in self.columns else "NULL"
        first_id = str(self.query(f"SELECT id FROM {table} ORDER BY rowid LIMIT 1").fetchone())
        if first_id != earlier.first_id:
            earlier = _Position()  # perhaps another database, with older times
        position, rowids = _Position(first_id, 0, earlier.updated_ms), set(earlier.unfinished)
        for rowid, updated_ms in self.query(
            f"SELECT rowid, {updated} FROM {table} WHERE rowid > ? OR coalesce({updated} >= ?, 1)",
            [earlier.last_rowid, earlier.updated_ms - _OVERLAP_MS],
        ):
            rowids.add(rowid)
            position.updated_ms = max(position.updated_ms, values.whole_number(updated_ms) or 0)
        position.last_rowid = max(rowids, default=earlier.last_rowid)
        return sorted(rowids), position

    def read(self, rowids: list[int]) -> Rows:
        rows, table = Rows(), self.layout.messages
        sessions: dict[str, tuple[Session, Record]] = {}
        for rowid, message_id, session_id, kind, record in self.query(
            f"""SELECT rowid, id, session_id, {"type" if "type" in self.columns else "NULL"}, {_DATA} FROM {table}
                WHERE rowid IN ({",".join(map(str, rowids))}) ORDER BY rowid"""
        ):
            if session_id not in sessions:
                sessions[session_id] = self._session(session_id)
            session, stored = sessions[session_id]
            self.state.skipped.pop(place := f"{table} row {rowid}", None)
            try:
                message: Message = lines.decode(MESSAGE, _whole(record))
                message.id, message.role = values.text(message_id) or place, message.role or kind
                opencode_messages.add_message(rows, session, stored["branch"], message, record, self._parts(message_id))
            except BadLine as error:
                self.state.skip(place, str(error))
            else:
                self.unfinished += [rowid] * message.is_unfinished
        for session, stored in sessions.values():
            rows.sessions.append(session)
            rows.titles += titles_of(session, stored["title"])
            self._add_totals(rows, session, stored)
        return rows

    def _parts(self, message_id: str) -> Iterator[Part]:
        if not self.has_parts:
            return
        table, order = self.layout.parts, self.layout.part_order
        query = f"SELECT rowid, {_DATA} FROM {table} WHERE message_id = ? ORDER BY {order}"
        for rowid, record in self.query(query, [message_id]):
            self.state.skipped.pop(place := f"{table} row {rowid}", None)
            try:
                yield lines.decode(PART, _whole(record))
            except BadLine as error:
                self.state.skip(place, str(error))

    def _session(self, session_id: str) -> tuple[Session, Record]:
        found = (self.database.record(table, _SESSION_COLUMNS, session_id) for table in self.layout.sessions)
        stored = next(filter(None, found), dict.fromkeys(_SESSION_COLUMNS))
        workspace = stored["workspace_id"] and self.database.record("workspace", ["branch"], stored["workspace_id"])
        session = Session(
            session_id=values.text(session_id) or "unknown",
            parent_session_id=values.text(stored["parent_id"]),
            cwd=values.text(stored["directory"]),
            started_at=time_of(stored["time_created"]),
            agent_version=values.text(stored["version"]),
        )
        return session, stored | {"branch": values.text(workspace["branch"]) if workspace else None}

    def _add_totals(self, rows: Rows, session: Session, stored: Record) -> None:
        """Add the session's own total, unless it holds what a fork has copied or counts reasoning twice."""
        fresh, output, reasoning, *cache = (values.whole_number(stored[name]) or 0 for name in _TOKEN_COLUMNS)
        tokens = Tokens(fresh, output + reasoning, *cache)
        last = next((call for call in reversed(rows.model_calls) if call.session_id == session.session_id), None)
        version = opencode_messages.version_of(session)
        if not (last and session.last_at and min(tokens) >= 0 and 0 < sum(tokens) < 10**15):
            return
        if version < REASONING_APART_SINCE or (version < _SECOND_VERSION and self._is_fork(session, stored)):
            return
        rows.own_totals.append(OwnTotal(session_id=session.session_id, counted_at=session.last_at, tokens=sum(tokens)))
        if version >= _SECOND_VERSION:
            # It writes some calls, such as the one for the title, only into the total.
            total = RunningTotal(
                session_id=session.session_id,
                model=last.model,
                provider=last.provider,
                counted_at=session.last_at,
                cost_usd=cost(stored["cost"]),
                includes_all_models=True,
                cwd=last.cwd,
                branch=last.branch,
                **tokens._asdict(),
            )
            rows.running_totals.append(total)

    def _is_fork(self, session: Session, stored: Record) -> bool:
        copies = "WHERE session_id = ? AND time_created < ? LIMIT 1"
        return any(
            [*self.database.records(self.layout.messages, [], copies, session.session_id, stored["time_created"])]
        )


def _whole(record: bytes | None) -> bytes:
    if record is None:
        raise BadLine(f"empty, or larger than the limit of {limits.size_words(limits.TRANSCRIPT_LINE_BYTES)}")
    return record
