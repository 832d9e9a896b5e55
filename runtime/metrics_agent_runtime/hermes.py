"""The plugin for Hermes. It trims each request in Hermes' `llm_request` middleware."""

import json
import os
from pathlib import Path
from typing import Any

from metrics_agent_runtime import search_tool, shapes
from metrics_agent_runtime.locks import Recent
from metrics_agent_runtime.runtime import DEFAULT_MODEL, Runtime
from metrics_agent_runtime.search_tool import SEARCH_TOOL
from metrics_agent_runtime.turn import Turn

_MAX_UNANSWERED = 100


class Plugin:
    def __init__(self) -> None:
        self._runtime: Runtime | None = None
        self._turns = Recent[Turn](_MAX_UNANSWERED)

    @property
    def runtime(self) -> Runtime:
        """Return the runtime, creating it on first use, because Hermes loads its plugins for every command."""
        if self._runtime is None:
            home = Path(os.environ.get("HERMES_HOME") or "~/.hermes")
            self._runtime = Runtime(
                home / "metrics-agent-runtime/runtime.db",
                embeddings=os.environ.get("METRICS_AGENT_RUNTIME_EMBEDDINGS", DEFAULT_MODEL),
                shadow=os.environ.get("METRICS_AGENT_RUNTIME_SHADOW", "").lower() in ("1", "true", "on", "yes"),
            )
        return self._runtime

    def trim(
        self, request: dict[str, Any], session_id: str = "", api_request_id: str = "", **_: Any
    ) -> dict[str, Any] | None:
        # Hermes refuses calls to tools that it did not list, so hide nothing unless it lists `find_tools`.
        can_search = any(shapes.tool_part(tool, "name") == SEARCH_TOOL for tool in request.get("tools") or ())
        # It checks a request to the Responses API again after us, and raises on OpenAI's own search tool.
        turn = self.runtime.before_request(
            request, session_id or None, may_hide_tools=can_search, may_defer_tools="input" not in request
        )
        self._turns.put(api_request_id, turn)
        return None if turn.request is request else {"request": turn.request}

    def record(
        self,
        api_request_id: str = "",
        assistant_message: Any = None,
        usage: Any = None,
        response_model: str | None = None,
        **_: Any,
    ) -> None:
        """Record the response, which Hermes has put into a form of its own, whichever the API."""
        if turn := self._turns.pop(api_request_id):
            counts = {
                "prompt_tokens": shapes.get(usage, "prompt_tokens"),
                "completion_tokens": shapes.get(usage, "output_tokens"),
                "cache_read_input_tokens": shapes.get(usage, "cache_read_tokens"),
                "cache_creation_input_tokens": shapes.get(usage, "cache_write_tokens"),
            }
            response = {"model": response_model, "choices": [{"message": assistant_message}], "usage": counts}
            self.runtime.after_llm_call(turn, response)


def register(context: Any) -> None:
    plugin = Plugin()
    context.register_middleware("llm_request", plugin.trim)
    context.register_hook("post_api_request", plugin.record)
    schema = {"name": SEARCH_TOOL, "description": search_tool.DESCRIPTION, "parameters": search_tool.SCHEMA}
    # The next request replaces this placeholder result. The model sees it only if that request goes out untrimmed.
    context.register_tool(
        SEARCH_TOOL, "metrics_agent_runtime", schema, lambda *_, **__: json.dumps({"result": "Every tool is listed."})
    )
