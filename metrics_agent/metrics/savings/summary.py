"""The savings of a window: what its dollars bought, and the actions that would have lowered them."""

from collections import defaultdict
from functools import cache

from msgspec import Struct

from metrics_agent.metrics.arithmetic import usd
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.workers import workers
from metrics_agent.metrics.savings import settings
from metrics_agent.metrics.savings.actions import proposals_for
from metrics_agent.metrics.savings.cache_lifetimes import lifetime_proposals
from metrics_agent.metrics.savings.cache_use import CacheUse, cache_use, rebuild_costs
from metrics_agent.metrics.savings.conversations import conversations_of
from metrics_agent.metrics.savings.loading import load_sessions
from metrics_agent.metrics.savings.models import Evidence, ModelChoice
from metrics_agent.metrics.savings.records import Conversation
from metrics_agent.metrics.savings.trials import AgentCalls, Proposal
from metrics_agent.metrics.savings.waste import mark_waste
from metrics_agent.metrics.savings.where import Bought, listed, scaled, split_spend
from metrics_agent.metrics.spend.calls import calls_in
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES

# An action is worth a reader's time from this share of its agent's spend, and from a cent.
_SMALLEST_SHARE, _SMALLEST_USD = 0.005, 0.01


class Action(Struct, kw_only=True):
    """A change, with what it alone would have saved, the assumption behind that, and the setting or habit."""

    id: str
    title: str
    saving_usd: float
    basis: str
    how: str


class Savings(Struct, kw_only=True):
    """Dollars are None if the window has no data, or no call with a price."""

    total_usd: float | None = None
    is_estimate: bool = False
    unpriced_calls: int | None = None
    where: list[Bought] = []
    actions: list[Action] = []
    combined_saving_usd: float | None = None
    what_ifs: list[Action] = []
    # If set, all but the total and the cache's figures is estimated from a sample of this many sessions.
    sampled_sessions: int | None = None
    # Twice the standard error that sampling gives the combined saving.
    sampling_error_usd: float | None = None


def savings(data: Dataset, window: Window, profile: str | None = None, *, exact: bool = False) -> Savings:
    """Split the window's spend, and rank the actions. With `exact`, every session is replayed, however many."""
    if not data.known(SESSION_SOURCES, window):
        return Savings()
    found = _totals(data, window, profile)
    if not found.total_usd:
        return found
    sessions, is_sample = load_sessions(data, window, profile, exact=exact)
    conversations = [each for session in sessions for each in conversations_of(session)]
    sums, use = split_spend(sessions, conversations), cache_use(data, window, profile)
    scale = found.total_usd / sum(sums.values()) if is_sample and sessions else 1
    found.where = listed(scaled(sums, found.total_usd, rebuild_costs(use)) if is_sample else sums, found.total_usd)
    found.sampled_sessions = len(sessions) if is_sample else None
    # The ledger reads every call, which is what a sample is there to avoid.
    evidence = cache(lambda: ([], None) if is_sample else workers(Attribution(data, window, profile), "model"))
    by_runtime: dict[str, list[Conversation]] = defaultdict(list)
    for conversation in conversations:
        mark_waste(conversation, data.config.settings.telemetry.smells.repeated_call.repeats)
        by_runtime[conversation.session.runtime].append(conversation)
    _add_actions(found, [AgentCalls(runtime, own, scale) for runtime, own in sorted(by_runtime.items())], use, evidence)
    return found


def _totals(data: Dataset, window: Window, profile: str | None) -> Savings:
    row = data.db.totals(
        f"""SELECT coalesce(sum(cost_usd), 0) AS cost_usd, bool_or(cost_basis <> 'reported' AND cost_usd > 0) AS is_estimate,
                   coalesce(sum(calls) FILTER (cost_usd IS NULL), 0) AS unpriced_calls
            FROM {calls_in("global" if profile is None else "profile", of_one=True)}""",
        start=window.start,
        end=window.end,
        scope_id=profile,
    )
    is_unpriced = row["unpriced_calls"] and not row["cost_usd"]
    return Savings(
        total_usd=None if is_unpriced else usd(row["cost_usd"]),
        is_estimate=bool(row["is_estimate"]),
        unpriced_calls=row["unpriced_calls"],
        combined_saving_usd=None if is_unpriced else 0,
    )


def _add_actions(found: Savings, agents: list[AgentCalls], use: CacheUse, evidence: Evidence) -> None:
    actions, what_ifs, combined, variance = [], [], 0.0, 0.0
    for agent in agents:
        spend = sum(call.cost_usd * weight for call, weight in agent.calls(range(len(agent.conversations))))
        least, models = max(_SMALLEST_USD, _SMALLEST_SHARE * spend), ModelChoice(agent)
        proposals = (*lifetime_proposals(agent, use), *proposals_for(agent), *models.proven(evidence))
        worthwhile = [each for each in proposals if each.saving_usd >= least]
        actions += worthwhile
        saving, spread = agent.together(worthwhile)
        combined, variance = combined + saving, variance + spread
        if all(each.id != "cheaper_model" for each in worthwhile):
            what_ifs += [each for each in models.what_if() if each.saving_usd >= least]
    found.actions, found.what_ifs = _ranked(actions), _ranked(what_ifs)
    found.sampling_error_usd = usd(2 * variance**0.5) if found.sampled_sessions else None
    found.combined_saving_usd = round(min(combined, sum(each.saving_usd for each in found.actions)), 6)


def _ranked(proposals: list[Proposal]) -> list[Action]:
    """Join the agents' proposals into one action for each id, the largest saving first."""
    by_id = defaultdict(list)
    for proposal in sorted(proposals, key=lambda each: -each.saving_usd):
        by_id[proposal.id].append(proposal)
    return sorted(map(_action, by_id.values()), key=lambda action: -action.saving_usd)


def _action(proposals: list[Proposal]) -> Action:
    by_agent = defaultdict(list)
    for proposal in proposals:
        by_agent[settings.agent_name(proposal.runtime)].append(proposal)
    bases, orders = [], []
    for name, own in by_agent.items():
        bases.append(f"In {name}: " * (len(by_agent) > 1) + " ".join(each.basis for each in own))
        order = f"In {name}, " + ", and ".join(each.how for each in own)
        orders.append(order if order.endswith('."') else f"{order}.")
    return Action(
        id=proposals[0].id,
        # The shortest is the most general.
        title=min((each.title for each in proposals), key=len),
        saving_usd=round(sum(each.saving_usd for each in proposals), 6),
        basis=" ".join(bases),
        how=" ".join(orders),
    )
