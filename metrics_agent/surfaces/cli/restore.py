"""The `restore` command."""

from pathlib import Path

import click

from metrics_agent.agent import Agent
from metrics_agent.surfaces.cli.options import export_place_option, json_option, with_agent
from metrics_agent.surfaces.cli.output import Exit, examples, print_json, say, warn
from reports.render import words


@click.command(
    epilog=examples(
        {
            "From the daily backup": "restore --from STATE_DIR/backup/warehouse.duckdb",
            "From an export": "restore --from ~/backups/metrics",
            "One machine of a fleet": "restore --from s3://acme-metrics/fleet --machine build-1",
        }
    )
)
@export_place_option("--from", "Where the export is, or the backup's file.")
@click.option("--machine", metavar="NAME_OR_ID", help="Whose export, if several are there.")
@json_option
@with_agent
def restore(agent: Agent, place: str | None, machine: str | None, as_json: bool) -> int:
    """Rebuild a lost or damaged warehouse from its backup or its export."""
    from metrics_agent.jobs import exporting

    if place and (file := Path(place).expanduser()).is_file():
        done, origin = exporting.restore_backup(agent, file), "they were backed up"
    else:
        done = exporting.restore(agent, exporting.store_for(agent, place, "--from"), machine)
        origin = f"{done.machine} exported them"
    for warning in done.warnings:
        warn(f"Warning: {warning}")
    if as_json:
        print_json(done)
    else:
        rows, exported = words.count(sum(done.rows.values()), "row"), done.exported_at.astimezone(agent.config.zone)
        say(f"Restored {rows} to {done.warehouse}, as {origin} on {exported:%Y-%m-%d %H:%M}.")
    return Exit.DONE
