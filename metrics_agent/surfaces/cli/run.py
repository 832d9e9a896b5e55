"""The `run` command."""

from typing import TYPE_CHECKING, Literal

import click

from metrics_agent.agent import Agent
from metrics_agent.errors import ConfigError
from metrics_agent.surfaces.cli import display, source_warnings
from metrics_agent.surfaces.cli.options import collect_option, json_option, with_agent
from metrics_agent.surfaces.cli.output import Exit, examples, print_json, say, warn
from reports.render import words

if TYPE_CHECKING:
    from metrics_agent.jobs.results import JobResult
    from metrics_agent.jobs.run import JobName


@click.command(
    epilog=examples(
        {
            "See the digest and where it would go": "run daily --dry-run",
            "Post the digest, even if it has been posted": "run daily --resend",
            "Store and post last week's report": "run weekly",
            "Store and post last month's spend": "run monthly",
            "Collect, and post only critical alerts, milestones and what is owed": "run collect",
            "Read only the agents' new records, and post runaway sessions": "run watch",
            "Whatever schedules.yaml says is due, for a cron line": "run due",
        }
    )
)
@click.argument(
    "job", type=click.Choice(["daily", "weekly", "monthly", "collect", "watch", "due"], case_sensitive=False)
)
@click.option("--dry-run", is_flag=True, help="Print the report, and store and send nothing.")
@click.option("--resend", is_flag=True, help="Deliver again, even if this slot was delivered.")
@click.option("--month", metavar="2026-01", help="The month of `monthly`. [default: the last whole month]")
@json_option
@collect_option
@with_agent
def run(
    agent: Agent,
    job: "JobName | Literal['watch', 'due']",
    dry_run: bool,
    resend: bool,
    month: str | None,
    as_json: bool,
    collect: bool,
) -> int:
    """Run a scheduled job for its latest slot: collect, store, deliver once.

    `watch` posts only runaway sessions. Every other job also posts new critical alerts, milestones and whatever is
    still owed. It posts to Slack where SLACK_WEBHOOK_URL or SLACK_BOT_TOKEN is set.
    """
    if job in ("collect", "watch", "due") and (dry_run or resend):
        raise ConfigError("--dry-run and --resend are for reports. `metrics-agent collect` collects and sends nothing.")
    if month is not None and job != "monthly":
        raise ConfigError("--month belongs to `run monthly`. Leave it out.")
    if job == "watch":
        from metrics_agent.jobs.watch import is_watching, watch

        if not is_watching(agent):
            warn(
                "No agent's records are listed under `sources:`, so nothing is watched. `metrics-agent init` finds them."
            )
        results = [_print_result(agent, watch(agent, collect=collect), as_json)]
    elif job == "due":
        from metrics_agent.jobs.timetable import run_due

        results = [_print_result(agent, result, as_json) for result in run_due(agent, collect=collect)]
    else:
        from metrics_agent.jobs.run import Job

        work = Job(agent, job, collect=collect, month="last" if job == "monthly" and month is None else month)
        result = work.preview(resend=resend) if dry_run else work.run(resend=resend)
        if dry_run and result.report and not as_json:
            display.print_report(result.report, agent.config, "text")
            say("")
        results = [_print_result(agent, result, as_json)]
    if as_json:
        print_json({"jobs": results} if job == "due" else results[0])
    if any(result.error for result in results):
        return Exit.FAILED
    return Exit.PARTIAL if any(result.problems for result in results) else Exit.DONE


def _print_result(agent: Agent, result: "JobResult", as_json: bool) -> "JobResult":
    report = result.report
    source_warnings.warn_about(report.sources if report else [], agent.config)
    if report and not as_json:
        say(f"{report.period} {report.period_key}: {report.as_shown().status}")
    for delivery in result.deliveries:
        is_own = report and (report.period, report.period_key) == (delivery.period, delivery.period_key)
        line = display.describe_delivery(delivery) + ("" if is_own else f" ({delivery.period} {delivery.period_key})")
        (warn if as_json or delivery.state == "failed" else say)(line)
    if not as_json and any((sent.target, sent.state) == ("slack", "already_sent") for sent in result.deliveries):
        say("  --resend posts it again")
    if result.rebuilt and not as_json:
        say(f"  rebuilt {words.count(len(result.rebuilt), 'missed report')}, as JSON only")
    for source in result.failed_sources:
        if not report or report.source(source).state != "failed":
            stands = " just now, so the stored report stands" if report else ""
            warn(f"Warning: {source} failed{stands}. {result.causes[source]}")
    for warning in result.warnings:
        warn(f"Warning: {warning}")
    if result.error:
        warn(f"Error: {result.error}")
    return result
