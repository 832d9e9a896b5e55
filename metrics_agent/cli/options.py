"""Options that many commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from metrics_agent.cli.progress import ImportProgress

Command = Callable[..., int]


def place_options(command: Command) -> Command:
    for option in (
        click.option("--now", metavar="ISO_TIME", help="Act as if it were this time; later events are left out."),
        click.option("--repo", metavar="DIR", help="The repository. [default: the current one]"),
        click.option(
            "--config", metavar="FILE", help="The configuration. [default: metrics-agent.yaml in the repository]"
        ),
    ):
        command = option(command)
    return command


def with_agent(command: Command) -> Command:
    """Adds --config, --repo and --now, and passes the `Agent` that they describe."""

    @functools.wraps(command)
    def opened(config: str | None, repo: str | None, now: str | None, **options: Any) -> int:
        import metrics_agent

        agent = metrics_agent.open(config, repo=repo, now=now)
        agent.progress = ImportProgress()
        return command(agent, **options)

    return place_options(opened)


def window_options(command: Command) -> Command:
    for option in (
        click.option("--until", metavar="TIME", help="End of the window, not included. [default: now]"),
        click.option("--since", metavar="TIME", help="Start of the window, as a date or a time."),
        click.option("--days", type=float, metavar="N", help="The N x 24 hours before the end."),
    ):
        command = option(command)
    return command


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
collect_option = click.option("--no-collect", "collect", flag_value=False, default=True, help="Use stored data only.")
