"""The `report` command, which prints the report in one of several formats."""

import sys
from typing import Any

import click

from metrics_agent.agent import Agent
from metrics_agent.surfaces.cli import display, source_warnings
from metrics_agent.surfaces.cli.output import Exit, print_csv
from metrics_agent.surfaces.cli.views import view_command
from metrics_agent.views.report import REPORT

_format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice([*display.FORMATS, "csv"]),
    default="text",
    show_default=True,
    help="`slack` is the Block Kit payload. `csv` is for the monthly report.",
)
_full_option = click.option("--full", is_flag=True, help="Show every section, not only the first screen.")


@view_command("report", _format_option, _full_option, has_own_format=True)
def report(agent: Agent, output_format: str, full: bool, as_json: bool, collect: bool, **arguments: Any) -> int:
    try:
        reply = REPORT.ask(agent, arguments, collect=collect, as_table=output_format == "csv" and not as_json)
        result = reply.body
        shows_states = output_format == "text" and not as_json and sys.stdout.isatty()
        source_warnings.warn_about(result.sources, agent.config, already_shown=shows_states)
        if reply.table:
            print_csv(*reply.table)
        else:
            display.print_report(result, agent.config, "json" if as_json else output_format, full=full)
    finally:
        # Also where there is nothing to report on, since those records would be something.
        source_warnings.mention_unlisted_agents(agent.config)
    states = {source.state for source in result.sources}
    if "failed" not in states:
        return Exit.DONE
    states.update(source.state for row in result.repositories for source in row.sources)
    return Exit.PARTIAL if states & {"ok", "stale"} else Exit.FAILED
