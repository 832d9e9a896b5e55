"""The questions that a user can ask. Each is declared once as a `View`, and every surface offers it from there.

To add one, write a module here with its `VIEWS`, write its template, and add its command below.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from metrics_agent.views.view import View

# Each command is the name of a module. The summaries are here so that listing the commands imports none of them.
VIEW_COMMANDS = {
    "report": "Print the last 24 hours, 7 days or month.",
    "health": "Give a swarm coordinator the verdict.",
    "alerts": "List the alerts, or silence one.",
    "ledger": "Show what each task cost, and whether it shipped.",
    "spend": "Show spend by day, person, project and more, or explain a day.",
    "session": "List the latest sessions, or show one.",
    "savings": "Show where the money goes, and how to spend less.",
    "agents": "List the agents, or show one.",
    "stats": "Analyse sessions, tokens and skills.",
    "budget": "Show spend against its limits, and its forecast.",
    "limits": "Show how much of each plan's limits is used.",
}


def views_of(command: str) -> tuple["View", ...]:
    """Return the view of a command, followed by those of its subcommands."""
    views: tuple[View, ...] = import_module(f"{__name__}.{command}").VIEWS
    return views


def all_views() -> dict[str, "View"]:
    return {view.name: view for command in VIEW_COMMANDS for view in views_of(command)}
