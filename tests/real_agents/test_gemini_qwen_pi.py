"""Gemini CLI, Qwen Code and pi, each doing the same piece of work."""

import json

from tests.real_agents.model import URL, fail, tool
from tests.real_agents.rig import Program

GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
}
GEMINI = Program(
    "@google/gemini-cli/bundle/gemini.js",
    environment={"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_CLI_NO_RELAUNCH": "true"},
    files={".gemini/settings.json": json.dumps(GEMINI_SETTINGS)},
)
QWEN_SETTINGS = {
    "general": {"enableAutoUpdate": False},
    # These calls run in the background, and would race with the exit.
    "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "openai"}},
}
QWEN = Program(
    "@qwen-code/qwen-code/cli.js",
    environment={"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_MODEL": "qwen3-coder-plus"},
    files={".qwen/settings.json": json.dumps(QWEN_SETTINGS)},
)
PI = Program(
    "@earendil-works/pi-coding-agent/dist/bundle/cli.js",
    environment={"ANTHROPIC_API_KEY": "dummy", "PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
    files={".pi/agent/models.json": json.dumps({"providers": {"anthropic": {"baseUrl": URL}}})},
)


def work(project, shell, write, path_key):
    return [
        tool(shell, {"command": "bd update shop-12 --claim"}),
        tool(write, {path_key: str(project.root / "a.txt"), "content": "total = sum(prices)\n"}),
        tool(shell, {"command": "exit 3"}),
        tool(shell, {"command": "git add a.txt && git commit -m fix"}),
    ]


def assert_the_work_is_seen(rig, project, shell, write, turns=1):
    assert rig.tokens() == rig.model.tokens()
    calls = project.rows("SELECT model, cwd FROM model_calls ORDER BY called_at")
    assert calls == [(bill.model, str(project.root)) for bill in rig.model.billed]
    assert project.rows("SELECT tool, kind, outcome FROM tool_calls ORDER BY called_at LIMIT 4") == [
        (shell, "change", "ok"),
        (write, "edit", "ok"),
        (shell, None, "failed"),
        (shell, "change", "ok"),
    ]
    assert project.git("log", "-1", "--format=%s") == "fix\n"
    events = project.rows(
        "SELECT kind, task_id, succeeded FROM session_events WHERE kind <> 'turn' ORDER BY happened_at"
    )
    assert events == [("claim", "shop-12", True), ("commit", None, True)]
    rig.assert_commit_is_known(turns=turns)
    assert project.rows("FROM unknown_usage") == []


def assert_the_subagent_is_seen(project):
    ((main,),) = project.rows("SELECT session_id FROM sessions WHERE parent_session_id IS NULL")
    ((subagent,),) = project.rows(f"SELECT session_id FROM sessions WHERE parent_session_id = '{main}'")
    assert project.rows("SELECT session_id FROM model_calls WHERE is_sidechain") == [(subagent,)] * 2
    commands = project.rows("SELECT session_id, outcome FROM tool_calls WHERE is_sidechain AND tool LIKE '%shell%'")
    assert commands == [(subagent, "failed")]


def test_gemini_cli_with_a_subagent(rig, project):
    delegate = tool("invoke_agent", {"agent_name": "generalist", "prompt": "MARK_SUB"})
    rig.model.script = {
        "MARK_WORK": [*work(project, "run_shell_command", "write_file", "file_path"), delegate],
        "MARK_SUB": [
            tool("run_shell_command", {"command": "exit 4"}),
            tool("complete_task", {"result": {"response": "ok"}}, usage={"toolUsePromptTokenCount": 30}),
        ],
    }
    rig.run(GEMINI, "--yolo", "-m", "gemini-2.5-pro", "-p", "MARK_WORK")
    assert rig.collect(gemini=".gemini")["gemini"].skipped == 0
    assert_the_work_is_seen(rig, project, "run_shell_command", "write_file")
    assert_the_subagent_is_seen(project)
    assert project.rows("SELECT DISTINCT cost_basis FROM model_calls") == [("list",)]


def test_qwen_code_with_a_subagent(rig, project):
    task = {"subagent_type": "general-purpose", "description": "d", "prompt": "MARK_SUB", "run_in_background": False}
    rig.model.script = {
        "MARK_WORK": [*work(project, "run_shell_command", "write_file", "file_path"), tool("agent", task)],
        "MARK_SUB": [tool("run_shell_command", {"command": "exit 4"})],
    }
    rig.run(QWEN, "--yolo", "-p", "MARK_WORK")
    assert rig.collect(qwen=".qwen")["qwen"].skipped == 0
    assert_the_work_is_seen(rig, project, "run_shell_command", "write_file")
    assert_the_subagent_is_seen(project)
    assert project.rows("SELECT tokens FROM own_totals") == [(sum(rig.model.tokens()),)]
    assert project.rows("SELECT DISTINCT branch FROM model_calls") == [("main",)]
    assert project.rows("SELECT DISTINCT agent_version FROM sessions") == [(rig.version("@qwen-code/qwen-code"),)]


def test_pi_with_a_fork_that_dies_on_an_error(rig, project):
    rig.model.script = {"MARK_WORK": work(project, "bash", "write", "path"), "MARK_FORK": [tool("ls", {}), fail()]}
    options = ("--model", "anthropic/claude-sonnet-4-6", "-p")
    rig.run(PI, *options, "MARK_WORK")
    (origin,) = rig.home.glob(".pi/agent/sessions/*/*.jsonl")
    rig.run(PI, "--fork", origin, *options, "MARK_FORK", code=1)
    assert rig.collect(pi=".pi")["pi"].skipped == 0
    assert_the_work_is_seen(rig, project, "bash", "write", turns=2)
    sessions = "SELECT status, count(*) FROM sessions JOIN model_calls USING (session_id) GROUP BY ALL ORDER BY 2"
    assert project.rows(sessions) == [("error", 1), ("ok", 5)]
