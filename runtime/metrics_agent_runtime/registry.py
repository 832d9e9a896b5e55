"""The agent's tools, grouped by capability and MCP server, and ranked for a request."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from metrics_agent_runtime import shapes, text
from metrics_agent_runtime.folder import fingerprint
from metrics_agent_runtime.matching import Index

if TYPE_CHECKING:
    from metrics_agent_runtime.embeddings import Embedder

# Patterns for the words of a tool's name. The first match gives its capability.
_CAPABILITIES = {
    "github": r"github|\bgh\b|pull request|\b(?:prs?|issues?|repos?|repository)\b",
    "markets": r"\b(?:stocks?|quotes?|orders?|trade|trading|portfolio|positions?|crypto|ticker|candles?|market|finance)\b",
    "browser": r"\b(?:browser|playwright|puppeteer)\b",
    "web": r"\b(?:web|fetch|url|http|news|weather)\b|^search$",
    "edit": r"\b(?:edit|patch|str replace)\b|\b(?:write|create|move|delete) file\b|^write$",
    "read": r"\b(?:grep|glob|ls)\b|\b(?:read|view|search|list|find) (?:files?|dir|directory|code)\b|^read$",
    "shell": r"\b(?:bash|shell|terminal|exec|git)\b|\b(?:run|execute) (?:command|tests?|code|python)\b",
    "data": r"\b(?:sql|database|postgres|sqlite)\b",
}
_CODING = ("read", "edit", "shell")
_CODE_SEARCH = re.compile(r"\b(?:code|codebase|file) search\b")
# Tools with which a model ends or hands over its work. No request asks for them, and the agent's loop waits for them.
_STEERING = re.compile(
    r"(?:finish|done|submit|think|final (?:result|answer|output)|attempt completion|task complete|structured output)$"
    r"|final result |transfer to "
)
_SERVER = re.compile(r"mcp__(.+?)__|mcp_([^_]+)_")


@dataclass(frozen=True)
class Tool:
    """One of the agent's tools.

    `is_fixed` marks one that is always sent as it is: one that the agent defers, one that steers the agent's loop, or
    a provider's built-in, which has no description to rank by. `heading_tokens` are those of its name and description.
    """

    name: str
    description: str
    written: str  # as JSON
    tokens: int
    digest: int
    capability: str | None
    server: str | None
    is_fixed: bool
    is_deferred: bool
    has_cache_mark: bool
    heading_tokens: int

    def serves(self, wanted: Collection[str]) -> bool:
        return (
            self.capability in wanted
            or self.server in wanted
            or any(fnmatchcase(self.name, glob) for glob in wanted if "*" in glob)
        )


class Registry:
    def __init__(self, tools: Sequence[Any], embedder: Embedder | None) -> None:
        self.tools = [_parse_tool(tool, shapes.compact_json(tool)) for tool in tools]
        self.tokens = sum(tool.tokens for tool in self.tools)
        self.by_name = {tool.name: tool for tool in self.tools}
        self.names = set(self.by_name)
        self.key = fingerprint([(tool.name, tool.description) for tool in self.tools])
        self.defers_itself = any(map(_is_deferring, tools))
        self.everyday = _everyday(self.tools)
        self._index = Index([(tool.name, tool.description) for tool in self.tools], embedder)

    @property
    def knows_meanings(self) -> bool:
        """Return whether the tools have been embedded. Until then they are ranked by words."""
        return self._index.is_embedded

    def ranked(self, *queries: str) -> list[tuple[Tool, float]]:
        """Return the tools with their scores, best first. Each is scored by the query that it fits best."""
        scores = [max(each) for each in zip(*(self._index.ranking(text.ends(query)) for query in queries), strict=True)]
        return sorted(zip(self.tools, scores, strict=True), key=lambda pair: -pair[1])

    def can(self, capability: str) -> bool:
        return any(tool.serves([capability]) for tool in self.tools)


def fitting(order: Sequence[Tool], tokens: float) -> int:
    """Return how many of the first tools fit into `tokens`."""
    for count, tool in enumerate(order):
        if (tokens := tokens - tool.tokens) < 0:
            return count
    return len(order)


def _everyday(tools: list[Tool]) -> set[str]:
    """Return the names of a coding agent's tools to read, search, edit and run, or none for another kind of agent.

    An MCP server's tools count only where the agent has none of its own for the job.
    """
    kinds = []
    for capability in _CODING:
        able = [tool for tool in tools if tool.capability == capability and "notebook" not in tool.name.lower()]
        kinds.append([tool for tool in able if not tool.server] or able)
    searches = {tool.name for tool in tools if _CODE_SEARCH.search(text.spaced(tool.name).lower()) and not tool.server}
    return {tool.name for kind in kinds for tool in kind} | searches if sum(map(bool, kinds)) >= 2 else set()


def _is_deferring(tool: Any) -> bool:
    """Return whether this tool shows that the agent uses the provider's deferred loading."""
    return (
        bool(shapes.get(tool, "defer_loading"))
        or str(shapes.get(tool, "type")).startswith("tool_search")
        or any(map(_is_deferring, shapes.get(tool, "tools") or ()))
    )


def _parse_tool(tool: Any, written: str) -> Tool:
    name = shapes.tool_part(tool, "name") or shapes.get(tool, "type")
    if not isinstance(name, str):
        raise ValueError("a tool has no name")
    words, server = text.spaced(name).lower(), _SERVER.match(name)
    is_own = shapes.get(tool, "type") in (None, "function", "custom")
    description, is_deferred = shapes.tool_part(tool, "description") or "", bool(shapes.get(tool, "defer_loading"))
    return Tool(
        name=name,
        description=description,
        written=written,
        tokens=text.tokens(written),
        digest=hash(written),
        capability=next(
            (capability for capability, pattern in _CAPABILITIES.items() if re.search(pattern, words)), None
        ),
        server=server and (server[1] or server[2]),
        is_fixed=not (is_own and isinstance(tool, Mapping)) or is_deferred or bool(_STEERING.match(words)),
        is_deferred=is_deferred,
        has_cache_mark=bool(shapes.get(tool, "cache_control")),
        heading_tokens=text.tokens(f"{name}: {description}"),
    )
