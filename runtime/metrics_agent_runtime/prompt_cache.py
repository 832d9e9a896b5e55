"""What a prompt costs where a provider keeps each prefix for a while."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

# A digest and its tokens. A prompt is its tools as one segment, and then its messages.
Segment = tuple[int, int]
_SHORTEST_CACHED_TOKENS = 1024
_MOST_PREFIXES = 200_000


@dataclass(frozen=True)
class Prices:
    """USD per million tokens, and how long the cache lasts. The defaults are Claude Sonnet's."""

    input: float = 3.0
    cache_read: float = 0.3
    cache_write: float = 3.75
    cache_seconds: float = 300


class PromptCache:
    """Conversations that begin alike share their prefix, as they do at the provider."""

    def __init__(self, prices: Prices) -> None:
        self.prices = prices
        self._used_at: dict[int, float] = {}

    def charge(self, segments: Sequence[Segment], now: float) -> float:
        total, cached = sum(tokens for _, tokens in segments), 0
        if total < _SHORTEST_CACHED_TOKENS:
            return total * self.prices.input / 1e6
        if len(self._used_at) > _MOST_PREFIXES:
            self._used_at = dict(sorted(self._used_at.items(), key=lambda pair: pair[1])[-_MOST_PREFIXES // 2 :])
        for prefix, tokens in accumulate(
            segments, lambda so_far, segment: (hash((so_far[0], segment[0])), so_far[1] + segment[1])
        ):
            if tokens >= _SHORTEST_CACHED_TOKENS:
                if now - self._used_at.get(prefix, -1e18) <= self.prices.cache_seconds:
                    cached = tokens
                self._used_at[prefix] = now
        return (cached * self.prices.cache_read + (total - cached) * self.prices.cache_write) / 1e6
