"""Options that many commands share."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from metrics_agent.surfaces.cli.progress import ImportProgress
from metrics_agent.surfaces.cli.shells import offer_paths

if TYPE_CHECKING:
    from click.types import OptionHelpExtra

Command = Callable[..., int]


class _Number(click.Option):
    def get_help_extra(self, ctx: click.Context) -> "OptionHelpExtra":
        """Leave the bounds out of the help: 0<=x<=1000000000 is of use only in an error message."""
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        return extra


def number_option(flag: str, bounds: tuple[int, int], **details: Any) -> Callable[[Command], Command]:
    return click.option(flag, cls=_Number, type=click.IntRange(*bounds), metavar="N", **details)


def export_place_option(flag: str, meaning: str) -> Callable[[Command], Command]:
    text = f"{meaning} [default: export.to in the configuration]"
    return click.option(flag, "place", metavar="DIR_OR_S3_URL", shell_complete=offer_paths("dir"), help=text)


def place_options(command: Command) -> Command:
    """Add --config, --repo and --now."""
    for option in (
        click.option("--now", metavar="ISO_TIME", help="Act as if it were this time; later events are left out."),
        click.option(
            "--repo",
            metavar="DIR",
            shell_complete=offer_paths("dir"),
            help="The repository's folder, or its name in `repos`. [default: the current one]",
        ),
        click.option(
            "--config",
            metavar="FILE",
            shell_complete=offer_paths("file"),
            help="The configuration. [default: metrics-agent.yaml in the repository]",
        ),
    ):
        command = option(command)
    return command


def with_agent(command: Command) -> Command:
    """Add --config, --repo and --now, and pass the `Agent` that they describe."""

    @functools.wraps(command)
    def opened(config: str | None, repo: str | None, now: str | None, **options: Any) -> int:
        import metrics_agent
        from metrics_agent.warehouse import engines

        engines.start_early()
        agent = metrics_agent.open(config, repo=repo, now=now)
        agent.progress = ImportProgress()
        return command(agent, **options)

    return place_options(opened)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
collect_option = click.option("--no-collect", "collect", flag_value=False, default=True, help="Use stored data only.")
port_option = number_option(
    "--port", (0, 65535), default=8765, show_default=True, help="The console's port; 0 picks a free one."
)
