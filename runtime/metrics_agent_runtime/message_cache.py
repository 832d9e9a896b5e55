"""Remembers a conversation's parsed messages, since each request repeats nearly all of the previous one's."""

from collections.abc import Mapping, Sequence
from typing import Any

from metrics_agent_runtime import shapes
from metrics_agent_runtime.shapes import Message


class MessageCache:
    def __init__(self) -> None:
        self._snapshots: list[Any] = []
        self._parsed: list[Message] = []

    def read(self, raws: Sequence[Any]) -> list[Message]:
        """Parse the messages. One that equals the previous request's message at its place is not parsed again."""
        snapshots, parsed = [], []
        for place, raw in enumerate(raws):
            if place < len(self._parsed) and type(raw) is dict and raw == self._snapshots[place]:
                snapshot, message = self._snapshots[place], self._parsed[place]
                message.raw = raw
            else:
                message, snapshot = shapes.read_message(raw), _snapshot(raw)
            snapshots.append(snapshot)
            parsed.append(message)
        self._snapshots, self._parsed = snapshots, parsed
        return parsed


def _snapshot(value: Any) -> Any:
    """Copy the dicts and lists but share the text, so that we notice when the agent edits a message in place."""
    if isinstance(value, Mapping):
        return {key: each if type(each) is str else _snapshot(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_snapshot(each) for each in value]
    # An SDK's object cannot be copied cheaply. It gets a stand-in that equals nothing, and so is parsed each time.
    return value if value is None or isinstance(value, str | int | float) else object()
