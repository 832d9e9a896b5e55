"""Reads Amp's threads, which are one document each. Older ones repeat their usage in a ledger."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Raw, Struct, field

from collectors.agent_logs.parsing import lines, tools, unknown_usage
from collectors.agent_logs.parsing.fields import Count, nested, remote, time_of
from collectors.agent_logs.parsing.increments import FileCursor, Sink, read_document, read_each
from collectors.agent_logs.parsing.rows import ModelCall, Rows, Session, SessionEvent, ToolCall, UnknownUsage
from collectors.agent_logs.parsing.titles import title_rows
from collectors.common import values
from collectors.common.folders import walk
from collectors.common.jsonl import BadLine
from collectors.common.reading import Problems, SourceError

PARSER_VERSION = 2

_TOOLS = tools.ToolNames(
    shell={"Bash", "shell_command"},
    edit={"edit_file", "create_file", "apply_patch", "undo_edit", "delete_file", "format_file"},
    poll={"shell_command_status", "wait_for_threads"},
)
_OUTCOMES = {"done": "ok", "error": "failed", "rejected-by-user": "refused", "cancelled": "refused"}
_STATUSES = {"error": "error", "cancelled": "interrupted"}


class _Usage(Struct, rename="camel", gc=False):
    model: Any = None
    timestamp: Any = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    total_input_tokens: Count | None = None


class _Block(Struct, gc=False):
    type: Any = None
    id: Any = None
    name: Any = None
    input: Any = None
    run: Any = None
    tool_use_id: Any = field(default=None, name="toolUseID")


class _Message(Struct, rename="camel", gc=False):
    role: Any = None
    message_id: Any = None
    model: Any = None
    timestamp: Any = None
    meta: Any = None
    state: Any = None
    usage: _Usage | None = None
    content: list[_Block] | str | None = None


class _Tokens(Struct, gc=False):
    input: Count
    output: Count


class _Event(Struct, rename="camel", gc=False):
    id: Any = None
    timestamp: Any = None
    model: Any = None
    tokens: _Tokens | None = None
    to_message_id: Any = None


class _Ledger(Struct):
    events: list[Raw] = []


class _Thread(Struct, rename="camel"):
    messages: list[Raw]
    id: Any = None
    title: Any = None
    created: Any = None
    env: Any = None
    usage_ledger: _Ledger | None = None


_THREAD = msgspec.json.Decoder(_Thread)
_MESSAGE = msgspec.json.Decoder(_Message, strict=False)
_EVENT = msgspec.json.Decoder(_Event, strict=False)


class _ThreadParser:
    def __init__(self, path: str, thread: _Thread) -> None:
        self.label, self.thread, self.rows, self.problems = values.text(path) or "", thread, Rows(), Problems()
        self.pending: dict[str, tools.Pending] = {}
        # The ledger's events that no message has taken yet, by the message that they name.
        self.events: dict[str | None, list[_Event]] = defaultdict(list)
        start = nested(thread.env, "initial")
        trees = nested(start, "trees")
        tree = trees[0] if isinstance(trees, list) and trees else None
        self.branch = _without("refs/heads/", nested(tree, "repository", "ref"))
        self.model = _tagged_model(nested(start, "tags"))
        self.created = self.moment = time_of(thread.created)
        self.session = Session(
            session_id=values.text(thread.id) or Path(self.label).stem,
            cwd=values.text(unquote(_without("file://", nested(tree, "uri")) or "")),
            started_at=self.created,
            agent_version=values.text(nested(start, "platform", "clientVersion")),
            remote=remote(nested(tree, "repository", "url")),
        )

    def parse(self) -> None:
        ledger = self.thread.usage_ledger or _Ledger()
        for name, records, feed in (
            ("usageLedger", ledger.events, self._event),
            ("messages", self.thread.messages, self._message),
        ):
            for index, record in enumerate(records):
                try:
                    feed(bytes(record), index)
                except BadLine as error:
                    self.problems.skip(f"{self.label}: {name}", index + 1, str(error))
        self._add_other_events()
        self.rows.sessions.append(self.session)
        self.rows.titles += title_rows(self.session.session_id, self.thread.title)

    def _event(self, record: bytes, index: int) -> None:
        event: _Event = lines.decode(_EVENT, record)
        event.id = values.text(event.id) or index
        if event.tokens:
            self.events[values.text(event.to_message_id)].append(event)
        elif moment := time_of(event.timestamp) or self.created:
            self._look_for_usage(record, "usageLedger", moment)

    def _message(self, record: bytes, index: int) -> None:
        message: _Message = lines.decode(_MESSAGE, record)
        number, usage = values.text(message.message_id) or str(index), message.usage or _Usage()
        event = self._take_event(number, usage) if message.role == "assistant" else _Event()
        times = (usage.timestamp, event.timestamp, message.timestamp, nested(message.meta, "sentAt"))
        moment = self.moment = next(filter(None, map(time_of, times)), self.moment)
        if moment is None:
            raise BadLine("no readable time")
        if self._is_inherited(moment):
            return
        self.session.started_at = self.session.started_at or moment
        self.session.last_at = max(moment, self.session.last_at or moment)
        self.model = values.text(usage.model or event.model or message.model) or self.model
        if event.tokens or usage.input_tokens is not None or usage.output_tokens is not None:
            self._add_call(number, moment, usage, event)
        else:
            self._look_for_usage(record, values.text(message.role) or "message", moment)
        if message.role == "assistant":
            self._set_status(values.text(nested(message.state, "type")), moment)
        blocks = message.content if isinstance(message.content, list) else []
        if message.role == "user" and message.content and all(block.type != "tool_result" for block in blocks):
            tools.add_turn(self.rows, self.session.session_id, moment)
        for block in blocks:
            self._block(block, number, moment)

    def _take_event(self, number: str, usage: _Usage) -> _Event:
        """Return the ledger's copy of a message's call, or an empty event. Some events name no message."""
        for events in (self.events[number], self.events[None]):
            for event in events:
                if event.tokens and (event.tokens.input, event.tokens.output) == (
                    usage.input_tokens,
                    usage.output_tokens,
                ):
                    events.remove(event)
                    return event
        return self.events[number].pop(0) if self.events[number] else _Event()

    def _add_other_events(self) -> None:
        """Add the calls that only the ledger has, such as those of messages that an edit has removed."""
        taken = {call.call_id for call in self.rows.model_calls}
        for number, events in self.events.items():
            for event in events:
                moment = time_of(event.timestamp) or self.moment
                if moment and not self._is_inherited(moment):
                    # A removed message may be stored already, under its number.
                    key = number if number and self._id(number) not in taken else f"event-{event.id}"
                    taken.add(self._id(key))
                    self.model = values.text(event.model) or self.model
                    self._add_call(key, moment, _Usage(), event)

    def _add_call(self, key: str, moment: datetime, usage: _Usage, event: _Event) -> None:
        billed = event.tokens or _Tokens(0, 0)
        call = ModelCall(
            session_id=self.session.session_id,
            call_id=self._id(key),
            called_at=moment,
            model=self.model,
            input_tokens=usage.input_tokens or billed.input,
            output_tokens=usage.output_tokens or billed.output,
            cache_read_tokens=usage.cache_read_input_tokens or 0,
            cache_write_tokens=usage.cache_creation_input_tokens or 0,
            cwd=self.session.cwd,
            branch=self.branch,
        )
        self.rows.model_calls.append(call)
        gap = (usage.total_input_tokens or 0) - call.input_tokens - call.cache_read_tokens - call.cache_write_tokens
        if gap > 0:
            self.rows.unknown_usage.append(
                UnknownUsage(
                    session_id=call.session_id, record_id=key, seen_at=moment, shape="totalInputTokens", tokens=gap
                )
            )

    def _set_status(self, state: str | None, moment: datetime) -> None:
        self.session.status = _STATUSES.get(state or "", "ok")
        if state == "cancelled":
            self.rows.session_events.append(
                SessionEvent(session_id=self.session.session_id, happened_at=moment, kind="interrupt")
            )

    def _block(self, block: _Block, number: str, moment: datetime) -> None:
        if block.type == "tool_use" and (key := values.text(block.id)):
            call = ToolCall(
                session_id=self.session.session_id,
                tool_call_id=self._id(f"{number}:{key}"),
                called_at=moment,
                tool=values.text(block.name) or "unknown",
                model_call_id=self._id(number),
            )
            tools.begin(self.pending, self.rows, key, call, block.input, _TOOLS, folder=self.session.cwd)
        elif block.type == "tool_result" and (outcome := _OUTCOMES.get(str(nested(block.run, "status")))):
            # A command that failed is `done` too.
            result = block.run.get("result")
            outcome = "failed" if outcome == "ok" and nested(result, "exitCode") else outcome
            # A result has no time of its own.
            tools.finish(self.pending, self.rows, str(block.tool_use_id), outcome, partial(_output, result), None)

    def _is_inherited(self, moment: datetime) -> bool:
        """Return whether a record is older than its thread, as are those that a fork has copied."""
        return self.created is not None and moment < self.created

    def _look_for_usage(self, record: bytes, kind: str, moment: datetime) -> None:
        self.rows.unknown_usage += unknown_usage.in_line(record, self.session.session_id, moment, kind, ("content",))

    def _id(self, key: str) -> str:
        return f"{self.session.session_id}:{key}"


def _without(prefix: str, value: object) -> str | None:
    """Return what follows the prefix, or None if the value does not begin with it."""
    text = values.text(value) or ""
    return text.removeprefix(prefix) if text.startswith(prefix) else None


def _tagged_model(tags: object) -> str | None:
    return next(filter(None, (_without("model:", tag) for tag in tags)), None) if isinstance(tags, list) else None


def _output(result: Any) -> str:
    return str(result["output"] if nested(result, "output") else result or "")


def find(path: Path) -> Iterable[str]:
    if path.is_file():
        return [str(path)]
    folder = path if path.name == "threads" else path / "threads"
    if not folder.is_dir():
        raise SourceError(f"{path} holds no threads folder. Give the folder that does, usually ~/.local/share/amp.")
    return walk(folder, (".json",))


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    def read_thread(path: str, signature: str) -> None:
        if parser := read_document(path, signature, _parse):
            sink.add(parser.rows.batches(), FileCursor.of(path, signature, parser.problems))

    read_each(changed, sink, read_thread)


def _parse(path: str, content: bytes) -> _ThreadParser:
    parser = _ThreadParser(path, lines.decode(_THREAD, content))
    parser.parse()
    return parser
