"""`find_tools`, the small tool with which a model finds the tools and skills that are not in its prompt."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from metrics_agent_runtime import shapes, text
from metrics_agent_runtime.registry import Registry, Tool, fitting
from metrics_agent_runtime.skills import Skill, Skills

SEARCH_TOOL = "find_tools"
DESCRIPTION = "You have more tools and skills than are listed. Say what you need to do, and those that fit are loaded."
SCHEMA: dict[str, Any] = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
MAX_TOOLS = 128  # OpenAI's limit
# A search that is unsure loads this much: about five of a coding agent's tools, or sixty small ones.
FOUND_TOKENS = 4000
_AT_LEAST = 3
_DESCRIBED = 8
# A tool that scores this much fits clearly, by whether meanings are matched.
_CLEAR_FIT = {True: 0.5, False: 0.25}


def definition(others: list[Any], names: Sequence[str] = ()) -> dict[str, Any]:
    """Return the tool's definition, in the format of `others`. It tells the model the `names` that it can load."""
    listed = f" Or ask by name for: {', '.join(names)}." if names else ""
    return shapes.tool_like(others, SEARCH_TOOL, DESCRIPTION + listed, SCHEMA)


def query_of(arguments: Any) -> str:
    try:
        given = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        given = None
    return str(shapes.get(given, "query") or arguments)


def find_tools(query: str, registry: Registry, among: Collection[str], *, is_sparing: bool) -> list[Tool]:
    """Return the tools of `among` that best fit the query, best first.

    With `is_sparing`, a tool that is named or fits clearly comes without the weaker matches. That suits deferred
    loading, where one more search is cheap.
    """
    if not among:
        return []
    words = {word.strip(".-") for word in re.findall(r"[\w.&-]+", query.lower())} - {"select"}
    named = [tool for tool in registry.tools if tool.name in among and tool.name.lower() in words]
    # "Search the web" does not ask for a tool called Search.
    is_by_name = words <= set(map(str.lower, registry.names)) or any(" " in text.spaced(tool.name) for tool in named)
    if named and is_by_name and is_sparing:
        return named
    scored = [(tool, score) for tool, score in registry.ranked(query) if tool.name in among]
    best = scored[0][1]
    is_clear = is_sparing and best >= _CLEAR_FIT[registry.knows_meanings]
    order = list(dict.fromkeys([*named, *(tool for tool, score in scored if not is_clear or score >= best / 2)]))
    return order[: max(fitting(order, FOUND_TOKENS), _AT_LEAST, len(named))]


def find_skill(query: str, skills: Skills) -> Skill | None:
    named = [skill for skill in skills.all if skill.name.lower() in query.lower()]
    matched = [skill for skill, score in skills.ranked(query)[:1] if score >= skills.threshold]
    return next(iter(named + matched), None)


def in_words(found: Sequence[Tool], skill: Skill | None) -> str:
    """Return a search's answer as text, for tools that are in the list."""
    lines = [text.listed(tool.name, tool.description) for tool in found[:_DESCRIBED]]
    lines += [f"{len(found) - _DESCRIBED} more are now in your list of tools."] * (len(found) > _DESCRIBED)
    reply = "These tools can now be called:\n" + "\n".join(lines) if found else "Every tool is already listed."
    return f"{reply}\n\n{skill.inlined}" if skill else reply


def as_references(found: Iterable[Tool]) -> list[dict[str, str]]:
    """Return a search's answer as blocks that Anthropic's API expands into the tools' definitions."""
    return [{"type": "tool_reference", "tool_name": tool.name} for tool in found]
