"""The actions that change how long the prompt cache lasts."""

from collections import Counter
from collections.abc import Iterator

from metrics_agent.metrics.savings import settings
from metrics_agent.metrics.savings.cache_use import CacheUse
from metrics_agent.metrics.savings.replay import Changes
from metrics_agent.metrics.savings.trials import AgentCalls, Plan, Proposal
from reports.render.words import dollars, times


def lifetime_proposals(agent: AgentCalls, use: CacheUse) -> Iterator[Proposal]:
    """Yield each change of lifetime that applies to the agent, including those that would lose money."""
    if agent.runtime in settings.WITH_CACHE_SETTING:
        for of_subagents in (False, True):
            sums = use[agent.runtime, of_subagents]
            if sums["avoidable_rebuilds"]:
                yield _longer_cache(agent, sums, of_subagents)
            if sums["hour_cache_premium_usd"]:
                yield _shorter_cache(agent, sums, of_subagents)


def _longer_cache(agent: AgentCalls, sums: Counter[str], of_subagents: bool) -> Proposal:
    avoided, surcharge = sums["avoidable_rebuild_usd"], sums["hour_cache_surcharge_usd"]
    return Proposal(
        id="longer_cache",
        title="Use the 1-hour cache" + " for subagents" * of_subagents,
        runtime=agent.runtime,
        plan=_plan(agent, on_1h=False, of_subagents=of_subagents),
        saving_usd=avoided - surcharge,
        is_of_all_sessions=True,
        basis=f"{_who(of_subagents)} on the 5-minute cache rebuilt it {times(sums['avoidable_rebuilds'])} "
        f"after a pause of 5 to 60 minutes, for {dollars(avoided)}. The 1-hour cache is assumed to avoid those, "
        f"and makes their other writes {dollars(surcharge)} dearer.",
        how=settings.cache_lifetime(agent.runtime, "1h", of_subagents=of_subagents),
    )


def _shorter_cache(agent: AgentCalls, sums: Counter[str], of_subagents: bool) -> Proposal:
    premium, pauses, rebuilding = sums["hour_cache_premium_usd"], sums["outlasted_pauses"], sums["outlasted_pause_usd"]
    price = (
        f"It outlasted a pause {times(pauses)}, and rebuilding it then would cost {dollars(rebuilding)}."
        if pauses
        else "It never had a pause of over 5 minutes to outlast."
    )
    return Proposal(
        id="shorter_cache",
        title="Use the 5-minute cache" + " for subagents" * of_subagents,
        runtime=agent.runtime,
        plan=_plan(agent, on_1h=True, of_subagents=of_subagents),
        saving_usd=premium - rebuilding,
        is_of_all_sessions=True,
        basis=f"{_who(of_subagents)} on the 1-hour cache paid {dollars(premium)} extra for their writes. {price}",
        how=settings.cache_lifetime(agent.runtime, "5m", of_subagents=of_subagents),
    )


def _plan(agent: AgentCalls, *, on_1h: bool, of_subagents: bool) -> Plan:
    """Change the conversations that wrote to the cache of that lifetime, with a model that offers both."""
    return agent.plan(
        Changes(longer_cache=not on_1h, shorter_cache=on_1h),
        lambda each: (
            each.session.is_subagent == of_subagents
            and any(
                call.written
                and call.is_on_1h == on_1h
                and call.write_1h_rate > call.write_5m_rate
                and "claude" in str(call.model)
                for call in each.calls
            )
        ),
    )


def _who(of_subagents: bool) -> str:
    return "Subagents" if of_subagents else "Sessions"
