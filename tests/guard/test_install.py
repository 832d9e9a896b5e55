"""`guard install` changes an agent's settings only when asked, and only by its own hook."""

import json

import pytest

from metrics_agent.guard.installing import installed_commands, settings_file
from metrics_agent.onboarding.guard_checks import guard_checks

THEIRS = {"env": {"NAME": "Zoë"}, "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "lint"}]}]}}
PLAIN = json.dumps(THEIRS, indent=2, ensure_ascii=False) + "\n"


def settings(agent, content):
    path = settings_file(agent)
    path.parent.mkdir()
    if content is not None:
        path.write_bytes(content.encode())
    return path


@pytest.mark.parametrize(
    "before", [None, PLAIN, "\ufeff" + PLAIN.replace("\n", "\r\n"), json.dumps(THEIRS, indent="\t")]
)
@pytest.mark.parametrize("agent", ["claude_code", "codex"])
def test_it_shows_writes_once_and_undoes_to_the_byte(project, agent, before):
    path = settings(agent, before)
    shown = project.cli("guard", "install").out
    assert (f"guard --agent {agent}" in shown, "/hooks in Codex" in shown) == (True, agent == "codex")
    assert installed_commands(path) == []
    project.cli("guard", "install", "--write")
    written = path.read_bytes()
    assert len(installed_commands(path)) == 1
    assert before is None or json.loads(written)["hooks"]["PreToolUse"][0] == THEIRS["hooks"]["PreToolUse"][0]
    assert "needs no change" in project.cli("guard", "install", "--write").out
    assert path.read_bytes() == written
    project.cli("guard", "install", "--undo", "--write")
    assert (path.read_bytes().decode() if path.exists() else None) == before


@pytest.mark.parametrize("text", ['{"a": 1,}', "[]", '{"a": 1, "a": 2}', '{"hooks": {"PreToolUse": {}}}'])
def test_settings_that_it_cannot_keep_whole_are_left_alone(project, text):
    path = settings("claude_code", text)
    outcome = project.cli("guard", "install", "--write")
    assert (outcome.code, "It was not changed" in outcome.err, path.read_text()) == (2, True, text)


@pytest.mark.parametrize(
    ("mistake", "state"),
    [("--agent claude_code", "ok"), ("--agnet claude_code", "failed"), ("--agent codex", "failed")],
)
def test_doctor_checks_the_installed_command_before_it_has_run(project, mistake, state):
    path = settings("claude_code", None)
    project.cli("guard", "install", "--write")
    path.write_text(path.read_text().replace("--agent claude_code", mistake))
    assert [check.state for check in guard_checks(project.agent().config)] == [state]
