"""The real agents, with the hook that `guard install` sets up, in a loop that would go on for 12 calls."""

import json

from tests.real_agents.model import custom_tool, tool
from tests.real_agents.programs import CLAUDE_CODE, CODEX
from tests.support.needs import ROOT

CALLS = 12
LOOP = "echo ran >> ran.txt; sleep 0.2; exit 1"
HERE = {"PYTHONPATH": str(ROOT)}


def install(rig, project, agent, settings):
    """Caps a session at $3. Each scripted call costs $1."""
    project.configure(state_dir="state", guard={"session_usd": 3}, prices={"*": {"input": 0, "output": 1000}})
    outcome = project.cli("guard", "install", "--agent", agent, "--settings", rig.home / settings, "--write")
    assert outcome.code == 0, outcome.err


def times_run(project):
    return len((project.root / "ran.txt").read_text().split())


def test_claude_code_ends_its_run_at_the_cap(rig, project):
    install(rig, project, "claude_code", ".claude/settings.json")
    rig.model.script = {"MARK_LOOP": [tool("Bash", {"command": LOOP}, usage={"output_tokens": 1000})] * CALLS}
    options = ("--output-format", "json", "--permission-mode", "default", "--allowedTools", "Bash")
    session = rig.run(CLAUDE_CODE, "-p", "MARK_LOOP", *options, environment=HERE, code=None).json["session_id"]
    # The third call may reach the transcript only after its hook.
    assert (len(rig.model.billed), times_run(project)) in ((3, 2), (4, 3))
    assert f"guard lift {session[:8]}" in next(rig.home.glob(f".claude/projects/*/{session}.jsonl")).read_text()


def test_codex_is_refused_each_tool_from_the_cap_on(rig, project):
    install(rig, project, "codex", ".codex/hooks.json")
    script = f"await tools.exec_command({json.dumps({'cmd': LOOP})})"
    rig.model.script = {"MARK_LOOP": [custom_tool("exec", script, usage={"output_tokens": 1000})] * CALLS}
    # A person would trust the hook with /hooks.
    rig.run(CODEX, "exec", "--dangerously-bypass-hook-trust", "MARK_LOOP", environment=HERE)
    assert times_run(project) in (2, 3)
    # No hook can end the run, so this model, which never gives up, is billed to the end.
    assert len(rig.model.billed) == CALLS + 1
    assert "guard lift" in json.dumps(rig.model.requests[-1].body)
