"""Makes commands from views: their options, their help, and how their replies are printed."""

import functools
from collections.abc import Callable
from typing import Any

import click

from metrics_agent.agent import Agent
from metrics_agent.errors import ConfigError
from metrics_agent.surfaces.cli import display
from metrics_agent.surfaces.cli.options import Command, collect_option, json_option, with_agent
from metrics_agent.surfaces.cli.output import examples
from metrics_agent.views import views_of
from metrics_agent.views.parameters import Parameter
from metrics_agent.views.view import View


class _Checked(click.ParamType[Any]):
    """Checks a value as every other surface does, and in the same words."""

    name = "value"

    def __init__(self, parameter: Parameter) -> None:
        self.parameter = parameter

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # A form sends an empty field for "not given". Here it is usually a shell variable that was never set.
        if value == "" and not self.parameter.may_be_empty:
            raise click.UsageError(f"{self.parameter.label} is empty. Give a value, or leave it out.", ctx)
        try:
            parsed = self.parameter.parse(value)
        except ConfigError as error:
            raise click.UsageError(str(error), ctx) from error
        # The view parses the repeats of an option together.
        return value if self.parameter.most > 1 else parsed


class _CheckedChoice(_Checked, click.Choice[str]):
    """Also lists its choices in the help and for tab completion."""

    def __init__(self, parameter: Parameter) -> None:
        _Checked.__init__(self, parameter)
        click.Choice.__init__(self, parameter.choices, case_sensitive=False)


def option_for(parameter: Parameter) -> Callable[[Command], Command]:
    """Return the click option or argument of a parameter. Its default is left to the view."""
    if parameter.kind is bool:
        return click.option(parameter.flag, is_flag=True, default=None, help=parameter.help)
    kind = _CheckedChoice(parameter) if parameter.choices else _Checked(parameter)
    if parameter.is_positional:
        return click.argument(parameter.name, type=kind, required=False)
    default = "" if parameter.default is None else f" [default: {parameter.default}]"
    text = parameter.help + ("" if "[default" in parameter.help else default)
    return click.option(parameter.flag, type=kind, metavar=parameter.metavar, multiple=parameter.most > 1, help=text)


def _format_option(command: Command) -> Command:
    """Add --format, and pass it on as `as_json` and `as_table`."""

    @functools.wraps(command)
    def with_format(output_format: str, as_json: bool, **options: Any) -> int:
        chosen = "json" if as_json else output_format
        return command(as_json=chosen == "json", as_table=chosen == "csv", **options)

    choice = click.Choice(["text", "csv", "json"], case_sensitive=False)
    text = "`csv` prints the reply's table, with all rows unless --limit is given."
    return click.option("--format", "output_format", type=choice, default="text", help=text)(with_format)


def view_command(
    name: str, *own_options: Callable[[Command], Command], has_own_format: bool = False
) -> Callable[[Command], click.Command]:
    """Make a function the command of that name, with the parameters, help and examples of its views.

    The function gets the agent, `as_json`, `collect`, its own options, and each parameter as a keyword. If a view
    has a table, the command takes --format, and the function gets `as_table` too, unless it `has_own_format`.
    """
    views = views_of(name)
    parameters: dict[str, Parameter] = {}
    for view in views:
        parameters |= {each.name: each for each in view.parameters if each.name not in parameters}
    positional = [option_for(each) for each in parameters.values() if each.is_positional]
    named = [option_for(each) for each in parameters.values() if not each.is_positional]

    def decorate(function: Command) -> click.Command:
        formats = [_format_option] if any(view.table for view in views) and not has_own_format else []
        for option in reversed([*positional, *own_options, *named, *formats, json_option, collect_option, with_agent]):
            function = option(function)
        shown = {purpose: line for view in views for purpose, line in view.examples.items()}
        text = "\n\n".join(filter(None, [views[0].description, _subcommand_help(views[1:]), function.__doc__]))
        return click.command(name, help=text, epilog=examples(shown))(function)

    return decorate


def _subcommand_help(views: tuple[View, ...]) -> str:
    # click leaves a paragraph that starts with \b unwrapped.
    return "\n".join(["\b", *(f"{view.command:<18}{view.summary}" for view in views)]) if views else ""


def plain_command(name: str) -> click.Command:
    """Return a command that only asks a view and prints its reply. Further views are its subcommands."""
    first, *others = views_of(name)
    subcommands = {view.command.removeprefix(f"{name} "): view for view in others}
    choice = click.argument("analysis", type=click.Choice(list(subcommands), case_sensitive=False), required=False)

    @view_command(name, *([choice] if others else []))
    def command(
        agent: Agent,
        as_json: bool,
        collect: bool,
        as_table: bool = False,
        analysis: str | None = None,
        **arguments: Any,
    ) -> int:
        view = subcommands[analysis] if analysis else first
        return display.print_reply(
            view.ask(agent, arguments, collect=collect, as_table=as_table), agent.config, as_json
        )

    return command
