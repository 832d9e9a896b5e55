"""The actions that change how an agent opens, compacts and uses tools. Each is priced by a replay."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import accumulate

from metrics_agent.metrics.savings import settings
from metrics_agent.metrics.savings.records import Conversation
from metrics_agent.metrics.savings.replay import Changes
from metrics_agent.metrics.savings.trials import AgentCalls, Plan, Proposal
from metrics_agent.metrics.savings.waste import LOOPS, REREADS
from reports.render.words import compact, count, times

# Claude Code's smallest window compacts at just under the first.
_COMPACTION_SIZES = [1000 * size for size in (70, 80, 90, 100, 120, 140, 160, 200, 250, 300, 400, 600)]
_LARGE_AT_A_BREAK = 80_000
_FEWEST_OPENINGS = 8
# Openings differ by this much through the first message alone.
_SMALLEST_PREFIX_CUT = 2_000


def proposals_for(agent: AgentCalls) -> Iterator[Proposal]:
    """Yield every action that applies to the agent, including those that would lose money."""
    for action in (_compact_earlier, _compact_before_breaks, _smaller_prefix, _stop_loops, _skip_rereads):
        yield from action(agent)


def _compact_earlier(agent: AgentCalls) -> Iterator[Proposal]:
    tried = [
        (agent.try_out(plan), size, plan)
        for size in _COMPACTION_SIZES
        if (plan := agent.plan(Changes(compact_above=size), partial(_grows_past, size)))
    ]
    if tried:
        outcome, size, plan = max(tried, key=lambda each: each[0].saving_usd)
        yield Proposal(
            id="compact_earlier",
            title="Compact earlier",
            runtime=agent.runtime,
            plan=plan,
            saving_usd=outcome.saving_usd,
            basis=f"Of the sizes tried, compacting at {compact(size)} tokens saves most, with "
            f"{count(round(outcome.compactions), 'compaction')}. {_compaction_cost(agent)} "
            "The work is assumed to go as well from a summary.",
            how=settings.compact_at(agent.runtime, size),
        )


def _compact_before_breaks(agent: AgentCalls) -> Iterator[Proposal]:
    changes = Changes(compact_before_break_above=_LARGE_AT_A_BREAK)
    plan = agent.plan(changes, lambda each: any(call.rebuild_cause == "long_pause" for call in each.calls))
    if (outcome := agent.try_out(plan)).compactions:
        yield Proposal(
            id="compact_before_breaks",
            title="Compact before a long break",
            runtime=agent.runtime,
            plan=plan,
            saving_usd=outcome.saving_usd,
            basis=f"A session of over {compact(_LARGE_AT_A_BREAK)} tokens was resumed {times(outcome.compactions)} after "
            "more than an hour, and written to the cache again. The replay compacts it before the break, and pays for "
            "the summary and for files read again.",
            how=settings.compact_before_break(agent.runtime),
        )


def _smaller_prefix(agent: AgentCalls) -> Iterator[Proposal]:
    """Cut each folder's usual opening to what the leanest quarter of that model's sessions open with."""
    by_model, by_folder = defaultdict(list), defaultdict(list)
    main = {index: each for index, each in enumerate(agent.conversations) if not each.session.is_subagent}
    for each in main.values():
        if each.calls[0] is each.session.calls[0]:
            by_model[each.calls[0].model].append((each.prefix, each.session.weight))
            by_folder[each.calls[0].model, each.session.folder].append((each.prefix, each.session.weight))
    lean = {model: _quantile(sizes, 0.25) for model, sizes in by_model.items() if len(sizes) >= _FEWEST_OPENINGS}
    usual = {key: _quantile(sizes, 0.5) for key, sizes in by_folder.items()}
    plan, sizes = {}, []
    excess: dict[str | None, float] = defaultdict(float)
    for index, each in main.items():
        model = each.calls[0].model
        # The folder's median leaves out a long first message, and a resumed history.
        size = min(each.prefix, usual.get((model, each.session.folder), 0), agent.usual_prefix)
        if model in lean and size - lean[model] >= _SMALLEST_PREFIX_CUT:
            plan[index] = Changes(prefix_cut=size - lean[model])
            sizes += [] if each.compacted else [(size, lean[model], agent.weight(each))]
            excess[each.session.folder] += (size - lean[model]) * len(each.calls) * agent.weight(each)
    if sessions := sum(weight for _, _, weight in sizes):
        now, target = (sum(each[column] * each[2] for each in sizes) / sessions for column in (0, 1))
        folder = max(excess, key=excess.__getitem__)
        yield Proposal(
            id="smaller_prefix",
            title="Open sessions with less",
            runtime=agent.runtime,
            plan=plan,
            saving_usd=agent.try_out(plan).saving_usd,
            basis=f"{count(round(sessions), 'session')} opened with about {compact(round(now))} tokens of instructions and "
            f"tools, which every call carries. A quarter of your sessions on the same model open with "
            f"{compact(round(target))} or less, and these are assumed to need no more."
            + (f" Start with {folder}." if folder else ""),
            how=settings.trim_prefix(agent.runtime),
        )


def _stop_loops(agent: AgentCalls) -> Iterator[Proposal]:
    plan, repeats = _wasted(agent, LOOPS, Changes(stop_loops=True))
    if repeats:
        yield Proposal(
            id=LOOPS,
            title="Stop loops",
            runtime=agent.runtime,
            plan=plan,
            saving_usd=agent.try_out(plan).saving_usd,
            basis=f"A tool call was repeated {times(repeats)} in a loop, with the same arguments and no new edit between. "
            "The replay keeps the first of each loop.",
            how=settings.instruct(agent.runtime, "If a command gives the same result twice, change approach or ask."),
        )


def _skip_rereads(agent: AgentCalls) -> Iterator[Proposal]:
    plan, reads = _wasted(agent, REREADS, Changes(skip_rereads=True))
    if reads:
        yield Proposal(
            id=REREADS,
            title="Do not read unchanged files again",
            runtime=agent.runtime,
            plan=plan,
            saving_usd=agent.try_out(plan).saving_usd,
            basis=f"The same range of a file was read again {times(reads)}, with no edit or compaction between. "
            "The replay leaves out those results, and the calls that did nothing else.",
            how=settings.instruct(agent.runtime, "Do not read a file again unless it has changed."),
        )


def _wasted(agent: AgentCalls, waste: str, changes: Changes) -> tuple[Plan, float]:
    """Return the plan that leaves out one kind of waste, and how many tool calls that is."""
    plan = agent.plan(changes, lambda each: each.has_waste)
    wasteful = ((call, weight) for call, weight in agent.calls(plan) if call.has_waste)
    return plan, sum(weight for call, weight in wasteful for use in call.results if use.waste == waste)


def _quantile(weighted: list[tuple[int, float]], share: float) -> int:
    """Return the size that has this share of the weight below it."""
    ordered = sorted(weighted)
    below = list(accumulate(weight for _, weight in ordered))
    return ordered[bisect_right(below, share * below[-1])][0]


def _grows_past(size: int, conversation: Conversation) -> bool:
    return conversation.largest_prompt > size


def _compaction_cost(agent: AgentCalls) -> str:
    found = agent.compaction
    origin = f"as after {found.measured_from} real ones" if found.measured_from else "assumed, for lack of real ones"
    if found.measured_from and not found.is_reread_measured:
        origin = f"the first {origin}, the second assumed"
    return (
        f"Each pays for a summary, a new cache write, {compact(round(found.kept))} tokens kept and "
        f"{compact(round(found.reread))} of files read again ({origin})."
    )
