"""`stats`, `budget` and `ledger`."""

from typing import Any

import click

from metrics_agent import analyses
from metrics_agent.agent import Agent
from metrics_agent.cli import display
from metrics_agent.cli.options import collect_option, json_option, window_options, with_agent
from metrics_agent.config.budgets import BudgetWindow
from metrics_agent.telemetry.budgets import LOOKBACK_DAYS, SCOPES, WINDOWS
from metrics_agent.telemetry.calls import Scope


@click.command(epilog="Example: metrics-agent stats smells --days 7 --profile coder")
@click.argument("analysis", type=click.Choice(analyses.STATS_ANALYSES, case_sensitive=False), required=False)
@window_options
@click.option("--profile", metavar="NAME", help="Only this profile's sessions.")
@click.option(
    "--limit",
    type=click.IntRange(*analyses.LIMIT_RANGE),
    help="Most rows in a list; 0 for all. [default: 20, or 5 in the summary]",
)
@json_option
@collect_option
@with_agent
def stats(
    agent: Agent,
    analysis: str | None,
    days: float | None,
    since: str | None,
    until: str | None,
    profile: str | None,
    limit: int | None,
    as_json: bool,
    collect: bool,
) -> int:
    """Analyse agent telemetry, for the last day unless told otherwise.

    Without an analysis, it sums up efficiency, smells and the month's forecast.
    """
    found = analyses.stats(
        agent,
        analysis,
        days=days,
        since=since,
        until=until,
        profile=profile,
        limit=limit,
        collect=collect,
        with_totals=not as_json,
    )
    return display.print_analysis(found, agent.config, as_json)


@click.command(epilog="Example: metrics-agent budget forecast --scope profile --id coder")
@click.argument("analysis", type=click.Choice(analyses.BUDGET_ANALYSES, case_sensitive=False), required=False)
@click.option("--scope", type=click.Choice(SCOPES), help="Whose spend. [default: global, or every limit]")
@click.option("--id", "scope_id", metavar="ID", help="The cron job, sender or profile.")
@click.option("--window", type=click.Choice(WINDOWS), help="[default: monthly, or both]")
@click.option(
    "--lookback-days",
    type=click.IntRange(*analyses.LOOKBACK_RANGE),
    default=LOOKBACK_DAYS,
    show_default=True,
    help="Days in the average.",
)
@json_option
@collect_option
@with_agent
def budget(
    agent: Agent,
    analysis: str | None,
    scope: Scope | None,
    scope_id: str | None,
    window: BudgetWindow | None,
    lookback_days: int,
    as_json: bool,
    collect: bool,
) -> int:
    """Show spend against its limits, where it is heading, or how past forecasts did."""
    found = analyses.budget(
        agent, analysis, scope=scope, scope_id=scope_id, window=window, lookback_days=lookback_days, collect=collect
    )
    return display.print_analysis(found, agent.config, as_json)


@click.command(epilog="Example: metrics-agent ledger --days 30, or metrics-agent ledger shop-12")
@click.argument("task_id", required=False)
@window_options
@click.option("--profile", metavar="NAME", help="Only this profile's sessions.")
@click.option(
    "--limit", type=click.IntRange(*analyses.LIMIT_RANGE), help="Most rows in a list; 0 for all. [default: 20]"
)
@json_option
@collect_option
@with_agent
def ledger(agent: Agent, task_id: str | None, as_json: bool, **options: Any) -> int:
    """Show spend by task, epic, pull request and outcome, for the last 7 days unless told otherwise.

    With TASK_ID, show all that one task or epic has cost, with its timeline, sessions and evidence.
    """
    if not as_json:
        own = "ledger_task.md.j2" if task_id else "ledger.md.j2"
        display.prepare_to_print(agent.config, own, "ledger_parts.md.j2", "stats_parts.md.j2")
    return display.print_analysis(analyses.ledger(agent, task_id, **options), agent.config, as_json)
