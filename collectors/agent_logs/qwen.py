"""Reads Qwen Code's chats, and its subagents' transcripts. They record no cost.

A call of the main agent is written twice: as a telemetry event, and on the assistant's line. Calls of subagents, and
those for summaries, are events in the main chat.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from collectors.agent_logs import qwen_totals
from collectors.agent_logs.parsing import appended, gemini_api, lines, tools, unknown_usage
from collectors.agent_logs.parsing.fields import Count, nested
from collectors.agent_logs.parsing.increments import FileCursor, Sink
from collectors.agent_logs.parsing.lines import Name
from collectors.agent_logs.parsing.rows import ModelCall, Rows, Session, ToolCall, UnknownUsage
from collectors.agent_logs.parsing.titles import title_rows
from collectors.common import values
from collectors.common.folders import matching, walk
from collectors.common.jsonl import BadLine
from collectors.common.reading import SourceError

PARSER_VERSION = 2

_TOOLS = tools.ToolNames(shell={"run_shell_command"}, edit={"write_file", "edit", "replace", "notebook_edit"})
# What is shown of a subagent repeats the usage of its events.
_NOT_USAGE = ("message", "resultDisplay", "function_args", "compressedHistory", "outputHistoryItems")
_SUBAGENT_PROMPT = re.compile(r"[^#]+#([^#]+)#\d+")
# The two lines of a call are neighbours, but for the events of calls that run at the same time.
_MAX_UNPAIRED = 20


class _Usage(Struct, rename="camel", gc=False):
    prompt_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    candidates_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    tool_use_prompt_token_count: Count | None = None
    total_token_count: Count | None = None


class _Event(Struct, gc=False):
    name: str = field(default="", name="event.name")
    model: Name | None = None
    prompt_id: Name | None = None
    input_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    output_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    tool_token_count: Count | None = None
    total_token_count: Count | None = None
    function_name: Name | None = None
    function_args: Any = None
    source: Any = None
    duration_ms: Any = None
    error: Any = None
    status: str | None = None

    def usage(self) -> _Usage:
        return _Usage(
            self.input_token_count,
            self.cached_content_token_count,
            self.output_token_count,
            self.thoughts_token_count,
            self.tool_token_count,
            self.total_token_count,
        )


class _Payload(Struct, rename="camel", gc=False):
    ui_event: _Event | None = None
    parent_session_id: Name | None = None
    custom_title: Any = None


class _Function(Struct, gc=False):
    id: Name | None = None
    name: Name | None = None
    args: Any = None
    response: Any = None


class _Part(Struct, rename="camel", gc=False):
    function_call: _Function | None = None
    function_response: _Function | None = None


class _Message(Struct, gc=False):
    parts: list[_Part | str] | None = None


class _Result(Struct, gc=False):
    status: str | None = None


class _Origin(Struct, rename="camel", gc=False):
    session_id: Name | None = None


class _Line(Struct, rename="camel", gc=False):
    type: str = ""
    subtype: str | None = None
    provenance: Any = None
    uuid: Name | None = None
    session_id: Name | None = None
    agent_id: Name | None = None
    forked_from: _Origin | None = None
    timestamp: Name | None = None
    cwd: Name | None = None
    git_branch: Name | None = None
    version: Name | None = None
    model: Name | None = None
    usage_metadata: _Usage | None = None
    message: _Message | None = None
    tool_call_result: _Result | None = None
    system_payload: _Payload | None = None


class _Unpaired(Struct, gc=False):
    """A call of which only one of the two lines has been read."""

    line_type: str
    counts: tuple[int, int]
    call_id: str


class _State(Struct):
    pending: dict[str, tools.Pending] = field(default_factory=dict)
    unpaired: list[_Unpaired] = field(default_factory=list)


_LINE = msgspec.json.Decoder(_Line, strict=False)


class ChatParser:
    def __init__(self, path: str, state: Any) -> None:
        self.file_session = values.text(Path(path).stem) or ""
        self.project = Path(path).parent.parent
        self.state, self.rows = msgspec.convert(state or {}, _State), Rows()
        self.sessions: dict[str, Session] = {}

    def feed(self, line: bytes) -> None:
        record: _Line = lines.decode(_LINE, line)
        event = record.system_payload.ui_event if record.system_payload else None
        moment = values.timestamp(record.timestamp)
        if moment is None:
            if record.usage_metadata or (event and event.input_token_count):
                raise BadLine("a call without a readable timestamp")
            return
        subagent = _SUBAGENT_PROMPT.fullmatch(event.prompt_id or "") if event else None
        session = self._session(record, subagent[1] if subagent else record.agent_id, moment)
        if record.subtype == "custom_title" and record.system_payload:
            self.rows.titles += title_rows(session.session_id, record.system_payload.custom_title)
        is_response = bool(event and event.name.endswith(".api_response"))
        usage = (
            event.usage() if event and is_response else record.usage_metadata if record.type == "assistant" else None
        )
        call_id = None
        if not (usage and any(msgspec.structs.astuple(usage))):
            kind = record.subtype or record.type
            self.rows.unknown_usage += unknown_usage.in_line(line, session.session_id, moment, kind, _NOT_USAGE)
        elif not record.agent_id:
            call_id = self._add_call(record, session, moment, event.model if event else record.model, usage)
        if record.type == "assistant":
            self._assistant(record, session, moment, call_id)
        elif record.type == "tool_result":
            self._tool_result(record, moment)
        elif record.type == "user":
            if not (record.agent_id or record.subtype) and record.provenance in (None, "real_user"):
                tools.add_turn(self.rows, session.session_id, moment)
        elif event and event.name.endswith(".tool_call"):
            if event.source == "code_mode" or (subagent and not self._has_transcript(session)):
                self._add_event_tool_call(record, event, session, moment)
        elif event and event.name.endswith(".api_error"):
            session.status = "error"

    def take(self) -> tuple[Rows, Any]:
        rows, self.rows = self.rows, Rows()
        rows.sessions, self.sessions = list(self.sessions.values()), {}
        return rows, self.state

    def _session(self, record: _Line, agent_id: str | None, moment: datetime) -> Session:
        # The lines that a fork copied belong to the session that wrote them.
        main_id = (record.forked_from and record.forked_from.session_id) or record.session_id or self.file_session
        session_id = f"{main_id}/{agent_id}" if agent_id else main_id
        session = self.sessions.get(session_id)
        if session is None:
            session = self.sessions[session_id] = Session(
                session_id=session_id, parent_session_id=main_id if agent_id else None, cwd=record.cwd
            )
        if record.system_payload and record.system_payload.parent_session_id:
            session.parent_session_id = record.system_payload.parent_session_id
        session.agent_version = record.version or session.agent_version
        session.started_at, session.last_at = (
            min(session.started_at or moment, moment),
            max(session.last_at or moment, moment),
        )
        return session

    def _assistant(self, record: _Line, session: Session, moment: datetime, call_id: str | None) -> None:
        session.status = "ok"
        for position, part in enumerate(_parts(record)):
            if used := part.function_call:
                # `tool_call` runs a tool that the model had to search for.
                inner = values.text(nested(used.args, "name")) if used.name == "tool_call" else None
                arguments = tools.decoded(nested(used.args, "arguments")) if inner else used.args
                call = ToolCall(
                    session_id=session.session_id,
                    tool_call_id=f"{_line_id(record)}:{used.id or position}",
                    called_at=moment,
                    tool=inner or used.name or "unknown",
                    model_call_id=call_id,
                    is_sidechain=bool(record.agent_id),
                )
                tools.begin(
                    self.state.pending,
                    self.rows,
                    used.id or used.name or "",
                    call,
                    arguments,
                    _TOOLS,
                    folder=record.cwd,
                )

    def _add_event_tool_call(self, record: _Line, event: _Event, session: Session, moment: datetime) -> None:
        """Add a tool call from its event, which has output only if it failed.

        Nothing else tells of the calls that an `exec` script makes, nor in old versions of a subagent's.
        """
        key, outcome = _line_id(record), gemini_api.OUTCOMES.get(event.status or "")
        call = ToolCall(
            session_id=session.session_id,
            tool_call_id=key,
            called_at=moment - timedelta(milliseconds=values.whole_number(event.duration_ms) or 0),
            tool=event.function_name or "unknown",
            is_sidechain=bool(session.parent_session_id),
        )
        tools.begin(self.state.pending, self.rows, key, call, event.function_args, _TOOLS, folder=record.cwd)
        output = partial(gemini_api.command_output, str(event.error or ""))
        tools.finish(self.state.pending, self.rows, key, outcome, output, moment)
        call.result_chars = None

    def _has_transcript(self, subagent: Session) -> bool:
        """Return whether its parent's subagents have transcripts. A file's name need not hold the id that events have."""
        folder = self.project / "subagents" / (subagent.parent_session_id or "")
        with suppress(OSError, ValueError):
            return any(path.suffix == ".jsonl" for path in folder.iterdir())
        return False

    def _tool_result(self, record: _Line, moment: datetime) -> None:
        status = record.tool_call_result.status if record.tool_call_result else None
        for part in _parts(record):
            if (result := part.function_response) and (
                entry := self.state.pending.pop(result.id or result.name or "", None)
            ):
                text = gemini_api.response_text(result.response)
                has_error = isinstance(result.response, dict) and bool(result.response.get("error"))
                outcome = gemini_api.OUTCOMES.get(status or "", "failed" if has_error else "ok")
                if outcome == "ok" and entry.call.tool in _TOOLS.shell and gemini_api.command_failed(text):
                    outcome = "failed"
                output = partial(gemini_api.command_output, text)
                tools.complete(entry, self.rows, outcome, output, moment)

    def _add_call(self, record: _Line, session: Session, moment: datetime, model: str | None, usage: _Usage) -> str:
        """Add a call unless its other line has done so, and return its id."""
        tokens = gemini_api.split_tokens(*(count or 0 for count in msgspec.structs.astuple(usage)))
        counts, unpaired = (usage.prompt_token_count or 0, usage.candidates_token_count or 0), self.state.unpaired
        for other in reversed(unpaired):
            if other.counts == counts and other.line_type != record.type:
                unpaired.remove(other)
                return other.call_id
        call = ModelCall(
            session_id=session.session_id,
            call_id=_line_id(record),
            called_at=moment,
            model=model,
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            is_sidechain=bool(session.parent_session_id),
            cwd=record.cwd,
            branch=record.git_branch or None,
        )
        if tokens.input or tokens.output or tokens.cache_read:
            self.rows.model_calls.append(call)
        if tokens.unexplained:
            self.rows.unknown_usage.append(
                UnknownUsage(
                    session_id=call.session_id,
                    record_id=call.call_id,
                    seen_at=moment,
                    shape="totalTokenCount",
                    tokens=tokens.unexplained,
                )
            )
        self.state.unpaired = [*unpaired, _Unpaired(record.type, counts, call.call_id)][-_MAX_UNPAIRED:]
        return call.call_id


def _line_id(record: _Line) -> str:
    return record.uuid or f"{record.session_id}:{record.timestamp}"


def _parts(record: _Line) -> list[_Part]:
    return [part for part in (record.message and record.message.parts) or () if isinstance(part, _Part)]


def find(path: Path) -> Iterable[str]:
    if path.is_file():
        return [str(path)]
    projects = path if path.name == "projects" else path / "projects"
    if not projects.is_dir():
        raise SourceError(f"{path} holds no projects folder. Give the folder that does, usually ~/.qwen.")
    folders = [*matching(projects, "*/chats"), *matching(projects, "*/subagents")]
    chats = [file for folder in folders for file in walk(folder, (".jsonl",))]
    return [*chats, *matching(path, qwen_totals.FILE_NAME)]


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    totals = {path: signature for path, signature in changed.items() if path.endswith(f"/{qwen_totals.FILE_NAME}")}
    appended.read_files(ChatParser, {path: changed[path] for path in changed if path not in totals}, cursors, sink)
    appended.read_files(qwen_totals.TotalsParser, totals, cursors, sink)
