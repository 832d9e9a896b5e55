"""No surface shows a zero, or says that nothing happened, for a time that no source could be read."""

import re
import shutil

import pytest

from metrics_agent.agent import Agent
from tests.views.conftest import QUESTIONS, label

NOTHING_HAPPENED = re.compile(
    r"\$0(?![.\d])|\b0 (?:model|call|token|session|message|request|task|day)|systems healthy|completed no"
    r"|\bNo (?:spend|priced|model call was|finished|smell|message|request|task (?:was|is known))"
)
ANY_ZERO = re.compile(r"(?<![\w.:,–-])0(?![\w.:,–-])")
NAMES_THE_CAUSE = re.compile(
    "stale|failed|could not be read|no valid issue|No source is on|under `?sources:|agents' records|sources: [{]"
)
# These show the tracker's last known state, with its date, and that may hold a zero.
WITH_LAST_STATE = ("report", "health", "agents", "/")
LAST_STATE = re.compile(
    r"\.swarm\.(?!.*24h)\w+$|\.agent_load\.|\.needsYou\.holdsUp$|(?:^|\.agents)\.(?:active_tasks|sessions)$"
)
# These count what we have, not what happened: skipped lines, the cases behind a mean, forecasts that were checked.
OUR_OWN_COUNTS = re.compile(r"\.(?:skipped|merged|n|forecasts)$")


def zeros(value, path=""):
    """Return the path of each zero in a JSON value."""
    if isinstance(value, dict):
        return {found for key, inner in value.items() for found in zeros(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {found for inner in value for found in zeros(inner, path)}
    return {path} if value == 0 and value is not False else set()


def faults_in_text(name, text):
    patterns = [NOTHING_HAPPENED] if name in WITH_LAST_STATE else [NOTHING_HAPPENED, ANY_ZERO]
    lines = [line for line in text.splitlines() if any(pattern.search(line) for pattern in patterns)]
    return lines if NAMES_THE_CAUSE.search(text) else [*lines, f"names no cause: {text}"]


def faults_in_json(document):
    return sorted(path for path in zeros(document) if not (LAST_STATE.search(path) or OUR_OWN_COUNTS.search(path)))


def make_unreadable(project, paths):
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    project.write(".beads/issues.jsonl", "not json\n")


@pytest.mark.parametrize("state", ["failed", "stale", "never readable", "not listed"])
def test_every_view_on_every_surface(project, swarm, surfaces, monkeypatch, state):
    if state in ("failed", "stale"):
        project.collect()
    if state != "stale":
        make_unreadable(project, swarm)
    if state == "not listed":
        project.configure(sources={})
    project.advance(days=70)
    if state != "stale":
        project.collect()
    # Nothing collects from here on. That keeps a stale source stale, and spares finding the others broken each time.
    monkeypatch.setattr(Agent, "collect_for", lambda *_: [])
    ask, faults = surfaces(project.time), {}
    # One session is shown as it was read, whatever the window.
    for name, given in (question for question in QUESTIONS if "session_id" not in question[1]):
        # Without a window, a task's page shows all that was ever read of it.
        arguments = given | {"days": 1} if "task_id" in given else given
        where, printed = label((name, given)), ask.cli(name, arguments)
        faults[where, "command"] = faults_in_text(name, printed.out + printed.err)
        faults[where, "Slack"] = faults_in_text(name, ask.slack(name, arguments))
        faults[where, "page"] = faults_in_text(name, ask.page(name, arguments)[1])
        faults[where, "--json"] = faults_in_json(ask.cli(name, arguments, "--json").json if printed.out else None)
        faults[where, "HTTP"] = faults_in_json(ask.http(name, arguments).json())
        faults[where, "MCP"] = faults_in_json(ask.mcp(name, arguments).structured_content)
    for address in ("/", "/console/budgets"):
        faults[address, "page"] = faults_in_text(address, ask.address(address)[1])
    assert {where: found for where, found in faults.items() if found} == {}


@pytest.mark.parametrize("address", ["/", "/console/agents/coder"])
def test_a_chart_leaves_the_days_after_a_failure_unknown(project, swarm, surfaces, address):
    project.collect()
    make_unreadable(project, swarm)
    project.advance(days=2)
    chart = surfaces(project.time).address(address)[1].rpartition("Jan 6\n")[2]
    assert re.match(r"\$?[12]\nJan 7\n\$?[1-9][\d.]*\nJan 8\nunknown\nJan 9\nunknown\n", chart), chart


def test_the_months_spend_ends_where_the_sources_failed(project, swarm, surfaces):
    project.collect()
    make_unreadable(project, swarm)
    project.advance(days=2)
    page = surfaces(project.time).address("/console/budgets")[1]
    spent = [re.findall(rf"Jan {day}\n(.*)\n", page)[-1] for day in (7, 8, 9)]
    assert spent == ["$7.50", "–", "–"], page
