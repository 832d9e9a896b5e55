"""The `demo` command."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from metrics_agent.surfaces.cli import display
from metrics_agent.surfaces.cli.options import json_option, place_options, port_option
from metrics_agent.surfaces.cli.output import Exit, examples, print_json, say, warn

if TYPE_CHECKING:
    from metrics_agent.onboarding.demo.runner import Demo


@click.command(
    epilog=examples(
        {
            "Print a sample swarm's digest": "demo",
            "Print its digest and its weekly report, with every section": "demo --full",
            "Browse its console": "demo --serve --dir sample",
        }
    )
)
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to put the sample. [default: your cache folder]",
)
@click.option("--full", is_flag=True, help="Print both reports with every section, not only the digest's first screen.")
@click.option("--serve", is_flag=True, help="Serve its console until stopped, in place of printing its reports.")
@port_option
@json_option
@place_options
def demo(
    folder: Path | None,
    full: bool,
    serve: bool,
    port: int,
    as_json: bool,
    config: str | None,
    repo: str | None,
    now: str | None,
) -> int:
    """Run the daily and weekly jobs on a generated sample swarm.

    It needs no credentials and no network, sends nothing, and reads neither --config nor --repo.
    """
    from metrics_agent.onboarding.demo.runner import run_demo

    if sys.stderr.isatty():
        warn("Playing five weeks of a sample swarm. This takes several seconds.")
    sample = run_demo(folder, now)
    if serve:
        from metrics_agent.surfaces.cli.serve import run_server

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
    for report in (sample.daily, sample.weekly) if full else (sample.daily,):
        say("")
        display.print_report(report, sample.agent.config, "text", full=full)
    say("")
    for delivery in sample.deliveries if full else ():
        say(display.describe_delivery(delivery))
    _say_what_to_try(sample)
    return Exit.DONE


def _say_what_to_try(sample: "Demo") -> None:
    from reports.render import words

    actions = sample.weekly.telemetry.saving_actions if sample.weekly.telemetry else []
    best = (
        f"one change would have saved {words.dollars(actions[0].saving_usd)} last week" if actions else "what to change"
    )
    commands = {
        "savings": best,
        "spend --by person": "who spent what",
        "ledger": "what each task and commit cost",
        "report weekly": "the report to forward",
        "demo --serve": "all of it in a browser",
        "report --repo PATH": "your own repository",
    }
    say("Try next:")
    say(f"  cd {shlex.quote(str(sample.agent.config.repo.root))}")
    for command, purpose in commands.items():
        say(f"  metrics-agent {command:<20}# {purpose}")
