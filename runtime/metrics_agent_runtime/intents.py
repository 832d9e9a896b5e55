"""The kinds of request, and what tells each from the others."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CHAT, MULTI = "chat", "multi"


@dataclass(frozen=True)
class Intent:
    """One match of `patterns`, which are regular expressions, or of `keywords` decides, and so does being like
    one of the `examples`. `hints` are weaker words, for the built-in intents' classifier.

    Tools whose capability or MCP server is in `capabilities`, or whose name matches a glob there, are preferred for it.
    """

    name: str
    keywords: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()


@cache
def built_in() -> tuple[Intent, ...]:
    listed = tomllib.loads((Path(__file__).parent / "intents.toml").read_text(encoding="utf-8"))
    return tuple(
        Intent(name, **{key: tuple(values) for key, values in parts.items()}) for name, parts in listed.items()
    )
