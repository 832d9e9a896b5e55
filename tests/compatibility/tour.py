"""Shows a release's sample through every command, page and message that fills a template."""

import io
import os
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import yaml

import metrics_agent
from metrics_agent.rendering import renderer_for
from metrics_agent.surfaces.cli.main import run_command
from metrics_agent.surfaces.slack.verbs import understand
from tests.compatibility import console, renders
from tests.compatibility.samples import NOW
from tests.support.slack_server import SlackServer

# How the lines of `shown` begin.
KINDS = ("template ", "filter ", "page ", "gauge ", "slack ")
_TRACKER_COMMANDS = (
    *(f"report {period} --format {form}" for period in ("daily", "weekly") for form in ("markdown", "slack")),
    "report weekly --format html",
    "report weekly --format html --full",
    "health",
    "health --tasks blocked",
    "alerts",
    "agents",
    "agents coder-agent",
)
_TELEMETRY_COMMANDS = (
    *(f"stats {analysis} --days 30" for analysis in ("", "efficiency", "smells", "usage", "skills", "runtime")),
    *(f"budget {analysis}" for analysis in ("", "forecast", "backtest")),
    "ledger",
    "ledger shop-1",
    "ledger --calls",
    "report monthly --month 2026-01 --full",
    "report monthly --month 2026-01 --format slack",
    "spend --by person",
    "savings",
    "savings --changed 2026-01-01",
    "session",
    "session plugin-run",
    "limits",
)


def shown(config, phrases, released, wanted=None):
    """List what templates, browsers, Prometheus and Slack's users may rely on. Returns the renders too."""
    with renders.watching() as seen:
        client, pages = _show_whole_sample(config, wanted)
    addresses = [*console.gauge_lines(client), *console.address_lines(client, pages, wanted)]
    # These collect, and the sample's sources are gone, so they come last.
    with renders.watching() as seen_later:
        _post_digest(config)
        _ask_the_bot(config, phrases)
        _show_tracker_alone(config, wanted)
    seen += seen_later
    return seen, {
        *renders.template_lines(seen, released),
        *addresses,
        *(f"slack {phrase} -> {understand(phrase).usage}" for phrase in phrases),
    }


def recorded_phrases(lines):
    return [line.removeprefix("slack ").split(" -> ")[0] for line in lines if line.startswith("slack ")]


def show_reports(config, **settings):
    """Show the reports on each surface, with these settings added. Raises where one fails."""
    changed = _write(config.with_name("changed.yaml"), yaml.safe_load(config.read_text()) | settings)
    for command in ("report daily", "report weekly --format slack", "report weekly --format html --full"):
        _run(f"{command} --no-collect", changed)
    _post_digest(changed)
    console.open_console(changed).get("/").raise_for_status()


def _show_whole_sample(config, wanted):
    """Fill the templates, and raise where one fails. Returns the console, and its pages as `visit_pages` does.

    With `wanted`, which is a release's interface, commands and pages that came later are left out.
    """
    for command in _offered([*_TRACKER_COMMANDS, *_TELEMETRY_COMMANDS], wanted):
        _run(f"{command} --no-collect", config)
    client = console.open_console(config)
    return client, console.visit_pages(client, wanted)


def _post_digest(config):
    # Each sample has a runaway session that has not been posted.
    with SlackServer() as slack, patch.dict(os.environ, SLACK_WEBHOOK_URL=slack.webhook_url):
        _run("run daily --no-collect", config)


def _show_tracker_alone(config, wanted):
    settings = {"state_dir": "../bare", "alerts": {"blocked_tasks": {"warning": 0, "critical": 0}}}
    bare = _write(config.with_name("bare.yaml"), settings)
    # A critical alert is posted only by the hourly job, and a recommendation filed only by the weekly one.
    with SlackServer() as slack, patch.dict(os.environ, SLACK_WEBHOOK_URL=slack.webhook_url):
        _run("run collect", bare)
    for command in _offered(_TRACKER_COMMANDS, wanted):
        _run(f"{command} --no-collect", bare)
    console.visit_pages(console.open_console(bare), wanted)
    # Without a token the issues are written, and then the job ends as partly done.
    settings["repos"] = [{"path": ".", "github": "sample/shop"}]
    settings["sources"] = {"github": {"base_url": slack.url, "recommendation_issues": True}}
    _run("run weekly", _write(bare, settings), codes=(3,))


def _offered(commands, wanted):
    for command in commands:
        name, *words = command.split()
        # `--full` shows what earlier releases showed without it.
        flags = [word for word in words if word.startswith("--") and word != "--full"]
        if wanted is None or {f"command {name}", *(f"command {name} {flag}" for flag in flags)} <= wanted:
            yield command


def _ask_the_bot(config, phrases):
    agent = metrics_agent.open(config, now=NOW)
    renderer = renderer_for(agent.config)
    # The longest phrase of each request gives its arguments, and the shortest gives none.
    asked = {}
    for phrase in sorted((phrase for phrase in phrases if ":" not in phrase), key=lambda phrase: (len(phrase), phrase)):
        asked.setdefault(understand(phrase).usage, []).append(phrase)
    without_arguments = [each[0] for usage, each in asked.items() if "[" in usage]
    for phrase in ["something unknown", *without_arguments, *(each[-1] for each in asked.values())]:
        assert understand(phrase).answer(agent, renderer).messages, phrase


def _write(config, settings):
    config.write_text(yaml.safe_dump(settings))
    return config


def _run(command, config, codes=(0,)):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
        code = run_command([*command.split(), "--now", NOW, "--config", str(config)])
    # The code of `health` is its verdict.
    assert code in ((0, 1, 2) if command.startswith("health") else codes), (command, out.getvalue(), errors.getvalue())
