"""`stats` and `budget`."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import click
from msgspec import structs

from metrics_agent.agent import Agent
from metrics_agent.cli import display
from metrics_agent.cli.options import collect_option, json_option, window_options, with_agent
from metrics_agent.cli.output import Exit, print_json, warn
from metrics_agent.collection.sources import SESSION_SOURCES, SKILL_LOG
from metrics_agent.config.budgets import BudgetWindow
from metrics_agent.errors import ConfigError
from metrics_agent.periods import DAY, Window, requested_window
from metrics_agent.telemetry.budgets import LOOKBACK_DAYS, SCOPES, WINDOWS, Budgets
from metrics_agent.telemetry.calls import Scope
from metrics_agent.telemetry.efficiency import efficiency
from metrics_agent.telemetry.smells import SmellSearch
from metrics_agent.telemetry.view import TelemetryView

_LIST_LIMIT = 20
_SUMMARY_LIMIT = 5
_LEVELS = (None, "ok", "soft", "hard")


@click.command(epilog="Example: metrics-agent stats smells --days 7 --profile coder")
@click.argument(
    "analysis", type=click.Choice(["efficiency", "smells", "usage", "skills"], case_sensitive=False), required=False
)
@window_options
@click.option("--profile", metavar="NAME", help="Only this profile's sessions.")
@click.option(
    "--limit", type=click.IntRange(0, 10**9), help="Most rows in a list; 0 for all. [default: 20, or 5 in the summary]"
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
    if analysis == "skills" and profile:
        raise ConfigError("The skill log has no profiles. Leave out --profile.")
    requested_window(agent.now(), agent.config.zone, DAY, days, since, until)  # a mistake should not wait for an import
    if limit is None:
        limit = _LIST_LIMIT if analysis else _SUMMARY_LIMIT
    with agent.telemetry([SKILL_LOG] if analysis == "skills" else SESSION_SOURCES, collect=collect) as view:
        window = requested_window(view.now, agent.config.zone, DAY, days, since, until)
        result = _analyse(view, analysis, window, profile, limit)
        # Tables show dollars, and must say which kind.
        totals = None if as_json or analysis in ("skills", "usage") else view.usage(window, profile).totals
    smells = result.get("smells", result)
    for name, error in (
        (smells if isinstance(smells, dict) else structs.asdict(smells)).get("failed_detectors", {}).items()
    ):
        warn(f"Warning: the {name} detector failed: {error}")
    about = {"start": window.start, "end": window.end, "timezone": agent.config.zone.key}
    return _show(
        agent,
        view,
        f"stats_{analysis or 'summary'}",
        result | {"window": about, "profile": profile},
        as_json,
        totals=totals,
    )


def _analyse(
    view: TelemetryView, analysis: str | None, window: Window, profile: str | None, limit: int
) -> dict[str, Any]:
    if analysis == "skills":
        from metrics_agent.telemetry.skills import skills

        assert view.config.settings.sources.skill_log
        return structs.asdict(skills(view.session, window, view.config.settings.sources.skill_log.threshold, limit))
    if analysis == "usage":
        return structs.asdict(view.usage(window, profile))
    finished, smell_settings = view.finished(window, profile), view.config.settings.telemetry.smells
    if analysis == "efficiency":
        return structs.asdict(efficiency(finished, limit))
    if analysis == "smells":
        return structs.asdict(SmellSearch(finished, smell_settings).summary(limit))
    # Each query is too small for DuckDB to split, so two run at a time.
    with ThreadPoolExecutor(1) as pool:
        beside = finished.beside()
        smells = pool.submit(lambda: SmellSearch(beside, smell_settings).summary(limit))
        forecast = view.budgets().forecast("global" if profile is None else "profile", profile)
        return {"efficiency": efficiency(finished, limit), "smells": smells.result(), "forecast": forecast}


@click.command(epilog="Example: metrics-agent budget forecast --scope profile --id coder")
@click.argument("analysis", type=click.Choice(["forecast", "backtest"], case_sensitive=False), required=False)
@click.option("--scope", type=click.Choice(SCOPES), help="Whose spend. [default: global, or every limit]")
@click.option("--id", "scope_id", metavar="ID", help="The cron job, sender or profile.")
@click.option("--window", type=click.Choice(WINDOWS), help="[default: monthly, or both]")
@click.option(
    "--lookback-days",
    type=click.IntRange(1, 3650),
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
    scope_id = scope_id or None
    if scope_id and scope in (None, "global"):
        raise ConfigError("--id needs --scope cron_job, sender or profile.")
    if analysis and scope not in (None, "global") and not scope_id:
        raise ConfigError(
            f"--scope {scope} needs --id. `metrics-agent budget --scope {scope}` lists those with a limit."
        )
    if analysis == "backtest" and window == "daily":
        raise ConfigError("The backtest covers monthly forecasts. Leave out --window.")
    with agent.telemetry(SESSION_SOURCES, collect=collect) as view:
        if analysis == "backtest":
            result = structs.asdict(view.backtest(scope or "global", scope_id, lookback_days))
        elif analysis == "forecast":
            result = structs.asdict(
                view.budgets(lookback_days).forecast(scope or "global", scope_id, window or "monthly")
            )
        else:
            result = _standing(view.budgets(lookback_days), scope, scope_id, window)
    return _show(agent, view, f"budget_{analysis or 'standing'}", result, as_json)


def _standing(
    budgets: Budgets, scope: Scope | None, scope_id: str | None, window: BudgetWindow | None
) -> dict[str, Any]:
    found = [] if scope_id else budgets.limited((scope,) if scope else SCOPES)
    if scope_id or (not found and scope in (None, "global")):
        found = [budgets.forecast(scope or "global", scope_id, each) for each in WINDOWS]
    shared = (
        "enabled",
        "scope",
        "scope_id",
        "window",
        "limit_usd",
        "spent_so_far_usd",
        "spent_pct",
        "unpriced_calls",
        "is_estimate",
    )
    rows = [
        {name: getattr(forecast, name) for name in shared} | {"status": forecast.spent_status}
        for forecast in sorted(found, key=lambda forecast: (forecast.scope != "global", -(forecast.spent_pct or 0)))
        if window in (None, forecast.window)
    ]
    return {"status": max((row["status"] for row in rows), key=_LEVELS.index, default=None), "budgets": rows}


def _show(agent: Agent, view: TelemetryView, template: str, result: dict[str, Any], as_json: bool, **more: Any) -> int:
    display.warn_about(view.sources)
    if as_json:
        states = [
            {name: getattr(source, name) for name in ("name", "state", "as_of", "skipped", "detail")}
            for source in view.sources
        ]
        print_json(result | {"sources": states})
    else:
        with display.rendering(agent.config) as renderer:
            display.print_markdown(renderer.fill(f"{template}.md.j2", result=result, **more))
    return Exit.PARTIAL if any(source.state == "failed" for source in view.sources) else Exit.DONE
