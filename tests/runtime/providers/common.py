"""What the three stand-in APIs share."""

from dataclasses import dataclass, field


class Refused(Exception):
    """The provider answers 400."""


@dataclass
class Use:
    """A step of a script: the model calls this tool."""

    name: str
    arguments: dict = field(default_factory=dict)


def require(condition, otherwise):
    if not condition:
        raise Refused(otherwise)


def halves(text):
    """Split a text, as a stream does."""
    return text[: len(text) // 2], text[len(text) // 2 :]


def check_strict(name, schema, *, all_required=True):
    """A strict tool closes each of its objects. OpenAI also wants each property required."""
    if isinstance(schema, list):
        for part in schema:
            check_strict(name, part, all_required=all_required)
    elif isinstance(schema, dict):
        if schema.get("type") == "object":
            require(schema.get("additionalProperties") is False, f"{name}: additionalProperties must be false")
            optional = set(schema.get("properties", ())) - set(schema.get("required", ()))
            require(not (all_required and optional), f"{name}: every property must be required")
        check_strict(name, list(schema.values()), all_required=all_required)


def check_names(names, forced):
    require(len(set(names)) == len(names), "tool names must be unique")
    require(set(forced) <= set(names), "tool_choice names a tool that is not listed")
