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
@click.option("--serve", is_flag=True, help="Serve its console until stopped, in place of printing its reports.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="For --serve. 0 picks a free one."
)
@json_option
@place_options
def demo(
    folder: Path | None, serve: bool, port: int, as_json: bool, config: str | None, repo: str | None, now: str | None
) -> int:
    """Run the daily and weekly jobs on a generated sample swarm.

    It needs no credentials and no network, sends nothing, and reads neither --config nor --repo.
    """
    from metrics_agent.demo.runner import run_demo

    sample = run_demo(folder, now)
    if serve:
        from metrics_agent.cli.serve import run_server

        say("SAMPLE DATA: a generated swarm, as it stood at its last digest. Open the address below; Ctrl-C stops it.")
        return run_server(sample.agent, "127.0.0.1", port, with_scheduler=False, with_bot=False)
    if as_json:
        print_json(
            {
                "sample": True,
                "folder": str(sample.agent.config.repo.root),
                "daily": sample.daily,
                "weekly": sample.weekly,
            }
        )
        return Exit.DONE
    say("SAMPLE DATA: a generated swarm, run through the real pipeline. Nothing was sent.")
    for report in (sample.daily, sample.weekly):
        say("")
        display.print_report(report, sample.agent.config, "text")
    say("\nThat was sample data. Its reports:")
    for delivery in sample.deliveries:
        say(describe_delivery(delivery))
    say(f"Explore it:     metrics-agent ledger --repo {sample.agent.config.repo.root}")
    say("Its console:    metrics-agent demo --serve")
    say("Try your own:   metrics-agent report --repo PATH")
    return Exit.DONE
