"""Reads the prompts and tool calls among the messages in Hermes Agent's `state.db`, continuing where the last read stopped."""

import json
import sqlite3
from functools import cache, partial

import msgspec
from msgspec import Struct, field

from collectors.agent_logs.hermes import time_of
from collectors.agent_logs.parsing import tools
from collectors.agent_logs.parsing.increments import FileCursor, Sink, unfinished
from collectors.agent_logs.parsing.rows import Rows, ToolCall
from collectors.agent_logs.parsing.sqlite import Database, Record
from collectors.common import values
from collectors.common.reading import Problems

_IS_ABOUT_A_TOOL = "coalesce(tool_calls, tool_call_id) IS NOT NULL"
_SESSION_COLUMNS = ("cwd", "source")
_NOT_A_PROMPT = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY", "[System", "[SYSTEM", "[IMPORTANT: Background process")
_MESSAGES_PER_SLICE = 20_000


class MessagePosition(Struct):
    message_id: int = 0
    message: str = "None"
    pending: dict[str, tools.Pending] = field(default_factory=dict)


def read(database: Database, signature: str, earlier: FileCursor | None, sink: Sink) -> MessagePosition:
    position = msgspec.json.decode(earlier.state, type=MessagePosition) if earlier else MessagePosition()
    if not {"session_id", "timestamp", "tool_calls", "tool_call_id"} <= database.columns("messages"):
        return position
    if _message_identity(database.connection, position.message_id) != position.message:
        position = MessagePosition()  # the messages were undone, pruned or recreated; stored calls are matched by id
    wanted = ("session_id", "timestamp", "tool_calls", "tool_call_id", "content", "role", "compacted")
    is_wanted = _IS_ABOUT_A_TOOL + " OR role = 'user'" * ("role" in database.columns("messages"))
    session_of = cache(partial(database.record, "sessions", _SESSION_COLUMNS))
    while True:
        rest = f"WHERE rowid > {position.message_id} AND ({is_wanted}) ORDER BY rowid LIMIT {_MESSAGES_PER_SLICE}"
        rows, before = Rows(), position.message_id
        for message in database.records("messages", wanted, rest):
            session = session_of(message["session_id"]) or dict.fromkeys(_SESSION_COLUMNS)
            if message["role"] != "user":
                _feed(message, position.pending, rows, values.text(session["cwd"]))
            elif session["source"] != "subagent":
                _add_turn(database, message, rows)
            position.message_id = message["rowid"]
        if position.message_id == before:
            return position
        position.message = _message_identity(database.connection, position.message_id)
        sink.add(rows.batches(), FileCursor.of(database.path, unfinished(signature), Problems(), position))


def _message_identity(connection: sqlite3.Connection, message_id: int) -> str:
    return repr(
        connection.execute("SELECT session_id, timestamp FROM messages WHERE rowid = ?", [message_id]).fetchone()
    )


def _add_turn(database: Database, message: Record, rows: Rows) -> None:
    """Add a turn, unless Hermes wrote the message itself, or a compaction has copied it under a new time."""
    session_id, moment = values.text(message["session_id"]), time_of(message["timestamp"])
    if session_id is None or moment is None or str(message["content"]).startswith(_NOT_A_PROMPT):
        return
    originals = "WHERE session_id = ? AND rowid < ? AND compacted AND content = ? LIMIT 1"
    if message["compacted"] is None or not [
        *database.records("messages", [], originals, session_id, message["rowid"], message["content"])
    ]:
        tools.add_turn(rows, session_id, moment)


def _feed(message: Record, pending: dict[str, tools.Pending], rows: Rows, folder: str | None) -> None:
    """Add a message's tool calls, or its tool result, to the rows.

    Compaction stores messages again under new ids, so a call is identified by its session and its own id.
    """
    session_id, moment = values.text(message["session_id"]), time_of(message["timestamp"])
    if session_id is None or moment is None:
        return
    requested = tools.decoded(message["tool_calls"])
    for index, entry in enumerate(requested if isinstance(requested, list) else ()):
        if isinstance(entry, dict):
            function = entry["function"] if isinstance(entry.get("function"), dict) else entry
            key = f"{session_id}:{values.text(entry.get('id')) or f'{moment.timestamp()}-{index}'}"
            call = ToolCall(
                session_id=session_id,
                tool_call_id=key,
                called_at=moment,
                tool=values.text(function.get("name")) or "unknown",
            )
            tools.begin(pending, rows, key, call, tools.decoded(function.get("arguments")), folder=folder)
    if (key := f"{session_id}:{message['tool_call_id']}") in pending:
        result = _result(message["content"])
        failed = (
            result["exit_code"] not in (0, None)
            if "exit_code" in result
            else result.get("error") or result.get("success") is False
        )
        tools.finish(
            pending,
            rows,
            key,
            "failed" if failed else "ok",
            lambda: str(result.get("output", result.get("result", ""))),
            moment,
            chars=len(str(message["content"] or "")),
        )


def _result(content: object) -> Record:
    """Return the JSON object in a tool's result, which may have text around it."""
    text = content.decode(errors="replace") if isinstance(content, bytes) else str(content)
    try:
        found = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}
