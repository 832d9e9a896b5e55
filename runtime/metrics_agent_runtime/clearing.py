"""The pass that decides when to clear old results.

A cut makes the provider write all that follows it to the cache again. So it is made when that cache has surely expired,
or else only if the conversation has already saved what it costs.
"""

from dataclasses import dataclass
from typing import Any

from metrics_agent_runtime import cache_marks, history, shapes
from metrics_agent_runtime.context import OPENING, Context
from metrics_agent_runtime.conversation import Conversation
from metrics_agent_runtime.history import Step
from metrics_agent_runtime.ledger import Ledger
from metrics_agent_runtime.policy import BUDGETS, USUAL

_WORTH_A_CUT_TOKENS = 1000
# Reading a cleared file again may put a conversation behind by this share of its cost. Savings must cover the rest.
_MOST_AT_RISK = 0.04
_NEEDED_AGAIN = 0.3


@dataclass(frozen=True)
class _Cut:
    """Results that could be cleared together. The amounts are in USD."""

    steps: list[Step]
    cost: float  # to this request
    gain: float  # over the requests that must pay it back, less the cost
    risk: float  # of reading its files again; 0 where the cache is lost anyway
    mark_at: int | None  # the place of the message that needs a cache mark, for the history up to it to stay cached


def clear_old_results(context: Context, conversation: Conversation, depth: int, now: float) -> tuple[list[Step], str]:
    """Repeat the earlier cuts, and make a new one if it pays. Return the history's steps, and what was decided."""
    cuts, ledger, budget = conversation.cuts, conversation.ledger, BUDGETS[conversation.budget or USUAL]
    steps = cuts.restore(steps_in(context))
    _replace_results(context, cuts.replacements(steps))
    _repeat_mark(context, cuts.last_mark)
    decision = context.rules.why_keep_history
    if decision is None:
        in_use = history.files_in_use(steps, budget, depth)
        clearable = cuts.clearable(steps, budget.whole_requests, in_use)
        possible = _possible_cuts(context, ledger, clearable, budget.payback_requests, now)
        cut, decision = _choose(possible, ledger)
        if cut and cut.mark_at is not None:
            if mark := _spare_mark(context):
                context.added_mark, cuts.last_mark = (cut.mark_at, mark), (len(list(context.messages)), cut.mark_at)
            else:
                cut, decision = _choose([each for each in possible if each.mark_at is None], ledger)
        if cut:
            cuts.clear(cut.steps)
            _replace_results(context, cuts.replacements(cut.steps))
    return steps, f"{sum(map(cuts.is_cleared, steps))} of {len(steps)} results cleared; {decision}"


def steps_in(context: Context) -> list[Step]:
    return history.steps_of([(each.turn, message) for each in context.exchanges for message in each.with_note])


def _possible_cuts(context: Context, ledger: Ledger, clearable: list[Step], payback: int, now: float) -> list[_Cut]:
    """Return one cut of the whole history, and one for each later point up to which the cache would survive."""
    sizes = [(step, history.saved_tokens(step)) for step in clearable]
    if sum(size for _, size in sizes) < _WORTH_A_CUT_TOKENS:
        return []
    prompt, messages, cuts = context.prompt(), list(context.messages), list[_Cut]()
    for kept, rewrite in ledger.costs_of_cuts(prompt, now).items():
        mark_at = kept - OPENING - 1 if ledger.terms.uses_marks and prompt.head < kept < prompt.lookback else None
        if mark_at is not None and not cache_marks.can_carry(messages[mark_at].raw):
            continue
        later = [(step, size) for step, size in sizes if OPENING + step.place >= kept]
        if (tokens := sum(size for _, size in later)) >= _WORTH_A_CUT_TOKENS:
            cost = rewrite - ledger.cost_of_writing(tokens)
            gain = payback * ledger.cost_of_reading(tokens) - cost
            files = [size for step, size in later if step.use.reads]
            risk = _risk(files, prompt.tokens - tokens, ledger) if rewrite > 0 else 0
            cuts.append(_Cut([step for step, _ in later], cost, gain, risk, mark_at))
    return cuts


def _risk(files: list[int], prompt_tokens: int, ledger: Ledger) -> float:
    """Return the cost of bad luck: the largest file, or a share of them all, is needed again, each in a request of its own."""
    costs = [ledger.cost_of_writing(tokens) + ledger.cost_of_reading(prompt_tokens) for tokens in files]
    return max([*costs, _NEEDED_AGAIN * sum(costs)])


def _repeat_mark(context: Context, last_mark: tuple[int, int] | None) -> None:
    """Add the last cut's mark again to a retry, as the first try may never have reached the cache."""
    if last_mark is None:
        return
    (count, place), messages = last_mark, list(context.messages)
    if count == len(messages) and cache_marks.can_carry(messages[place].raw) and (mark := _spare_mark(context)):
        context.added_mark = place, mark


def _spare_mark(context: Context) -> Any:
    return cache_marks.spare_mark(*context.render(), context.rules.outer_marks)


def _choose(cuts: list[_Cut], ledger: Ledger) -> tuple[_Cut | None, str]:
    """Return the best cut that the conversation can afford, if there is one, and why."""
    if not cuts:
        return None, "too little else can be fetched again"
    paying = [cut for cut in cuts if cut.gain > 0]
    if not paying:
        return None, "a cut would not pay for the cache that it loses"
    affordable = [cut for cut in paying if _can_afford(cut, ledger)]
    if not affordable:
        return None, "a cut would cost more than has been saved so far"
    best = max(affordable, key=lambda cut: cut.gain)
    return best, "cut now, as it loses little or no cache" if best.cost <= 0 else "cut now, out of earlier savings"


def _can_afford(cut: _Cut, ledger: Ledger) -> bool:
    return cut.cost + max(cut.risk - _MOST_AT_RISK * ledger.whole_usd, 0) <= max(ledger.saved_usd, 0)


def _replace_results(context: Context, replacements: dict[int, dict[str, str]]) -> None:
    first = 0
    for exchange in context.exchanges if replacements else ():
        first += exchange.note is not None
        for offset, message in enumerate(exchange.messages):
            if first + offset in replacements:
                exchange.messages[offset] = shapes.with_results(message, replacements[first + offset])
        first += len(exchange.messages)
