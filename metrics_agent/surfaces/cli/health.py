"""The `health` command, which also records what changed in the alerts and exits with its verdict."""

from metrics_agent.agent import Agent
from metrics_agent.surfaces.cli import display
from metrics_agent.surfaces.cli.views import view_command
from metrics_agent.views.health import HEALTH

_EXIT_CODES = {"ok": 0, "warning": 1, "critical": 2, "unknown": 3}


@view_command("health")
def health(agent: Agent, as_json: bool, collect: bool, tasks: str | None) -> int:
    """Exits 0 for ok, 1 for warning, 2 for critical and 3 for unknown."""
    agent.alerts(collect=collect)
    reply = HEALTH.ask(agent, {"tasks": tasks}, collect=False)
    display.print_reply(reply, agent.config, as_json)
    return _EXIT_CODES[reply.body.status]
