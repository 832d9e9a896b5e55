"""Reads pi's sessions. Each call has its own usage and cost, and abandoned branches count, since they were billed.

They record no git branch or version of pi.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field, structs

from collectors.agent_logs.parsing import appended, fields, lines, tools, unknown_usage
from collectors.agent_logs.parsing.fields import Count
from collectors.agent_logs.parsing.increments import FileCursor, Sink
from collectors.agent_logs.parsing.lines import Name
from collectors.agent_logs.parsing.rows import ModelCall, Rows, Session, SessionEvent, ToolCall, UnknownUsage
from collectors.agent_logs.parsing.titles import title_rows
from collectors.common import values
from collectors.common.folders import walk
from collectors.common.jsonl import BadLine
from collectors.common.reading import SourceError

PARSER_VERSION = 2

_TOOLS = tools.ToolNames(shell={"bash", "powershell"}, edit={"edit", "write"})
_NESTED_OUTCOMES = {"ok": "ok", "error": "failed"}
_STATUSES = {"error": "error", "aborted": "interrupted"}
# Calls outside the conversation: summaries, and such work as keeping the cache warm.
_SIDE_CALLS = ("compaction", "branch_summary", "usage")
# A compaction keeps copies of the last messages, with their usage.
_NOT_USAGE = ("retainedTail", "content")
_ID_IN_FILE_NAME = re.compile(r"_([0-9a-f-]{36})\.jsonl$")


class _Cost(Struct, gc=False):
    total: float | None = None


class _Usage(Struct, rename="camel", gc=False):
    input: Count | None = None
    output: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    cache_write_1h: Count | None = field(default=None, name="cacheWrite1h")
    total_tokens: Count | None = None
    cost: _Cost | None = None


class _Block(Struct, gc=False):
    type: str = ""
    id: Name | None = None
    name: Name | None = None
    arguments: Any = None
    text: str | None = None


class _NestedCall(Struct, gc=False):
    name: Name | None = None
    arguments: Any = None
    status: str | None = None
    error: Any = None


class _NestedCalls(Struct, gc=False):
    calls: list[_NestedCall] = []


class _Message(Struct, rename="camel", gc=False):
    role: str = ""
    timestamp: float | str | None = None  # milliseconds
    content: list[_Block] | str | None = None
    provider: Name | None = None
    model: Name | None = None
    response_id: Name | None = None
    usage: _Usage | None = None
    stop_reason: str | None = None
    tool_call_id: Name | None = None
    is_error: bool | None = None
    command: str | None = None
    output: str | None = None
    exit_code: int | None = None
    nested_calls: _NestedCalls | None = None


class _Entry(Struct, rename="camel", gc=False):
    type: str = ""
    id: Name | None = None
    timestamp: Name | None = None
    cwd: Name | None = None
    name: Any = None
    parent_session: Name | None = None
    branched_from: Name | None = None
    provider: Name | None = None
    model: Name | None = None
    model_id: Name | None = None
    usage: _Usage | None = None
    message: _Message | str | None = None


class _State(Struct):
    session_id: str
    cwd: str | None = None
    # A fork's file begins with copies of the entries that its origin had before this time.
    origin_id: str | None = None
    forked_at: datetime | None = None
    provider: str | None = None
    model: str | None = None
    pending: dict[str, tools.Pending] = field(default_factory=dict)


_ENTRY = msgspec.json.Decoder(_Entry, strict=False)


class SessionParser:
    def __init__(self, path: str, state: Any) -> None:
        self.state = msgspec.convert(state, _State) if state else _State(values.text(Path(path).stem) or "")
        self.rows = Rows()
        self.sessions: dict[str, Session] = {}

    def feed(self, line: bytes) -> None:
        entry: _Entry = lines.decode(_ENTRY, line)
        state, moment = self.state, values.timestamp(entry.timestamp)
        message = entry.message if isinstance(entry.message, _Message) else None
        if entry.type == "session":
            state.session_id, state.cwd = entry.id or state.session_id, entry.cwd
            if origin := _ID_IN_FILE_NAME.search(entry.parent_session or entry.branched_from or ""):
                state.origin_id, state.forked_at = origin[1], moment
        if entry.type == "session_info":
            self.rows.titles += title_rows(state.session_id, entry.name, is_chosen=True)
        if entry.type in ("session", "model_change"):
            state.provider, state.model = entry.provider, entry.model_id
            return
        if moment is None:
            if entry.usage or (message and message.usage):
                raise BadLine("a call without a readable timestamp")
            return
        counted = len(self.rows.model_calls) + len(self.rows.unknown_usage)
        if entry.type == "message" and message:
            self._message(message, moment)
        elif entry.type in _SIDE_CALLS and entry.usage:
            provider, model = entry.provider or state.provider, entry.model or state.model
            self._add_call(
                self._session(moment), f"{entry.type}:{entry.timestamp}", moment, provider, model, entry.usage
            )
        if counted == len(self.rows.model_calls) + len(self.rows.unknown_usage) and unknown_usage.may_hold_usage(line):
            session = self._session(moment, message.timestamp if message else None)
            self.rows.unknown_usage += unknown_usage.in_line(line, session.session_id, moment, entry.type, _NOT_USAGE)

    def take(self) -> tuple[Rows, Any]:
        rows, self.rows = self.rows, Rows()
        rows.sessions, self.sessions = list(self.sessions.values()), {}
        return rows, self.state

    def _session(self, moment: datetime, sent_ms: float | str | None = None) -> Session:
        """Return the session that an entry belongs to. Old versions date a fork's copies anew, but not their messages."""
        state, seconds = self.state, sent_ms / 1000 if isinstance(sent_ms, float) else moment.timestamp()
        session_id = state.session_id
        if state.origin_id and state.forked_at and seconds < state.forked_at.timestamp():
            session_id, moment = state.origin_id, min(moment, state.forked_at)
        session = self.sessions.setdefault(session_id, Session(session_id=session_id, cwd=state.cwd))
        session.started_at, session.last_at = (
            min(session.started_at or moment, moment),
            max(session.last_at or moment, moment),
        )
        return session

    def _message(self, message: _Message, moment: datetime) -> None:
        session = self._session(moment, message.timestamp)
        # Old files have no entry ids, and get random ones when pi converts them.
        key = f"{message.role}:{message.timestamp or moment.isoformat()}:{message.response_id or message.tool_call_id or ''}"
        blocks = message.content if isinstance(message.content, list) else []
        if message.role == "assistant":
            self._assistant(session, key, moment, message, blocks)
        elif message.role == "user":
            tools.add_turn(self.rows, session.session_id, fields.time_of(message.timestamp) or moment)
        elif message.role == "toolResult":
            if entry := self.state.pending.pop(message.tool_call_id or "", None):
                text = "\n".join(block.text or "" for block in blocks)
                tools.complete(entry, self.rows, "failed" if message.is_error else "ok", lambda: text, moment)
                if message.nested_calls:
                    self._add_nested_calls(entry.call, message.nested_calls.calls, tools.unescaped(text), moment)
            if message.usage:  # the tool's own calls, to a model that is not recorded
                self._add_call(session, key, moment, None, None, message.usage)
        elif message.role == "bashExecution":  # the user's own `!command`
            call = ToolCall(session_id=session.session_id, tool_call_id=key, called_at=moment, tool="bash")
            tools.begin(
                self.state.pending, self.rows, key, call, {"command": message.command}, _TOOLS, folder=session.cwd
            )
            outcome = "ok" if message.exit_code == 0 else "failed"
            tools.finish(self.state.pending, self.rows, key, outcome, lambda: message.output or "", moment)

    def _add_nested_calls(self, script: ToolCall, nested: list[_NestedCall], printed: str, moment: datetime) -> None:
        """Add the calls that a `codemode` script made. Their output is known only where the script printed it."""
        entries = []
        for number, used in enumerate(nested):
            call = structs.replace(
                script,
                tool_call_id=f"{script.tool_call_id}:{number:03}",
                tool=used.name or "unknown",
                kind=None,
                arguments_hash=None,
            )
            entries.append(tools.describe(call, used.arguments, _TOOLS))
            entries[-1].first_position = number * tools.POSITIONS_PER_CALL
            tools.add_edits(self.rows, call, tools.changes_of(call.tool, used.arguments, _TOOLS), self.state.cwd)
        tools.share_output(entries)
        for entry, used in zip(entries, nested, strict=True):
            output = partial(str, used.error or printed)
            tools.complete(entry, self.rows, _NESTED_OUTCOMES.get(used.status or ""), output, moment)

    def _assistant(self, session: Session, key: str, moment: datetime, message: _Message, blocks: list[_Block]) -> None:
        self.state.provider, self.state.model = message.provider, message.model
        session.status = _STATUSES.get(message.stop_reason or "", "ok")
        if session.status == "interrupted":
            self.rows.session_events.append(
                SessionEvent(session_id=session.session_id, happened_at=moment, kind="interrupt")
            )
        call = self._add_call(session, key, moment, message.provider, message.model, message.usage or _Usage())
        call.output_is_partial = session.status != "ok"
        for block in blocks:
            if block.type == "toolCall" and block.id:
                used = ToolCall(
                    session_id=session.session_id,
                    tool_call_id=f"{call.call_id}:{block.id}",
                    called_at=moment,
                    tool=block.name or "unknown",
                    model_call_id=call.call_id,
                )
                tools.begin(self.state.pending, self.rows, block.id, used, block.arguments, _TOOLS, folder=session.cwd)

    def _add_call(
        self, session: Session, key: str, moment: datetime, provider: str | None, model: str | None, usage: _Usage
    ) -> ModelCall:
        """Return the call, which is added to the rows unless it failed before anything was billed."""
        counts = [count or 0 for count in (usage.input, usage.output, usage.cache_read, usage.cache_write)]
        call = ModelCall(
            session_id=session.session_id,
            # The counts tell apart the calls that parallel sessions make in one millisecond.
            call_id=":".join([key, *map(str, counts)]),
            called_at=moment,
            provider=provider,
            model=model,
            input_tokens=counts[0],
            output_tokens=counts[1],
            cache_read_tokens=counts[2],
            cache_write_tokens=counts[3],
            cache_write_1h_tokens=min(usage.cache_write_1h or 0, counts[3]),
            reported_cost_usd=fields.cost(usage.cost and usage.cost.total),
            cwd=session.cwd,
        )
        if any(counts):
            self.rows.model_calls.append(call)
        if (missed := (usage.total_tokens or 0) - sum(counts)) > 0:
            self.rows.unknown_usage.append(
                UnknownUsage(
                    session_id=call.session_id,
                    record_id=call.call_id,
                    seen_at=moment,
                    shape="usage.totalTokens",
                    tokens=missed,
                )
            )
        return call


def find(path: Path) -> Iterable[str]:
    if path.is_file():
        return [str(path)]
    for folder in (path / "agent/sessions", path / "sessions"):
        if folder.is_dir():
            return walk(folder, (".jsonl",))
    if "sessions" in (path.name, path.parent.name):
        return walk(path, (".jsonl",))
    raise SourceError(f"{path} holds no agent/sessions folder. Give the folder that does, usually ~/.pi.")


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    appended.read_files(SessionParser, changed, cursors, sink)
