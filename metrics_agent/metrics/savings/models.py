"""A cheaper model: an action where the ledger shows that it ships as well, and otherwise only a what-if."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from metrics_agent.metrics.savings import settings
from metrics_agent.metrics.savings.records import Call
from metrics_agent.metrics.savings.replay import Changes
from metrics_agent.metrics.savings.trials import AgentCalls, Proposal
from reports.model.ledger import Comparison, Worker
from reports.render.words import count, dollars, share

# Returns the ledger's models, and the two whose cost per shipped task differs by more than chance.
Evidence = Callable[[], tuple[list[Worker], Comparison | None]]

_DEAREST_ALTERNATIVE = 0.85


class ModelChoice:
    """The models of an agent's main sessions. Subagents and helpers do other work, so theirs are no alternative."""

    def __init__(self, agent: AgentCalls) -> None:
        self.agent = agent
        self.main = [index for index, each in enumerate(agent.conversations) if not each.session.is_subagent]
        self.calls: dict[str, list[tuple[Call, float]]] = defaultdict(list)
        for call, weight in agent.calls(self.main):
            if call.model:
                self.calls[call.model].append((call, weight))
        self.spend = {
            model: sum(call.cost_usd * weight for call, weight in calls) for model, calls in self.calls.items()
        }

    def proven(self, evidence: Evidence) -> Iterator[Proposal]:
        """Yield the change of model that the ledger supports, if there is one."""
        workers, found = evidence() if len(self.calls) > 1 else ([], None)
        if not (found and found.cheaper in self.calls and found.dearer in self.calls):
            return
        cheaper, dearer = (
            next(each for each in workers if each.name == name) for name in (found.cheaper, found.dearer)
        )
        if _shipped_share(cheaper) >= _shipped_share(dearer):
            # It may have had easier tasks, or need more tokens. So the smaller of the two savings is taken.
            cost_share = max(self._cost_share(found.dearer, found.cheaper), 1 / found.ratio)
            basis = (
                f"{found.cheaper} shipped {_record(cheaper)}, and {found.dearer} {_record(dearer)}. The saving is the "
                "smaller of that gap and the gap in their prices. Their tasks are assumed to be alike."
            )
            yield self._proposal(found.dearer, found.cheaper, cost_share, basis)

    def what_if(self) -> Iterator[Proposal]:
        """Yield the replacement of the model with the most spend by the next cheaper one in use."""
        if not self.spend:
            return
        top = max(self.spend, key=self.spend.__getitem__)
        shares = {model: self._cost_share(top, model) for model in self.spend if model != top}
        if cheaper := [model for model in shares if shares[model] <= _DEAREST_ALTERNATIVE]:
            model = max(cheaper, key=shares.__getitem__)
            basis = f"The tokens of {top} at the prices of {model}. The ledger has not shown that it ships as well."
            yield self._proposal(top, model, shares[model], basis)

    def _cost_share(self, model: str, other: str) -> float:
        """Return what the model's calls would cost at the other's lowest rates, as a share of what they did."""
        rates = min((call for call, _ in self.calls[other]), key=lambda call: call.input_rate)
        return sum(_repriced(call, rates) * weight for call, weight in self.calls[model]) / self.spend[model]

    def _proposal(self, model: str, other: str, cost_share: float, basis: str) -> Proposal:
        return Proposal(
            id="cheaper_model",
            title="Use a cheaper model",
            runtime=self.agent.runtime,
            plan=dict.fromkeys(self.main, Changes(replaced_model=model, model_cost_share=cost_share)),
            saving_usd=self.spend[model] * (1 - cost_share),
            basis=basis,
            how=settings.use_model(self.agent.runtime, other),
        )


def _repriced(call: Call, rates: Call) -> float:
    return (
        call.uncached * rates.input_rate
        + call.read * rates.read_rate
        + (call.written - call.written_1h) * rates.write_5m_rate
        + call.written_1h * rates.write_1h_rate
        + call.output * rates.output_rate
        + call.fees_usd
    )


def _shipped_share(worker: Worker) -> float:
    shipped = worker.per_shipped_task.n or 0
    return shipped / (shipped + worker.tasks_abandoned)


def _record(worker: Worker) -> str:
    unit = worker.per_shipped_task
    return f"{count(unit.n or 0, 'task')} ({share(_shipped_share(worker))} of those it finished) at {dollars(unit.cost_usd)} each"
