"""Reads a message, or an item of the Responses API, and replaces the tool results in it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from metrics_agent_runtime import text
from metrics_agent_runtime.shapes.fields import as_dict, compact_json, get, items

_TOKENS_PER_MESSAGE = 4
_TOKENS_PER_ATTACHMENT = 1000
_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)
# The field that holds the text of each kind of block.
_TEXT_FIELDS = {
    "text": "text",
    "input_text": "text",
    "output_text": "text",
    "summary_text": "text",
    "thinking": "thinking",
    "refusal": "refusal",
    "tool_reference": "tool_name",
}
_NO_ATTACHMENT = {*_TEXT_FIELDS, "tool_use", "tool_result"}
_CALL_ITEMS = ("function_call", "custom_tool_call")
_OUTPUT_ITEMS = ("function_call_output", "custom_tool_call_output")
_CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
_UNREAD_FIELDS = ("id", "status", "encrypted_content")
_LONGEST_FIELD = 4 * _TOKENS_PER_ATTACHMENT


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str


@dataclass
class Message:
    """A parsed message.

    `raw` is what gets sent. The other fields do not depend on the provider's format or on `cache_control` marks.
    """

    raw: Any
    role: str
    text: str
    calls: list[Call] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)
    attachments: int = 0

    def __post_init__(self) -> None:
        parts = (self.text, *(call.name + call.arguments for call in self.calls), *self.results.values())
        self.tokens: int = (
            _TOKENS_PER_MESSAGE + sum(map(text.tokens, parts)) + _TOKENS_PER_ATTACHMENT * self.attachments
        )
        self.digest: int = hash((self.role, self.attachments, *parts, *self.results))

    @property
    def is_system(self) -> bool:
        return self.role in ("system", "developer")

    @property
    def spoken(self) -> str:
        """Return the text that a person wrote, without the reminders that agents add to user messages."""
        return _REMINDER.sub("", self.text).strip() if self.role == "user" else ""


def read_message(raw: Any) -> Message:
    """Parse a message of any of the three APIs.

    Of the Responses API's items, any tool's output gets the role `tool`, and the others without a role `assistant`.
    """
    role, content = get(raw, "role"), get(raw, "content")
    if not isinstance(role, str):
        return _read_item(raw)
    said, attachments = _text_and_attachments(content)
    if role in ("tool", "function"):
        return Message(raw, role, "", results={str(get(raw, "tool_call_id")): said}, attachments=attachments)
    calls = [
        _call(get(call, "id"), get(call, "function") or get(call, "custom")) for call in items(get(raw, "tool_calls"))
    ]
    results = {}
    for block in items(content):
        kind = get(block, "type")
        if kind == "tool_use":
            calls.append(_call(get(block, "id"), block))
        elif kind == "tool_result":
            results[get(block, "tool_use_id")], more = _text_and_attachments(get(block, "content"))
            attachments += more
    return Message(raw, role, said, calls, results, attachments)


def with_results(message: Message, replaced: Mapping[str, Any], *, is_answer: bool = False) -> Message:
    """Return a copy of the message with some tool results replaced, by call id, with text or a list of blocks.

    With `is_answer`, also remove any `is_error` flag that the agent set on them.
    """
    raw = as_dict(message.raw)
    if message.role == "user":
        blocks = [
            _with_content(block, replaced[get(block, "tool_use_id")], is_answer)
            if get(block, "type") == "tool_result" and get(block, "tool_use_id") in replaced
            else block
            for block in get(message.raw, "content")
        ]
        return read_message(raw | {"content": blocks})
    key = "output" if raw.get("type") in _OUTPUT_ITEMS else "content"
    content = next(iter(replaced.values()))
    if isinstance(content, str) and (marks := _marks(raw.get(key))):
        content = [{"type": "input_text" if key == "output" else "text", "text": content, **marks}]
    return read_message(raw | {key: content})


def _marks(content: Any) -> dict[str, Any]:
    """Return the last cache mark among the content's blocks, which their replacement takes over."""
    return {key: mark for block in items(content) for key in _CACHE_MARKS if (mark := get(block, key))}


def _with_content(result: Any, content: Any, is_answer: bool) -> dict[str, Any]:
    """Return a copy of one of Anthropic's `tool_result` blocks. It takes over a cache mark from the old content."""
    block = _marks(get(result, "content")) | as_dict(result)
    if is_answer:
        block.pop("is_error", None)
    return block | {"content": content}


def _read_item(raw: Any) -> Message:
    kind = get(raw, "type")
    if kind in (*_CALL_ITEMS, *_OUTPUT_ITEMS) and get(raw, "call_id") is None:
        raise ValueError(f"a {kind} item has no call_id")
    if kind in _CALL_ITEMS:
        return Message(raw, "assistant", "", [_call(get(raw, "call_id"), raw)])
    if kind in _OUTPUT_ITEMS:
        said, attachments = _text_and_attachments(get(raw, "output"))
        return Message(raw, "tool", "", results={str(get(raw, "call_id")): said}, attachments=attachments)
    if kind == "reasoning":
        return Message(raw, "assistant", _text_and_attachments(get(raw, "summary"))[0])
    if not isinstance(kind or get(raw, "id"), str) or kind == "message":
        raise ValueError("a message has no role")
    # Any other item is only measured. A long field is most often an image, which costs far less than its length.
    fields = (compact_json(value) for key, value in as_dict(raw).items() if value and key not in _UNREAD_FIELDS)
    role = "tool" if str(kind).endswith(("_output", "_response")) else "assistant"
    return Message(raw, role, " ".join(value[:_LONGEST_FIELD] for value in fields))


def _call(call_id: Any, holder: Any) -> Call:
    arguments = get(holder, "arguments") or get(holder, "input") or ""
    return Call(
        str(call_id), str(get(holder, "name")), arguments if isinstance(arguments, str) else compact_json(arguments)
    )


def _text_and_attachments(content: Any) -> tuple[str, int]:
    """Return the content's text, and the number of its attachments, such as images."""
    if content is None or isinstance(content, str):
        return content or "", 0
    if not isinstance(content, list | tuple):
        raise TypeError("content must be text or a list")  # reading a generator would empty it
    kinds = [(get(block, "type"), block) for block in content]
    said = "\n".join(get(block, _TEXT_FIELDS[kind]) or "" for kind, block in kinds if kind in _TEXT_FIELDS)
    return said, sum(kind not in _NO_ATTACHMENT for kind, _ in kinds)
