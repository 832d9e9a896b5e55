"""The real Codex works through tasks. Its default model writes scripts, and gpt-5.5 calls each tool itself."""

import json
import re
import sys
import time
from collections import Counter
from threading import Event

import pytest

from tests.real_agents import beads_mcp_stand_in
from tests.real_agents.model import custom_tool, fail, say, tool
from tests.real_agents.programs import CODEX, CODEX_CONFIG
from tests.support.project import closed

PATCH = "*** Begin Patch\n*** Add File: cart.txt\n+total = sum(prices)\n*** End Patch"
BEADS = f"""
[mcp_servers.beads]
command = {json.dumps(sys.executable)}
args = ["-I", "-S", {json.dumps(beads_mcp_stand_in.__file__)}]
required = true
"""


def in_script(name, arguments, **options):
    return custom_tool("exec", f"await tools.{name}({json.dumps(arguments)})", **options)


def directly(name, arguments, **options):
    if name == "apply_patch":
        return custom_tool(name, arguments, **options)
    namespace, _, name = name.rpartition("__")
    return tool(name, arguments, **options, **({"namespace": namespace} if namespace else {}))


def work(call):
    """Seven calls for shop-1, from its claim to its close, one more in its turn, and two for shop-2."""
    return [
        call("exec_command", {"cmd": "bd update shop-1 --claim"}),
        call("exec_command", {"cmd": "exit 3"}, web_searches=2),
        # This command outlives its call: it waits for the patch.
        call("exec_command", {"cmd": "until [ -e cart.txt ]; do sleep 0.05; done; exit 4", "yield_time_ms": 250}),
        call("apply_patch", PATCH),
        call("exec_command", {"cmd": "sleep 0.2; git add cart.txt && git commit -m cart"}),
        call("apply_patch", PATCH.replace("Add File: cart.txt", "Update File: missing.txt")),
        call("exec_command", {"cmd": "bd close shop-1"}),
        call("exec_command", {"cmd": "git status"}),
        call("mcp__beads__claim", {"issue_id": "shop-2"}),
        call("mcp__beads__close", {"issue_id": "shop-2"}),
    ]


def limit_headers(used, resets_at):
    """The headers in which the provider tells a subscriber's Codex how much of its two windows is used."""
    return {
        f"x-codex-{slot}-{name}": value
        for slot, percent, minutes in (("primary", used, 300), ("secondary", used / 2, 10_080))
        for name, value in (("used-percent", percent), ("window-minutes", minutes), ("reset-at", resets_at))
    }


def check_against_the_bill(rig, project):
    rig.collect(codex=".codex")
    assert rig.tokens() == rig.model.tokens()
    ours = project.rows("SELECT model, service_tier, input_tokens, web_searches FROM model_calls")
    assert Counter(ours) == Counter((b.model, b.service_tier, b.tokens[0], b.web_searches) for b in rig.model.billed)
    assert project.rows("SELECT sum(tokens) FROM own_totals") == [(sum(rig.model.tokens()),)]
    assert project.rows("FROM unknown_usage") == []
    assert project.rows("FROM model_calls WHERE response_id IS NULL") == []
    assert project.rows("FROM sessions WHERE agent_version IS NULL") == []


def calls_by_task(project):
    return {task["id"]: task["calls"] for task in project.cli("ledger", "--json", now=project.time).json["tasks"]}


@pytest.mark.parametrize(
    ("call", "options"),
    [(in_script, []), (directly, ["-m", "gpt-5.5", "-c", 'service_tier="fast"'])],
    ids=["default-model", "gpt-5.5-fast"],
)
def test_a_session_that_ends_on_an_api_error(rig, project, call, options):
    project.track(closed("shop-1"), closed("shop-2"))
    rig.write(".codex/config.toml", CODEX_CONFIG + BEADS)
    resets_at = int(time.time()) + 3600
    steps = [step | {"headers": limit_headers(10 + number, resets_at)} for number, step in enumerate(work(call))]
    rig.model.script = {"MARK_WORK": [*steps, fail(400)]}
    errors = rig.run(CODEX, "exec", *options, "MARK_WORK", code=1).err
    assert "scripted failure" in errors, errors

    check_against_the_bill(rig, project)
    assert {bill.service_tier for bill in rig.model.billed} == {"priority" if options else None}
    assert calls_by_task(project) == {"shop-1": 8, "shop-2": 2}
    assert project.rows("SELECT tool, outcome, count(*) FROM tool_calls GROUP BY ALL ORDER BY ALL") == [
        ("apply_patch", "failed", 1),
        ("apply_patch", "ok", 1),
        ("exec_command", "failed", 2),
        ("exec_command", "ok", 4),
        ("mcp__beads__claim", "ok", 1),
        ("mcp__beads__close", "ok", 1),
        ("web_search", "ok", 2),
    ]
    events = project.rows("SELECT kind FROM session_events WHERE kind <> 'turn' ORDER BY happened_at")
    assert [kind for (kind,) in events] == ["claim", "commit", "close", "claim", "close"]
    rig.assert_commit_is_known(turns=1)
    assert project.rows("SELECT status FROM sessions") == [("error",)]
    windows = project.cli("limits", "--json", "--no-collect", now=None).json["windows"]
    assert [(each["limit_id"], each["window_minutes"], each["used_percent"]) for each in windows] == [
        ("codex", 300, 19),
        ("codex", 10_080, 9.5),
    ]
    assert project.rows("SELECT DISTINCT epoch(resets_at) FROM limit_readings") == [(resets_at,)]


def test_a_subagent_a_fork_a_compaction_and_a_review(rig, project):
    project.track(closed("shop-1"))
    has_answered = Event()

    def answer(request):
        has_answered.set()
        return say("Checked.")

    def outlast_the_subagent(request):
        has_answered.wait(60)
        # The parent must not exit before the subagent has logged its last call.
        kid = "$(grep -rl thread_spawn ~/.codex/sessions --include='*.jsonl' | sort | tail -1)"
        wait = f"until tail -1 {kid} | grep -q task_complete; do sleep 0.05; done"
        return in_script("exec_command", {"cmd": f"{wait}; bd close shop-1", "yield_time_ms": 30_000})

    rig.model.script = {
        "MARK_WORK": [
            in_script("exec_command", {"cmd": "bd update shop-1 --claim"}),
            tool("spawn_agent", {"task_name": "check", "message": "MARK_CHECK"}, namespace="collaboration"),
            outlast_the_subagent,
        ],
        "MARK_CHECK": [in_script("exec_command", {"cmd": "ls"}), answer],
    }
    session = re.search(r"session id: (\S+)", rig.run(CODEX, "exec", "MARK_WORK").err)[1]
    rig.collect(codex=".codex")
    rig.run(CODEX, "exec", "fork", session, "Try another way")
    # With OpenAI as the provider, a compaction has no event of its own.
    compacting = ["-c", 'model_providers.standin.name="OpenAI"', "-c", "model_auto_compact_token_limit=1000"]
    rig.run(CODEX, "exec", *compacting, "resume", session, "Go on")
    # Codex's catalogue gives this model a default tier. What counts is the tier that it asked for.
    rig.run(CODEX, "exec", "-m", "gpt-6-sol", "review", "Review the cart")

    check_against_the_bill(rig, project)
    assert any(item.get("type") == "compaction_trigger" for each in rig.model.requests for item in each.body["input"])
    # The turn that claims lasts until the next prompt, so it has its last answer and the compaction too.
    assert calls_by_task(project) == {"shop-1": 7}
    assert project.rows("SELECT count(*), count(parent_session_id) FROM sessions") == [(5, 2)]
    assert project.rows("SELECT tool, count(*) FROM tool_calls GROUP BY ALL ORDER BY ALL") == [
        ("exec_command", 3),
        ("spawn_agent", 1),
    ]
