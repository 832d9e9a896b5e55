"""Reads OTLP JSON files with GenAI spans.

A span's session id is on its ancestors, which are written after it and perhaps to another file. So the spans are stored
as they come, and the warehouse derives calls from whole traces.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from collectors.agent_logs.otel_usage import Usage, describe, other_counts, read_usage
from collectors.agent_logs.parsing import appended, lines
from collectors.agent_logs.parsing.increments import FileCursor, Sink, read_documents
from collectors.agent_logs.parsing.lines import Name
from collectors.agent_logs.parsing.rows import OtelSpan, Rows
from collectors.common import values
from collectors.common.folders import walk
from collectors.common.jsonl import BadLine
from collectors.common.reading import SourceError

PARSER_VERSION = 2

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR")
# By the convention's operation, or the kind of span of OpenInference, OpenLLMetry or Claude Code.
_ROLES = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "embeddings"), "call"),
    **dict.fromkeys(("llm", "embedding", "completion", "llm_request"), "call"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent", "workflow"), "agent"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    # A step of its parent's tool call, which holds the outcome.
    "tool.execution": "execution",
    "tool.blocked_on_user": "permission",
}
_KINDS = ("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", "llm.request.type")
_CONVERSATIONS = (
    "gen_ai.conversation.id",
    "conversation.id",
    "session.id",
    "traceloop.association.properties.session_id",
)
_MODELS = (
    "gen_ai.response.model",
    "gen_ai.request.model",
    "llm.model_name",
    "llm.response.model",
    "llm.request.model",
    "embedding.model_name",
    "ai.response.model",
    "ai.model.id",
    "model",
)
_TIERS = (
    "openai.response.service_tier",
    "gen_ai.openai.response.service_tier",
    "anthropic.response.service_tier",
    "gen_ai.response.service_tier",
    "service_tier",
)


class _Attribute(Struct, gc=False):
    key: str = ""
    value: dict[str, Any] | None = None


class _Span(Struct, rename="camel", gc=False):
    trace_id: Name = ""
    span_id: Name = ""
    parent_span_id: Name | None = None
    name: Any = None
    start_time_unix_nano: Any = None
    end_time_unix_nano: Any = None
    attributes: list[_Attribute] | None = None
    status: dict[str, Any] | None = None


class _Scope(Struct, gc=False):
    spans: list[_Span] | None = None


class _Origin(Struct, gc=False):
    attributes: list[_Attribute] | None = None


class _Resource(Struct, rename="camel", gc=False):
    resource: _Origin | None = None
    scope_spans: list[_Scope] | None = None


class _Export(Struct, rename="camel", gc=False):
    resource_spans: list[_Resource] | None = None
    resource_logs: Any = None
    resource_metrics: Any = None


_EXPORT = msgspec.json.Decoder(_Export)


class SpanParser:
    def __init__(self, path: str, state: Any) -> None:
        self.spans: list[OtelSpan] = []

    def feed(self, line: bytes) -> None:
        export: _Export = lines.decode(_EXPORT, line)
        faults = []
        for resource in export.resource_spans or ():
            origin = _attributes(resource.resource.attributes if resource.resource else None)
            for span in (span for scope in resource.scope_spans or () for span in scope.spans or ()):
                try:
                    self.spans.append(_span(span, origin))
                except BadLine as fault:
                    faults.append(fault)  # the other spans of the line are still good
        self.spans += _other_signals([export.resource_logs, export.resource_metrics])
        if faults:
            raise faults[0]

    def take(self) -> tuple[Rows, Any]:
        spans, self.spans = self.spans, []
        return Rows(otel_spans=spans), None


def _span(span: _Span, origin: dict[str, Any]) -> OtelSpan:
    attributes = _attributes(span.attributes)
    started_at = _time(span.start_time_unix_nano)
    if not (span.trace_id and span.span_id and started_at):
        raise BadLine("a span without its ids or its start time")

    def text(*names: str) -> str | None:
        return next((found for name in names if name in attributes and (found := values.text(attributes[name]))), None)

    emitter = _emitter(str(span.name), str(origin.get("service.name")), attributes)
    usage = read_usage(attributes, is_claude_code=emitter == "claude_code")
    role, tier = _role(str(span.name), attributes, usage, emitter), (text(*_TIERS) or "").lower()
    conversation_id, subagent_id = text(*_CONVERSATIONS), None
    if emitter == "claude_code":
        # In a subagent's spans, the conversation is the subagent.
        conversation_id, subagent_id = text("session.id", *_CONVERSATIONS), text("agent_id")
    elif emitter == "codex" and not conversation_id:
        # `thread.id` is also the number of the operating system's thread.
        conversation_id = next((id for name in ("thread_id", "thread.id") if "-" in (id := text(name) or "")), None)
    return OtelSpan(
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_span_id=span.parent_span_id or None,
        role=role,
        conversation_id=conversation_id,
        subagent_id=subagent_id,
        agent=text("gen_ai.agent.name", "gen_ai.agent.id", "agent.name") if emitter is None else None,
        started_at=started_at,
        ended_at=_time(span.end_time_unix_nano),
        failed=text("decision") == "reject" if role == "permission" else _has_failed(span, attributes),
        model=text(*_MODELS),
        provider=text("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system"),
        tool=text("gen_ai.tool.name", "tool.name", "tool_name", "traceloop.entity.name") if role == "tool" else None,
        tool_use_id=text("gen_ai.tool.call.id", "tool_use_id", "call_id") if role == "tool" else None,
        response_id=text("gen_ai.response.id", "ai.response.id"),
        request_id=text("anthropic.request.id", *(("request_id",) if emitter == "claude_code" else ())),
        is_fast=text("speed") == "fast",
        service_tier=None if tier in ("", "default", "standard", "auto") else tier,
        cwd=text("cwd") if emitter else None,
        emitter=emitter,
        agent_version=values.text(origin.get("service.version")),
        **asdict(usage),
    )


def _attributes(items: list[_Attribute] | None) -> dict[str, Any]:
    return {item.key: next(iter(item.value.values())) for item in items or () if item.value}


def _emitter(name: str, service: str, attributes: dict[str, Any]) -> str | None:
    """Return the coding agent that wrote the span, if one did."""
    if name.startswith("claude_code.") or service.startswith("claude-code"):
        return "claude_code"
    return "codex" if service.lower().startswith("codex") or any(key[:6] == "codex." for key in attributes) else None


def _role(name: str, attributes: dict[str, Any], usage: Usage, emitter: str | None) -> str | None:
    if name == "claude_code.interaction":
        return None  # it has no status, and would hide that of its last call
    if "codex.turn.token_usage.input_tokens" in attributes:
        return "agent"
    if emitter == "codex" and attributes.get("codex.tool.phase") == "dispatch":
        return "tool"
    kinds = [attributes.get("span.type"), name.removeprefix("claude_code.")] if emitter == "claude_code" else []
    kinds += [attributes.get(key) for key in _KINDS]
    role = next((role for kind in kinds if kind and (role := _ROLES.get(str(kind).lower()))), None)
    return role or ("call" if usage.has_tokens() else None)


def _has_failed(span: _Span, attributes: dict[str, Any]) -> bool:
    is_unsuccessful = str(attributes.get("success")).lower() == "false"
    return is_unsuccessful or "error.type" in attributes or (span.status or {}).get("code") in _ERROR_CODES


def _other_signals(value: Any, metric: str = "") -> Iterator[OtelSpan]:
    """Yield a marker for each log record or data point that holds tokens. They are named, since only spans are read."""
    if isinstance(value, list):
        for item in value:
            yield from _other_signals(item, metric)
    elif isinstance(value, dict):
        moment = _time(value.get("timeUnixNano")) or _time(value.get("observedTimeUnixNano"))
        if moment is None:
            yield from _other_signals(list(value.values()), str(value.get("name", metric)))
            return
        with suppress(msgspec.ValidationError):
            attributes = _attributes(msgspec.convert(value.get("attributes"), list[_Attribute] | None))
            if marker := _marker(value, attributes, moment, metric):
                yield marker


def _marker(record: dict[str, Any], attributes: dict[str, Any], moment: datetime, metric: str) -> OtelSpan | None:
    conversation_id = next((found for name in _CONVERSATIONS if (found := values.text(attributes.get(name)))), None)
    if counts := other_counts(attributes):
        shape, tokens = describe("log record", counts)
        usage = Usage(unknown_shape=shape, unknown_tokens=tokens)
    elif conversation_id and metric.endswith(("token.usage", "token_usage")):
        usage = Usage(unknown_shape=describe("metric", {metric: 0})[0])  # its points may be cumulative
    else:
        return None
    digest = hashlib.blake2b(msgspec.json.encode(record), digest_size=8).hexdigest()
    return OtelSpan(
        trace_id=values.text(record.get("traceId")) or digest,
        span_id=digest,
        parent_span_id=None,
        role="signal",
        conversation_id=conversation_id,
        agent=None,
        started_at=moment,
        ended_at=None,
        failed=False,
        model=None,
        provider=None,
        tool=None,
        **asdict(usage),
    )


def _time(nanoseconds: object) -> datetime | None:
    digits = str(nanoseconds)
    return (
        _EPOCH + timedelta(microseconds=int(digits) // 1000) if digits.isdecimal() and 10 < len(digits) < 20 else None
    )


def find(path: Path) -> Iterable[str]:
    return walk(path, (".jsonl", ".json")) if path.is_dir() else [str(path)]


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    documents = {path: signature for path, signature in changed.items() if _is_one_document(path)}
    read_documents(documents, sink, _parse_document, "Split it, or have the exporter write one export to a line.")
    for path, signature in changed.items():
        if path not in documents:
            appended.read_files(SpanParser, {path: signature}, cursors, sink)


def _is_one_document(path: str) -> bool:
    """Return True if the file is one indented JSON document, and not one export to a line."""
    try:
        with Path(path).open("rb") as file:
            return file.readline(20).removeprefix(b"\xef\xbb\xbf").strip() == b"{" and file.readline(1).isspace()
    except OSError:
        return False


def _parse_document(path: str, content: bytes) -> Rows:
    parser = SpanParser(path, None)
    try:
        parser.feed(content)
    except BadLine as error:
        raise SourceError(f"{path} is not an OTLP JSON export ({error}). Export it again, or move it away.") from error
    return parser.take()[0]
