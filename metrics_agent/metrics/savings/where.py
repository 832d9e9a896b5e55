"""Splits spend by what it bought. A token costs at the call that adds it, and at every later call that carries it."""

from collections import defaultdict
from itertools import pairwise

from msgspec import Struct

from metrics_agent.metrics.savings.conversations import can_be_replayed
from metrics_agent.metrics.savings.records import Call, Conversation, Session

_LISTED_PARTS = 4
# Dollars by kind, and by the name of a part of that kind.
_Sums = defaultdict[tuple[str, str | None], float]


class Share(Struct):
    name: str
    cost_usd: float


class Bought(Struct):
    kind: str
    cost_usd: float
    parts: list[Share] = []

    @property
    def main_parts(self) -> list[Share]:
        """The parts worth a line in a table: the costliest few, and every MCP server that cost a cent."""
        others = self.parts[_LISTED_PARTS:]
        return self.parts[:_LISTED_PARTS] + [
            part for part in others if part.name.startswith("mcp:") and part.cost_usd >= 0.01
        ]


def split_spend(sessions: list[Session], conversations: list[Conversation]) -> _Sums:
    sums: _Sums = defaultdict(float, {("cache_rebuilds", None): 0} if conversations else {})
    for session in sessions:
        for call in session.calls:
            if call.is_in_window:
                _add_call(sums, call, session.weight)
    for conversation in conversations:
        _add_prompts(sums, conversation)
    return sums


def scaled(sample: _Sums, total_usd: float, rebuilds: dict[str, float]) -> _Sums:
    """Take the rebuilds as they are known to be, and share the rest of the total as the sample does."""
    others = {key: dollars for key, dollars in sample.items() if key[0] != "cache_rebuilds"}
    scale = (total_usd - sum(rebuilds.values())) / (sum(others.values()) or 1)
    sums: _Sums = defaultdict(float, {key: dollars * scale for key, dollars in others.items()})
    sums["cache_rebuilds", None] = 0
    sums.update({("cache_rebuilds", cause): dollars for cause, dollars in rebuilds.items() if dollars})
    return sums


def listed(sums: _Sums, total_usd: float) -> list[Bought]:
    """Return the kinds, the costliest first. They add up to the total exactly."""
    kinds: dict[str, Bought] = {}
    for (kind, name), dollars in sorted(sums.items(), key=lambda item: -item[1]):
        cost = round(dollars, 6)
        if cost or kind == "cache_rebuilds":
            bought = kinds.setdefault(kind, Bought(kind, 0))
            bought.cost_usd = round(bought.cost_usd + cost, 6)
            bought.parts += [Share(name, cost)] if name else []
    rest = total_usd - sum(bought.cost_usd for bought in kinds.values())
    # More than rounding is left only by calls that belong to no session.
    if rest > 0.001 or (rest > 0 and not kinds):
        kinds.setdefault("unsplit", Bought("unsplit", 0))
    found = sorted(kinds.values(), key=lambda bought: -bought.cost_usd)
    if found:
        taker = kinds["unsplit"] if rest > 0.001 else found[0]
        taker.cost_usd = round(taker.cost_usd + rest, 6)
    return found


def _add_call(sums: _Sums, call: Call, weight: float) -> None:
    """Add all of a call's cost, except what `_add_prompts` shares among the parts of its prompt."""
    if call.input_rate is None:
        sums["unsplit", "no_listed_price"] += weight * call.cost_usd
        return
    sums["output", None] += weight * call.output * call.output_rate
    if call.fees_usd:
        sums["fees", None] += weight * call.fees_usd
    if not can_be_replayed(call):
        sums["unsplit", "running_totals"] += weight * _prompt_usd(call)
    elif call.rebuild_usd:
        sums["cache_rebuilds", call.rebuild_cause] += weight * call.rebuild_usd
    elif call.missed:
        sums["cache_misses", None] += weight * _lost_cache_usd(call)


def _add_prompts(sums: _Sums, conversation: Conversation) -> None:
    """Charge what each call added. Going backwards, `later_rate` is what a token costs in all the calls after."""
    later_rate, weight, calls = 0.0, conversation.session.weight, conversation.calls
    for call, previous in pairwise(reversed(calls)):
        carried_usd, new_usd = _split_prompt_usd(call, call.carried)
        if new := call.prompt - call.carried:
            rate = weight * (new_usd / new + later_rate)
            for use in call.results:
                sums["tool_results", _tool_name(use.tool)] += use.tokens * rate
            if call.unsized:
                sums["unsplit", "no_sizes"] += call.unsized * rate
            sums["conversation", None] += (new - call.unsized - sum(use.tokens for use in call.results)) * rate
        # A prompt that shrank a little has lost an equal share of each part.
        later_rate = (carried_usd + later_rate * call.carried) / previous.prompt
    prefix_usd, summary_usd = _split_prompt_usd(calls[0], conversation.prefix)
    sums["opening_prefix", None] += weight * (prefix_usd + conversation.prefix * later_rate)
    sums["conversation", None] += weight * (summary_usd + (calls[0].prompt - conversation.prefix) * later_rate)


def _split_prompt_usd(call: Call, tokens: int) -> tuple[float, float]:
    """Return the window's cost of the prompt's first tokens and of the rest, as if the cache had held.

    The cache serves a prompt from its start.
    """
    if not call.is_in_window:
        return 0, 0
    cost = _prompt_usd(call) - _lost_cache_usd(call)
    served = call.read + call.rebuilt + call.missed
    if tokens == call.prompt:
        return cost, 0
    start_usd = min(served, tokens) * call.read_rate
    if served < tokens:
        start_usd += (cost - start_usd) * (tokens - served) / (call.prompt - served)
    return start_usd, cost - start_usd


def _prompt_usd(call: Call) -> float:
    return call.cost_usd - call.output * call.output_rate - call.fees_usd


def _lost_cache_usd(call: Call) -> float:
    return call.rebuild_usd or call.missed * (call.input_rate - call.read_rate)


def _tool_name(tool: str) -> str:
    """Return the tool's name, or `mcp:SERVER` for all the tools of an MCP server."""
    return f"mcp:{tool.split('__')[1]}" if tool.startswith("mcp__") else tool
