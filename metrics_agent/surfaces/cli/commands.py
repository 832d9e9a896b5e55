"""The list of commands. Each is in the module of its name, which is imported only when it is used.

A command that only asks a view needs no module here.
"""

from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec

import click
from click.shell_completion import CompletionItem

from metrics_agent import __version__
from metrics_agent.surfaces.cli.output import PROGRAM, examples
from metrics_agent.surfaces.cli.shells import register_shells
from metrics_agent.views import VIEW_COMMANDS

# In the order of the help. The summaries are here so that listing and completing commands imports none of them.
COMMANDS = {
    "demo": "Try it on a generated sample swarm.",
    "init": "Write a configuration that fits the repository.",
    "doctor": "Check each source and delivery, and say what to fix.",
    **VIEW_COMMANDS,
    "sql": "Query the warehouse.",
    "collect": "Update the warehouse.",
    "run": "Do one scheduled job now, and post its report.",
    "backfill": "Rebuild past JSON history.",
    "export": "Write the warehouse as Parquet, to a folder or S3.",
    "restore": "Rebuild a lost warehouse from its export.",
    "serve": "Run the schedule, the Slack bot and the console.",
    "mcp": "Serve read-only tools to an agent.",
    "guard": "Stop a session at its caps, as a hook of its agent.",
    "statusline": "Be Claude Code's status line, and record its limits.",
    "completion": "Print the script for tab completion.",
}
_SHARED_OPTIONS = ("--config", "--repo", "--now", "--json")


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = f"{__package__}.{cmd_name}"
        if cmd_name in VIEW_COMMANDS and not find_spec(module):
            from metrics_agent.surfaces.cli.views import plain_command

            return plain_command(cmd_name)
        command: click.Command = getattr(import_module(module), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [CompletionItem(name, help=does) for name, does in COMMANDS.items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and not ctx.resilient_parsing:
            if args[0] == "help":
                args = [*args[1:], "--help"]
            _check_first_word(ctx, args[0])
        return super().parse_args(ctx, args)


def _check_first_word(ctx: click.Context, word: str) -> None:
    if (flag := word.partition("=")[0]) in _SHARED_OPTIONS:
        ctx.fail(f"{flag} goes after the command's name, as in `{PROGRAM} report {flag} ...`.")
    if word not in COMMANDS and (alike := get_close_matches(word, COMMANDS, n=1)) and not word.startswith("-"):
        ctx.fail(f"No such command {word!r}. Did you mean {alike[0]!r}?")


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=examples(
        {
            "See what it does, with no setup": "demo",
            "Report on a repository": "report --repo ~/code/shop",
            "A command's options and examples": "stats --help",
        }
    ),
)
@click.version_option(__version__, prog_name=PROGRAM)
def cli() -> None:
    """What your swarm of coding agents got done, what is stuck and what it cost."""


register_shells()
