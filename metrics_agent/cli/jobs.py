"""`collect`, `run` and `backfill`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import click
from msgspec import structs

from metrics_agent.agent import Agent
from metrics_agent.cli import display
from metrics_agent.cli.options import collect_option, json_option, window_options, with_agent
from metrics_agent.cli.output import Exit, print_json, say, warn
from metrics_agent.errors import ConfigError, MetricsError
from metrics_agent.periods import DAY, Period, requested_window
from reports import words

if TYPE_CHECKING:
    from metrics_agent.jobs.delivery import Delivery
    from metrics_agent.jobs.run import JobName, JobResult

_STATE_WORDS = {
    "sent": "sent to",
    "already_sent": "already sent to",
    "would_send": "would send to",
    "skipped": "skipped:",
    "failed": "FAILED:",
}
_STORED_WORDS = {"sent": "stored as", "already_sent": "already stored as", "would_send": "would store as"}


@click.command(epilog="Example: metrics-agent collect beads")
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@json_option
@with_agent
def collect(agent: Agent, sources: tuple[str, ...], as_json: bool) -> int:
    """Update the warehouse from every source that is due, or at once from those named."""
    attempts = agent.collect(*sources)
    for attempt in attempts:
        display.warn_about_lines(attempt.problems, attempt.skipped + attempt.merged)
        if attempt.outcome == "failed":
            warn(f"Error: {attempt.source} failed. {attempt.message}")
        elif not as_json and attempt.outcome == "ok":
            counts = [words.count(attempt.changes, "change")]
            counts += [
                f"{count} {what}" for count, what in ((attempt.skipped, "skipped"), (attempt.merged, "merged")) if count
            ]
            say(f"{attempt.source}: {', '.join(counts)}, from {attempt.origin}")
        elif not as_json:
            say(f"{attempt.source}: not found here")
    if as_json:
        print_json(
            {
                "sources": [
                    {key: value for key, value in structs.asdict(attempt).items() if key != "cursor"}
                    for attempt in attempts
                ]
            }
        )
    outcomes = {attempt.outcome for attempt in attempts}
    if outcomes == {"off"} and not sources:
        raise MetricsError(
            f"There is nothing to collect in {agent.config.repo.root}. Pass --repo DIR with a .beads folder."
        )
    if not sources:
        agent.alerts(collect=False)  # so that an alert's age counts from the collection that found it
    return Exit.PARTIAL if "failed" in outcomes else Exit.DONE


@click.command(epilog="Example: metrics-agent run daily --dry-run")
@click.argument("job", type=click.Choice(["daily", "weekly", "collect", "due"], case_sensitive=False))
@click.option("--dry-run", is_flag=True, help="Print the report, and store and send nothing.")
@click.option("--resend", is_flag=True, help="Deliver again, even if this slot was delivered.")
@json_option
@collect_option
@with_agent
def run(
    agent: Agent, job: "JobName | Literal['due']", dry_run: bool, resend: bool, as_json: bool, collect: bool
) -> int:
    """Run a scheduled job for its latest slot: collect, store, deliver once.

    Every job also posts new critical alerts, milestones and whatever is still owed. `run collect` does only that.
    `run due` runs each job that schedules.yaml says is due, for an hourly cron line.
    """
    from metrics_agent.jobs.run import Job
    from metrics_agent.jobs.timetable import run_due

    if job in ("collect", "due") and (dry_run or resend):
        raise ConfigError("--dry-run and --resend are for reports. `metrics-agent collect` collects and sends nothing.")
    if job == "due":
        results = [_told(result, as_json) for result in run_due(agent, collect=collect)]
    else:
        work = Job(agent, job, collect=collect)
        result = work.preview(resend=resend) if dry_run else work.run(resend=resend)
        if dry_run and result.report and not as_json:
            display.print_report(result.report, agent.config, "text")
            say("")
        results = [_told(result, as_json)]
    if as_json:
        print_json({"jobs": results} if job == "due" else results[0])
    if any(result.error for result in results):
        return Exit.FAILED
    return Exit.PARTIAL if any(result.troubles for result in results) else Exit.DONE


def _told(result: "JobResult", as_json: bool) -> "JobResult":
    report = result.report
    display.warn_about(report.sources if report else [])
    if report and not as_json:
        say(f"{report.period} {report.period_key}: {report.as_shown().status}")
    for delivery in result.deliveries:
        is_own = report and (report.period, report.period_key) == (delivery.period, delivery.period_key)
        line = describe_delivery(delivery) + ("" if is_own else f" ({delivery.period} {delivery.period_key})")
        (warn if as_json or delivery.state == "failed" else say)(line)
    if result.rebuilt and not as_json:
        say(f"  rebuilt {words.count(len(result.rebuilt), 'missed report')}, as JSON only")
    for source in result.failed_sources:
        if not report or report.source(source).state != "failed":
            stands = " just now, so the stored report stands" if report else ""
            warn(f"Warning: {source} failed{stands}. `metrics-agent doctor` says why.")
    for warning in result.warnings:
        warn(f"Warning: {warning}")
    if result.error:
        warn(f"Error: {result.error}")
    return result


def describe_delivery(delivery: "Delivery") -> str:
    state_words = _STATE_WORDS if delivery.target == "slack" else _STATE_WORDS | _STORED_WORDS
    return f"  {delivery.target} {state_words[delivery.state]} {delivery.detail}"


@click.command(epilog="Example: metrics-agent backfill --since 2026-01-01")
@window_options
@json_option
@collect_option
@with_agent
def backfill(
    agent: Agent, days: float | None, since: str | None, until: str | None, as_json: bool, collect: bool
) -> int:
    """Rebuild past JSON history. Never posts, and keeps reports that were made live."""
    from metrics_agent.jobs.backfill import backfill as rebuild

    if since is None and days is None:
        raise ConfigError("Say how far back to go, with --since DATE or --days N.")
    window = requested_window(agent.now(), agent.config.zone, DAY, days, since, until)
    result = rebuild(agent, window.start, window.end, _with_progress, collect=collect)
    for source in result.failed_sources:
        warn(f"Warning: {source} failed, so its stored data was used. `metrics-agent doctor` says why.")
    if result.without_github:
        fix = "Run this again when GitHub can be read." if collect else "Leave out --no-collect to fetch them."
        warn(f"Warning: GitHub's figures are unknown in {words.count(len(result.without_github), 'report')}. {fix}")
    if as_json:
        print_json(result)
    else:
        kept = f", and kept {len(result.kept_live)} made live" if result.kept_live else ""
        say(f"Wrote {words.count(len(result.written), 'report')} to {result.folder}{kept}.")
    return Exit.PARTIAL if result.failed_sources else Exit.DONE


def _with_progress(periods: list[Period]) -> Iterable[Period]:
    from rich.progress import track

    from reports.terminal import open_console

    console = open_console(stderr=True)
    return track(periods, "Rebuilding", console=console, transient=True, disable=not console.is_terminal)
