"""The verdict for a swarm coordinator."""

from msgspec import structs

from metrics_agent.digest.health import Health, health
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.tasks.listing import STATES, TaskList, task_lists
from metrics_agent.views.parameters import Parameter
from metrics_agent.views.replies import Reply, StatusReply
from metrics_agent.views.view import View


class HealthWithTasks(Health, kw_only=True):
    tasks: list[TaskList]


def _health(data: Dataset, tasks: str | None) -> Reply:
    found, template = health(data), ""
    if tasks:
        found = HealthWithTasks(**structs.asdict(found), tasks=task_lists(data, tasks))
        template = "health_tasks.md.j2"
    title = f"{found.status.upper()}: {found.summary}"
    return StatusReply(found, template, title, sources=found.sources, variable="health")


HEALTH = View(
    name="health",
    command="health",
    title="Health",
    summary="The verdict, the bottleneck and each agent's load",
    description="Give the swarm's verdict (ok, warning, critical or unknown), its alerts, each agent's load, and the bottleneck.",
    parameters=(Parameter("tasks", "Name the tasks in this state. `stuck` is the first three.", choices=STATES),),
    answer=_health,
    reply_types=(Health, HealthWithTasks),
    template="health.md.j2",
    examples={"The verdict, for a program": "health --json", "What is blocked, and by what": "health --tasks blocked"},
)
VIEWS = (HEALTH,)
