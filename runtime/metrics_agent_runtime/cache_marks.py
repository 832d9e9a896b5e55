"""Adds one of Anthropic's cache marks, so that the provider finds the entry that lies just before a cut.

It looks for entries only in the 20 blocks before each mark, and a request may carry four marks.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from metrics_agent_runtime.shapes.fields import get, items

_MAX_MARKS = 4


def marks_in(holders: Sequence[Any]) -> Iterator[Any]:
    """Yield the marks on these messages, blocks or tools, and on the blocks inside them."""
    for holder in holders:
        yield from marks_in(items(get(holder, "content")))
        if mark := get(holder, "cache_control"):
            yield mark


def spare_mark(messages: Sequence[Any], tools: Sequence[Any], outer_marks: int | None) -> Any:
    """Return a mark that may be added to the history, or None. `outer_marks` counts those elsewhere, if it is known.

    All the history's marks must be alike, since a longer lifetime may not follow a shorter one.
    """
    marks = [] if outer_marks is None else list(marks_in(messages))
    has_room = (outer_marks or 0) + len(marks) + len(list(marks_in(tools))) < _MAX_MARKS
    return marks[0] if marks and has_room and all(mark == marks[0] for mark in marks) else None


def can_carry(message: Any) -> bool:
    blocks = items(get(message, "content"))
    last = blocks[-1] if blocks and isinstance(message, dict) else None
    return isinstance(last, dict) and (last.get("type") == "tool_result" or bool(last.get("text")))


def with_mark(message: dict[str, Any], mark: Any) -> dict[str, Any]:
    *earlier, last = message["content"]
    return message | {"content": [*earlier, last | {"cache_control": mark}]}
