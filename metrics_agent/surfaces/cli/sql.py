"""The `sql` command."""

from collections.abc import Iterator
from itertools import chain

import click

from metrics_agent.agent import Agent
from metrics_agent.surfaces.cli import source_warnings
from metrics_agent.surfaces.cli.options import collect_option, json_option, number_option, with_agent
from metrics_agent.surfaces.cli.output import Exit, examples, print_csv, warn
from metrics_agent.warehouse.user_sql import Batch, as_records, select_in_batches
from reports.render.words import plain

_TABLE_ROWS = 1_000
_FILE_ROWS = 1_000_000


@click.command(
    epilog=examples(
        {
            "List the tables": 'sql "SHOW TABLES"',
            "Count tasks by status, for a spreadsheet": 'sql "SELECT status, count(*) FROM issues GROUP BY status" --format csv',
        }
    )
)
@click.argument("query")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How to print the rows.",
)
@number_option(
    "--limit",
    (0, 10**9),
    help="Most rows to print; 0 for all. [default: 1000 as a table, else 1000000]",
)
@json_option
@collect_option
@with_agent
def sql(agent: Agent, query: str, output_format: str, limit: int | None, as_json: bool, collect: bool) -> int:
    """Run one read-only SELECT on the warehouse."""
    output_format = "json" if as_json else output_format
    if limit is None:
        limit = _TABLE_ROWS if output_format == "table" else _FILE_ROWS
    has_failures = collect and source_warnings.warn_of_failures(agent.collect())
    with select_in_batches(agent.warehouse, query, limit) as (names, batches, has_more):
        if has_more:
            warn(f"Warning: only the first {limit} rows are shown. Raise --limit, or give 0 for all.")
        {"table": _print_table, "csv": _print_csv, "json": _print_json}[output_format](names, batches)
    return Exit.PARTIAL if has_failures else Exit.DONE


def _print_csv(names: list[str], batches: Iterator[Batch]) -> None:
    print_csv(names, chain.from_iterable(batches))


def _print_json(names: list[str], batches: Iterator[Batch]) -> None:
    """Print one array, a batch at a time."""
    import msgspec

    is_empty = True
    for batch in batches:
        array = msgspec.json.format(msgspec.json.encode(as_records(names, batch), enc_hook=str)).decode()
        click.echo(("[" if is_empty else ",") + array.removeprefix("[").removesuffix("\n]"), nl=False)
        is_empty = False
    click.echo("[]" if is_empty else "\n]")


def _print_table(names: list[str], batches: Iterator[Batch]) -> None:
    """Print a table for each batch, since the widths of its columns depend on all its rows."""
    from rich import box
    from rich.table import Column, Table

    from reports.render.terminal import open_console

    for batch in chain([next(batches, [])], batches):
        table = Table(*(Column(plain(name), overflow="fold") for name in names), box=box.SIMPLE_HEAD, show_edge=False)
        for row in batch:
            table.add_row(*("NULL" if value is None else plain(value) for value in row))
        open_console().print(table)
