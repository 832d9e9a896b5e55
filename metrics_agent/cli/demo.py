"""`demo`."""

from pathlib import Path

import click

from metrics_agent.cli import display
from metrics_agent.cli.jobs import describe_delivery
from metrics_agent.cli.options import json_option, place_options
from metrics_agent.cli.output import Exit, print_json, say


@click.command(epilog="Example: metrics-agent demo --dir sample")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to put the sample. [default: your cache folder]",
)
@json_option
@place_options
def demo(folder: Path | None, as_json: bool, config: str | None, repo: str | None, now: str | None) -> int:
    """Run the daily and weekly jobs on a generated sample swarm.

    It needs no credentials and no network, sends nothing, and reads neither --config nor --repo.
    """
    from metrics_agent.demo.runner import run_demo

    sample = run_demo(folder, now)
    if as_json:
        print_json(
            {
                "sample": True,
                "folder": str(sample.config.repo.root),
                "daily": sample.daily,
                "weekly": sample.weekly,
            }
        )
        return Exit.DONE
    say("SAMPLE DATA: a generated swarm, run through the real pipeline. Nothing was sent.")
    for report in (sample.daily, sample.weekly):
        say("")
        display.print_report(report, sample.config, "text")
    say("\nThat was sample data. Its reports:")
    for delivery in sample.deliveries:
        say(describe_delivery(delivery))
    say(f"Explore it:     metrics-agent ledger --repo {sample.config.repo.root}")
    say("Try your own:   metrics-agent report --repo PATH")
    return Exit.DONE
