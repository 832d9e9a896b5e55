"""Takes the messages and tools out of a request's whole body, and puts the trimmed ones back."""

from collections.abc import Mapping
from typing import Any

from metrics_agent_runtime.shapes.fields import get, items
from metrics_agent_runtime.shapes.tools import tool_part


def messages_of(request: Any) -> Any:
    """Return the request's messages or input items. A plain string is one message of the user's."""
    given = get(request, _key(request))
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def system_of(request: Any) -> Any:
    """Return the system prompt that stands outside the messages. It is empty, not unknown, if there is none."""
    return get(request, "system") or get(request, "instructions") or ""


def forced_tools(request: Any) -> list[str]:
    """Return the names of the tools that `tool_choice` forces or allows."""
    choice = get(request, "tool_choice")
    allowed = items(get(choice, "tools") or get(choice, "allowed_tools", "tools"))
    return [name for tool in (choice, *allowed) if isinstance(name := tool_part(tool, "name"), str)]


def rebuilt(request: Any, messages: Any, tools: Any) -> Any:
    """Return the body with these messages and tools: `request` itself if they are the ones that it has."""
    if not isinstance(request, Mapping):
        return request
    parts = ((_key(request), messages_of(request), messages), ("tools", request.get("tools"), tools))
    changes = {key: new for key, old, new in parts if new is not old and list(items(new)) != list(items(old))}
    return {**request, **changes} if changes else request


def _key(request: Any) -> str:
    return "input" if get(request, "messages") is None else "messages"
