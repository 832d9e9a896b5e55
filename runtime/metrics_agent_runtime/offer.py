"""Writes the list of tools that a request sends, in the provider's format."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from metrics_agent_runtime import search_tool, shapes, text
from metrics_agent_runtime.registry import Registry

# The search tool lists the names of the tools that it can load, if they take at most this share of those tools' tokens.
_NAMES_SHARE = 0.04
# A hash and a count of tokens.
Segment = tuple[int, int]


@dataclass(frozen=True)
class Offer:
    """The tools to send. `segment` is the part of them that the provider puts in the prompt."""

    tools: list[Any]
    segment: Segment


def hiding(registry: Registry, raw_tools: list[Any], hidden: Collection[str], *, has_search: bool) -> Offer:
    """Return the agent's tools in their order, without the hidden ones, and then the search tool."""
    tools = [raw for tool, raw in zip(registry.tools, raw_tools, strict=True) if tool.name not in hidden]
    added = [_search_tool(registry, raw_tools, hidden)] if has_search else []
    return Offer(tools + added, _segment(registry, hidden, added))


def deferring_for_anthropic(registry: Registry, raw_tools: list[Any], deferred: Collection[str]) -> Offer:
    """Return every tool, with the deferred ones marked, and then the search tool."""
    added = [_search_tool(registry, raw_tools, deferred)]
    return Offer(_marked(registry, raw_tools, deferred) + added, _segment(registry, deferred, added))


def deferring_for_openai(
    registry: Registry, raw_tools: list[Any], deferred: Collection[str], *, has_search: bool
) -> Offer:
    """Return every tool, with the deferred ones marked, and then the Responses API's own search.

    That API still shows the model each deferred function's name and description.
    """
    added = [{"type": "tool_search"}] + [search_tool.definition(raw_tools)] * has_search
    digest, tokens = _segment(registry, deferred, added)
    shown = sum(tool.heading_tokens for tool in registry.tools if tool.name in deferred)
    return Offer(_marked(registry, raw_tools, deferred) + added, (digest, tokens + shown))


def _marked(registry: Registry, raw_tools: list[Any], deferred: Collection[str]) -> list[Any]:
    """Return the tools with `defer_loading` on the deferred ones, which may carry no cache mark."""
    return [
        {key: value for key, value in raw.items() if key != "cache_control"} | {"defer_loading": True}
        if tool.name in deferred and isinstance(raw, Mapping)
        else raw
        for tool, raw in zip(registry.tools, raw_tools, strict=True)
    ]


def _search_tool(registry: Registry, raw_tools: list[Any], left_out: Collection[str]) -> dict[str, Any]:
    """Return the search tool's definition. It takes over the cache mark of a tool that is left out."""
    absent = [(tool, raw) for tool, raw in zip(registry.tools, raw_tools, strict=True) if tool.name in left_out]
    names = [tool.name for tool, _ in absent]
    is_short = text.tokens(", ".join(names)) <= _NAMES_SHARE * sum(tool.tokens for tool, _ in absent)
    written = search_tool.definition(raw_tools, names if is_short else ())
    # Only the list's last mark can move to its end: marks of a longer lifetime must come first.
    marked = [(tool, raw) for tool, raw in zip(registry.tools, raw_tools, strict=True) if tool.has_cache_mark]
    if marked and marked[-1][0].name in left_out:
        written["cache_control"] = shapes.get(marked[-1][1], "cache_control")
    return written


def _segment(registry: Registry, left_out: Collection[str], added: list[Any]) -> Segment:
    loaded = [tool for tool in registry.tools if tool.name not in left_out and not tool.is_deferred]
    written = [shapes.compact_json(tool) for tool in added]
    return (
        hash((*(tool.digest for tool in loaded), *written)),
        sum(tool.tokens for tool in loaded) + sum(map(text.tokens, written)),
    )
