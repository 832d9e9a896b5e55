"""A new agent is one module and one line. These tests add both to a copy of the product, and use it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import metrics_agent
from tests.support.project import issue

LINE = (
    '    AgentLog(name="quill", title="Quill Coder", path="~/.quill", marker="chats/", usage_follows_commands=True),\n'
)
MODULE = '''
"""Quill's chats, one JSON document each."""

from collectors.agent_logs.parsing import tools
from collectors.agent_logs.parsing.increments import read_documents
from collectors.common.folders import walk
from collectors.agent_logs.parsing.rows import ModelCall, Rows, Session, ToolCall
from collectors.common import jsonl, values

PARSER_VERSION = 1
NAMES = tools.ToolNames(shell={"run"}, edit={"save"})


def parse(path, content):
    chat, rows, pending = jsonl.parse_object(content), Rows(), {}
    rows.sessions.append(Session(session_id=chat["id"], started_at=values.timestamp(chat["steps"][0]["at"])))
    for number, step in enumerate(chat["steps"]):
        key, about = f"{chat['id']}:{number}", {"session_id": chat["id"], "called_at": values.timestamp(step["at"])}
        if "tool" in step:
            tools.begin(pending, rows, key, ToolCall(**about, tool_call_id=key, tool=step["tool"]), step, NAMES)
            tools.finish(pending, rows, key, "ok", str)
        else:
            rows.model_calls.append(
                ModelCall(**about, call_id=key, model="m", input_tokens=step["in"], output_tokens=step["out"])
            )
    return rows


def find(path):
    return walk(path / "chats", (".json",))


def read(changed, cursors, sink):
    read_documents(changed, sink, parse)
'''
PRINT_LEDGER_PAGE = """
import metrics_agent
from fastapi.testclient import TestClient
from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app

app = create_app(metrics_agent.open(), Access("127.0.0.1", True, None, None))
print(TestClient(app, base_url="http://127.0.0.1").get("/console/ledger").text)
"""
STEPS = [
    {"at": "2026-01-07T10:00:00Z", "in": 100, "out": 10},
    {"at": "2026-01-07T10:01:00Z", "tool": "run", "command": "bd update t-1 --claim"},
    {"at": "2026-01-07T10:02:00Z", "in": 200, "out": 20},
]


@pytest.fixture
def product(tmp_path, project):
    """Runs the command of a copy that has the new agent."""
    root, copy = Path(metrics_agent.__file__).parent.parent, tmp_path / "product"
    for package in ("metrics_agent", "collectors", "reports", "templates"):
        shutil.copytree(root / package, copy / package)
    shutil.copy(root / "schedules.yaml", copy)
    (copy / "collectors/agent_logs/quill.py").write_text(MODULE)
    registry = copy / "collectors/registry.py"
    registry.write_text(registry.read_text().replace("AGENT_LOGS = (\n", "AGENT_LOGS = (\n" + LINE))

    def python(*arguments, code=0):
        environment = os.environ | {"PYTHONPATH": str(copy)}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=project.root, env=environment, capture_output=True, text=True
        )
        assert done.returncode == code, done.stderr
        return done

    def run(*arguments, code=0):
        return python("-m", "metrics_agent", *arguments, "--now", "2026-01-07T12:00:00Z", code=code)

    run.python = python
    return run


def write_chat(steps):
    path = Path.home() / ".quill/chats/one.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"id": "one", "steps": steps}, indent=2))
    return path


def test_a_new_agent_is_found_configured_collected_and_reported(product, project):
    project.track()
    chat = write_chat(STEPS[:1])
    assert json.loads(product("init", "--json").stdout)["sources"] == {"quill": ["~/.quill"]}
    assert product("collect", "quill").stdout == "quill: 2 changes, from 1 file\n"

    write_chat(STEPS)
    project.configure(sources={"quill": {}})  # the default path
    totals = json.loads(product("stats", "usage", "--json").stdout)["totals"]
    assert (totals["calls"], totals["input_tokens"], totals["output_tokens"]) == (2, 300, 30)
    # Its own name for the shell is known, and by its quirk the claim belongs to the call after it.
    events = product("sql", "SELECT runtime, kind, task_id, called_at FROM session_events", "--json", "--no-collect")
    assert json.loads(events.stdout) == [
        {"runtime": "quill", "kind": "claim", "task_id": "t-1", "called_at": "2026-01-07T10:02:00Z"}
    ]

    chat.write_text("{")
    checks = {check["name"]: check for check in json.loads(product("doctor", "--json", code=3).stdout)["checks"]}
    assert (checks["quill"]["state"], f"{chat} cannot be read" in checks["quill"]["detail"]) == ("failed", True)


def test_messages_list_the_new_agent(product, project):
    assert "quill, hermes_telemetry" in product("collect", "nothing", code=2).stderr
    project.configure(sources={"quil": {}})
    assert "Did you mean `quill`?" in product("collect", code=2).stderr


def test_completion_titles_and_the_consoles_advice_know_the_new_agent(product, project, monkeypatch):
    write_chat(STEPS).write_text("{")
    project.track(issue("t-1"))
    project.configure(sources={"quill": {}})
    assert "**Quill Coder" in product("report", "--full", "--format", "markdown", code=3).stdout

    project.configure(sources={})
    page = product.python("-c", PRINT_LEDGER_PAGE).stdout
    assert re.search(r"finds those of [\w, ]*Claude Code, [\w, ]*Quill Coder", page)

    for name, value in {
        "_METRICS_AGENT_COMPLETE": "bash_complete",
        "COMP_WORDS": "metrics-agent collect qu",
        "COMP_CWORD": "2",
    }.items():
        monkeypatch.setenv(name, value)
    assert product.python("-m", "metrics_agent").stdout == "plain,quill\n"


def test_no_reader_is_imported_until_its_source_is_read(product):
    loaded = product.python("-c", "import sys, metrics_agent.sources; print(*sys.modules)").stdout.split()
    assert sorted(name for name in loaded if name.startswith("collectors.agent_logs.")) == [
        "collectors.agent_logs.hermes",
        "collectors.agent_logs.source",
    ]
