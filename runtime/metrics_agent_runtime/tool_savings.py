"""Estimates what leaving tools out of the prompt would save, by pricing it on the agent's recent conversations."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from metrics_agent_runtime.choices import Choice
from metrics_agent_runtime.prompt_cache import Prices
from metrics_agent_runtime.search_tool import FOUND_TOKENS

# A search's own words cost about as much as this many input tokens, as output is dearer.
_SEARCH_WORDS_TOKENS = 400
# Until conversations have been seen, assume one of this length, which needs a rare tool halfway at these odds.
_USUAL_REQUESTS, _USUAL_TOKENS_PER_REQUEST, _USUAL_MISS = 16, 600, 0.3
# Leaving out fewer tokens than this saves less than the search tool and one search cost.
_FEWEST_TOKENS = 300
# The saving must be this share of what the rare tools would cost.
_CLEARLY = 0.1


@dataclass(frozen=True)
class Proposal:
    """A way to leave tools out. `prefix_tokens` is what stays before the messages: tools and system prompt."""

    rare: Collection[str]
    rare_tokens: int
    prefix_tokens: int
    message_tokens: int
    is_deferred: bool
    depends_on_request: bool
    # Whether another conversation with these tools has been active within the cache's lifetime.
    shares_cache: bool
    prices: Prices

    @property
    def is_most_of_the_prompt(self) -> bool:
        return self.rare_tokens >= self.prefix_tokens + self.message_tokens

    def pays(self, recent: Sequence[Choice]) -> bool:
        """Return whether it clearly saves money on conversations like the recent ones, after paying for searches."""
        halfway = _USUAL_REQUESTS // 2
        usual_miss = (halfway, self.message_tokens + halfway * _USUAL_TOKENS_PER_REQUEST)
        cases = [(1 - _USUAL_MISS, _USUAL_REQUESTS, []), (_USUAL_MISS, _USUAL_REQUESTS, [usual_miss])]
        cases += [(1, choice.requests, self._misses(choice)) for choice in recent if choice.is_answered]
        found_tokens = self._found_tokens(recent)
        saved = sum(weight * self._saving(requests, misses, found_tokens) for weight, requests, misses in cases)
        at_stake = sum(weight * requests for weight, requests, _ in cases) * self.rare_tokens * self.prices.cache_read
        return self.rare_tokens >= _FEWEST_TOKENS and saved > _CLEARLY * at_stake

    def _misses(self, choice: Choice) -> list[tuple[int, int]]:
        """Return when that conversation would have had to search, as (requests so far, tokens of the messages)."""
        rare = choice.rare if self.depends_on_request else self.rare
        return sorted({(request, tokens) for name, (request, tokens) in choice.first_calls.items() if name in rare})

    def _saving(self, requests: int, misses: list[tuple[int, int]], found_tokens: float) -> float:
        """Return the saving on one conversation, in millionths of a dollar."""
        read, rewrite = self.prices.cache_read, self.prices.cache_write - self.prices.cache_read
        out, prefix = float(self.rare_tokens), float(self.prefix_tokens)
        saved = requests * out * read
        if not self.shares_cache:
            saved += out * rewrite
        elif self.depends_on_request:
            saved -= prefix * rewrite  # the whole list would have been read from the other conversation's cache
        for number, (request, message_tokens) in enumerate(misses):
            if not out:
                break
            # Where tools are hidden, the second search loads all that are left.
            loaded = min(out, found_tokens) if self.is_deferred or number == 0 else out
            out, prefix = out - loaded, prefix + loaded
            written = loaded if self.is_deferred else prefix + message_tokens
            saved -= written * rewrite + loaded * max(requests - request, 0) * read
            saved -= (prefix + message_tokens) * read + _SEARCH_WORDS_TOKENS * self.prices.input
        return saved

    def _found_tokens(self, recent: Sequence[Choice]) -> float:
        """Return the tokens that a search loads: as many as the recent ones did, or else as one that is unsure."""
        searches = sum(len(choice.found_tools) for choice in recent)
        if searches and self.is_deferred:
            return sum(choice.found_tokens for choice in recent) / searches
        return FOUND_TOKENS if self.depends_on_request else self.rare_tokens / len(self.rare)
