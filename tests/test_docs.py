"""The manual names every command, option, setting, table and report key."""

import json
import re

import click
import msgspec
import pytest

from metrics_agent.cli.main import COMMANDS, cli
from metrics_agent.config.model import FileSettings, ScheduleSettings
from metrics_agent.roster.views import AgentPage, Change
from metrics_agent.telemetry.backtest import Backtest
from metrics_agent.telemetry.budgets import Forecast
from metrics_agent.telemetry.efficiency import Efficiency
from metrics_agent.telemetry.skills import Skills
from metrics_agent.telemetry.smells import Smells
from metrics_agent.telemetry.usage import Usage
from metrics_agent.web.api import api_routes
from reports.model import Report, json_schema
from tests.support.needs import ROOT


def undocumented(names, *pages):
    text = "".join(path.read_text() for page in (*pages, "services/*.md") for path in (ROOT / "docs").glob(page))
    text = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    in_code = " ".join(re.findall(r"`+([^`]+)`+", text))
    return sorted(set(names) - set(re.findall(r"[\w-]+", in_code)))


def keys(model):
    _, definitions = msgspec.json.schema_components([model])
    return {key for definition in definitions.values() for key in definition.get("properties", {})}


def commands(group=cli):
    for name in group.list_commands(None):
        yield (command := group.get_command(None, name))
        if isinstance(command, click.Group):
            yield from commands(command)


def test_commands_and_options():
    options = [
        flag for command in commands() for option in command.params for flag in option.opts if flag.startswith("--")
    ]
    assert undocumented([*(command.name for command in commands()), *options], "commands.md") == []


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_an_example_and_the_shared_options(name):
    command = cli.get_command(None, name)
    assert command.help
    assert f"metrics-agent {name}" in command.epilog
    assert {"config", "repo", "now"} <= {option.name for option in command.params}


def test_settings():
    assert (
        undocumented(
            keys(FileSettings) | keys(ScheduleSettings), "configuration.md", "telemetry.md", "delivery.md", "ledger.md"
        )
        == []
    )


def test_report_keys():
    assert undocumented(keys(Report), "metrics.md", "telemetry.md", "alerts.md", "delivery.md", "ledger.md") == []


@pytest.mark.parametrize("reply", [Efficiency, Smells, Usage, Skills, Forecast, Backtest])
def test_telemetry_keys(reply):
    assert undocumented(keys(reply), "telemetry.md") == []


def test_agent_keys_and_routes():
    assert undocumented(keys(AgentPage) | keys(Change), "console.md") == []
    manual = (ROOT / "docs/console.md").read_text()
    assert [route.path for route in api_routes(None).routes if route.path.replace(":path", "") not in manual] == []


def test_tables(project):
    assert undocumented([name for (name,) in project.rows("SHOW TABLES")], "warehouse.md") == []


def test_the_published_schema_is_current():
    assert json.loads((ROOT / "docs/report.schema.json").read_text()) == json_schema(), "run `make schema`"
