"""Reads Gemini CLI's chats: one JSON document each or, in newer versions, JSON lines.

They record no cost, branch or version. A message is written again whenever it changes, under the same id.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from collectors.agent_logs.parsing import appended, gemini_api, lines, tools, unknown_usage
from collectors.agent_logs.parsing.fields import Count
from collectors.agent_logs.parsing.increments import FileCursor, Sink, read_documents
from collectors.agent_logs.parsing.lines import Name
from collectors.agent_logs.parsing.rows import ModelCall, Rows, Session, SessionEvent, ToolCall, UnknownUsage
from collectors.agent_logs.parsing.titles import title_rows
from collectors.common import jsonl, limits, values
from collectors.common.folders import matching, walk
from collectors.common.jsonl import BadLine
from collectors.common.reading import SourceError

PARSER_VERSION = 2

_TOOLS = tools.ToolNames(shell={"run_shell_command"}, edit={"write_file", "replace"}, poll={"read_background_output"})
_INTERRUPTION = b'"Request cancelled.'
# In the user's name, it also records tools' results, its own context, and commands such as /help.
_NOT_A_PROMPT = re.compile(
    rb'[\s\[{]*(?:"functionResponse"|(?:"text":\s*)?"(?:<session_context>|<state_snapshot>|/[\w-]+[ "]))'
)
_CONTENT = ("content", "displayContent", "args", "result", "resultDisplay")
_NULL = Raw(b"null")


class _Tokens(Struct, gc=False):
    input: Count | None = None
    output: Count | None = None
    cached: Count | None = None
    thoughts: Count | None = None
    tool: Count | None = None
    total: Count | None = None


class _ToolCall(Struct, gc=False):
    id: Name | None = None
    name: Name | None = None
    args: Any = None
    status: str | None = None
    result: Any = None
    timestamp: Any = None  # when it ended


class _Record(Struct, rename="camel", gc=False):
    """A header, a message, or a `$set` that changes the header. A whole chat is a header with messages."""

    session_id: Name | None = None
    project_hash: Name | None = None
    summary: Any = None
    messages: list[Raw] | None = None
    changes: "_Record | None" = field(default=None, name="$set")
    id: Name | None = None
    type: str | None = None
    timestamp: Name | None = None
    content: Raw = _NULL
    model: Name | None = None
    tokens: _Tokens | None = None
    tool_calls: list[_ToolCall] | None = None


_RECORD = msgspec.json.Decoder(_Record, strict=False)


class ChatParser:
    def __init__(self, path: str, state: Any) -> None:
        self.path, self.rows = Path(path), Rows()
        self.session = msgspec.convert(state, Session) if state else None

    def feed(self, line: bytes) -> None:
        record: _Record = lines.decode(_RECORD, line)
        header = record.changes or record
        if header.session_id and self.session is None:
            self.session = self._new_session(header.session_id, header.project_hash)
        if header.summary and self.session:
            self.rows.titles += title_rows(self.session.session_id, header.summary)
        for message in header.messages or ():
            self._listed_message(bytes(message))
        if not header.messages:
            self._message(record, line)

    def take(self) -> tuple[Rows, Any]:
        rows, self.rows = self.rows, Rows()
        if self.session and self.session.started_at:
            rows.sessions.append(msgspec.structs.replace(self.session))
        return rows, self.session

    def _new_session(self, session_id: str, project_hash: str | None) -> Session:
        # A subagent's chat is in a folder that is named after its parent.
        is_nested = self.path.parent.parent.name == "chats"
        parent = values.text(self.path.parent.name) if is_nested else None
        project = self.path.parent.parent.parent if is_nested else self.path.parent.parent
        return Session(
            session_id=f"{parent}/{session_id}" if parent else session_id,
            parent_session_id=parent,
            cwd=_working_folder(project, project_hash),
        )

    def _listed_message(self, raw: bytes) -> None:
        """Read one message of a list. A bad one must not hide the others, so its usage is counted as unknown."""
        try:
            self._message(lines.decode(_RECORD, raw), raw)
        except BadLine:
            if not (self.session and self.session.last_at):
                raise
            self._look_for_usage(_Record(type="unreadable"), raw)

    def _message(self, message: _Record, raw: bytes) -> None:
        moment = values.timestamp(message.timestamp)
        if moment is None:
            if message.tokens:
                raise BadLine("a call without a readable timestamp")
            self._look_for_usage(message, raw)
            return
        session = self.session = self.session or self._new_session(values.text(self.path.stem) or "", None)
        session.started_at = min(session.started_at or moment, moment)
        is_latest = session.last_at is None or moment >= session.last_at
        session.last_at = max(session.last_at or moment, moment)
        message_id, status = message.id or f"{session.session_id}:{message.timestamp}", None
        if not (message.tokens and self._add_call(session, message_id, moment, message.model, message.tokens)):
            self._look_for_usage(message, raw)
        for position, used in enumerate(message.tool_calls or ()):
            self._add_tool_call(session, message_id, moment, position, used)
        if message.type == "info" and bytes(message.content).startswith(_INTERRUPTION):
            status = "interrupted"
            self.rows.session_events.append(
                SessionEvent(session_id=session.session_id, happened_at=moment, kind="interrupt")
            )
        elif message.type == "user" and not session.parent_session_id:
            if not _NOT_A_PROMPT.match(bytes(message.content)):
                tools.add_turn(self.rows, session.session_id, moment)
        elif message.type in ("gemini", "error"):
            status = "ok" if message.type == "gemini" else "error"
        if status and is_latest:
            session.status = status

    def _look_for_usage(self, record: _Record, raw: bytes) -> None:
        if self.session and (moment := values.timestamp(record.timestamp) or self.session.last_at):
            kind = record.type or "change"
            self.rows.unknown_usage += unknown_usage.in_line(raw, self.session.session_id, moment, kind, _CONTENT)

    def _add_call(self, session: Session, call_id: str, moment: datetime, model: str | None, counts: _Tokens) -> bool:
        """Add the call, and whatever its own total says that we missed. Return False if it has no count that we know."""
        tokens = gemini_api.split_tokens(
            prompt=counts.input or 0,
            cached=counts.cached or 0,
            answer=counts.output or 0,
            thoughts=counts.thoughts or 0,
            tool_prompt=counts.tool or 0,
            total=counts.total or 0,
        )
        if tokens.input or tokens.output or tokens.cache_read:
            self.rows.model_calls.append(
                ModelCall(
                    session_id=session.session_id,
                    call_id=call_id,
                    called_at=moment,
                    model=model,
                    input_tokens=tokens.input,
                    output_tokens=tokens.output,
                    cache_read_tokens=tokens.cache_read,
                    is_sidechain=bool(session.parent_session_id),
                    cwd=session.cwd,
                )
            )
        if tokens.unexplained:
            self.rows.unknown_usage.append(
                UnknownUsage(
                    session_id=session.session_id,
                    record_id=call_id,
                    seen_at=moment,
                    shape="gemini: tokens.total",
                    tokens=tokens.unexplained,
                )
            )
        return any(tokens)

    def _add_tool_call(
        self, session: Session, message_id: str, moment: datetime, position: int, used: _ToolCall
    ) -> None:
        call = ToolCall(
            session_id=session.session_id,
            tool_call_id=f"{message_id}:{used.id or position}",
            called_at=moment,
            tool=used.name or "unknown",
            model_call_id=message_id,
            is_sidechain=bool(session.parent_session_id),
        )
        pending: dict[str, tools.Pending] = {}
        tools.begin(pending, self.rows, call.tool_call_id, call, used.args, _TOOLS, folder=session.cwd)
        if outcome := gemini_api.OUTCOMES.get(used.status or ""):
            text = _result_text(used) if call.tool in _TOOLS.shell else ""
            outcome = "failed" if outcome == "ok" and gemini_api.command_failed(text) else outcome
            tools.finish(
                pending,
                self.rows,
                call.tool_call_id,
                outcome,
                lambda: gemini_api.command_output(text),
                values.timestamp(used.timestamp),
                chars=len(text or _result_text(used)),
            )


def _result_text(used: _ToolCall) -> str:
    """Return the tool's own response. Some versions store those of all the tools of a message with each."""
    parts = used.result if isinstance(used.result, list) else [used.result]
    found = [part.get("functionResponse") for part in parts if isinstance(part, dict)]
    responses = [response for response in found if isinstance(response, dict)]
    own = [response for response in responses if response.get("id") == used.id] or responses
    return gemini_api.response_text(own[0].get("response")) if own else ""


def _working_folder(project: Path, project_hash: str | None) -> str | None:
    """Return the folder that a project's chats were held in. A chat itself has only the folder's SHA-256."""
    with suppress(OSError, SourceError):
        marker = limits.read_whole(project / ".project_root", limits.SMALL_FILE_BYTES, "")
        if folder := values.text(marker.decode(errors="replace")):
            return folder
    for folder, short_name in _known_folders(project.parent.parent):
        if short_name == project.name or hashlib.sha256(folder.encode(errors="replace")).hexdigest() == project_hash:
            return values.text(folder)
    return None


def _known_folders(home: Path) -> Iterable[tuple[str, Any]]:
    """Yield the folders that Gemini CLI has worked in, with their names under tmp/, and those that the user trusts."""
    yield from _read_mapping(home / "projects.json", "projects").items()
    yield from dict.fromkeys(_read_mapping(home / "trustedFolders.json")).items()


def _read_mapping(path: Path, key: str | None = None) -> dict[str, Any]:
    try:
        document = jsonl.parse_object(limits.read_whole(path, limits.MIB, ""))
    except (OSError, SourceError, BadLine):
        return {}
    found = document.get(key) if key else document
    return found if isinstance(found, dict) else {}


def _parse_document(path: str, content: bytes) -> Rows:
    parser = ChatParser(path, None)
    parser.feed(content)
    return parser.take()[0]


def find(path: Path) -> Iterable[str]:
    if path.is_file():
        return [str(path)]
    if (path / "tmp").is_dir():
        chats = matching(path, "tmp/*/chats")
    elif path.name == "tmp":
        chats = matching(path, "*/chats")
    elif path.name == "chats" or (path / "chats").is_dir():
        chats = [str(path if path.name == "chats" else path / "chats")]
    else:
        raise SourceError(f"{path} holds no tmp folder. Give the folder that does, usually ~/.gemini.")
    return [file for folder in chats for file in walk(folder, (".json", ".jsonl"))]


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    documents = {path: signature for path, signature in changed.items() if path.endswith(".json")}
    read_documents(documents, sink, _parse_document)
    appended.read_files(ChatParser, {path: changed[path] for path in changed if path not in documents}, cursors, sink)
