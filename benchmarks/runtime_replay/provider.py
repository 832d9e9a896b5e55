"""Prices Anthropic Messages requests by the documented cache rules, and says which of them would be refused.

It judges the runtime, so it shares no code with it.
"""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

Json = dict[str, Any]
Read = TypeVar("Read")

# Both are set by how the recorded prompts grow from one call to the next.
CHARACTERS_PER_TOKEN = 3.5
TOKENS_PER_BLOCK = 40
MINUTES_5, HOUR = 300, 3600
BINDING_MODEL = "claude-fable-5-1"
_TOKENS_PER_IMAGE = 1500
_MAX_MARKS = 4
_LOOK_BACK_BLOCKS = 20


class Usage(NamedTuple):
    uncached: int = 0
    read: int = 0
    written_5m: int = 0
    written_1h: int = 0
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.uncached + self.read + self.written_5m + self.written_1h

    def usd(self, model: str) -> float:
        """Return the list price. Every kind of token costs a fixed multiple of the model's input price."""
        units = self.uncached + 0.1 * self.read + 1.25 * self.written_5m + 2 * self.written_1h + 5 * self.output
        return units * (3 if "sonnet" in model else 1 if "haiku" in model else 5) / 1e6

    def as_json(self) -> Json:
        return {
            "input_tokens": self.uncached,
            "cache_read_input_tokens": self.read,
            "cache_creation_input_tokens": self.written_5m + self.written_1h,
            "cache_creation": {
                "ephemeral_5m_input_tokens": self.written_5m,
                "ephemeral_1h_input_tokens": self.written_1h,
            },
            "output_tokens": self.output,
        }


class Block(NamedTuple):
    """A tool or a content block. `lifetime` is that of its cache mark, in seconds, or 0 without one."""

    digest: int
    tokens: int
    lifetime: int
    references: tuple[str, ...] = ()


class _Message(NamedTuple):
    blocks: list[Block]
    calls: frozenset[str]
    results: frozenset[str]
    signatures: list[str]


@dataclass
class _Prompt:
    """The hash and the size of the prefix that ends at each block, and the marks as (position, lifetime)."""

    prefixes: list[int]
    sizes: list[int] = field(default_factory=lambda: [0])
    marks: list[tuple[int, int]] = field(default_factory=list)
    deferred: dict[str, Block] = field(default_factory=dict)
    callable_tools: set[str] = field(default_factory=set)
    faults: list[str] = field(default_factory=list)

    def extend(self, blocks: list[Block]) -> None:
        prefixes, sizes = self.prefixes, self.sizes
        for digest, tokens, lifetime, references in blocks:
            for name in references:
                if name in self.deferred:
                    tokens += self.deferred[name].tokens
                    self.callable_tools.add(name)
                elif name not in self.callable_tools:
                    self.faults.append("a reference to an undefined tool")
            prefixes.append(hash((prefixes[-1], digest)))
            sizes.append(sizes[-1] + tokens)
            if lifetime:
                self.marks.append((len(sizes) - 1, lifetime))


@dataclass(frozen=True)
class Receipt:
    """What became of a request. One with a `refusal` is priced all the same, so that it never counts as a saving."""

    usage: Usage
    callable_tools: set[str]
    refusal: str | None
    fingerprint: int


class Provider:
    """One organisation's prompt cache, which its sessions share."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[float, int]] = {}
        self._bound_to: dict[str, int] = {}
        # Each value keeps its object alive, so that the id is not used again.
        self._parsed: dict[int, tuple[Any, Any]] = {}

    def send(self, request: Json, now: float, *, is_evicted: bool = False) -> Receipt:
        """Price a request's prompt, and update the cache. With `is_evicted`, no cached message is found."""
        prompt = self._opening(request)
        first_message, deferred = len(prompt.sizes), hash(tuple(prompt.deferred.values()))
        binds, unanswered = request["model"] == BINDING_MODEL, frozenset[str]()
        for raw in request["messages"]:
            message = self._once(raw, _read_message)
            if message.results != unanswered:
                prompt.faults.append("a tool call and its result are apart")
            if binds and message.signatures:
                before = hash((prompt.prefixes[-1], deferred))
                if any(self._bound_to.get(signature, before) != before for signature in message.signatures):
                    prompt.faults.append("a thinking block is bound to another conversation")
            unanswered = message.calls
            prompt.extend(message.blocks)
        refusal = next(iter([*prompt.faults, *_faults(request, prompt)]), None)
        shortest = 1024 if "sonnet" in request["model"] else 4096
        usage = self._charge(prompt, now, shortest, first_message if is_evicted else len(prompt.sizes))
        return Receipt(usage, prompt.callable_tools, refusal, hash((prompt.prefixes[-1], deferred)))

    def sign(self, reply: Json, receipt: Receipt) -> None:
        """Bind the reply's thinking blocks to the request that it answers."""
        self._bound_to |= dict.fromkeys(self._once(reply, _read_message).signatures, receipt.fingerprint)

    def release(self, messages: list[Json]) -> None:
        """Let the thinking blocks in `messages` follow anything."""
        for message in messages:
            for signature in self._once(message, _read_message).signatures:
                self._bound_to.pop(signature, None)

    def free_memory(self) -> None:
        self._parsed.clear()

    def _once(self, raw: Any, read: Callable[[Any], Read]) -> Read:
        if (known := self._parsed.get(id(raw))) is None:
            known = self._parsed[id(raw)] = raw, read(raw)
        parsed: Read = known[1]
        return parsed

    def _opening(self, request: Json) -> _Prompt:
        """Return the tools and the system prompt. Deferred tools stay out of the prefix."""
        prompt = _Prompt([hash(request["model"])])
        for tool in request.get("tools") or ():
            block = self._once(tool, read_tool)
            if tool.get("defer_loading"):
                prompt.deferred[tool["name"]] = block
            else:
                prompt.callable_tools.add(tool["name"])
                prompt.extend([block])
        prompt.extend([read_block("system", block) for block in blocks_of(request.get("system") or [])])
        return prompt

    def _charge(self, prompt: _Prompt, now: float, shortest: int, readable: int) -> Usage:
        """Read the longest entry that a mark looks back to, and write from there to the last mark."""
        marks = [(place, lifetime) for place, lifetime in prompt.marks if prompt.sizes[place] >= shortest]
        seen = (at for place, _ in marks for at in range(max(place - _LOOK_BACK_BLOCKS, 0) + 1, place + 1))
        hit = max((at for at in seen if at < readable and self._lifetime(prompt.prefixes[at], now)), default=0)
        for place, lifetime in [(hit, 0), *marks] if hit else marks:
            # A read renews an entry for the lifetime that was paid for.
            renewed = self._lifetime(prompt.prefixes[place], now) if place <= hit else 0
            self._entries[prompt.prefixes[place]] = now, renewed or lifetime
        read = prompt.sizes[hit]
        for_an_hour = max([read, *(prompt.sizes[place] for place, lifetime in marks if lifetime == HOUR)])
        cached = max([read, *(prompt.sizes[place] for place, _ in marks)])
        return Usage(prompt.sizes[-1] - cached, read, cached - for_an_hour, for_an_hour - read)

    def _lifetime(self, prefix: int, now: float) -> int:
        """Return the lifetime of the prefix's entry, or 0 if it has none or that has expired."""
        used_at, lifetime = self._entries.get(prefix, (now, 0))
        return lifetime if now - used_at <= lifetime else 0


def _faults(request: Json, prompt: _Prompt) -> Iterator[str]:
    lifetimes = [lifetime for _, lifetime in prompt.marks]
    if len(lifetimes) > _MAX_MARKS:
        yield "more than four cache marks"
    if lifetimes != sorted(lifetimes, reverse=True):
        yield "a 1-hour mark after a 5-minute mark"
    if any(block.lifetime for block in prompt.deferred.values()):
        yield "a cache mark on a deferred tool"
    if prompt.deferred and len(prompt.deferred) == len(request["tools"]):
        yield "every tool is deferred"
    if not {message["role"] for message in request["messages"]} <= {"user", "assistant"}:
        yield "a role other than user or assistant"


def blocks_of(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def read_tool(tool: Json) -> Block:
    written = json.dumps({key: value for key, value in tool.items() if key not in ("cache_control", "defer_loading")})
    return Block(hash(written), math.ceil(len(written) / CHARACTERS_PER_TOKEN), _mark(tool))


def read_block(role: str, block: Json) -> Block:
    inner = blocks_of(block.get("content") or []) if block["type"] == "tool_result" else [block]
    texts = [_text(part) for part in inner]
    tokens = TOKENS_PER_BLOCK + math.ceil(sum(map(len, texts)) / CHARACTERS_PER_TOKEN)
    return Block(
        hash((role, block["type"], block.get("id"), block.get("tool_use_id"), block.get("is_error"), *texts)),
        tokens + _TOKENS_PER_IMAGE * sum(part["type"] == "image" for part in inner),
        _mark(block),
        tuple(part["tool_name"] for part in inner if part["type"] == "tool_reference"),
    )


def tokens_in(messages: list[Json]) -> int:
    return sum(block.tokens for message in messages for block in _read_message(message).blocks)


def _read_message(message: Json) -> _Message:
    blocks = blocks_of(message["content"])
    return _Message(
        [read_block(message["role"], block) for block in blocks],
        frozenset(block["id"] for block in blocks if block["type"] == "tool_use"),
        frozenset(block["tool_use_id"] for block in blocks if block["type"] == "tool_result"),
        [block["signature"] for block in blocks if block["type"] == "thinking"],
    )


def _text(block: Json) -> str:
    if block["type"] == "tool_use":
        return str(block["name"]) + json.dumps(block["input"], ensure_ascii=False)
    if block["type"] == "thinking":
        # The visible text may be a summary, or empty. The signature holds all of it.
        return str(max(block["thinking"], block["signature"], key=len))
    return str(block.get("text") or block.get("tool_name") or "")


def _mark(block: Json) -> int:
    mark = block.get("cache_control")
    return 0 if not mark else HOUR if mark.get("ttl") == "1h" else MINUTES_5
