"""Reads Claude Code's transcripts into sessions and tool calls. They have no published schema and no end record.

`claude_code_calls` counts the model calls, and `claude_code_totals` reads Claude Code's own totals.
"""

import html
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from collectors.agent_logs import claude_code_forks, claude_code_limits
from collectors.agent_logs.claude_code_calls import CallReader
from collectors.agent_logs.claude_code_lines import NULL, Line, Message, Progress
from collectors.agent_logs.claude_code_samples import SAMPLE_FILES
from collectors.agent_logs.claude_code_totals import Meter
from collectors.agent_logs.claude_code_usage import Response
from collectors.agent_logs.parsing import appended, lines, tools, unknown_usage
from collectors.agent_logs.parsing.increments import FileCursor, Sink
from collectors.agent_logs.parsing.rows import Rows, Session, SessionEvent, ToolCall
from collectors.agent_logs.parsing.titles import title_rows
from collectors.common import values
from collectors.common.folders import walk
from collectors.common.jsonl import BadLine
from collectors.common.line_hashes import subject_hash
from collectors.common.reading import SourceError

PARSER_VERSION = 6

_REFUSAL = "The user doesn't want to proceed"
_INTERRUPTION = b"[Request interrupted by user"
# Lines that Claude Code writes in the user's name. A command that runs locally starts with its name, and one that
# prompts the model with its message. A background task's notice continues the turn that started the task.
_NOT_A_PROMPT = re.compile(
    r"\s*(?:<(?:local-command-|command-name>|bash-|task-notification>|bash-notification>|agent-notification>)"
    r"|\[Request interrupted by user|Caveat: The messages below|This session is being continued from)"
)
_SHELL_TAG = re.compile(r"</?bash-(?:input|stdout|stderr)>")
_USER_SHELL = "user shell"
# Larger arguments are file contents, which are hashed as they were written.
_DECODED_ARGUMENT_BYTES = 500
# An image costs up to 1,600 tokens, as this much text does.
_IMAGE_CHARS = 5_000
# Calls outside the conversation, such as compaction, are in SESSION/subagents/model-calls/calls.jsonl.record.
_SIDE_CALLS_SUFFIX, _SIDE_CALLS_AGENT = ".jsonl.record", "model-calls"
# Copies of requests and files, which are large and hold no usage.
_WITHOUT_USAGE = {"api-request-shape", "api-request-blob", "file-history-snapshot"}
# These hold content, or repeat a subagent's usage.
_NOT_USAGE = ("content", "input", "toolUseResult", "normalizedMessages", "response", "structuredContent")


class _State(Struct, omit_defaults=True):
    pending: dict[str, tools.Pending] = {}
    meter: Meter = field(default_factory=Meter)
    # The latest responses without a request id, by session and message id.
    responses: dict[str, Response] = {}
    # The model of each side call that awaits its answer, by its latest line; and of each WebSearch, by its tool call.
    models: dict[str, str | None] = {}
    cwd: str | None = None
    branch: str | None = None


_LINE = msgspec.json.Decoder(Line, strict=False)


class TranscriptParser:
    def __init__(self, path: str, state: Any) -> None:
        self.path, self.is_side_calls = Path(path), path.endswith(_SIDE_CALLS_SUFFIX)
        self.file_session = values.text(self.path.stem) or ""
        self.state = msgspec.convert(state or {}, _State)
        self.pending, self.meter = self.state.pending, self.state.meter
        self.rows = Rows()
        self.calls = CallReader(self.rows, self.meter, self.state.responses, self.state.models)
        self.sessions: dict[str, Session] = {}

    def feed(self, line: bytes) -> None:
        record: Line = lines.decode(_LINE, line)
        if record.timestamp:
            self.meter.note_time(record.timestamp, record.type)
        if self.is_side_calls:
            self._side_call(record, line)
        elif record.type == "assistant" or record.type == "user":
            self._message(record, line)
        elif isinstance(record.data, Progress) and record.data.type == "agent_progress":
            self._nested(record, record.data)
        elif record.type == "pr-link" and (moment := values.timestamp(record.timestamp)):
            session_id = record.session_id or self.file_session
            self.rows.session_events += tools.pr_link(
                session_id, moment, record.pr_repository, record.pr_number, record.pr_url
            )
        elif record.type in ("ai-title", "custom-title"):
            session_id, title = record.session_id or self.file_session, record.custom_title or record.ai_title
            self.rows.titles += title_rows(session_id, title, is_chosen=record.type == "custom-title")
        elif record.type == "api-request":
            self.meter.is_awaiting_response = True
        elif record.type == "cost-state":
            self._total(record, line)
        elif record.type not in _WITHOUT_USAGE:
            self._unknown(record, line)

    def take(self) -> tuple[Rows, Any]:
        rows, self.rows = self.rows, Rows()
        rows.sessions, self.sessions = list(self.sessions.values()), {}
        self.calls = CallReader(self.rows, self.meter, self.state.responses, self.state.models)
        return rows, self.state

    def _total(self, record: Line, line: bytes) -> None:
        """Parse the session's own total, which Claude Code writes when it exits."""
        session = Session(session_id=record.session_id or self.file_session, cwd=self.state.cwd)
        if not self.meter.read(line, self.path, session, self.state.branch, self.rows):
            self._unknown(record, line)

    def _unknown(self, record: Line, line: bytes) -> None:
        """Note the line if it holds usage."""
        if unknown_usage.may_hold_usage(line) and (
            moment := values.timestamp(record.timestamp or self.meter.last_time)
        ):
            session_id = self._session(record, moment).session_id
            self.rows.unknown_usage += unknown_usage.in_line(line, session_id, moment, record.type, _NOT_USAGE)

    def _side_call(self, record: Line, line: bytes) -> None:
        """Parse a line of a call outside the conversation."""
        answer, moment = self.calls.follow_side_call(record), values.timestamp(record.timestamp)
        if answer and answer.usage and moment:
            self.calls.add_side_call(record, answer, self._session(record, moment).session_id, moment, line)
        elif record.type != "assistant":
            self._unknown(record, line)

    def _nested(self, outer: Line, progress: Progress) -> None:
        """Parse a subagent's line that is embedded in its parent's file. It may be the only copy."""
        if bytes(memoryview(progress.message)[:1]) != b"{":
            return
        inner: Line = lines.decode(_LINE, bytes(progress.message))
        inner.session_id, inner.agent_id, inner.is_sidechain = (
            outer.session_id,
            progress.agent_id or outer.agent_id,
            True,
        )
        inner.cwd, inner.git_branch = inner.cwd or outer.cwd, inner.git_branch or outer.git_branch
        inner.timestamp = inner.timestamp or outer.timestamp
        self._message(inner, bytes(progress.message))

    def _message(self, record: Line, line: bytes) -> None:
        message = record.message
        if not isinstance(message, Message):
            self._unknown(record, line)
            return
        moment = values.timestamp(record.timestamp)
        if moment is None:
            if message.usage:
                raise BadLine("a call without a readable timestamp")
            return
        session = self._session(record, moment)
        if record.type == "user":
            self._user(record, message, session, moment)
        elif record.is_api_error_message:
            session.status = "error"
            self.rows.limit_readings += claude_code_limits.refusals(line, self.path, session.session_id, moment)
        elif message.model != "<synthetic>":
            session.status = "ok"
            self._assistant(record, message, session.session_id, moment, line)

    def _session(self, record: Line, moment: datetime) -> Session:
        main_id = record.session_id or self.file_session
        is_subagent = record.agent_id and record.agent_id != _SIDE_CALLS_AGENT
        session_id = f"{main_id}/{record.agent_id}" if is_subagent else main_id
        session = self.sessions.get(session_id)
        if session is None:
            session = self.sessions[session_id] = Session(
                session_id=session_id, parent_session_id=main_id if is_subagent else None, cwd=record.cwd
            )
        if session.started_at is None or moment < session.started_at:
            session.started_at = moment
        if session.last_at is None or moment > session.last_at:
            session.last_at = moment
        if record.version and record.version != session.agent_version:
            session.agent_version = values.text(record.version)
        if record.slug and not (session.plan_hash or is_subagent):
            session.plan_hash = subject_hash(str(record.slug))
        if record.plan_content is not NULL:
            session.began_with_plan = True
        return session

    def _assistant(self, record: Line, message: Message, session_id: str, moment: datetime, line: bytes) -> None:
        call_id = message.id or record.request_id or record.uuid or f"{session_id}:{record.timestamp}"
        self.state.cwd, self.state.branch = record.cwd, record.git_branch or None
        self.meter.first_call_at, self.meter.is_awaiting_response = self.meter.first_call_at or moment, False
        if message.usage:
            self.calls.add_response(record, message, session_id, call_id, moment, line)
        else:
            self._unknown(record, line)
        for block in message.content if isinstance(message.content, list) else ():
            if block.type == "tool_use" and block.id:
                call = ToolCall(
                    session_id=session_id,
                    tool_call_id=f"{call_id}:{block.id}",
                    called_at=moment,
                    tool=block.name or "unknown",
                    model_call_id=call_id,
                    is_sidechain=bool(record.is_sidechain),
                )
                is_decoded = call.tool in tools.USUAL_NAMES.shell or len(block.input) < _DECODED_ARGUMENT_BYTES
                arguments = _value(block.input) if is_decoded else block.input
                tools.begin(self.pending, self.rows, block.id, call, arguments, folder=record.cwd)
                if call.tool == "WebSearch":
                    self.calls.await_search(block.id, message.model)

    def _user(self, record: Line, message: Message, session: Session, moment: datetime) -> None:
        content = message.content
        self.calls.note_user_line(session.session_id)
        has_result = False
        was_interrupted = isinstance(content, str) and content.startswith(_INTERRUPTION.decode())
        for block in content if isinstance(content, list) else ():
            if block.tool_use_id:
                has_result = True
                if block.tool_use_id in self.state.models:
                    self.calls.add_search_fee(record, block.tool_use_id, session.session_id, moment)
                output = partial(_text, block.content)
                outcome = "ok" if not block.is_error else "refused" if output().startswith(_REFUSAL) else "failed"
                chars = _result_chars(block.content)
                tools.finish(self.pending, self.rows, block.tool_use_id, outcome, output, moment, chars=chars)
            elif memoryview(block.text)[1 : 1 + len(_INTERRUPTION)] == _INTERRUPTION:
                was_interrupted = True
        if was_interrupted:
            session.status = "interrupted"
            self.rows.session_events.append(
                SessionEvent(session_id=session.session_id, happened_at=moment, kind="interrupt")
            )
        elif isinstance(content, str) and content.startswith("<bash-"):
            self._user_shell(content, record.uuid or str(record.timestamp), session.session_id, moment)
        elif not (has_result or session.parent_session_id) and _is_prompt(record, message):
            prompt = content if isinstance(content, str) else "".join(_text(block.text) for block in content or ())
            tools.add_turn(self.rows, session.session_id, moment, prompt)

    def _user_shell(self, text: str, line_id: str, session_id: str, moment: datetime) -> None:
        """Read the commits of a command that the user ran with `!`. It is no tool call, and has no exit status."""
        plain = html.unescape(_SHELL_TAG.sub("\n", text))
        entry = self.pending.pop(_USER_SHELL, None)
        if text.startswith("<bash-input>"):
            call = ToolCall(session_id=session_id, tool_call_id=line_id, called_at=moment, tool="Bash")
            if (entry := tools.describe(call, {"command": plain})).commits:
                self.pending[_USER_SHELL] = entry
        elif entry:
            tools.add_commits(entry, self.rows, plain, "<bash-stderr></bash-stderr>" in text, moment)


def _is_prompt(record: Line, message: Message) -> bool:
    content = message.content
    if not content or record.is_meta or record.is_compact_summary or record.is_sidechain:
        return False
    if isinstance(content, str):
        return not _NOT_A_PROMPT.match(content)
    return not _NOT_A_PROMPT.match(_text(content[0].text))


def _result_chars(content: Raw) -> int:
    """Return the size of a result as it is written, which needs no decoding. An image counts for what it costs."""
    is_long_list = len(content) > _IMAGE_CHARS and bytes(memoryview(content)[:1]) == b"["
    if is_long_list and isinstance(blocks := _value(content), list):
        images = sum(isinstance(block, dict) and block.get("type") == "image" for block in blocks)
        if images:
            return len(lines.joined_text(blocks)) + images * _IMAGE_CHARS
    return len(content)


def _value(raw: Raw) -> Any:
    try:
        return msgspec.json.decode(raw)
    except ValueError:
        return raw


def _text(content: Raw) -> str:
    value = _value(content)
    if isinstance(value, list):
        return lines.joined_text(value)
    return value if isinstance(value, str) else ""


def find(path: Path) -> Iterable[str]:
    if path.is_file():
        return [str(path)]
    if (path / "projects").is_dir() or "projects" in (path.name, path.parent.name):
        folder = path / "projects" if (path / "projects").is_dir() else path
        return walk(folder, (".jsonl", _SIDE_CALLS_SUFFIX)) + claude_code_limits.sample_files(path)
    raise SourceError(f"{path} holds no projects folder. Give the folder that does, usually ~/.claude.")


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    claude_code_forks.forget_files()
    samples = {path: signature for path, signature in changed.items() if path.endswith(SAMPLE_FILES)}
    transcripts = {path: signature for path, signature in changed.items() if path not in samples}
    appended.read_files(TranscriptParser, transcripts, cursors, sink)
    appended.read_files(claude_code_limits.SampleParser, samples, cursors, sink)
