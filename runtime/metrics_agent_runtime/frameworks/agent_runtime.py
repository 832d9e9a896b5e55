"""What the adapters share: they register `find_tools` in their framework, and trim the requests that it sends."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, cast

from metrics_agent_runtime import clients, shapes
from metrics_agent_runtime.runtime import Runtime
from metrics_agent_runtime.search_tool import DESCRIPTION, SEARCH_TOOL
from metrics_agent_runtime.turn import Turn
from metrics_agent_runtime.warn import Warnings

# The next request replaces this result. The model sees it only if that request goes out untrimmed.
PLACEHOLDER = "Every tool is listed."
_SESSION: ContextVar[str | None] = ContextVar("session", default=None)
_KEPT: ContextVar[Collection[str]] = ContextVar("kept", default=())


@contextmanager
def session(session_id: str | None = None, keep_tools: Collection[str] = ()) -> Iterator[None]:
    """Give a session id to the requests that agents make inside the block, and name tools that must not be hidden."""
    with_session, with_kept = _SESSION.set(session_id or _SESSION.get()), _KEPT.set([*_KEPT.get(), *keep_tools])
    try:
        yield
    finally:
        _SESSION.reset(with_session)
        _KEPT.reset(with_kept)


class AgentRuntime:
    """A `Runtime` for the requests that a framework builds.

    Frameworks fail at a call to a tool that they do not know, so tools are hidden only from an agent that has registered
    `find_tools`. The model is shown that tool only while there is something to find, and so never in shadow mode.
    """

    def __init__(self, runtime: Runtime, *, may_defer_tools: bool = True) -> None:
        self._runtime, self._may_defer_tools, self._warnings = runtime, may_defer_tools, Warnings()
        self._refusal_reasons: set[str] = set()

    def wrap(self, client: clients.Client) -> clients.Client:
        """Make an OpenAI or Anthropic client send its requests through this, and return it."""
        return clients.wrap(cast(Runtime, self), client, None)

    def wrap_clients_of(self, model: Any, attributes: Collection[str]) -> bool:
        """Wrap the OpenAI and Anthropic clients in these attributes of a framework's model. Warn once if it has none."""
        found = [client for name in attributes if _is_client(client := getattr(model, name, None))]
        for client in found:
            self.wrap(client)
        if not found:
            kind = type(model).__name__
            self._warnings.once(
                kind, f"leaves the requests of {kind} unchanged, as it has no OpenAI or Anthropic client."
            )
        return bool(found)

    def before_request(self, request: Mapping[str, Any], session_id: str | None = None) -> Turn:
        listed = request.get("tools") or ()
        others = [tool for tool in listed if not _is_search_tool(tool)]
        if len(others) == len(listed):
            # With no session, as a title or a summary that is written on the side is not part of the conversation.
            return self._runtime.before_request(request, may_hide_tools=False)
        rest = {**request, "tools": others} if others else _without_tools(request)
        turn = self._runtime.before_request(
            rest, session_id or _SESSION.get(), keep_tools=_KEPT.get(), may_defer_tools=self._may_defer_tools
        )
        if turn.failure in self._refusal_reasons:
            # The agent's own request was sent in place of the refused one, and thinking may be bound to its tools.
            turn.request = request
        return turn

    def after_refusal(self, turn: Turn, reason: str) -> None:
        self._refusal_reasons.add(reason)
        self._runtime.after_refusal(turn, reason)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._runtime, name)


def _is_search_tool(tool: Any) -> bool:
    """Return whether the tool is our `find_tools`, and not one of the user's with the same name."""
    return (shapes.tool_part(tool, "name"), shapes.tool_part(tool, "description")) == (SEARCH_TOOL, DESCRIPTION)


def _without_tools(request: Mapping[str, Any]) -> dict[str, Any]:
    """Return the request without its tools, and without the settings that providers accept only beside tools."""
    return {key: value for key, value in request.items() if key not in ("tools", "tool_choice", "parallel_tool_calls")}


def _is_client(client: Any) -> bool:
    return any(kind.__module__.partition(".")[0] in ("openai", "anthropic") for kind in type(client).__mro__)
