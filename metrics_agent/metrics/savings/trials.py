"""Tries changes on one agent's conversations."""

from collections.abc import Iterable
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


class Proposal(Struct, kw_only=True):
    """An action for one agent. `basis` is whole sentences, and `how` an order without its full stop."""

    id: str
    title: str
    runtime: str
    plan: Plan
    saving_usd: float
    basis: str
    how: str


class AgentCalls:
    """One agent's conversations. `scale` corrects a sample's sums to the window's real total."""

    def __init__(self, runtime: str, conversations: list[Conversation], scale: float) -> None:
        self.runtime, self.conversations, self.scale = runtime, conversations, scale
        self.compaction = measure_compaction(conversations)
        # A first prompt far above the usual one is a resumed history, which a compaction would summarise too.
        self.usual_prefix = 2 * median(each.prefix for each in conversations)

    def try_out(self, plan: Plan) -> Outcome:
        total = Outcome()
        replays: dict[int, Replay] = {}
        for index, changes in sorted(plan.items()):
            conversation = self.conversations[index]
            replay = Replay(changes, self.compaction, min(conversation.prefix, self.usual_prefix))
            replay.run(conversation, replays.get(id(conversation.compacted)))
            replays[id(conversation)] = replay
            total.saving_usd += replay.saving_usd * self.weight(conversation)
            total.compactions += replay.compactions * self.weight(conversation)
        return total

    def together(self, proposals: list[Proposal]) -> float:
        """Return what the proposals save in one replay: no more than their sum, and no less than the best alone."""
        savings = [each.saving_usd for each in proposals]
        if len(proposals) < 2:
            return sum(savings)
        plan: Plan = {}
        for proposal in proposals:
            for index, changes in proposal.plan.items():
                plan[index] = plan[index].joined(changes) if index in plan else changes
        return max(*savings, min(sum(savings), self.try_out(plan).saving_usd))

    def weight(self, conversation: Conversation) -> float:
        return conversation.session.weight * self.scale

    def calls(self, indexes: Iterable[int]) -> Iterable[tuple[Call, float]]:
        """Yield the window's calls in these conversations, each with its weight."""
        for index in indexes:
            conversation = self.conversations[index]
            weight = self.weight(conversation)
            yield from ((call, weight) for call in conversation.calls if call.is_in_window)
