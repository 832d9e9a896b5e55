"""What a program may rely on, a line each; `tour` lists the rest. A later release may add lines, and never lose one."""

import asyncio
import hashlib
import inspect
import io
import json
from contextlib import redirect_stdout

import click
import metrics_agent_runtime
import msgspec

import metrics_agent
from metrics_agent.config.model import FileSettings, ScheduleSettings
from metrics_agent.surfaces.cli.main import run_command
from metrics_agent.surfaces.mcp import create_server
from metrics_agent.surfaces.web.app import create_app
from metrics_agent.surfaces.web.server import access_for
from metrics_agent.warehouse.schema import MIGRATIONS
from tests.compatibility.samples import NOW
from tests.support.examples import all_commands

# Run on a release's stored data. The report's own keys come from its model.
JSON_COMMANDS = (
    "health",
    "alerts",
    "stats",
    *(f"stats {analysis} --days 30" for analysis in ("efficiency", "smells", "usage", "skills", "runtime")),
    "budget",
    "budget forecast",
    "budget backtest",
    "ledger",
    "ledger shop-1",
    "ledger --calls",
    "spend --by person --by model",
    "savings",
    "savings --changed 2026-01-01",
    "session",
    "session plugin-run",
    "limits",
    "agents",
    "agents coder-agent",
    "agents coder-agent --set alerts=on",
    "doctor",
    "run daily --dry-run",
    "backfill --since 2026-01-07",
    "export --to exported",
)
_AGENT_METHODS = ("report", "health", "alerts", "query", "collect")


def reply(command, config, *more):
    with redirect_stdout(io.StringIO()) as out:
        run_command([*command.split(), *more, "--json", "--now", NOW, "--config", str(config)])
    return json.loads(out.getvalue())


def declared(agent):
    """What can be read off the code."""
    return {
        *_command_lines(),
        *(f"setting {key}" for model in (FileSettings, ScheduleSettings) for key in _model_keys(model)),
        *(f"report {key}" for key in _model_keys(metrics_agent.Report)),
        *_python_lines(),
        *_route_lines(agent),
        *_tool_lines(agent),
        *(f"migration {path.name} {hashlib.sha256(path.read_bytes()).hexdigest()[:16]}" for path in MIGRATIONS),
    }


def replied(config):
    """The keys of each command's JSON. It writes into the current folder."""
    replies = {command: reply(command, config, "--no-collect") for command in JSON_COMMANDS}
    replies["run daily --dry-run"]["report"] = None
    replies["collect"] = reply("collect knowledge", config)
    fresh = config.with_name("fresh.yaml")
    fresh.write_text("state_dir: ../fresh\n")
    replies["restore"] = reply("restore --from exported", fresh)
    replies["init"] = reply("init", config.parent.parent / "new.yaml")
    return {f"json {command}: {key}" for command, found in replies.items() for key in _value_keys(found)}


def _value_keys(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield path + key
            yield from _value_keys(inner, f"{path}{key}.")
    elif isinstance(value, list):
        for item in value:
            yield from _value_keys(item, path)


def _model_keys(model):
    def below(kind, path):
        for field in getattr(kind, "fields", ()):
            yield path + field.encode_name
            yield from below(field.type, f"{path}{field.encode_name}.")
        inner = [
            *getattr(kind, "types", ()),
            *(getattr(kind, name, None) for name in ("type", "item_type", "value_type")),
        ]
        for each in filter(None, inner):
            yield from below(each, path)

    # A part that recurs, such as a task, is listed under each key that holds it.
    return below(msgspec.inspect.type_info(model), "")


def _command_lines():
    for name, command in all_commands().items():
        yield f"command {name}"
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        for parameter in command.params:
            for flag in [f"argument {arguments.index(parameter) + 1}"] if parameter in arguments else parameter.opts:
                yield f"command {name} {flag}"
                yield from (f"command {name} {flag} {choice}" for choice in getattr(parameter.type, "choices", ()))


def _python_lines():
    offered = {
        f"{package.__name__}.{name}": getattr(package, name)
        for package in (metrics_agent, metrics_agent_runtime)
        for name in package.__all__
    }
    for title, thing in offered.items():
        yield from _signature_lines(title, thing)
        members = _AGENT_METHODS if thing is metrics_agent.Agent else vars(thing) if inspect.isclass(thing) else ()
        for name in (name for name in members if not name.startswith("_")):
            yield from _signature_lines(f"{title}.{name}", getattr(thing, name))


def _signature_lines(title, thing):
    yield f"python {title}"
    if inspect.isfunction(thing) or (inspect.isclass(thing) and not issubclass(thing, Exception)):
        for place, parameter in enumerate(inspect.signature(thing).parameters.values()):
            position = "" if parameter.kind is parameter.KEYWORD_ONLY else f" at {place}"
            yield f"python {title}({parameter.name}{position})"


def _route_lines(agent):
    for path, methods in create_app(agent, access_for("127.0.0.1", agent.config)).openapi()["paths"].items():
        for method, operation in methods.items():
            yield f"route {method.upper()} {path}"
            yield from (f"route {method.upper()} {path} {each['name']}" for each in operation.get("parameters", ()))


def _tool_lines(agent):
    for tool in asyncio.run(create_server(agent).list_tools()):
        yield f"tool {tool.name}"
        yield from (f"tool {tool.name} {name}" for name in tool.input_schema["properties"])
