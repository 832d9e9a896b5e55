"""Simulates the provider's prefix cache, and learns its lifetime and prices from the traffic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

from metrics_agent_runtime.cache_marks import marks_in
from metrics_agent_runtime.locks import Recent
from metrics_agent_runtime.shapes import Usage
from metrics_agent_runtime.shapes.fields import get

# A hash and a token count. A prompt is one segment for all its tools, then one for each message.
Segment = tuple[int, int]
MINUTES_5, HOUR, DAY = 300, 3600, 86_400
# In real sessions the cache often outlasted its lifetime by up to a fifth, and almost never by more.
_OVERSTAY = 1.2
_WRITE_FACTORS = {MINUTES_5: 1.25, HOUR: 2.0}  # Anthropic's, times the input price
_ALWAYS_CACHEABLE_TOKENS = 4096
# An agent may send its subagents' requests under one session id.
_BRANCHES = 16
_ENTRIES = 100
_MARKED_MESSAGES = 4


@dataclass(frozen=True)
class Prices:
    """Prices in USD per million tokens, and the cache's lifetime. The defaults are Claude Sonnet's."""

    input: float = 3.0
    cache_read: float = 0.3
    cache_write: float = 3.75
    cache_seconds: float = 300


@dataclass
class CacheTerms:
    """How one conversation is cached. It starts from the `given` prices, and follows the traffic."""

    given: Prices
    lifetime: float
    # The longest that an entry may live, for a provider that promises no exact lifetime.
    longest: float = 0
    # Whether entries exist only at the agent's cache marks, and cost extra to write, as Anthropic's do.
    uses_marks: bool = True
    is_off: bool = False
    _previous_lifetime: float = 0
    _has_read: bool = False
    _has_written: bool = False

    @property
    def prices(self) -> Prices:
        """Return the prices as they apply to this conversation."""
        given = self.given
        if self.is_off:
            return replace(given, cache_read=given.input, cache_write=given.input)
        write = given.cache_write
        if not self.uses_marks:
            write = given.input if given == Prices() else write
        elif self.lifetime != given.cache_seconds and self.lifetime in _WRITE_FACTORS:
            write = given.input * _WRITE_FACTORS[int(self.lifetime)]
        return Prices(given.input, given.cache_read, write, self.lifetime)

    @property
    def surely_expired_after(self) -> float:
        return _OVERSTAY * max(self.lifetime, self._previous_lifetime, self.longest)

    def read_marks(self, messages: Sequence[Any]) -> None:
        """Take the lifetime that the cache marks on the last messages ask for, if there are any."""
        self._previous_lifetime = self.lifetime
        if marks := list(marks_in(messages[-_MARKED_MESSAGES:])):
            self.lifetime = HOUR if any(get(mark, "ttl") == "1h" for mark in marks) else MINUTES_5
            self.is_off = False

    def read_usage(self, usage: Usage, hit_after: float | None) -> None:
        """Learn from a response. `hit_after` is the pause, in seconds, that the cached history is seen to have outlived."""
        written = usage.cache_write_tokens
        self._has_read |= bool(usage.cache_read_tokens)
        self._has_written |= bool(written)
        # Gateways report zero writes for providers that cache by themselves.
        is_claude = "claude" in usage.model.lower() if usage.model else written is not None
        self.uses_marks = self._has_written or is_claude or usage.cache_read_tokens is None
        is_long = (usage.input_tokens or 0) > _ALWAYS_CACHEABLE_TOKENS
        self.is_off = self.uses_marks and written == 0 and is_long and not (self._has_read or self._has_written)
        if not self.uses_marks and self.given == Prices():
            self.longest = max(self.longest, HOUR)  # OpenAI's entries last from five minutes to an hour
        if written and usage.cache_write_1h_tokens is not None:
            self.lifetime = HOUR if usage.cache_write_1h_tokens else MINUTES_5
        elif hit_after and hit_after > self.surely_expired_after:
            self.lifetime = HOUR if hit_after <= _OVERSTAY * HOUR else DAY


class Prompt:
    """A prompt as the cache sees it. Its first `head` segments, the tools and the system prompt, precede the history.

    A cache mark on its last block finds no entry that is shorter than `lookback` segments.
    """

    def __init__(self, segments: Sequence[Segment], head: int, lookback: int) -> None:
        self.digests = [digest for digest, _ in segments]
        # The estimated tokens of each prefix, by its number of segments.
        self.tokens_upto = [0, *accumulate(tokens for _, tokens in segments)]
        self.head, self.lookback, self.tokens = head, lookback, self.tokens_upto[-1]


@dataclass(frozen=True)
class Match:
    """How many segments a prompt shares with one sent `age` seconds ago, and whether it holds all of that one."""

    segments: int = 0
    age: float = float("inf")
    continues: bool = False
    # The lengths and times of the earlier prompts that it holds whole. The provider wrote an entry at the end of each.
    entries: tuple[tuple[int, float], ...] = ()


class _Sent(NamedTuple):
    digests: list[int]
    at: float
    entries: tuple[tuple[int, float], ...]


class PromptCache:
    """One conversation's recent prompts. `heads` is shared, since conversations that begin alike share an entry."""

    def __init__(self, heads: Recent[list[float]]) -> None:
        self._heads = heads
        self._sent: list[_Sent] = []

    def match(self, prompt: Prompt, now: float, within: float = float("inf")) -> Match:
        """Return the longest match among the prompts sent in the last `within` seconds."""
        matches = [
            Match(shared, now - at, shared == len(digests), tuple(entry for entry in entries if entry[0] <= shared))
            for digests, at, entries in self._sent
            if now - at <= within and (shared := _shared_length(digests, prompt.digests))
        ]
        matches += [
            Match(length, age)
            for length in {1, prompt.head}
            if (age := now - self._head_used_at(prompt, length)[0]) <= within and age < float("inf")
        ]
        return max(matches, key=lambda match: (match.segments, match.continues, -match.age), default=Match())

    def add(self, prompt: Prompt, now: float, match: Match) -> None:
        others = [sent for sent in self._sent if sent.digests != prompt.digests[: len(sent.digests)]]
        entries = (*match.entries[1 - _ENTRIES :], (len(prompt.digests), now))
        self._sent = [*others[1 - _BRANCHES :], _Sent(prompt.digests, now, entries)]
        for length in {1, prompt.head}:
            self._head_used_at(prompt, length)[0] = now

    def _head_used_at(self, prompt: Prompt, length: int) -> list[float]:
        return self._heads.get_or_make(tuple(prompt.digests[:length]), lambda: [-float("inf")])


def _shared_length(earlier: list[int], later: list[int]) -> int:
    if later[: len(earlier)] == earlier:
        return len(earlier)
    return next((place for place, (old, new) in enumerate(zip(earlier, later, strict=False)) if old != new), len(later))
