"""Prices each request of a conversation twice, whole and trimmed, and keeps the saving so far.

Only one of the two prompts is really sent: the trimmed one, or in shadow mode the whole one. Its cost comes from the
provider's counts. The other's is worked out from those counts and from the difference between the two.
"""

from dataclasses import dataclass

from metrics_agent_runtime.locks import Recent
from metrics_agent_runtime.prompt_cache import CacheTerms, Match, Prices, Prompt, PromptCache
from metrics_agent_runtime.shapes import Usage

_SHORTEST_CACHED_TOKENS = 1024
# The first estimate counts as this many tokens of evidence.
_PRIOR_TOKENS = 1000
# In a smaller step, the framing of messages and hidden thinking outweigh the text that a cut could remove.
_TELLING_GROWTH_TOKENS = 1500
# A request that grew by more or less than this, against the estimate, changed in some way that we cannot see.
_LIKELY_SCALES = (0.5, 2.5)
_HIT_SHARE = 0.9
_OUTPUT_FACTOR = 5  # an output token's price, times the input price
_CALL_TOKENS = 50


@dataclass
class Charge:
    """One prompt's size and cost."""

    prompt: Prompt
    # Its longest match of any age, and the segments that the cache should still hold.
    match: Match
    cached: int
    tokens: int = 0
    usd: float = 0


@dataclass
class Bill:
    whole: Charge
    trimmed: Charge
    output_usd: float = 0  # part of both
    first_try: "Bill | None" = None  # of the same request, if that got no answer

    @property
    def saved_usd(self) -> float:
        return self.whole.usd - self.trimmed.usd

    @property
    def columns(self) -> dict[str, float]:
        return {
            "tokens_before": self.whole.tokens,
            "tokens_after": self.trimmed.tokens,
            "usd_before": self.whole.usd,
            "usd_after": self.trimmed.usd,
        }


class TokenScale:
    """Turns estimated tokens into the provider's: `unseen + factor * estimate`.

    `unseen` is what the runtime is not shown, mostly the system prompt. The factor comes from how the counts grow.
    """

    def __init__(self) -> None:
        self.unseen = 0.0
        self._counted = self._estimated = _PRIOR_TOKENS
        self._last: tuple[int, int] | None = None

    @property
    def factor(self) -> float:
        return self._counted / self._estimated

    def counted(self, estimate: float) -> float:
        return max(self.unseen + self.factor * estimate, 0)

    def observe(self, estimate: int, count: int, *, continues: bool) -> None:
        if self._last and continues:
            estimated, counted = estimate - self._last[0], count - self._last[1]
            if estimated >= _TELLING_GROWTH_TOKENS and _LIKELY_SCALES[0] <= counted / estimated <= _LIKELY_SCALES[1]:
                self._estimated += estimated
                self._counted += counted
        self._last, self.unseen = (estimate, count), count - self.factor * estimate


class Ledger:
    def __init__(self, prices: Prices, whole_heads: Recent[list[float]], trimmed_heads: Recent[list[float]]) -> None:
        self.terms, self.scale = CacheTerms(prices, prices.cache_seconds), TokenScale()
        self.saved_usd = 0.0
        self.whole_usd = 0.0  # of sending everything, as estimated before each request
        self._whole, self._trimmed = PromptCache(whole_heads), PromptCache(trimmed_heads)
        self._is_new = True
        self._unanswered: Bill | None = None

    def costs_of_cuts(self, prompt: Prompt, now: float) -> dict[int, float]:
        """Return the most that a cut adds to this request's cost, by the number of segments that it leaves alone.

        The tokens that it clears are not yet taken off. An entry before `prompt.lookback` is found only with a mark.
        """
        match = self._trimmed.match(prompt, now, self.terms.surely_expired_after)
        # A history that is new to us, as after a restart, may well be in the provider's cache.
        cached = len(prompt.digests) if self._is_new else max(match.segments, prompt.head)
        lost = {
            kept: prompt.tokens_upto[cached] - prompt.tokens_upto[kept]
            for kept in (prompt.head, *self._entries(match, now))
        }
        return {kept: self.cost_of_writing(tokens) - self.cost_of_reading(tokens) for kept, tokens in lost.items()}

    def cost_of_writing(self, tokens: float) -> float:
        return self.scale.factor * tokens * self.terms.prices.cache_write / 1e6

    def cost_of_reading(self, tokens: float) -> float:
        """Return what these estimated tokens cost in each request that finds them cached."""
        return self.scale.factor * tokens * self.terms.prices.cache_read / 1e6

    def charge(self, whole: Prompt, trimmed: Prompt, now: float) -> Bill:
        """Estimate a request's cost before it is sent."""
        bill = Bill(self._look_up(self._whole, whole, now), self._look_up(self._trimmed, trimmed, now))
        if self._unanswered and self._unanswered.whole.prompt.digests == whole.digests:
            bill.first_try = self._unanswered
        self._unanswered = bill.first_try or bill
        self.saved_usd += bill.saved_usd
        self.whole_usd += bill.whole.usd
        self._is_new = False
        return bill

    def settle(self, bill: Bill, usage: Usage, *, is_shadow: bool, unsent_tokens: int = 0) -> None:
        """Correct a bill by the provider's counts. The trimmed prompt holds `unsent_tokens` that were only charged."""
        self._unanswered = None
        if not usage.input_tokens:
            return
        if bill.first_try and (usage.cache_read_tokens or 0) < _HIT_SHARE * usage.input_tokens:
            # The failed try never reached the cache, so this one found it as that one would have.
            for charge, first in ((bill.whole, bill.first_try.whole), (bill.trimmed, bill.first_try.trimmed)):
                if charge.prompt.digests == first.prompt.digests:
                    charge.match, charge.cached = first.match, first.cached
        self.saved_usd -= bill.saved_usd
        real, other = (bill.whole, bill.trimmed) if is_shadow else (bill.trimmed, bill.whole)
        estimate = real.prompt.tokens - (0 if is_shadow else unsent_tokens)
        self.scale.observe(estimate, usage.input_tokens, continues=real.match.continues)
        read = usage.cache_read_tokens
        expected = self.scale.counted(real.prompt.tokens_upto[real.match.segments] - (real.prompt.tokens - estimate))
        head = self.scale.counted(real.prompt.tokens_upto[real.prompt.head])
        is_hit = real.match.continues and (read or 0) >= _HIT_SHARE * expected
        # A hit on little more than the system prompt may be owed to another conversation.
        self.terms.read_usage(usage, real.match.age if is_hit and head < _HIT_SHARE**2 * expected else None)
        if read is None:
            for charge in (real, other):
                self._price(charge, self._cached_tokens(charge))
        else:
            real_read = read + self.scale.factor * (real.prompt.tokens - estimate) * is_hit
            self._price(real, real_read, usage)
            self._price(other, self._would_have_read(other, real, real_read, is_hit=is_hit), usage)
        bill.output_usd = self._cost_of_output(usage.output_tokens or 0)
        real.usd += bill.output_usd
        other.usd += bill.output_usd
        self.saved_usd += bill.saved_usd

    def charge_detour(self, bill: Bill, fetched_tokens: int, *, was_made: bool) -> None:
        """Charge the trimmed side for a request that only searched for a tool, or fetched a cleared result.

        If it `was_made`, it is this bill's own, and the whole prompt would not have needed it. Otherwise it is added.
        """
        prices = self.terms.prices
        self.saved_usd -= bill.saved_usd
        if was_made:
            # The whole side keeps the cost of its cache write, which would have fallen on the next request.
            bill.whole.usd -= min(bill.whole.usd, bill.whole.tokens * prices.cache_read / 1e6 + bill.output_usd)
            bill.whole.tokens = 0
        else:
            fetched = self.scale.factor * (fetched_tokens + _CALL_TOKENS)
            bill.trimmed.usd += (bill.trimmed.tokens * prices.cache_read + fetched * prices.cache_write) / 1e6
            bill.trimmed.usd += self._cost_of_output(_CALL_TOKENS)
            bill.trimmed.tokens += bill.trimmed.tokens + round(fetched)
        self.saved_usd += bill.saved_usd

    def _cost_of_output(self, tokens: int) -> float:
        return tokens * _OUTPUT_FACTOR * self.terms.given.input / 1e6

    def _look_up(self, cache: PromptCache, prompt: Prompt, now: float) -> Charge:
        fresh = cache.match(prompt, now, self.terms.lifetime)
        match = cache.match(prompt, now)
        charge = Charge(prompt, match, self._reachable(prompt, fresh, now))
        self._price(charge, self._cached_tokens(charge))
        cache.add(prompt, now, match)
        return charge

    def _reachable(self, prompt: Prompt, match: Match, now: float) -> int:
        """Return how many of the matching segments the provider can find in its cache."""
        if match.continues or not self.terms.uses_marks:
            return match.segments
        found = (length for length in self._entries(match, now) if length >= prompt.lookback)
        return max(found, default=min(match.segments, prompt.head))

    def _entries(self, match: Match, now: float) -> list[int]:
        """Return the lengths of the earlier prompts whose entries the cache should still hold."""
        return [length for length, at in match.entries if now - at <= self.terms.lifetime or not self.terms.uses_marks]

    def _cached_tokens(self, charge: Charge, segments: int | None = None) -> float:
        segments = charge.cached if segments is None else segments
        tokens = self.scale.counted(charge.prompt.tokens_upto[segments]) if segments else 0
        return tokens if tokens >= _SHORTEST_CACHED_TOKENS else 0

    def _would_have_read(self, other: Charge, real: Charge, read: float, *, is_hit: bool) -> float:
        """Return the tokens that the other prompt would have read from the cache, where the real one read `read`."""
        if is_hit:
            would = self._cached_tokens(other, other.match.segments if other.match.continues else None)
            return would + (read - self._cached_tokens(real, real.match.segments)) * other.match.continues
        # After a cut, the real prompt's miss says nothing of the other's history: go by the clock.
        if not real.match.continues and (other.cached > other.prompt.head or bool(other.cached) != bool(real.cached)):
            return self._cached_tokens(other)
        # The cache had expired, or something unseen had changed. Both prompts lose alike.
        real_head, other_head = (self._cached_tokens(each, each.prompt.head) for each in (real, other))
        if read <= real_head:
            return read + other_head - real_head if read else 0
        share = (read - real_head) / max(self.scale.counted(real.prompt.tokens) - real_head, 1)
        return other_head + share * (self.scale.counted(other.prompt.tokens) - other_head)

    def _price(self, charge: Charge, cached: float, usage: Usage | None = None) -> None:
        prices, tokens = self.terms.prices, self.scale.counted(charge.prompt.tokens)
        cached = min(max(cached, 0), tokens)
        # What follows the agent's last cache mark is neither read nor written.
        plain = tokens if tokens < _SHORTEST_CACHED_TOKENS else 0
        if usage and usage.cache_write_tokens is not None:
            plain = (usage.input_tokens or 0) - (usage.cache_read_tokens or 0) - usage.cache_write_tokens
        plain = min(max(plain, 0), tokens - cached)
        written = tokens - cached - plain
        charge.tokens = round(tokens)
        charge.usd = (cached * prices.cache_read + written * prices.cache_write + plain * prices.input) / 1e6
