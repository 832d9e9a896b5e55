"""The pass that decides when to clear old results.

A cut makes the provider write the history to its cache again. So it is made when that cache has surely expired, or
else only if the conversation has already saved what it costs.
"""

from metrics_agent_runtime import history, shapes
from metrics_agent_runtime.context import Context
from metrics_agent_runtime.conversation import Conversation
from metrics_agent_runtime.history import Step
from metrics_agent_runtime.policy import BUDGETS, USUAL

_WORTH_A_CUT_TOKENS = 1000


def clear_old_results(context: Context, conversation: Conversation, depth: int, now: float) -> tuple[list[Step], str]:
    """Repeat the earlier cuts, and make a new one if it pays. Return the history's steps, and what was decided."""
    cuts, budget = conversation.cuts, BUDGETS[conversation.budget or USUAL]
    steps = cuts.restore(steps_in(context))
    _replace_results(context, cuts.replacements(steps))
    decision = context.rules.why_keep_history
    if decision is None:
        in_use = history.files_in_use(steps, budget.spared_files, depth)
        chosen = cuts.clearable(steps[: max(len(steps) - budget.spared_results, 0)], steps, in_use)
        is_due, decision = _weigh(context, conversation, history.saved_tokens(chosen), budget.payback_requests, now)
        if is_due:
            cuts.clear(chosen, in_use)
            _replace_results(context, cuts.replacements(chosen))
    return steps, f"{sum(map(cuts.is_cleared, steps))} of {len(steps)} results cleared; {decision}"


def steps_in(context: Context) -> list[Step]:
    return history.steps_of([(each.turn, message) for each in context.exchanges for message in each.messages])


def _weigh(context: Context, conversation: Conversation, tokens: int, payback: int, now: float) -> tuple[bool, str]:
    """Return whether to clear this many tokens now, and why."""
    if tokens < _WORTH_A_CUT_TOKENS:
        return False, "too little else can be fetched again"
    ledger = conversation.ledger
    cost = ledger.cost_of_cut(context.prompt(), tokens, now)
    if cost <= 0:
        return True, "cut now, as little or nothing was cached"
    if cost > payback * ledger.cost_of_reading(tokens):
        return False, "a cut would not pay for the cache that it loses"
    if cost > ledger.saved_usd:
        return False, "a cut would cost more than has been saved so far"
    return True, "cut now, out of earlier savings"


def _replace_results(context: Context, replacements: dict[int, dict[str, str]]) -> None:
    first = 0
    for exchange in context.exchanges if replacements else ():
        for offset, message in enumerate(exchange.messages):
            if first + offset in replacements:
                exchange.messages[offset] = shapes.with_results(message, replacements[first + offset])
        first += len(exchange.messages)
