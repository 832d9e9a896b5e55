"""How much of each flat-rate plan's limits is used."""

from dataclasses import dataclass
from typing import Any

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.limits import AGENTS, Limits, limits
from metrics_agent.sources import AGENT_LOGS, SESSION_SOURCES
from metrics_agent.views.replies import Reply
from metrics_agent.views.view import View


@dataclass(frozen=True)
class LimitsReply(Reply):
    # The agents that could give readings, and are not under `sources:`.
    unlisted: tuple[str, ...] = ()

    def variables(self) -> dict[str, Any]:
        return super().variables() | {"unlisted": self.unlisted}


def _limits(data: Dataset) -> Reply:
    unlisted = (source.name for source in SESSION_SOURCES if source.name in AGENTS and not data.config.is_on(source))
    return LimitsReply(limits(data), unlisted=tuple(unlisted))


LIMITS = View(
    name="limits",
    command="limits",
    title="Plan limits",
    summary="How much of each plan's limits is used",
    description="Show the providers' own percentages of each plan's limits, and when each runs out at this pace.",
    answer=_limits,
    sources=[source for source in SESSION_SOURCES if source.name in AGENTS or source not in AGENT_LOGS],
    reply_types=(Limits,),
    template="limits.md.j2",
    table="windows",
    examples={"Will the week's limit last?": "limits"},
)
VIEWS = (LIMITS,)
