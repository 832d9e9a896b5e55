"""Turns one message of OpenCode or Kilo into rows, whichever version stored it and wherever."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct, field

from collectors.agent_logs.parsing import lines, tools, unknown_usage
from collectors.agent_logs.parsing.fields import Count, cost, model_name, nested, time_of
from collectors.agent_logs.parsing.rows import ModelCall, Rows, Session, SessionEvent, Title, ToolCall, UnknownUsage
from collectors.agent_logs.parsing.titles import title_rows
from collectors.common import values
from collectors.common.jsonl import BadLine

_TOOLS = tools.ToolNames(shell={"bash", "shell"}, edit={"edit", "multiedit", "write", "patch", "apply_patch"})
_REFUSAL = re.compile(r"rejected permission|specified a rule which prevents|permission\.rejected|execution aborted")
_ABORTED = ("MessageAbortedError", "aborted")
# Before this version, `output` was the provider's own count. That includes reasoning, except for these models.
REASONING_APART_SINCE = (1, 3, 16)
_REASONING_ALWAYS_APART = re.compile(r"gemini|grok|claude")
_FIRST_KILO = (7, 0, 0)


class _Cache(Struct, gc=False):
    read: Count = 0
    write: Count = 0


class Tokens(Struct, gc=False):
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    cache: _Cache = field(default_factory=_Cache)
    total: Count | None = None

    def added(self) -> int:
        return self.input + self.output + self.reasoning + self.cache.read + self.cache.write


class Part(Struct, gc=False):
    type: Any = None
    state: Any = None
    tokens: Tokens | None = None
    cost: Any = None
    tool: Any = None
    synthetic: Any = None
    call_id: Any = field(default=None, name="callID")
    # Version 2 has these in place of `tool`, `callID` and `state.time`.
    name: Any = None
    id: Any = None
    time: Any = None


class Message(Struct, gc=False):
    id: Any = None
    session_id: Any = field(default=None, name="sessionID")
    role: Any = None
    time: Any = None
    path: Any = None
    error: Any = None
    tokens: Tokens | None = None
    cost: Any = None
    model_id: Any = field(default=None, name="modelID")
    provider_id: Any = field(default=None, name="providerID")
    # Version 2 has the model here, and its parts inside the message.
    model: Any = None
    content: list[Part] | str | None = None

    @property
    def is_unfinished(self) -> bool:
        return self.role == "assistant" and not nested(self.time, "completed")


MESSAGE = msgspec.json.Decoder(Message, strict=False)
PART = msgspec.json.Decoder(Part, strict=False)


def add_message(
    rows: Rows, session: Session, branch: str | None, message: Message, record: bytes, parts: Iterable[Part]
) -> None:
    """Add a message's model calls and tool calls. `record` is its JSON. Raises `BadLine` if it has no time."""
    created = time_of(nested(message.time, "created"))
    if created is None:
        raise BadLine("no readable time")
    if session.started_at and created < session.started_at:
        return  # a fork's copy, which has a new id and its old time
    if not (message.tokens and message.tokens.added()):
        rows.unknown_usage += unknown_usage.in_line(
            record, session.session_id, created, str(message.role), ("content",)
        )
    if message.role == "user" and not session.parent_session_id and _is_prompt(list(parts)):
        tools.add_turn(rows, session.session_id, created)
    if message.role != "assistant" and not message.tokens:
        return
    steps, moment, step_start = [], created, created
    for part in message.content if isinstance(message.content, list) and message.content else parts:
        if part.type == "tool":
            moment = max(moment, _add_tool_call(rows, session, message, part, step_start))
        elif part.type == "step-finish" and part.tokens and part.tokens.added():
            steps.append((part.tokens, part.cost, step_start))
            step_start = moment
    # A step repeats its message's tokens. But a message with several steps keeps only those of the last.
    if len(steps) < 2 and message.tokens and message.tokens.added():
        steps = [(message.tokens, message.cost, created)]
    for number, (tokens, cost_usd, called_at) in enumerate(steps):
        call = _call(session, message, tokens, called_at)
        call.call_id += f":{number}" if number else ""
        call.reported_cost_usd, call.branch = cost(cost_usd), branch
        rows.model_calls.append(call)
        if (gap := (tokens.total or 0) - tokens.added()) > 0:
            rows.unknown_usage.append(
                UnknownUsage(
                    session_id=call.session_id,
                    record_id=call.call_id,
                    seen_at=created,
                    shape="tokens.total",
                    tokens=gap,
                )
            )
    _add_status(rows, session, message, time_of(nested(message.time, "completed")) or moment)


def version_of(session: Session) -> tuple[int, ...]:
    """Return the version that began the session. A preview, or a version that is unknown, is taken for a late 1.x."""
    version = re.fullmatch(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", session.agent_version or "")
    numbers = tuple(map(int, version.groups())) if version else REASONING_APART_SINCE
    # Kilo has numbers of its own, and is built on OpenCode 1.
    return REASONING_APART_SINCE if numbers >= _FIRST_KILO else numbers


def _is_prompt(parts: list[Part]) -> bool:
    """Return False for a message that the program wrote in the user's name, as it does to compact and to go on."""
    return not parts or not all(part.synthetic or part.type == "compaction" for part in parts)


def _call(session: Session, message: Message, tokens: Tokens, moment: datetime) -> ModelCall:
    model = model_name(message.model_id or nested(message.model, "id"))
    return ModelCall(
        session_id=session.session_id,
        call_id=message.id,
        called_at=moment,
        model=model,
        provider=values.text(message.provider_id or nested(message.model, "providerID")),
        input_tokens=tokens.input,
        output_tokens=tokens.output + (0 if _output_has_reasoning(session, model, tokens) else tokens.reasoning),
        cache_read_tokens=tokens.cache.read,
        cache_write_tokens=tokens.cache.write,
        cwd=values.text(nested(message.path, "cwd")) or session.cwd,
    )


def _output_has_reasoning(session: Session, model: str | None, tokens: Tokens) -> bool:
    if not 0 < tokens.reasoning <= tokens.output:
        return False
    if tokens.total:
        return tokens.total == tokens.added() - tokens.reasoning
    return version_of(session) < REASONING_APART_SINCE and not _REASONING_ALWAYS_APART.search(model or "")


def _add_status(rows: Rows, session: Session, message: Message, moment: datetime) -> None:
    was_aborted = (nested(message.error, "name") or nested(message.error, "type")) in _ABORTED
    if was_aborted:
        rows.session_events.append(SessionEvent(session_id=session.session_id, happened_at=moment, kind="interrupt"))
    if session.last_at is None or moment >= session.last_at:
        session.last_at, session.status = moment, "interrupted" if was_aborted else "error" if message.error else "ok"


def _add_tool_call(rows: Rows, session: Session, message: Message, part: Part, earliest: datetime) -> datetime:
    """Add a tool call, unless the model is still writing its arguments. Return when it ended."""
    state, key = part.state, values.text(part.call_id or part.id)
    status = nested(state, "status")
    if key is None or status in (None, "pending", "streaming"):
        return earliest
    call = ToolCall(
        session_id=session.session_id,
        tool_call_id=f"{message.id}:{key}",
        called_at=max(earliest, time_of(nested(state, "time", "start") or nested(part.time, "created")) or earliest),
        tool=values.text(part.tool or part.name) or "unknown",
        model_call_id=message.id,
    )
    pending: dict[str, tools.Pending] = {}
    tools.begin(pending, rows, key, call, state.get("input"), _TOOLS, folder=session.cwd)
    ended_at = time_of(nested(state, "time", "end"))
    if status in ("completed", "error"):
        tools.finish(
            pending,
            rows,
            key,
            _outcome(call.tool, state),
            partial(_output, state),
            ended_at or time_of(nested(part.time, "completed")),
        )
    return ended_at or call.called_at


def _outcome(tool: str, state: dict[str, Any]) -> str:
    if state["status"] == "error":
        return "refused" if _REFUSAL.search(str(state.get("error"))[:300]) else "failed"
    # A command that failed is `completed` too, and one that was killed has an exit code of null.
    details = state.get("metadata")
    has_failed = tool in _TOOLS.shell and isinstance(details, dict) and details.get("exit", 0) != 0
    return "failed" if has_failed or tool == "invalid" else "ok"


def _output(state: dict[str, Any]) -> str:
    content = state.get("content")
    return lines.joined_text(content) if isinstance(content, list) else str(state.get("output") or "")


def titles_of(session: Session, title: object) -> list[Title]:
    """Return the row for a session's title, unless it is the placeholder that a session begins with."""
    is_placeholder = str(title).startswith(("New session - ", "Child session - "))
    return [] if is_placeholder else title_rows(session.session_id, title)
