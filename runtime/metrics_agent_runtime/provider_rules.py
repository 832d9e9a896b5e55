"""Says which changes to a request its provider accepts, and gives the reason for each that it does not."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from metrics_agent_runtime.cache_marks import marks_in
from metrics_agent_runtime.shapes.fields import get, items
from metrics_agent_runtime.shapes.tools import is_responses_tool

Api = Literal["anthropic", "chat", "responses"]

# Claude binds thinking blocks from version 5.1 on, and defers tools from 4.5 on. GPT defers them from 5.4 on.
_CLAUDE_BINDS_FROM = (5, 1)
_CLAUDE_DEFERS_FROM = (4, 5)
_GPT_DEFERS_FROM = (5, 4)
_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")
_GPT = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document")
_HELD_BY_PROVIDER = ("previous_response_id", "conversation", "prompt")
BOUND = "the model binds its thinking blocks to the tools and to earlier messages"
_HELD = "the provider holds part of the conversation"
_MANAGED = "the provider clears the history itself"


@dataclass(frozen=True)
class Rules:
    """What one request allows. Each `why_` property is None if the change is allowed, and else the reason.

    A change that the model has already seen must be repeated exactly, whatever these say of a new one.
    """

    api: Api | None = None  # None if the request fits several
    model: str | None = None
    is_signed: bool = False  # the request holds a signed thinking block
    is_held: bool = False  # the provider adds messages or tools that it has stored
    is_managed: bool = False  # the provider clears or compacts the history itself
    may_defer: bool = True  # False if the agent cannot handle the provider's own search for tools
    has_bound: bool = False  # a model that binds has answered earlier, and the agent may go back to it
    outer_marks: int | None = None  # cache marks outside the messages and tools; None without the whole body

    def with_model(self, model: str | None) -> "Rules":
        """Return the rules for a model that an earlier response named, unless the request names its own."""
        return self if self.model or not model else replace(self, model=model)

    @property
    def binds(self) -> bool:
        """Return whether the model binds its thinking to all before it. An unknown one that signs it is taken to."""
        version = _version(_CLAUDE, self.model)
        return self.has_bound or (version >= _CLAUDE_BINDS_FROM if version else self.is_signed)

    @property
    def may_bind(self) -> bool:
        """Return whether the model binds, or is unknown and could still turn out to."""
        return self.binds or (self.api in ("anthropic", None) and not _version(_CLAUDE, self.model))

    @property
    def is_bound(self) -> bool:
        return self.binds and self.is_signed

    @property
    def why_keep_history(self) -> str | None:
        return BOUND if self.binds else _HELD if self.is_held else _MANAGED if self.is_managed else None

    @property
    def why_keep_tools(self) -> str | None:
        return BOUND if self.is_bound else _HELD if self.is_held else None

    @property
    def why_no_notes(self) -> str | None:
        return _HELD if self.is_held else None

    @property
    def why_not_defer(self) -> str | None:
        if not self.may_defer:
            return "the agent cannot handle deferred tools"
        if self.api == "anthropic":
            # Other vendors serve this API too, without deferred loading. With no name at all, it is taken for Claude.
            can_defer = self.model is None or _version(_CLAUDE, self.model) >= _CLAUDE_DEFERS_FROM
        elif self.api == "responses":
            can_defer = _version(_GPT, self.model) >= _GPT_DEFERS_FROM
        else:
            return "this API has no deferred loading"
        return None if can_defer else "the model is not known to have deferred loading"

    @property
    def limits_tools(self) -> bool:
        """Return whether a request may hold only 128 tools, as with OpenAI's models."""
        return bool(_version(_GPT, self.model))

    @property
    def reasons(self) -> list[str]:
        """Return why the history, the tools or the notes are left alone, each reason once."""
        return list(dict.fromkeys(filter(None, (self.why_keep_history, self.why_keep_tools))))


def rules_for(
    messages: Sequence[Any],
    tools: Sequence[Any] | None,
    model: str | None = None,
    request: Mapping[str, Any] | None = None,
) -> Rules:
    """Return the rules for these messages and tools. `request` is the whole body, where it is known."""
    request, messages, tools = request or {}, items(messages), items(tools)
    management = request.get("context_management")
    edits = items(get(management, "edits") or management)
    return Rules(
        api=api_of(messages, tools, request),
        model=model if isinstance(model, str) else None,
        is_signed=any(signatures(messages)),
        is_held=any(request.get(key) for key in _HELD_BY_PROVIDER),
        outer_marks=len(list(marks_in([request, *items(request.get("system"))]))) if "messages" in request else None,
        is_managed=any(not str(get(edit, "type")).startswith("clear_thinking") for edit in edits),
    )


def api_of(messages: Sequence[Any], tools: Sequence[Any], request: Mapping[str, Any]) -> Api | None:
    """Return the API that a request is written for, or None if nothing in it tells."""
    if "input" in request or any(map(is_responses_tool, tools)):
        return "responses"
    if any(get(tool, "function") or get(tool, "custom") for tool in tools):
        return "chat"
    if request.get("system") or any(get(tool, "input_schema") is not None for tool in tools):
        return "anthropic"
    for message in messages:
        if get(message, "role") is None:
            return "responses"
        if get(message, "role") == "tool":
            return "chat"
        if any(get(block, "type") in _ANTHROPIC_BLOCKS for block in items(get(message, "content"))):
            return "anthropic"
    return None


def signatures(messages: Sequence[Any]) -> Iterator[str]:
    """Yield the signature of each of Claude's thinking blocks. LiteLLM keeps them in `thinking_blocks`."""
    for message in messages:
        if get(message, "role") == "assistant":
            for block in (*items(get(message, "content")), *items(get(message, "thinking_blocks"))):
                is_thinking = get(block, "type") in ("thinking", "redacted_thinking")
                if is_thinking and (signature := get(block, "signature") or get(block, "data")):
                    yield signature


def _version(family: re.Pattern[str], model: str | None) -> tuple[int, ...]:
    """Return the major and minor version in a model's name, or () if it is not of this family."""
    found = family.search(model.lower()) if model else None
    return (int(found[1]), int(found[2] or 0)) if found else ()
