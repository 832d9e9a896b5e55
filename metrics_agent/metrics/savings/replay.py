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


class Outcome(Struct):
    """What a replay saves on the calls of the window, and how often it compacted among them."""

    saving_usd: float = 0
    compactions: float = 0


def replay(conversation: Conversation, changes: Changes, compaction: Compaction, usual_prefix: float) -> Outcome:
    """Replay one conversation. No more than `usual_prefix` of its first prompt is taken to survive a compaction."""
    prefix = max(0, min(conversation.prefix, usual_prefix) - changes.prefix_cut)
    restart = prefix + compaction.kept + compaction.reread
    limit, break_limit = max(changes.compact_above, restart), max(changes.compact_before_break_above, restart)
    changes_every_call = changes.longer_cache or changes.shorter_cache or changes.replaced_model
    outcome = Outcome()
    cut = 0.0  # the tokens of the real prompt that this one lacks
    for call in conversation.calls:
        if not (cut or changes_every_call or call.has_waste or call.rebuilt or call.prompt > limit or not call.carried):
            continue
        left_out, is_skipped = _left_out(call, changes) if call.has_waste else (0, False)
        left_out = left_out if call.carried else min(changes.prefix_cut, call.prompt)
        prompt, carried = max(0, call.prompt - cut - left_out), max(0, call.carried - cut)
        read, write_rate = _cache(call, changes, cut, carried)
        output_usd = call.output * call.output_rate + call.fees_usd
        is_break = call.rebuild_cause == "long_pause" and carried > break_limit
        if is_skipped:
            cost, compacts = output_usd - call.asking_usd, False
        elif is_break:
            # The summary is written while the cache is warm, and nothing of it is cached after the break.
            prompt, compacts = restart + prompt - carried, True
            cost = (
                output_usd
                + carried * call.read_rate
                + _restart_usd(call, compaction, prompt, min(read, prefix), write_rate)
            )
        else:
            cost, compacts = (
                output_usd + _prompt_usd(call, prompt, read, write_rate),
                prompt > limit and call.carried > 0,
            )
            if compacts:
                # The prompt that was just priced is the one from which the summary is written.
                prompt = restart
                cost += _restart_usd(call, compaction, prompt, prefix * compaction.cached_share, write_rate)
        cut = call.prompt - prompt
        if call.is_in_window:
            share = changes.model_cost_share if call.model == changes.replaced_model else 1
            outcome.saving_usd += call.cost_usd - cost * share
            outcome.compactions += compacts
    return outcome


def _left_out(call: Call, changes: Changes) -> tuple[float, bool]:
    """Return the new tokens that are avoided, and whether the whole call is, because it brought nothing else."""
    avoided = [use for use in call.results if use.waste and getattr(changes, use.waste)]
    if len(avoided) == len(call.results) and not (call.follows_turn or call.rebuilt or call.missed):
        return call.prompt - call.carried, True
    return sum(use.tokens for use in avoided), False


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


def _restart_usd(call: Call, compaction: Compaction, prompt: float, read: float, write_rate: float) -> float:
    """Return the cost of the summary's words, of the new prompt, and of the calls that read files again."""
    extra_calls_usd = (
        compaction.extra_calls * prompt * (call.read_rate if call.read or call.written else call.input_rate)
    )
    return compaction.summary * call.output_rate + _prompt_usd(call, prompt, read, write_rate) + extra_calls_usd
