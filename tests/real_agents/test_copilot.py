"""Copilot CLI, with a provider of the user's own."""

import time

from tests.real_agents.model import URL, say, tool
from tests.real_agents.rig import Program

COPILOT = Program(
    "@github/copilot-linux-*/copilot",
    environment={
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": URL,
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_MODEL": "claude-sonnet-4.6",
    },
)
OPTIONS = ("--allow-all-tools", "--allow-all-paths", "--deny-tool", "shell(rm)")


def test_a_piece_of_work_with_a_subagent_a_compaction_and_a_resume(rig, project):
    commands = ("bd update shop-12 --claim", "(exit 3)", "rm a.txt", "git add a.txt && git commit -m fix")
    rig.model.script = {
        "MARK_WORK": [
            tool("create", {"path": str(project.root / "a.txt"), "file_text": "total = sum(prices)"}),
            *(tool("bash", {"command": command, "description": "Run"}) for command in commands),
            tool(
                "task",
                {
                    "name": "look",
                    "description": "Look",
                    "prompt": "MARK_CHILD",
                    "agent_type": "general-purpose",
                    "mode": "sync",
                },
            ),
        ],
        "MARK_CHILD": [tool("bash", {"command": "true", "description": "Run"}), say("seen")],
    }
    rig.run(COPILOT, *OPTIONS, "-p", "MARK_WORK")
    rig.collect(copilot=".copilot")
    (events,) = rig.home.glob(".copilot/session-state/*/events.jsonl")
    # After a compaction it idles for a minute, so it is killed.
    with rig.start(COPILOT, *OPTIONS, "--continue", "-p", "/compact") as process:
        while process.poll() is None and '"session.compaction_complete"' not in events.read_text():
            time.sleep(0.1)
    rig.run(COPILOT, *OPTIONS, "--continue", "-p", "more")
    assert rig.collect()["copilot"].skipped == 0
    assert rig.tokens() == rig.model.tokens()
    assert project.rows("SELECT tool, kind, outcome FROM tool_calls ORDER BY called_at") == [
        ("create", "edit", "ok"),
        *zip(["bash"] * 4, ("change", None, "change", "change"), ("ok", "failed", "refused", "ok"), strict=True),
        ("task", None, "ok"),
        ("bash", None, "ok"),
    ]
    assert project.rows(
        "SELECT kind, task_id, cwd, branch FROM session_events WHERE kind <> 'turn' ORDER BY happened_at"
    ) == [
        ("claim", "shop-12", str(project.root), "main"),
        ("commit", None, str(project.root), "main"),
    ]
    rig.assert_commit_is_known(turns=2)
    assert project.rows("SELECT count(*), count(parent_session_id), count(agent_version) FROM sessions") == [(2, 1, 2)]
    assert project.rows("SELECT count(*), count_if(is_approximate) FROM model_calls") == [(len(rig.model.billed), 0)]
    assert project.rows("FROM unknown_usage") == []
