"""The `alerts` command, which also records what changed in them, and can silence one."""

from dataclasses import replace

import click

from metrics_agent.agent import Agent
from metrics_agent.alerts import status
from metrics_agent.errors import ConfigError
from metrics_agent.surfaces.cli import display
from metrics_agent.surfaces.cli.output import Exit, print_json, say
from metrics_agent.surfaces.cli.views import view_command
from metrics_agent.views.alerts import ALERTS, alerts_reply
from metrics_agent.views.tables import table_in


@view_command(
    "alerts",
    click.argument("action", type=click.Choice(["silence", "unsilence"], case_sensitive=False), required=False),
    click.argument("alert_id", metavar="[ID]", required=False),
    click.option("--for", "length", metavar="2d", help="How long a silence lasts, such as 30m, 12h, 2d or 1w."),
    click.option("--reason", metavar="TEXT", help="Why, for whoever sees the silence."),
)
def alerts(
    agent: Agent,
    action: str | None,
    alert_id: str | None,
    length: str | None,
    reason: str | None,
    as_json: bool,
    as_table: bool,
    collect: bool,
) -> int:
    """With `silence`, stop posting one for a while."""
    if action and not alert_id:
        raise ConfigError(f"Say which alert to {action}. `metrics-agent alerts` lists their ids.")
    if (action == "silence") != bool(length) or (reason and not length):
        raise ConfigError("A silence needs an end, and only a silence: `metrics-agent alerts silence ID --for 2d`.")
    if alert_id and not length:
        status.unsilence(agent.warehouse, agent.config, alert_id, agent.times())
        return _confirm({"id": alert_id, "ends_at": agent.now()}, f"{alert_id} is no longer silenced.", as_json)
    found = agent.alerts(collect=collect)
    if alert_id and length:
        made = status.silence(agent.warehouse, agent.config, found, alert_id, length, reason)
        until = f"{made.ends_at.astimezone(agent.config.zone):%Y-%m-%d %H:%M %Z}"
        return _confirm(made, f"{alert_id} is silenced until {until}.", as_json)
    reply = replace(alerts_reply(found), table=table_in(found, ALERTS.table) if as_table else None)
    return display.print_reply(reply, agent.config, as_json)


def _confirm(result: object, sentence: str, as_json: bool) -> int:
    if as_json:
        print_json(result)
    else:
        say(sentence)
    return Exit.DONE
