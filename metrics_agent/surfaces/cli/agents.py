"""The `agents` command, which can also change an agent's toggles."""

from typing import Any

import click

from metrics_agent.agent import Agent
from metrics_agent.errors import ConfigError
from metrics_agent.surfaces.cli import display
from metrics_agent.surfaces.cli.output import Exit, print_json, say
from metrics_agent.surfaces.cli.views import view_command
from metrics_agent.views.agent_settings import change_settings
from metrics_agent.views.agents import AGENTS

_set_option = click.option(
    "--set", "settings", metavar="KEY=on|off", multiple=True, help="Change a toggle: alerts or digest."
)


@view_command("agents", _set_option)
def agents(
    agent: Agent, settings: tuple[str, ...], as_json: bool, as_table: bool, collect: bool, **arguments: Any
) -> int:
    if not settings:
        return display.print_reply(
            AGENTS.ask(agent, arguments, collect=collect, as_table=as_table), agent.config, as_json
        )
    if arguments["name"] is None:
        raise ConfigError("--set is for one agent. `metrics-agent agents` lists their names.")
    if unset := [setting for setting in settings if "=" not in setting]:
        raise ConfigError(f"--set {unset[0]}: write it as KEY=on or KEY=off.")
    changes = {key.strip().lower(): value for key, _, value in (setting.partition("=") for setting in settings)}
    change = change_settings(agent, arguments["name"], changes, collect=collect)
    if as_json:
        print_json(change)
    else:
        now_set = ", ".join(f"{toggle.key} is {'on' if toggle.value else 'off'}" for toggle in change.toggles)
        say(f"{change.name}: {now_set}. It applies from the next run, with no restart.")
        for toggle in change.toggles:
            if toggle.off_for_role:
                say(f"{toggle.key} stays off while it is off for the role {toggle.off_for_role}.")
    return Exit.DONE
