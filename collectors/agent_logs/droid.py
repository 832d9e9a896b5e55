"""Reads Factory Droid's sessions. A transcript has the tool calls, and the settings file beside it the lifetime totals."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from collectors.agent_logs import droid_forks
from collectors.agent_logs.parsing import appended, lines, tools, unknown_usage
from collectors.agent_logs.parsing.fields import Count, model_name, nested, time_of
from collectors.agent_logs.parsing.increments import FileCursor, Sink, read_document, read_each, size_in
from collectors.agent_logs.parsing.rows import Rows, RunningTotal, Session, ToolCall
from collectors.agent_logs.parsing.spreading import Reply, Tokens, spread
from collectors.agent_logs.parsing.titles import title_rows
from collectors.common import jsonl, limits, values
from collectors.common.folders import walk
from collectors.common.reading import Problems, SourceError

PARSER_VERSION = 3

_SETTINGS = ".settings.json"
_COPIES = ("inclusiveTokenUsage", "childInclusiveTokenUsageBySessionId", "lastCallTokenUsage")
_TOOLS = tools.ToolNames(shell={"Execute"}, edit={"Create", "Edit", "MultiEdit", "ApplyPatch"}, poll={"TaskOutput"})
_FAILURE = re.compile(r'Error: |\{"success": ?false')
_EXIT_CODE = re.compile(r"\[Process exited with code (-?\d+)\]\s*$")
_REFUSAL = re.compile(r"(?:Error: )?Tool execution (?:was )?cancelled")
_NOT_A_PROMPT = ("<system-", "Request cancelled by user", "Request interrupted by user")
_TURN_STATUSES = {"error": "error", "cancelled": "interrupted"}
_ALIAS_WORDS = re.compile(r"\[[^\]]*\]|\([^)]*\)|\bbyok\b")
# A custom model's id ends with its place in the user's list. Older ids do not, so a version must survive.
_ALIAS_NUMBER = re.compile(r"(?!claude-[a-z]+-\d-[1-9]$)(.*\d.*)-\d{1,2}")


class _Block(Struct, gc=False):
    type: Any = None
    id: Any = None
    name: Any = None
    input: Any = None
    tool_use_id: Any = None
    content: Any = None
    is_error: Any = None
    text: Any = None


class _Message(Struct, gc=False):
    role: Any = None
    visibility: Any = None
    content: list[_Block] | str | None = None


class _Line(Struct, rename="camel", gc=False):
    type: Any = None
    id: Any = None
    timestamp: Any = None
    cwd: Any = None
    # Its `title` is the start of the first prompt, and is not read.
    session_title: Any = None
    calling_session_id: Any = None
    parent: Any = None
    reason: Any = None
    message: _Message | str | None = None


class _State(Struct):
    session: Session | None = None
    copied_until: datetime | None = None
    pending: dict[str, tools.Pending] = field(default_factory=dict)


class _Usage(Struct, rename="camel"):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_creation_tokens: Count | None = None
    thinking_tokens: Count | None = None


class _Settings(Struct, rename="camel"):
    model: Any = None
    # `inclusiveTokenUsage` adds the subagents, which have files of their own.
    token_usage: _Usage | None = None


class _Counted(Struct):
    """The totals at the last read of a settings file, and how many replies its transcript had then."""

    tokens: Tokens = field(default_factory=Tokens)
    replies: int = 0
    # What a fork has taken from its origin. It is kept, as the origin may go on or be deleted.
    inherited: Tokens = field(default_factory=Tokens)
    copied_until: datetime | None = None


_LINE = msgspec.json.Decoder(_Line, strict=False)
_SETTINGS_FILE = msgspec.json.Decoder(_Settings, strict=False)


class TranscriptParser:
    def __init__(self, path: str, state: Any) -> None:
        self.file, self.file_session = Path(path), _session_id(path)
        self.state = msgspec.convert(state or {}, _State)
        self.rows = Rows()

    def feed(self, line: bytes) -> None:
        record: _Line = lines.decode(_LINE, line)
        if self.state.session is None:
            start = record if record.type == "session_start" else _Line()
            self.state.session = Session(
                session_id=values.text(start.id) or self.file_session,
                parent_session_id=values.text(start.calling_session_id),
                cwd=values.text(start.cwd),
            )
            self.rows.titles += title_rows(self.state.session.session_id, start.session_title)
            self.state.copied_until = droid_forks.copied_until(
                self.file, droid_forks.origin_of(self.file, start.parent)
            )
        session, moment = self.state.session, time_of(record.timestamp)
        if record.type == "agent_turn_outcome":
            session.status = _TURN_STATUSES.get(str(record.reason), "ok")
        if moment is None or (self.state.copied_until and moment <= self.state.copied_until):
            return
        session.started_at = min(moment, session.started_at or moment)
        session.last_at = max(moment, session.last_at or moment)
        key = values.text(record.id) or f"{session.session_id}:{moment.isoformat()}"
        self.rows.unknown_usage += unknown_usage.in_line(
            line, session.session_id, moment, str(record.type), ("content",)
        )
        if isinstance(message := record.message, _Message):
            session.status = "ok" if message.role == "assistant" else session.status
            if not session.parent_session_id and _is_prompt(message):
                tools.add_turn(self.rows, session.session_id, moment)
            for block in message.content if isinstance(message.content, list) else ():
                self._block(block, session, key, moment)

    def take(self) -> tuple[Rows, Any]:
        rows, self.rows = self.rows, Rows()
        rows.sessions = [msgspec.structs.replace(self.state.session)] if self.state.session else []
        return rows, self.state

    def _block(self, block: _Block, session: Session, message_id: str, moment: datetime) -> None:
        if block.type == "tool_use" and (key := values.text(block.id)):
            call = ToolCall(
                session_id=session.session_id,
                tool_call_id=f"{message_id}:{key}",
                called_at=moment,
                tool=values.text(block.name) or "unknown",
            )
            tools.begin(self.state.pending, self.rows, key, call, block.input, _TOOLS, folder=session.cwd)
        elif entry := self.state.pending.get(key := str(block.tool_use_id)):
            text = lines.joined_text(block.content) if isinstance(block.content, list) else str(block.content or "")
            tools.finish(
                self.state.pending, self.rows, key, _outcome(entry.call.tool, block, text), lambda: text, moment
            )


def _is_prompt(message: _Message) -> bool:
    """Return whether the user wrote it. Droid also adds tools' results, reminders and notices in the user's name."""
    if message.role != "user" or message.visibility in ("llm_only", "user_only"):
        return False
    blocks = message.content if isinstance(message.content, list) else [_Block(text=message.content)]
    texts = (block.text for block in blocks if isinstance(block.text, str))
    return not any(block.tool_use_id for block in blocks) and any(not text.startswith(_NOT_A_PROMPT) for text in texts)


def _outcome(tool: str, result: _Block, text: str) -> str:
    """Return how a tool call ended. Older versions say so only in the text."""
    if _REFUSAL.match(text):
        return "refused"
    if tool in _TOOLS.shell and (exit_code := _EXIT_CODE.search(text[-100:])):
        return "ok" if exit_code[1] == "0" else "failed"
    return "failed" if result.is_error or (result.is_error is None and _FAILURE.match(text)) else "ok"


def _parse_settings(path: str, content: bytes) -> tuple[_Settings, jsonl.Record]:
    return lines.decode(_SETTINGS_FILE, content), jsonl.parse_object(content)


def _read_totals(cursors: Mapping[str, FileCursor], sink: Sink, path: str, signature: str) -> None:
    record = read_document(path, signature, _parse_settings)
    if record is None:
        return
    settings, content = record
    earlier = msgspec.json.decode(cursors[path].state, type=_Counted) if path in cursors else _Counted()
    transcript = Path(path.removesuffix(_SETTINGS) + ".jsonl")
    session, origin, replies = _outline(transcript)
    now, replies = _own_part(_tokens(settings), replies, earlier, transcript, origin)
    rows = Rows()
    # The totals can grow after the reply was written, or have no transcript at all.
    times = replies[earlier.replies :] or replies[-1:] or [datetime.fromtimestamp(Path(path).stat().st_mtime, UTC)]
    if not any(_tokens(settings)):
        rows.unknown_usage += unknown_usage.in_record(
            content, session.session_id, times[-1], "settings", "settings", _COPIES
        )
    if now.tokens == earlier.tokens:
        now.replies = earlier.replies
    elif any(now.tokens):
        rows.sessions.append(session)
        total = RunningTotal(
            session_id=session.session_id,
            model=_model(settings.model),
            counted_at=times[-1],
            calls=now.replies or None,
            includes_all_models=True,
            **now.tokens._asdict(),
        )
        rows.running_totals = spread(total, now.tokens.beyond(earlier.tokens), [Reply(at, session.cwd) for at in times])
    sink.add(rows.batches(), FileCursor.of(path, signature, Problems(), now))


def _own_part(
    tokens: Tokens, replies: list[datetime], earlier: _Counted, transcript: Path, origin: Path | None
) -> tuple[_Counted, list[datetime]]:
    """Return the totals and the replies, without those that a fork has copied."""
    until, inherited = earlier.copied_until or droid_forks.copied_until(transcript, origin), earlier.inherited
    own = [at for at in replies if until is None or at > until]
    if origin and not any(earlier.tokens.plus(inherited)):
        inherited = droid_forks.inherited(tokens, _tokens_beside(origin), len(own), len(replies) - len(own))
    if any(inherited.beyond(tokens)):  # the counters have begun again
        inherited = Tokens()
    return _Counted(tokens.beyond(inherited), len(own), inherited, until), own


def _tokens_beside(transcript: Path) -> Tokens:
    path = transcript.with_suffix(_SETTINGS)
    with suppress(OSError, SourceError, jsonl.BadLine):  # its own read reports that
        return _tokens(lines.decode(_SETTINGS_FILE, limits.read_whole(path, limits.DOCUMENT_BYTES, "")))
    return Tokens()


def _tokens(settings: _Settings) -> Tokens:
    """Return the counts. Output includes thinking, unless it is too small to."""
    usage = settings.token_usage or _Usage()
    output, thinking = usage.output_tokens or 0, usage.thinking_tokens or 0
    output += thinking if thinking > output else 0
    return Tokens(usage.input_tokens or 0, output, usage.cache_read_tokens or 0, usage.cache_creation_tokens or 0)


def _outline(transcript: Path) -> tuple[Session, Path | None, list[datetime]]:
    """Return a transcript's session, the transcript that it was forked from, and the times of its replies."""
    session, origin, replies = Session(session_id=_session_id(str(transcript))), None, []
    for _, record in jsonl.read_file(transcript, str(transcript), Problems()) if transcript.exists() else ():
        if record.get("type") == "session_start":
            session.session_id = values.text(record.get("id")) or session.session_id
            session.cwd = values.text(record.get("cwd"))
            origin = droid_forks.origin_of(transcript, record.get("parent"))
        elif nested(record, "message", "role") == "assistant" and (moment := time_of(record.get("timestamp"))):
            replies.append(moment)
    return session, origin, sorted(replies)


def _model(value: object) -> str | None:
    """Return the model behind an id: `gpt-5-mini` for `custom:BYOK-GPT-5-MINI-0`. A label that names none is kept."""
    name = values.text(value) or ""
    if name.startswith("custom:"):
        label = name.removeprefix("custom:").lower()[:200]
        numbered = _ALIAS_NUMBER.fullmatch(label)
        label = re.sub(r"[-\s]+", "-", _ALIAS_WORDS.sub("", numbered[1] if numbered else label)).strip("-")
        name = label if label.startswith(("claude-", "gpt-", "gemini-")) else name
    return model_name(name)


def _session_id(path: str) -> str:
    return values.text(Path(path).name.partition(".")[0]) or "unknown"


def find(path: Path) -> Iterable[str]:
    if path.is_file():
        stem = str(path).removesuffix(_SETTINGS).removesuffix(".jsonl")
        return [file for file in (stem + ".jsonl", stem + _SETTINGS) if Path(file).is_file()] or [str(path)]
    if (path / "sessions").is_dir() or "sessions" in (path.name, path.parent.name):
        return walk(path / "sessions" if (path / "sessions").is_dir() else path, (".jsonl", _SETTINGS))
    raise SourceError(f"{path} holds no sessions folder. Give the folder that does, usually ~/.factory.")


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    settings = {path: signature for path, signature in changed.items() if path.endswith(_SETTINGS)}
    transcripts = {path: signature for path, signature in changed.items() if path not in settings}
    # Droid begins every transcript with a line, so an empty one has lost its content.
    for path in [path for path, signature in transcripts.items() if not size_in(signature)]:
        problems = Problems()
        problems.skip(values.text(path) or "", 1, "the transcript is empty, so its replies and tool calls are unknown")
        sink.add([], FileCursor.of(path, transcripts.pop(path), problems))
    appended.read_files(TranscriptParser, transcripts, cursors, sink)
    read_each(settings, sink, partial(_read_totals, cursors, sink))
