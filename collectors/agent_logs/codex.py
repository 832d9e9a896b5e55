"""Reads Codex's rollout files, one for each thread. `codex_usage` counts the model calls, and `codex_tools` the tools."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from collectors.agent_logs.codex_limits import LimitReader, LimitState
from collectors.agent_logs.codex_records import NULL, UUID_LENGTH, Item, Line, Payload, Thread, Usage, get_nested
from collectors.agent_logs.codex_results import ITEM_TOOLS
from collectors.agent_logs.codex_titles import INDEX, IndexParser
from collectors.agent_logs.codex_tools import ToolReader, ToolState
from collectors.agent_logs.codex_usage import UsageCounter, is_readable
from collectors.agent_logs.parsing import appended, fields, lines, tools, unknown_usage
from collectors.agent_logs.parsing.increments import FileCursor, Sink
from collectors.agent_logs.parsing.rows import OwnTotal, Rows, Session, SessionEvent
from collectors.common import jsonl, values
from collectors.common.folders import matching, walk
from collectors.common.jsonl import BadLine
from collectors.common.reading import SourceError

PARSER_VERSION = 5

# A fork may begin with its parent's history, written at once under new times. Models seldom answer this fast.
_REPLAY_START = timedelta(seconds=1)
_REPLAY_GAP = timedelta(milliseconds=100)
_UUID_7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")
_TIER_NAMES = {"fast": "priority", "default": None, "auto": None, "standard": None}
# Whatever lies below these keys is a tool's own data, or repeats usage that is counted elsewhere.
_NOT_USAGE = ("result", "arguments", "invocation", "output", "goal", "latest_token_usage_record")
# Most bytes are in lines of these kinds. They hold prompts, replies and copies of other lines.
_TEXT_KINDS = {
    *("message", "reasoning", "user_message", "agent_message", "agent_reasoning", "additional_tools"),
    *("session_meta", "turn_context", "world_state", "compacted"),
}
_SETTINGS_KINDS = {"turn_context", "task_started", "thread_settings_applied"}


class _State(Struct):
    session: Session | None = None
    replaying_until: datetime | None = None
    first_own_ordinal: int | None = None
    prompted_turn: str | None = None
    thread: Thread = field(default_factory=Thread)
    usage: UsageCounter = field(default_factory=UsageCounter)
    limits: LimitState = field(default_factory=LimitState)
    tools: ToolState = field(default_factory=ToolState)


_NO_PAYLOAD = Payload()
_LINE = msgspec.json.Decoder(Line, strict=False)
_USAGE = msgspec.json.Decoder(Usage | None, strict=False)


class RolloutParser:
    def __init__(self, path: str, state: Any) -> None:
        self.file_session = (values.text(Path(path).name.partition(".")[0]) or "")[-UUID_LENGTH:]
        self.state = msgspec.convert(state or {}, _State)
        self.thread, self.usage = self.state.thread, self.state.usage
        self.tools = ToolReader(self.state.tools, self.thread)
        self.limits = LimitReader(path, self.state.limits, self.thread)
        self.rows = self.tools.rows

    def feed(self, line: bytes) -> None:
        record: Line = lines.decode(_LINE, line)
        payload = record.payload if isinstance(record.payload, Payload) else _NO_PAYLOAD
        moment = values.timestamp(record.timestamp)
        if moment is None:
            if payload.info or record.type == "token_usage_record":
                raise BadLine("usage without a readable timestamp")
            return
        kind = payload.type if isinstance(payload.type, str) else record.type
        session = self.state.session or self._begin(payload if kind == "session_meta" else _NO_PAYLOAD, moment)
        session.last_at = max(moment, session.last_at or moment)
        if kind in _SETTINGS_KINDS:
            self._apply_settings(payload)
        is_replayed = self.usage.may_inherit and self._is_replayed(record, moment)
        if payload.rate_limits is not NULL:
            self.limits.add(payload, moment, is_copy=is_replayed)
        if is_replayed:
            if payload.info:
                self.usage.inherit(payload.info)
        elif kind == "user_message" or (isinstance(payload.item, Item) and payload.item.type == "UserMessage"):
            self._read_prompt(session, moment, line)
        elif kind not in _TEXT_KINDS or payload.usage is not NULL:
            is_usage = kind.startswith("token_")
            if self._read_usage(kind, payload, session, moment) if is_usage else self._read_tool(kind, payload, moment):
                return
            self._read_turn(kind, payload, session, moment)
            self.rows.unknown_usage += unknown_usage.in_line(line, session.session_id, moment, kind, _NOT_USAGE)

    def take(self) -> tuple[Rows, Any]:
        rows, session = self.tools.take(), self.state.session
        self.rows = self.tools.rows
        self.usage.store(rows)
        self.limits.store(rows)
        if session and session.last_at:
            rows.sessions = [msgspec.structs.replace(session)]
            if tokens := self.usage.own_tokens:
                rows.own_totals = [OwnTotal(session_id=session.session_id, counted_at=session.last_at, tokens=tokens)]
        return rows, self.state

    def _begin(self, meta: Payload, moment: datetime) -> Session:
        state, thread = self.state, self.thread
        spawner = values.text(get_nested(meta.source, "subagent", "thread_spawn", "parent_thread_id"))
        thread.session_id, thread.origin = values.text(meta.id) or self.file_session, values.text(meta.forked_from_id)
        thread.provider, thread.branch = values.text(meta.model_provider), values.text(get_nested(meta.git, "branch"))
        thread.start_in(meta.cwd)
        self.limits.begin(meta)
        state.replaying_until = moment + _REPLAY_START if thread.origin or spawner else None
        state.first_own_ordinal = values.whole_number(meta.subagent_history_start_ordinal)
        state.tools.logs_commands = meta.history_mode == "paginated"
        parent = spawner or values.text(meta.parent_thread_id)
        self.usage.may_inherit = bool(thread.origin or parent or meta.history_base or state.first_own_ordinal)
        state.session = Session(
            session_id=thread.session_id,
            parent_session_id=parent,
            cwd=thread.cwd,
            started_at=moment,
            agent_version=values.text(meta.cli_version),
            remote=fields.remote(get_nested(meta.git, "repository_url")),
        )
        return state.session

    def _is_replayed(self, record: Line, moment: datetime) -> bool:
        """Return whether the line was copied from the thread that this one was forked from."""
        state = self.state
        if state.first_own_ordinal is not None and isinstance(record.ordinal, int):
            return record.ordinal < state.first_own_ordinal
        if state.replaying_until:
            is_over = moment >= state.replaying_until or _is_newer(self.thread.turn_id, self.thread.session_id, moment)
            state.replaying_until = None if is_over else max(state.replaying_until, moment + _REPLAY_GAP)
        return state.replaying_until is not None

    def _apply_settings(self, payload: Payload) -> None:
        thread, settings = self.thread, payload.thread_settings
        thread.turn_id = values.text(payload.turn_id) or thread.turn_id
        thread.model = values.text(payload.model or get_nested(settings, "model")) or thread.model
        thread.provider = values.text(get_nested(settings, "model_provider_id")) or thread.provider
        thread.start_in(payload.cwd or get_nested(settings, "cwd"))
        if isinstance(settings, dict) or payload.service_tier:
            tier = values.word(payload.service_tier or get_nested(settings, "service_tier"))
            thread.service_tier = _TIER_NAMES.get(tier, tier) if tier else None

    def _read_usage(self, kind: str, payload: Payload, session: Session, moment: datetime) -> bool:
        """Count the line's usage. Return False if it has none in a shape that we know."""
        if kind == "token_count" and (info := payload.info):
            if not (is_readable(info.total_token_usage) or is_readable(info.last_token_usage)):
                return False
            if self.usage.add_event(self.rows, self.thread, info, moment):
                session.status = "ok"
            return True
        usage = _USAGE.decode(payload.usage) if kind == "token_usage_record" else None
        if usage is None or not is_readable(usage):
            return False
        if not self.usage.may_inherit or payload.thread_id in (None, session.session_id):
            self.usage.add_record(self.rows, self.thread, usage, payload, moment)
            session.status = "ok"
        return True

    def _read_tool(self, kind: str, payload: Payload, moment: datetime) -> bool:
        """Read the line if it is about a tool call, and return whether it is."""
        call_id, item = values.text(payload.call_id), payload.item
        if call_id and kind in ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call"):
            self.tools.begin(payload, call_id, moment)
        elif call_id and kind.endswith("_output"):
            self.tools.add_output(payload, call_id, moment)
        elif call_id and kind in ITEM_TOOLS:
            self.tools.add_item(payload, call_id, moment)
        elif kind == "item_completed" and isinstance(item, Item) and str(item.type) in ITEM_TOOLS:
            self.tools.add_item(item, values.text(item.id) or moment.isoformat(), moment)
        elif kind == "web_search_call":
            outcome = "failed" if payload.status == "failed" else "ok"
            search_id = values.text(payload.id) or f"search:{moment.isoformat()}"
            self.tools.add_search(search_id, payload.action, outcome, moment, is_item=False)
            # Opening a page, or finding text in it, has no fee.
            self.usage.web_searches += outcome == "ok" and get_nested(payload.action, "type") == "search"
        else:
            return False
        return True

    def _read_prompt(self, session: Session, moment: datetime, line: bytes) -> None:
        """Record a turn. A further prompt within it only steers it. Old versions have no turn ids."""
        if not session.parent_session_id and self.thread.turn_id != self.state.prompted_turn:
            payload = jsonl.parse_object(line).get("payload")
            said = get_nested(payload, "message") or get_nested(payload, "item", "content")
            tools.add_turn(self.rows, session.session_id, moment, str(said) if said else None)
        self.state.prompted_turn = self.thread.turn_id or None

    def _read_turn(self, kind: str, payload: Payload, session: Session, moment: datetime) -> None:
        if kind == "task_started":
            session.status = "ok"
        elif kind == "error" or (kind == "task_complete" and payload.error):
            session.status = "error"
        elif kind == "turn_aborted":
            session.status = "interrupted"
            self.usage.interrupt(self.thread, moment)
            if payload.reason in (None, "interrupted"):
                event = SessionEvent(session_id=session.session_id, happened_at=moment, kind="interrupt")
                self.rows.session_events.append(event)
        if kind in ("task_started", "task_complete", "turn_aborted"):
            self.tools.end_turn()


def _is_newer(turn_id: str, thread_id: str, moment: datetime) -> bool:
    """Return whether the turn has just begun, after the thread did. A version 7 UUID starts with its time."""
    turn, thread = _UUID_7.match(turn_id), _UUID_7.match(thread_id)
    if not turn or not thread:
        return False
    return turn[0] > thread[0] and abs(int(turn[1] + turn[2], 16) / 1000 - moment.timestamp()) < 60


def find(path: Path) -> Iterable[str]:
    if path.is_file():
        return [str(path)]
    folders = (
        [str(path)] if path.name == "sessions" else [*matching(path, "sessions"), *matching(path, "archived_sessions")]
    )
    if not folders:
        raise SourceError(f"{path} holds no sessions folder. Give the folder that does, usually ~/.codex.")
    index = [str(path / INDEX)] if (path / INDEX).is_file() else []
    return [file for folder in folders for file in walk(folder, (".jsonl", ".jsonl.zst"))] + index


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    indexes = {path: signature for path, signature in changed.items() if path.endswith(INDEX)}
    appended.read_files(RolloutParser, {path: changed[path] for path in changed if path not in indexes}, cursors, sink)
    appended.read_files(IndexParser, indexes, cursors, sink)
