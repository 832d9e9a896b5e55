"""Prints reports, replies and deliveries."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from metrics_agent.config.loading import Config
from metrics_agent.errors import ConfigError
from metrics_agent.surfaces.cli.output import Exit, print_csv, print_json, warn
from metrics_agent.surfaces.cli.source_warnings import warn_about
from reports.model.report import Report

if TYPE_CHECKING:
    from metrics_agent.jobs.results import Delivery
    from metrics_agent.views.replies import Reply
    from reports.render.renderer import Renderer

FORMATS = ("text", "markdown", "slack", "html", "json")
_STATE_WORDS = {
    "sent": "sent to",
    "already_sent": "already sent to",
    "would_send": "would send to",
    "skipped": "skipped:",
    "failed": "FAILED:",
}
_STORED_WORDS = {"sent": "stored as", "already_sent": "already stored as", "would_send": "would store as"}


@contextmanager
def _rendering(config: Config) -> Iterator["Renderer"]:
    from metrics_agent.rendering import renderer_for
    from reports.render.renderer import TemplateError

    try:
        yield renderer_for(config)
    except TemplateError as error:
        raise ConfigError(str(error)) from error


def _print_markdown(markdown: str) -> None:
    from reports.render.terminal import draw

    click.echo(draw(markdown), color=True)  # whether to colour was settled while drawing


def print_report(report: Report, config: Config, output_format: str, *, full: bool = False) -> None:
    if output_format == "json":
        print_json(report)
        return
    with _rendering(config) as renderer:
        if output_format == "text":
            _print_markdown(renderer.markdown(report, full=full))
        elif output_format == "slack":
            from reports.render.slack_blocks import messages

            print_json(messages(report, renderer, can_thread=False, link=None, is_asked=full)[0])
        else:
            click.echo(
                renderer.html(report, full=full) if output_format == "html" else renderer.markdown(report, full=full),
                nl=False,
            )


def print_reply(reply: "Reply", config: Config, as_json: bool) -> int:
    """Print a view's reply, with its warnings on stderr, and return the exit code."""
    for name, error in reply.failed_detectors.items():
        warn(f"Warning: the {name} detector failed: {error}")
    if as_json or reply.table or not reply.shows_sources:
        warn_about(reply.sources, config)
    if as_json:
        print_json(reply.to_json())
    elif reply.table:
        print_csv(*reply.table)
    else:
        with _rendering(config) as renderer:
            text = renderer.fill(reply.template, **reply.variables())
            if not reply.shows_sources and any(source.gaps for source in reply.sources):
                text += "\n\n" + renderer.fill("source_gaps.md.j2", sources=reply.sources)
            _print_markdown(text)
    return Exit.PARTIAL if any(source.state == "failed" for source in reply.sources) else Exit.DONE


def describe_delivery(delivery: "Delivery") -> str:
    state_words = _STATE_WORDS if delivery.target == "slack" else _STATE_WORDS | _STORED_WORDS
    return f"  {delivery.target} {state_words[delivery.state]} {delivery.detail}"
