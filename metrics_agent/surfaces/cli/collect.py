"""The `collect` command."""

import click
from msgspec import structs

from metrics_agent.agent import Agent
from metrics_agent.errors import MetricsError
from metrics_agent.ingest import wrong_clock
from metrics_agent.sources import SOURCES
from metrics_agent.surfaces.cli import source_warnings
from metrics_agent.surfaces.cli.options import json_option, with_agent
from metrics_agent.surfaces.cli.output import Exit, examples, print_json, say, warn
from metrics_agent.surfaces.cli.shells import offer
from reports.render import words


@click.command(
    epilog=examples(
        {
            "Every source that is due": "collect",
            "These two, at once": "collect beads git",
        }
    )
)
@click.argument("sources", nargs=-1, metavar="[SOURCE]...", shell_complete=offer(*(source.name for source in SOURCES)))
@click.option("--trust-clock", is_flag=True, help="The clock is right: move back what was stored under a later time.")
@json_option
@with_agent
def collect(agent: Agent, sources: tuple[str, ...], trust_clock: bool, as_json: bool) -> int:
    """Update the warehouse from every source that is due, or at once from those named."""
    if trust_clock:
        with agent.warehouse.write() as db:
            wrong_clock.repair(db, agent.clock(), trust_clock=True)
    attempts = agent.collect(*sources)
    for attempt in attempts:
        source_warnings.warn_of_new_lines(
            attempt.title, attempt.problems, attempt.skipped + attempt.merged, agent.config
        )
        if attempt.outcome == "failed":
            warn(f"Error: {attempt.title} failed. {attempt.message}")
        elif not as_json and attempt.outcome == "ok":
            counts = [words.count(attempt.changes, "change")]
            counts += [
                f"{count} {what}" for count, what in ((attempt.skipped, "skipped"), (attempt.merged, "merged")) if count
            ]
            say(f"{attempt.title}: {', '.join(counts)}, from {attempt.origin}")
        elif not (as_json or (attempt.repository and not sources)):
            say(f"{attempt.title}: not found here")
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
