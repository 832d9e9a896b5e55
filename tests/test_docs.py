"""The manual defines every command, option, setting, route, table and JSON key, and its links and examples work.

`tests/support/manual.py` says what counts as a definition.
"""

import json
import re

import click
import msgspec
import pytest

from metrics_agent.config.model import FileSettings, ScheduleSettings
from metrics_agent.metrics.savings.summary import Savings
from metrics_agent.metrics.spend.backtest import Backtest
from metrics_agent.metrics.spend.budgets import Forecast
from metrics_agent.metrics.spend.efficiency import Efficiency
from metrics_agent.metrics.spend.session_families import LatestSessions
from metrics_agent.metrics.spend.skills import Skills
from metrics_agent.metrics.spend.smells import Smells
from metrics_agent.metrics.spend.usage import Usage
from metrics_agent.surfaces.web.app import create_app
from metrics_agent.surfaces.web.server import access_for
from metrics_agent.views.agent_settings import Change
from metrics_agent.views.agents import AgentPage
from metrics_agent.views.spend import Spend
from reports.model.report import Report, json_schema
from tests.support.examples import all_commands, command_lines, parse
from tests.support.manual import broken_links, names, read_pages, rows, shell_examples, undefined_keys
from tests.support.needs import ROOT

PAGES = read_pages()
# Each file and reply, by the name that it has in the header of its table.
MODELS = {
    "metrics-agent.yaml": FileSettings,
    "schedules.yaml": ScheduleSettings,
    "report --json": Report,
    "stats efficiency": Efficiency,
    "stats smells": Smells,
    "stats usage": Usage,
    "savings": Savings,
    "spend": Spend,
    "stats skills": Skills,
    "budget forecast": Forecast,
    "budget backtest": Backtest,
    "session": LatestSessions,
    "agents NAME": AgentPage,
    "agents NAME --set": Change,
}


def undefined_usage(pages):
    """Return each command, subcommand, option and choice that neither the command's rows nor a shared option's name."""
    listed = [row for row in rows(pages["commands.md"]) if not row.owners]
    shared = {span.split()[0] for row in listed for span in row.subjects if span.startswith("--")}
    missing = []
    for name, command in all_commands().items():
        own = " ".join(row.line for row in listed if any(span.split()[0] == name for span in row.subjects))
        wanted = {name}
        for parameter in command.params:
            wanted |= set(parameter.opts if isinstance(parameter, click.Option) else ()) - shared
            wanted |= set(getattr(parameter.type, "choices", ()))
        missing += [f"{name} {word}" for word in sorted(wanted - names(own))]
    return missing


def undefined_settings_and_keys(pages):
    return [key for root, model in MODELS.items() for key in undefined_keys(pages, root, model)]


def subjects(*texts):
    return {word for row in rows(*texts) for span in row.subjects for word in span.split()}


@pytest.mark.parametrize("check", [undefined_usage, undefined_settings_and_keys, broken_links])
def test_the_manual_is_whole(check):
    assert check(PAGES) == []


def test_every_route_has_a_row(project):
    agent = project.agent()
    paths = set(create_app(agent, access_for("127.0.0.1", agent.config)).openapi()["paths"])
    assert "/api/health" in paths
    assert paths - subjects(PAGES["console.md"]) == set()


def test_every_table_has_a_row(project):
    texts = [text for page, text in PAGES.items() if page == "warehouse.md" or page.startswith("services/")]
    tables = {name for (name,) in project.rows("SHOW TABLES")}
    assert "issues" in tables
    assert tables - subjects(*texts) == set()


@pytest.mark.parametrize(
    ("page", "subject", "missed"),
    [
        ("commands.md", "health", "health health"),
        ("commands.md", "run collect", "run collect"),
        ("commands.md", "sql QUERY", "sql --limit"),
        ("commands.md", "--now ISO_TIME", "report --now"),
        ("configuration.md", "beads.timeout_seconds", "beads.timeout_seconds"),
        ("configuration.md", "slack.channel", "slack.channel"),
        ("sources.md", "codex", "sources.codex"),
        ("services/stripe.md", "base_url", "sources.stripe.base_url"),
        ("metrics.md", "timestamp", "timestamp"),
        ("metrics.md", "asOf", "swarm.asOf"),
        ("metrics.md", "successRate", "throughput.successRate"),
        ("services/posthog.md", "errorRate", "business.product.errorRate"),
        ("telemetry.md", "cache_hit_rate", "sessions.cache_hit_rate"),
    ],
)
def test_a_mention_does_not_replace_a_row(page, subject, missed):
    text = PAGES[page]
    for row in rows(text):
        if subject in row.subjects:
            text = text.replace(row.line + "\n", "") + f"\n{row.line.replace('|', ' ')}\n"
    pages = PAGES | {page: text}
    assert missed in undefined_usage(pages) + undefined_settings_and_keys(pages)


def test_a_new_agent_needs_one_row_and_a_new_key_of_it_another():
    settings = msgspec.defstruct("Settings", [("paths", list[str]), ("speed", int)])
    model = msgspec.defstruct("File", [("sources", msgspec.defstruct("Sources", [("acme", settings | None)]))])
    row = "| In `sources` | Reads |\n|---|---|\n| `acme` | Its logs |\n"
    assert undefined_keys(PAGES, "metrics-agent.yaml", model) == ["sources.acme", "sources.acme.speed"]
    assert undefined_keys(PAGES | {"new.md": row}, "metrics-agent.yaml", model) == ["sources.acme.speed"]


def test_the_checks_pass_whatever_the_wording():
    kept_or_word = re.compile(r"(```(?s:.*?)```|`[^`]*`|\]\([^)]*\)|^#.*)|[A-Za-z]+", re.MULTILINE)
    pages = {page: kept_or_word.sub(lambda match: match[1] or "word", text) for page, text in PAGES.items()}
    assert "word word word" in pages["commands.md"]
    assert undefined_usage(pages) + undefined_settings_and_keys(pages) + broken_links(pages) == []


def test_a_link_to_no_file_or_no_heading_is_broken():
    page = "# Set-up\n[a](setup.md) [b](recipes/crontab) [c](#set-up) [d](slack.md#tokens)"
    assert broken_links({"slack.md": page}) == ["slack.md: setup.md", "slack.md: slack.md#tokens"]


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([^)#]+)", PAGES["../README.md"]))
    assert {page for page in PAGES if "/" not in page} - linked == set()


def test_the_commands_in_examples_and_recipes_parse():
    texts = [example for text in PAGES.values() for example in shell_examples(text)]
    texts += [path.read_text() for path in (ROOT / "docs/recipes").iterdir()]
    assert len([parse(line) for text in texts for line in command_lines(text)]) > 20


def test_the_published_schema_is_current():
    assert json.loads((ROOT / "docs/report.schema.json").read_text()) == json_schema(), "run `make schema`"
