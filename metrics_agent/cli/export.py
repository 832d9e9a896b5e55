"""`export` and `restore`."""

import click

from metrics_agent.agent import Agent
from metrics_agent.cli.options import collect_option, json_option, with_agent
from metrics_agent.cli.output import Exit, print_json, say, warn
from reports import words


@click.command(epilog="Example: metrics-agent export --to s3://acme-metrics/fleet")
@click.option("--to", metavar="DIR_OR_S3_URL", help="Where to. [default: export.to in the configuration]")
@json_option
@collect_option
@with_agent
def export(agent: Agent, to: str | None, as_json: bool, collect: bool) -> int:
    """Write the warehouse as Parquet: a backup, and what other machines' fleet source reads.

    Only the months that have changed are written again.
    """
    from metrics_agent.jobs import exporting

    store = exporting.store_for(agent, to, "--to")
    failed = [attempt for attempt in (agent.collect() if collect else []) if attempt.outcome == "failed"]
    for attempt in failed:
        warn(f"Warning: {attempt.title} failed. {attempt.message}")
    done = exporting.export(agent, store)
    for warning in done.warnings:
        warn(f"Warning: {warning}")
    if as_json:
        print_json(done)
    else:
        written = f"{words.number(done.files_written)} of {words.count(done.files, 'file')}"
        say(f"Exported to {done.to} as machine {done.machine}: wrote {written} ({done.bytes_written / 1e6:,.1f} MB).")
    return Exit.PARTIAL if failed else Exit.DONE


@click.command(epilog="Example: metrics-agent restore --from s3://acme-metrics/fleet --machine build-1")
@click.option(
    "--from", "place", metavar="DIR_OR_S3_URL", help="Where the export is. [default: export.to in the configuration]"
)
@click.option("--machine", metavar="NAME_OR_ID", help="Whose export, if several are there.")
@json_option
@with_agent
def restore(agent: Agent, place: str | None, machine: str | None, as_json: bool) -> int:
    """Rebuild a lost warehouse from its export, and go on as that machine."""
    from metrics_agent.jobs import exporting

    done = exporting.restore(agent, exporting.store_for(agent, place, "--from"), machine)
    if as_json:
        print_json(done)
    else:
        exported = f"{done.exported_at.astimezone(agent.config.zone):%Y-%m-%d %H:%M}"
        say(
            f"Restored {words.count(sum(done.rows.values()), 'row')} to {done.warehouse}, as {done.machine} exported them on {exported}."
        )
    return Exit.DONE
