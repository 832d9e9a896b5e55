"""The `sql` command."""

from collections.abc import Iterable, Sequence
from typing import Any

import click

from metrics_agent.agent import Agent
from metrics_agent.surfaces.cli import source_warnings
from metrics_agent.surfaces.cli.options import collect_option, json_option, number_option, with_agent
from metrics_agent.surfaces.cli.output import Exit, examples, print_csv, print_json, warn
from metrics_agent.warehouse.user_sql import as_records, run_select
from reports.render.words import plain

_TABLE_ROWS = 1_000
_FILE_ROWS = 1_000_000

Rows = Iterable[Sequence[Any]]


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
    with run_select(agent.warehouse, query) as result:
        names = [column[0] for column in result.description]
        rows = result.fetchmany(limit + 1) if limit else result.fetchall()
    if limit and len(rows) > limit:
        rows.pop()
        warn(f"Warning: only the first {limit} rows are shown. Raise --limit, or give 0 for all.")
    {"table": _print_table, "csv": print_csv, "json": _print_json}[output_format](names, rows)
    return Exit.PARTIAL if has_failures else Exit.DONE


def _print_json(names: list[str], rows: Rows) -> None:
    print_json(as_records(names, rows))


def _print_table(names: list[str], rows: Rows) -> None:
    from rich import box
    from rich.table import Column, Table

    from reports.render.terminal import open_console

    table = Table(*(Column(plain(name), overflow="fold") for name in names), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*("NULL" if value is None else plain(value) for value in row))
    open_console().print(table)
