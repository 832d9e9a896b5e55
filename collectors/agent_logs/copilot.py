"""Reads Copilot CLI's sessions.

Only the newest versions write each call's usage as an event. Older ones write at most its output tokens, and the rest
is in session-store.db, or else in the totals at shutdown.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from collectors.agent_logs import copilot_requests
from collectors.agent_logs.copilot_requests import DATABASE, PLACE_EVENTS, new_call, subagent_session
from collectors.agent_logs.copilot_totals import Counters, ModelMetrics, Usage
from collectors.agent_logs.parsing import appended, lines, tools, unknown_usage
from collectors.agent_logs.parsing.fields import Count, model_name, nested, remote, time_of
from collectors.agent_logs.parsing.increments import FileCursor, Sink, read_each
from collectors.agent_logs.parsing.rows import Rows, Session, SessionEvent, ToolCall, UnknownUsage
from collectors.agent_logs.parsing.spreading import Reply, Tokens
from collectors.common import values
from collectors.common.folders import matching
from collectors.common.jsonl import BadLine
from collectors.common.reading import SourceError

PARSER_VERSION = 3

_TOOLS = tools.ToolNames(
    shell={"bash", "powershell"},
    edit={"create", "edit", "str_replace", "apply_patch"},
    poll={"read_bash", "read_powershell", "read_agent"},
)
# A command that failed is a `success` too, and ends with a line such as "<exited with exit code 1>".
_EXIT_CODE = re.compile(r"with exit code (-?\d+)>\s*$")
_STATUS_AFTER = {"assistant.message": "ok", "abort": "interrupted", "session.error": "error"}
# These trace a call that is counted from another event, such as a compaction's.
_TRACES = ("model.model_call_success", "model.message", "model.messages_snapshot")
NO_INPUT = "replies whose input was not recorded"
# The cursor keeps the times of this many such replies, and beyond them one an hour.
_MAX_UNCOUNTED = 1000


class _Call(Usage, gc=False):
    model: Any = None
    parent_tool_call_id: Any = None
    copilot_usage: Any = None
    # The names of older versions.
    input: Count = 0
    output: Count = 0
    cached_input: Count = 0

    def tokens(self) -> Tokens:
        return Usage(self.input, self.output, self.cached_input).tokens() if self.input else Usage.tokens(self)


class _Data(Struct, rename="camel", gc=False):
    session_id: Any = None
    copilot_version: Any = None
    context: Any = None
    cwd: Any = None
    branch: Any = None
    model: Any = None
    selected_model: Any = None
    new_model: Any = None
    output_tokens: Count | None = None
    parent_tool_call_id: Any = None
    tool_call_id: Any = None
    tool_name: Any = None
    arguments: Any = None
    success: Any = None
    result: Any = None
    error: Any = None
    model_metrics: dict[str, ModelMetrics] | None = None
    compaction_tokens_used: _Call | None = None
    usage: _Call | None = None
    shell_execution: Any = None
    source: Any = None

    def subagent(self) -> str | None:
        """Return the id of the tool call that started the subagent whose event this is."""
        return values.text(self.parent_tool_call_id or (self.usage and self.usage.parent_tool_call_id))


class _Line(Struct, rename="camel", gc=False):
    type: str = ""
    id: Any = None
    timestamp: Any = None
    agent_id: Any = None
    data: _Data | None = None


class _State(Struct):
    session: Session | None = None
    model: str | None = None
    cwd: str | None = None
    branch: str | None = None
    counters: dict[str, Counters] = field(default_factory=dict)
    # The session's calls by their output tokens: see `new_call`.
    seen: dict[int, int] = field(default_factory=dict)
    # When the current run of the program replied, until a shutdown counts its input.
    uncounted_at: list[datetime] = field(default_factory=list)
    has_usage_events: bool = False
    is_fork: bool = False
    pending: dict[str, tools.Pending] = field(default_factory=dict)


_LINE = msgspec.json.Decoder(_Line, strict=False)


class EventParser:
    def __init__(self, path: str, state: Any) -> None:
        file = Path(path)
        folder = file.parent if file.name == "events.jsonl" else file.with_suffix("")
        self.file_session, self.database = values.text(folder.name) or "unknown", folder.parent.parent / DATABASE
        self.state = msgspec.convert(state or {}, _State, str_keys=True)
        self.seen = Counter(self.state.seen)
        self.rows = Rows()
        self.subagents: dict[str, Session] = {}

    def feed(self, line: bytes) -> None:
        record: _Line = lines.decode(_LINE, line)
        kind, data, moment = record.type, record.data or _Data(), time_of(record.timestamp)
        if moment is None:
            if unknown_usage.may_hold_usage(line):
                raise BadLine("usage without a readable timestamp")
            return
        if self.state.session and moment < (self.state.session.started_at or moment):
            self._inherit(data)
            return
        session = self._session(record, data, moment)
        session.status = _STATUS_AFTER.get(kind, session.status)
        if kind in PLACE_EVENTS:
            self._move(kind, data, moment)
        if not record.agent_id:
            self.state.model = model_name(data.new_model or data.selected_model) or self.state.model
        if kind == "assistant.message":
            self._reply(data, moment)
        elif kind == "session.usage_record" and data.usage and any(data.usage.tokens()):
            self.state.has_usage_events = True
            self._add_call(data.usage, data, moment)
        elif (used := data.compaction_tokens_used) and any(used.tokens()):
            self._counters(self._add_call(used, data, moment)).add_compaction(used.tokens())
        elif kind.startswith("tool.execution_"):
            self._tool(record, data, session, moment)
        elif kind == "user.message":
            # Skills and reminders are added in the user's name, with their source.
            if not (record.agent_id or session.parent_session_id) and data.source in (None, "user"):
                tools.add_turn(self.rows, session.session_id, moment)
        elif kind == "abort":
            self.rows.session_events.append(
                SessionEvent(session_id=session.session_id, happened_at=moment, kind="interrupt")
            )
        elif kind == "session.shutdown" and any(any(one.usage.tokens()) for one in (data.model_metrics or {}).values()):
            self._shut_down(data.model_metrics or {}, moment)
        elif kind not in _TRACES:
            self.rows.unknown_usage += unknown_usage.in_line(line, session.session_id, moment, kind)

    def take(self) -> tuple[Rows, Any]:
        self._note_uncounted()
        rows, self.rows = self.rows, Rows()
        rows.sessions = [msgspec.structs.replace(one) for one in (self.state.session, *self.subagents.values()) if one]
        self.state.seen = dict(self.seen)
        return rows, self.state

    @property
    def session_id(self) -> str:
        return self.state.session.session_id if self.state.session else self.file_session

    def _session(self, record: _Line, data: _Data, moment: datetime) -> Session:
        """Return the session of an event. A subagent's events are in the file of its caller."""
        if self.state.session is None:
            start = data if record.type == "session.start" else _Data()
            self.state.session = Session(
                session_id=values.text(start.session_id) or self.file_session,
                started_at=moment,
                agent_version=values.text(start.copilot_version),
            )
        session = self.state.session
        if subagent := data.subagent():
            name = subagent_session(self.session_id, subagent)
            session = self.subagents.setdefault(
                name,
                msgspec.structs.replace(
                    session,
                    session_id=name,
                    parent_session_id=self.session_id,
                    started_at=moment,
                    last_at=None,
                    status=None,
                ),
            )
        session.last_at = max(moment, session.last_at or moment)
        return session

    def _inherit(self, data: _Data) -> None:
        """Note an event that a fork has copied, which keeps its time. The fork's counters go on from its origin's."""
        self.state.is_fork = True
        for name, metrics in (data.model_metrics or {}).items():
            counters = self._counters(model_name(name))
            counters.stated, counters.stated_calls = metrics.usage.tokens(), metrics.requests.count

    def _move(self, kind: str, data: _Data, moment: datetime) -> None:
        state = self.state
        if place := copilot_requests.place_of(data.context or {"cwd": data.cwd, "branch": data.branch}, moment):
            state.cwd, state.branch = place.cwd, place.branch
        if state.session:
            state.session.cwd = state.session.cwd or state.cwd
            state.session.remote = state.session.remote or _remote(data.context)
        if kind == "session.resume":
            # The counters of a run that had no shutdown are lost.
            self._end_run(is_counted=False)

    def _reply(self, data: _Data, moment: datetime) -> None:
        state, subagent = self.state, data.subagent()
        model, reply = model_name(data.model) or state.model, Reply(moment, state.cwd, state.branch)
        state.model = state.model if subagent else model
        if state.has_usage_events:
            return
        if len(state.uncounted_at) < _MAX_UNCOUNTED or moment - state.uncounted_at[-1] >= timedelta(hours=1):
            state.uncounted_at.append(moment)
        self._counters(model).add_reply(reply, data.output_tokens or 0)
        if data.output_tokens:
            tokens = Tokens(output_tokens=data.output_tokens)
            call = new_call(self.session_id, subagent, reply, model, tokens, self.seen)
            call.is_approximate = True  # until its row brings the input
            self.rows.model_calls.append(call)

    def _add_call(self, used: _Call, data: _Data, moment: datetime) -> str | None:
        """Add a call whose usage is recorded whole, and return its model."""
        model, place = model_name(used.model) or self.state.model, Reply(moment, self.state.cwd, self.state.branch)
        call = new_call(self.session_id, data.subagent(), place, model, used.tokens(), self.seen)
        call.reported_cost_usd = copilot_requests.usd(nested(used.copilot_usage, "totalNanoAiu"))
        self.rows.model_calls.append(call)
        return model

    def _shut_down(self, by_model: dict[str, ModelMetrics], moment: datetime) -> None:
        end = Reply(moment, self.state.cwd, self.state.branch)
        counted = [(self._counters(model_name(name)), model_name(name), metrics) for name, metrics in by_model.items()]
        # A fork's counters may hold more of its origin than the copied events show, so they are the last resort.
        is_needed = not self.state.is_fork or self._lacks_input()
        for counters, model, metrics in counted:
            totals = counters.shut_down(self.session_id, model, metrics, end)
            self.rows.running_totals += totals if is_needed else []
        self._end_run(is_counted=not any(counters.output_tokens for counters, _, _ in counted))

    def _end_run(self, *, is_counted: bool) -> None:
        self._note_uncounted(is_counted=is_counted)
        self.state.uncounted_at, self.state.has_usage_events = [], False
        for counters in self.state.counters.values():
            counters.forget_run()

    def _note_uncounted(self, *, is_counted: bool = False) -> None:
        """Say that the input of this run's replies is unknown, or take that back with rows of 0 tokens."""
        tokens = None if not is_counted and self._lacks_input() else 0
        self.rows.unknown_usage += [
            UnknownUsage(
                session_id=self.session_id, record_id=at.isoformat(), seen_at=at, shape=NO_INPUT, tokens=tokens
            )
            for at in self.state.uncounted_at
        ]

    def _lacks_input(self) -> bool:
        """Return whether this run has replies for which there is neither a usage event nor a row."""
        times = self.state.uncounted_at
        return bool(times) and not copilot_requests.has_requests(self.database, self.session_id, times[0])

    def _counters(self, model: str | None) -> Counters:
        return self.state.counters.setdefault(model or "", Counters())

    def _tool(self, record: _Line, data: _Data, session: Session, moment: datetime) -> None:
        key, pending = values.text(data.tool_call_id) or "", self.state.pending
        if record.type == "tool.execution_start":
            call = ToolCall(
                session_id=session.session_id,
                tool_call_id=f"{self.session_id}:{key}:{values.text(record.id)}",
                called_at=moment,
                tool=values.text(data.tool_name) or "unknown",
            )
            tools.begin(pending, self.rows, key, call, tools.decoded(data.arguments), _TOOLS, folder=self.state.cwd)
        elif record.type == "tool.execution_complete" and key in pending:
            text = str(nested(data.result, "content") or "")
            tools.finish(pending, self.rows, key, _outcome(pending[key].call.tool, data, text), lambda: text, moment)


def _outcome(tool: str, data: _Data, text: str) -> str:
    if data.success is False:
        return "refused" if nested(data.error, "code") in ("denied", "rejected") else "failed"
    exit_code = _EXIT_CODE.search(text[-100:]) if tool in _TOOLS.shell else None
    return "failed" if nested(data.shell_execution, "exitCode") or (exit_code and exit_code[1] != "0") else "ok"


def _remote(context: Any) -> str | None:
    """Return the session's remote. Older versions name a repository only if it is on GitHub, and so give no host."""
    name, host = (values.text(nested(context, key)) for key in ("repository", "repositoryHost"))
    if host is None and nested(context, "hostType") in (None, "github"):
        host = "github.com"
    return remote(f"https://{host}/{name}") if name and host else None


def find(path: Path) -> Iterable[str]:
    if path.is_file():
        return [str(path)]
    folder = path if path.name == "session-state" else path / "session-state"
    database = folder.parent / DATABASE
    if not (folder.is_dir() or database.is_file()):
        raise SourceError(f"{path} holds no session-state folder. Give the folder that does, usually ~/.copilot.")
    # Older versions wrote ID.jsonl. A session's folder also holds the user's own files.
    return [*matching(folder, "*/events.jsonl"), *matching(folder, "*.jsonl"), *matching(folder.parent, DATABASE)]


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    databases = {path: signature for path, signature in changed.items() if path.endswith(".db")}
    events = {path: signature for path, signature in changed.items() if path not in databases}
    appended.read_files(EventParser, events, cursors, sink)
    read_each(databases, sink, lambda path, signature: copilot_requests.read(path, signature, cursors.get(path), sink))
