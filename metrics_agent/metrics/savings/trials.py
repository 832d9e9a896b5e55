"""Tries changes on one agent's conversations."""

from collections.abc import Callable, Iterable
from statistics import median

from msgspec import Struct

from metrics_agent.metrics.savings.compactions import measure_compaction
from metrics_agent.metrics.savings.records import Call, Conversation
from metrics_agent.metrics.savings.replay import Changes, Replay

# The changes for each conversation that has any, by its place in `AgentCalls.conversations`.
Plan = dict[int, Changes]


class Outcome(Struct):
    saving_usd: float = 0
    compactions: float = 0
    # The saving of each session, by its `id()`.
    by_session: dict[int, float] = {}


class Proposal(Struct, kw_only=True):
    """An action for one agent. `basis` is whole sentences, and `how` an order without its full stop."""

    id: str
    title: str
    runtime: str
    plan: Plan
    saving_usd: float
    basis: str
    how: str
    # Whether the saving counts every session, also where only a sample is replayed.
    is_of_all_sessions: bool = False


class AgentCalls:
    """One agent's conversations. `scale` corrects a sample's sums to the window's real total."""

    def __init__(self, runtime: str, conversations: list[Conversation], scale: float) -> None:
        self.runtime, self.conversations, self.scale = runtime, conversations, scale
        self.compaction = measure_compaction(conversations)
        # A first prompt far above the usual one is a resumed history, which a compaction would summarise too.
        self.usual_prefix = 2 * median(each.prefix for each in conversations)

    def plan(self, changes: Changes, applies: Callable[[Conversation], bool]) -> Plan:
        return {index: changes for index, each in enumerate(self.conversations) if applies(each)}

    def try_out(self, plan: Plan) -> Outcome:
        total = Outcome()
        replays: dict[int, Replay] = {}
        for index, changes in sorted(plan.items()):
            conversation = self.conversations[index]
            replay = Replay(changes, self.compaction, min(conversation.prefix, self.usual_prefix))
            replay.run(conversation, replays.get(id(conversation.compacted)))
            replays[id(conversation)] = replay
            saving, session = replay.saving_usd * self.weight(conversation), id(conversation.session)
            total.saving_usd += saving
            total.by_session[session] = total.by_session.get(session, 0) + saving
            total.compactions += replay.compactions * self.weight(conversation)
        return total

    def together(self, proposals: list[Proposal]) -> tuple[float, float]:
        """Return what the proposals save in one replay, and the variance that sampling gives that figure.

        The saving is no more than their sum, and no less than the best alone.
        """
        savings = [each.saving_usd for each in proposals]
        if not proposals:
            return 0, 0
        plan: Plan = {}
        for proposal in proposals:
            for index, changes in proposal.plan.items():
                plan[index] = plan[index].joined(changes) if index in plan else changes
        outcome = self.try_out(plan)
        # Where an action's true saving is known, so is the sample's error in it.
        missed = sum(
            each.saving_usd - self.try_out(each.plan).saving_usd for each in proposals if each.is_of_all_sessions
        )
        return max(*savings, min(sum(savings), outcome.saving_usd + missed)), self._variance(outcome)

    def _variance(self, outcome: Outcome) -> float:
        """Sum how far each sampled session's saving is from what its cost would lead one to expect."""
        sessions = {id(each.session): each.session for each in self.conversations}
        costs = {
            key: session.weight * self.scale * sum(call.cost_usd for call in session.calls if call.is_in_window)
            for key, session in sessions.items()
        }
        share = outcome.saving_usd / sum(costs.values())
        return sum(
            (1 - 1 / sessions[key].weight) * (outcome.by_session.get(key, 0) - share * cost) ** 2
            for key, cost in costs.items()
        )

    def weight(self, conversation: Conversation) -> float:
        return conversation.session.weight * self.scale

    def calls(self, indexes: Iterable[int]) -> Iterable[tuple[Call, float]]:
        """Yield the window's calls in these conversations, each with its weight."""
        for index in indexes:
            conversation = self.conversations[index]
            weight = self.weight(conversation)
            yield from ((call, weight) for call in conversation.calls if call.is_in_window)
