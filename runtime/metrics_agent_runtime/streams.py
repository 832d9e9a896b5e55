"""Gathers a streamed response into what `Runtime.after_llm_call` takes."""

import logging
from typing import Any

from metrics_agent_runtime.shapes.fields import as_dict, get, items

logger = logging.getLogger("metrics_agent_runtime")


class StreamRecorder:
    """Takes the chunks or events of any of the three APIs, as dicts or as the SDKs' objects.

    It keeps the model, the usage, the tool calls and the signatures of thinking blocks, and none of the text.
    """

    def __init__(self) -> None:
        self._model: str | None = None
        self._usage: dict[str, Any] = {}
        self._blocks: dict[Any, dict[str, Any]] = {}  # in Anthropic's shape, whichever the API
        self._items: list[Any] = []

    def add(self, event: Any) -> None:
        """Take the stream's next event. This never raises."""
        try:
            kind = get(event, "type")
            if not isinstance(kind, str):
                self._add_chunk(event)
            elif kind.startswith("response."):
                self._add_responses_event(kind, event)
            else:
                self._add_anthropic_event(kind, event)
        except Exception as error:
            logger.debug("metrics-agent-runtime skipped an event of a stream, after %s", type(error).__name__)

    @property
    def response(self) -> dict[str, Any]:
        """Return the response so far. Its `usage` is None if the stream has reported none."""
        said = {"output": list(self._items)} if self._items else {"content": list(self._blocks.values())}
        return {"model": self._model, "usage": self._usage or None, **said}

    def _add_totals(self, holder: Any) -> None:
        """Take the model and the usage. Counts are running totals, and a later event may leave some out."""
        self._model = get(holder, "model") or self._model
        if usage := get(holder, "usage"):
            self._usage |= {name: count for name, count in as_dict(usage).items() if count is not None}

    def _add_chunk(self, chunk: Any) -> None:
        self._add_totals(chunk)
        for choice in items(get(chunk, "choices")):
            if get(choice, "index"):
                continue  # an agent goes on with the first choice
            for part in items(get(choice, "delta", "tool_calls")):
                call = self._blocks.setdefault(get(part, "index"), {"type": "tool_use", "name": "", "input": ""})
                tool = get(part, "function") or get(part, "custom")
                call["id"] = get(part, "id") or call.get("id")
                call["name"] = get(tool, "name") or call["name"]
                call["input"] += get(tool, "arguments") or get(tool, "input") or ""
            for block in items(get(choice, "delta", "thinking_blocks")):  # LiteLLM's
                if signature := get(block, "signature") or get(block, "data"):
                    self._blocks[signature] = {"type": "thinking", "signature": signature}

    def _add_responses_event(self, kind: str, event: Any) -> None:
        self._add_totals(get(event, "response"))
        if kind == "response.output_item.done":
            self._items += _calls([get(event, "item")])
        else:
            self._items = _calls(get(event, "response", "output")) or self._items

    def _add_anthropic_event(self, kind: str, event: Any) -> None:
        index, block, delta = get(event, "index"), get(event, "content_block"), get(event, "delta")
        if kind in ("message_start", "message_delta"):
            self._add_totals(get(event, "message") or event)
        elif kind == "content_block_start" and get(block, "type") in ("tool_use", "thinking", "redacted_thinking"):
            self._blocks[index] = {key: get(block, key) or "" for key in ("type", "id", "name", "signature", "data")}
        elif kind == "content_block_delta" and (started := self._blocks.get(index)):
            started["input"] = started.get("input", "") + (get(delta, "partial_json") or "")
            started["signature"] += get(delta, "signature") or ""


def _calls(output: Any) -> list[Any]:
    return [item for item in items(output) if str(get(item, "type")).endswith("_call")]
