"""How much of each flat-rate plan's limits is used."""

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.limits import AGENTS, Limits, limits
from metrics_agent.sources import AGENT_LOGS, SESSION_SOURCES
from metrics_agent.views.replies import Reply
from metrics_agent.views.view import View


def _limits(data: Dataset) -> Reply:
    return Reply(limits(data))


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
