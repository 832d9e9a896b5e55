"""Replays conversations with some changes made, and prices each call at its own rates."""

from math import inf

from msgspec import Struct, structs

from metrics_agent.metrics.savings.compactions import Compaction
from metrics_agent.metrics.savings.records import Call, Conversation

SHORT_CACHE_SECONDS = 300


class Changes(Struct, frozen=True):
    """What is done differently in one conversation. The defaults change nothing."""

    # For the calls that are on the other cache.
    longer_cache: bool = False
    shorter_cache: bool = False
    # The size of prompt above which it is compacted: always, and before a pause of over an hour.
    compact_above: float = inf
    compact_before_break_above: float = inf
    prefix_cut: float = 0
    # The kinds of `ToolUse.waste` that are left out.
    stop_loops: bool = False
    skip_rereads: bool = False
    # A model whose calls are replaced, and what the same work then costs as a share of theirs.
    replaced_model: str | None = None
    model_cost_share: float = 1

    def joined(self, other: "Changes") -> "Changes":
        fields = zip(structs.astuple(self), structs.astuple(other), structs.astuple(Changes()), strict=True)
        return Changes(*(theirs if ours == default else ours for ours, theirs, default in fields))


class Replay:
    """Replays one conversation, and sums what that saves on the calls of the window."""

    def __init__(self, changes: Changes, compaction: Compaction, prefix: float) -> None:
        self.changes, self.compaction = changes, compaction
        self.prefix = max(0, prefix - changes.prefix_cut)
        self.restart = self.prefix + compaction.kept + compaction.reread
        self.limit = max(changes.compact_above, self.restart)
        self.saving_usd, self.compactions = 0.0, 0
        # The tokens of the real prompt that the replayed one lacks.
        self.cut = 0.0
        self.has_compacted = False

    def run(self, conversation: Conversation, earlier: "Replay | None") -> None:
        """`earlier` is the replay of the conversation whose compaction began this one, if that was replayed."""
        changes, limit = self.changes, self.limit
        changes_every_call = changes.longer_cache or changes.shorter_cache or changes.replaced_model
        first, before = conversation.calls[0], conversation.compacted and conversation.compacted.calls[-1]
        # A compaction after a pause was a person's choice, and stays.
        if earlier and before and earlier.has_compacted and first.at - before.at <= SHORT_CACHE_SECONDS:
            self._book(first, self._without_compaction_usd(first, before.prompt - earlier.cut))
        else:
            self._book(first, self._call_usd(first, min(changes.prefix_cut, first.prompt)))
        for call in conversation.calls[1:]:
            if call.has_waste:
                self._book(call, self._wasteful_call_usd(call))
            elif self.cut or changes_every_call or call.rebuilt or call.prompt > limit:
                self._book(call, self._call_usd(call, 0))

    def _book(self, call: Call, cost: float) -> None:
        """Count a call whose prompt now costs this much."""
        if call.is_in_window:
            share = self.changes.model_cost_share if call.model == self.changes.replaced_model else 1
            self.saving_usd += call.cost_usd - share * (cost + call.output * call.output_rate + call.fees_usd)

    def _call_usd(self, call: Call, left_out: float) -> float:
        """Return the cost of the call's prompt without `left_out` of its new tokens, and of any compaction."""
        prompt, carried = max(0, call.prompt - self.cut - left_out), max(0, call.carried - self.cut)
        read, write_rate = _cache(call, self.changes, self.cut, carried)
        if call.rebuild_cause == "long_pause" and carried > max(self.changes.compact_before_break_above, self.restart):
            # The summary is written while the cache is warm.
            restart = self.restart + prompt - carried
            return carried * call.read_rate + self._compact_usd(call, restart, min(read, self.prefix), write_rate)
        self.cut = call.prompt - prompt
        cost = _prompt_usd(call, prompt, read, write_rate)
        if prompt > self.limit and call.carried:
            # The prompt that was just priced is the one from which the summary is written.
            self.has_compacted = True
            cost += self._compact_usd(call, self.restart, self.prefix * self.compaction.cached_share, write_rate)
        return cost

    def _compact_usd(self, call: Call, prompt: float, read: float, write_rate: float) -> float:
        """Go on with a new prompt. Return its cost, with the summary's words and the calls that read files again."""
        self.cut = call.prompt - prompt
        self.compactions += call.is_in_window
        carry_rate = call.read_rate if call.read or call.written else call.input_rate
        extra_usd = self.compaction.summary * call.output_rate + self.compaction.extra_calls * prompt * carry_rate
        return extra_usd + _prompt_usd(call, prompt, read, write_rate)

    def _without_compaction_usd(self, call: Call, carried: float) -> float:
        """Go on past a real compaction that an earlier one has made unnecessary. Return the cost of the prompt."""
        # The real calls that follow read files again, as they now would not have to.
        carried -= self.compaction.reread if self.compaction.is_reread_measured else 0
        self.cut, self.has_compacted = call.prompt - carried, True
        return carried * (call.read_rate if call.read or call.written else call.input_rate)

    def _wasteful_call_usd(self, call: Call) -> float:
        """Leave out the results that are avoided. If the call brought nothing else, it was never asked for."""
        avoided = [use for use in call.results if use.waste and getattr(self.changes, use.waste)]
        if len(avoided) < len(call.results) or call.follows_turn or call.rebuilt or call.missed:
            return self._call_usd(call, sum(use.tokens for use in avoided))
        self.cut += call.prompt - call.carried
        return -call.asking_usd


def _cache(call: Call, changes: Changes, cut: float, carried: float) -> tuple[float, float]:
    """Return the tokens that the cache serves, and the price of a write."""
    read, write_rate, is_cold = call.read, call.write_rate, call.rebuilt or call.missed
    if changes.longer_cache and not call.is_on_1h:
        write_rate = call.write_1h_rate
        if call.rebuild_cause == "short_pause":
            read, is_cold = read + call.rebuilt, False
    elif changes.shorter_cache and call.is_on_1h:
        write_rate = call.write_5m_rate
        if call.pause > SHORT_CACHE_SECONDS and not is_cold:
            return 0, write_rate
    # What a cold cache still serves is the prompt's start, which a cut from the middle leaves alone.
    return min(read, carried) if is_cold and cut else max(0, read - cut), write_rate


def _prompt_usd(call: Call, prompt: float, read: float, write_rate: float) -> float:
    fresh = prompt - read
    if fresh <= 0:
        return prompt * call.read_rate
    uncached = call.uncached if fresh > call.uncached and (call.written or call.is_on_1h) else fresh
    return read * call.read_rate + uncached * call.input_rate + (fresh - uncached) * write_rate
