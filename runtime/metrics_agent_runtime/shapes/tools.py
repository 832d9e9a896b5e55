"""Reads and writes tool definitions."""

from typing import Any

from metrics_agent_runtime.shapes.fields import get


def tool_part(tool: Any, key: str) -> Any:
    """Return a field of a tool or a `tool_choice`, which Chat Completions nests one level down."""
    return get(get(tool, "function") or get(tool, "custom") or tool, key)


def tool_like(others: list[Any], name: str, description: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Return a tool definition in the same API's format as `others`. `schema` must require all its properties.

    Beside one of OpenAI's strict tools it is strict too, since `chat.completions.parse` refuses any other.
    """
    named = {"name": name, "description": description}
    parameters: dict[str, Any] = {"parameters": schema}
    if any(tool_part(tool, "strict") for tool in others):
        parameters = {"parameters": schema | {"additionalProperties": False}, "strict": True}
    if any(get(tool, "function") or get(tool, "custom") for tool in others):
        return {"type": "function", "function": named | parameters}
    if any(map(is_responses_tool, others)):
        return {"type": "function", **named, **parameters}
    return named | {"input_schema": schema}


def is_responses_tool(tool: Any) -> bool:
    """Return whether this is an agent's own tool in the Responses API's format."""
    is_own = get(tool, "type") in ("function", "custom", "namespace")
    return is_own and get(tool, "name") is not None and get(tool, "input_schema") is None
