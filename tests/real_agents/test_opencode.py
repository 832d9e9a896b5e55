"""OpenCode 1 and 2, which keep their messages in different tables."""

import json

import pytest

from tests.real_agents.model import URL, say, tool
from tests.real_agents.rig import Program

SETTINGS = {
    "model": "anthropic/claude-sonnet-4-6",
    "autoupdate": False,
    "small_model": "anthropic/claude-haiku-4-5",
    "snapshot": False,
    "permission": {"*": "allow", "bash": {"*": "allow", "rm *": "deny"}},
    "provider": {"anthropic": {"options": {"baseURL": f"{URL}/v1", "apiKey": "dummy"}}},
}
OFFLINE = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1", "npm_config_offline": "true"}
FILES = {".config/opencode/opencode.json": json.dumps(SETTINGS)}
FIRST = Program("opencode-linux-*/bin/opencode", OFFLINE, FILES)
SECOND = Program("@opencode/cli-linux-*/bin/opencode*", OFFLINE, FILES)


@pytest.mark.parametrize("program", [FIRST, SECOND], ids=["1", "2"])
def test_a_piece_of_work_with_a_subagent_and_a_fork(rig, project, program):
    shell, path, subagent, kind = (
        ("bash", "filePath", "task", "subagent_type") if program is FIRST else ("shell", "path", "subagent", "agent")
    )
    commands = ("bd update shop-12 --claim", "exit 3", "rm a.txt", "git add a.txt && git commit -m fix")
    rig.model.script = {
        "MARK_WORK": [
            tool("write", {path: str(project.root / "a.txt"), "content": "total = sum(prices)"}),
            *(tool(shell, {"command": command, "description": "Run"}) for command in commands),
            tool(subagent, {"description": "Look", "prompt": "MARK_CHILD", kind: "general"}),
        ],
        "MARK_CHILD": [say("seen")],
        "MARK_FORK": [say("forked")],
    }
    # The call for a title has the same marker, and no tools.
    steps = iter(rig.model.script["MARK_WORK"])
    rig.model.script["MARK_WORK"] = [
        lambda request: next(steps, say("done")) if request.body.get("tools") else say("Title")
    ] * 9
    # Version 1 records nothing of its call for a title.
    run = ["run", "--title", "Work"] if program is FIRST else ["run", "--standalone"]
    rig.run(program, *run, "MARK_WORK")
    rig.collect(opencode=".local/share/opencode")
    rig.run(program, *run, "--continue", "--fork", "MARK_FORK")
    assert rig.collect()["opencode"].skipped == 0
    assert rig.tokens() == rig.model.tokens()
    assert project.rows("SELECT tool, kind, outcome FROM tool_calls ORDER BY called_at") == [
        ("write", "edit", "ok"),
        *zip([shell] * 4, ("change", None, "change", "change"), ("ok", "failed", "refused", "ok"), strict=True),
        (subagent, None, "ok"),
    ]
    assert project.rows("SELECT kind, task_id, cwd FROM session_events WHERE kind <> 'turn' ORDER BY happened_at") == [
        ("claim", "shop-12", str(project.root)),
        ("commit", None, str(project.root)),
    ]
    assert project.rows("SELECT count(*), count(parent_session_id), count(agent_version) FROM sessions") == [(3, 1, 3)]
    rig.assert_commit_is_known(turns=2)
    # In version 1 a fork's total holds its copies, and is left out.
    bills = rig.model.billed[:-1] if program is FIRST else rig.model.billed
    assert project.rows("SELECT sum(tokens) FROM own_totals") == [(sum(sum(bill.tokens) for bill in bills),)]
    assert project.rows("FROM unknown_usage") == []
