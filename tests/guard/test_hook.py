"""The hook stops a session at its caps, counts each call once, and fails open."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from metrics_agent.guard import hook
from metrics_agent.guard.store import Store
from metrics_agent.onboarding.guard_checks import guard_checks
from tests.support.needs import ROOT
from tests.support.project import COMMAND, issue, lines
from tests.support.telemetry import assistant, codex_line, result, token_count, user


def call(id, usd, hours=5, **options):
    return assistant(id, hours, tokens=(10, round(1000 * usd)), **options)


def command(id, text, usd, hours, failed=False, **options):
    yield call(id, usd, hours, tools=[(f"t-{id}", "Bash", {"command": text})], **options)
    yield result(f"t-{id}", failed=failed, hours=hours, **options)


def check(guarded):
    (found,) = guard_checks(guarded.project.agent().config)
    return found.state, " ".join(found.problems)


def test_a_session_is_warned_once_stopped_with_its_subagents_and_lifted(guarded, project):
    project.configure(guard={"session_usd": 10})
    guarded.append("s1", call("a", 1), call("a", 7), "{broken", "[]")
    assert guarded.ask() is None
    guarded.append("s1/subagents/agent-x", call("b", 1, agentId="x", isSidechain=True))
    warning = "metrics-agent: This session has spent $8.00, 80% of its cap of $10.00 (guard.session_usd)."
    assert [guarded.ask(), guarded.ask()] == [{"systemMessage": warning}, None]

    copy = {"type": "agent_progress", "agentId": "x", "message": call("b", 1)}
    guarded.append("s1", {"type": "progress", "sessionId": "s1", "data": copy})
    guarded.append("agent-old", call("c", 2, agentId="old", isSidechain=True))
    guarded.append("agent-other", call("d", 50, agentId="other", session="s2"))
    reply = guarded.ask()
    assert (reply["continue"], reply["hookSpecificOutput"]["permissionDecision"]) == (False, "deny")
    assert "This session has spent $10.00" in reply["stopReason"]
    assert guarded.ask("s1", "UserPromptSubmit")["decision"] == "block"
    assert [guarded.ask("s1", name) for name in ("Stop", "SubagentStop")] == [None, None]

    named = shlex.split(reply["stopReason"].partition("run: metrics-agent ")[2])
    assert project.cli(*named, "--usd", 2).code == 0
    assert guarded.ask() is None
    guarded.append("s1", call("e", 2))
    assert "$12.00" in guarded.stop()
    assert (project.cli(*named).code, guarded.ask()) == (0, None)
    assert (project.cli(*named, "--undo").code, bool(guarded.stop())) == (0, True)
    assert project.cli("guard", "lift", "zz").code == 2


def test_changed_settings_and_rewritten_or_half_written_files_are_noticed(guarded, project):
    path = guarded.append("s1", call("a", 4))
    assert guarded.ask() is None
    project.configure(guard={"session_usd": 3})
    assert "$4.00" in guarded.stop()
    project.configure(prices={"claude-*": {"input": 0, "output": 2000}})
    assert "$8.00" in guarded.stop()
    text = lines([call("b", 1), call("a", 4), call("c", 1)])
    path.write_text(text[:-20])
    assert "$10.00" in guarded.stop()
    path.write_text(text)
    assert "$12.00" in guarded.stop()


def test_the_day_counts_each_call_once_across_collections_hooks_and_forks(guarded, project):
    # Midnight in Kathmandu was 17.75 hours ago.
    project.configure(timezone="Asia/Kathmandu")
    guarded.append("s1", call("yesterday", 50, 17.8), call("a", 2, 17.7))
    guarded.append("unhooked", call("u", 3, session="unhooked"))
    project.collect()
    project.configure(guard={"daily_usd": 1})
    assert "has spent $5.00" in guarded.stop()
    guarded.append("s1", call("b", 1, 4))
    guarded.append(
        "fork", call("u", 3, session="fork"), call("b", 1, 4, session="fork"), call("f", 4, 3, session="fork")
    )
    assert "has spent $6.00" in guarded.stop()
    assert "has spent $10.00" in guarded.stop("fork")
    guarded.append("unhooked", call("v", 10, 2, session="unhooked"))
    project.collect()
    assert "has spent $20.00" in guarded.stop()
    guarded.append("s1", call("b", 2, 4), call("c", 1, 1))
    assert "has spent $22.00" in guarded.stop()
    assert "has spent $22.00" in guarded.stop("unhooked")


def test_a_call_dated_in_the_future_hides_no_later_one_and_is_not_todays(guarded, project):
    project.configure(guard={"daily_usd": 1})
    guarded.append("s1", call("future", 50, -720), call("a", 2))
    project.collect()
    guarded.append("s1", call("b", 3, 1))
    assert "has spent $5.00" in guarded.stop()


@pytest.mark.parametrize("is_tracked", [True, False])
def test_a_task_is_capped_across_sessions_until_it_is_put_down(guarded, project, is_tracked):
    project.track(issue("shop-1" if is_tracked else "shop-2", "in_progress"))
    project.configure(guard={"task_usd": 10})
    here = {"cwd": str(project.root)}
    guarded.append("s1", *command("a", "bd update shop-1 --claim", 0, 6, **here), call("b", 6, 5, **here))
    if not is_tracked:
        assert guarded.ask() is None
    project.collect()
    guarded.append(
        "s2", call("before", 30, 5, session="s2"), *command("c", "bd update shop-1 --claim", 0, 4, session="s2")
    )
    assert guarded.ask("s2") is None
    guarded.append("s2/subagents/agent-x", call("d", 5, 3, session="s2", agentId="x"))
    assert "The task shop-1 has spent $11.00" in guarded.stop("s2")
    assert "The task shop-1 has spent $11.00" in guarded.stop("s1")
    guarded.append("s2", *command("e", "bd close shop-1", 0, 2, session="s2"))
    assert guarded.ask("s2") is None


@pytest.mark.parametrize(("name", "who"), [("s1", {}), ("s1/subagents/agent-x", {"agentId": "x"})])
def test_a_runaway_is_stopped_until_a_person_prompts_it(guarded, project, name, who):
    guarded.append("s1", user("go", 6))
    for number in range(12):
        assert number > 9 or guarded.ask() is None
        guarded.append(name, *command(f"m{number}", "make", 0.2, 5 - number / 100, True, **who))
    assert "repeat the same failure, for $2." in guarded.stop()
    assert guarded.ask("s1", "UserPromptSubmit") is None
    guarded.append("s1", user("try another way", 4.88))
    assert guarded.ask() is None


def test_codex_gets_its_own_reply_and_its_subagents_count(guarded, project):
    project.configure(guard={"session_usd": 5}, prices={"gpt-x": {"input": 0, "output": 1000}})
    spawned = {"source": {"subagent": {"thread_spawn": {"parent_thread_id": "main"}}}}
    for day, name, meta in (("06", "main", {}), ("07", "child", spawned), ("07", "stranger", {})):
        used = token_count((10, 0, 3000), (10, 0, 3000), 4)
        records = [codex_line("session_meta", id=name, **meta), codex_line("turn_context", model="gpt-x"), used, used]
        path = project.write(
            f"codex/sessions/2026/01/{day}/rollout-2026-01-{day}T07-00-00-{name}.jsonl", lines(records)
        )
    main = next(path.parents[1].glob("06/*"))
    assert guarded.ask("stranger", agent="codex", path=path) is None
    reply = guarded.ask("main", agent="codex", path=main)
    assert set(reply) == {"hookSpecificOutput", "systemMessage"}
    assert reply["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert "$6.00" in reply["hookSpecificOutput"]["permissionDecisionReason"]
    assert guarded.ask("main", "PreCompact", agent="codex", path=main)["continue"] is False
    assert guarded.ask("main", "PostToolUse", agent="codex", path=main) is None


def test_a_model_without_a_price_is_named(guarded, project):
    project.configure(guard={"session_usd": 1})
    guarded.append("s1", call("a", 5, model="acme-9"))
    assert "no price for acme-9" in guarded.ask()["systemMessage"]
    assert guarded.ask() is None
    assert check(guarded) == ("warning", '"acme-9" has no price, and counts toward no cap. Add one under `prices:`.')


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ("flag", "does not take --agnet"),
        ("agent", "not claude"),
        ("input", "not a hook's event"),
        ("config", "session_usd"),
        ("tally", "delete it if it is damaged"),
        ("folder", "Check its permissions"),
    ],
)
def test_it_fails_open_and_doctor_says_why(guarded, project, fault, told):
    project.configure(guard={"session_usd": 1})
    guarded.append("s1", call("a", 5))
    config, arguments, event = project.agent().config, guarded.arguments(), guarded.event()
    match fault:
        case "flag":
            arguments[0] = "--agnet"
        case "agent":
            arguments[1] = "claude"
        case "input":
            event = b"\xff[1"
        case "config":
            project.configure(guard={"session_usd": "lots"})
        case "tally":
            project.write("state/guard.sqlite", "not a database" * 100)
        case "folder":
            project.write("state", "a file")
    first, second = (hook.answer(arguments, event) for _ in range(2))
    assert (list(first), told in first["systemMessage"], second) == (["systemMessage"], True, None)
    (found,) = guard_checks(config)
    assert (found.state, told in " ".join(found.problems)) == ("failed", True)


def test_a_locked_warehouse_leaves_the_caps_to_what_hooks_see(guarded, project):
    guarded.append("s1", call("a", 5))
    project.collect()
    project.configure(guard={"session_usd": 9})
    with project.agent().warehouse.write():
        assert guarded.ask() is None
    assert "only what hooks have seen" in check(guarded)[1]
    guarded.append("s1", call("b", 5, 4))
    assert "$10.00" in guarded.stop()


def test_parallel_hooks_count_once_exit_with_0_and_import_nothing_heavy(guarded, project):
    project.configure(guard={"session_usd": 9})
    guarded.append("s1", call("first", 1))
    guarded.ask()
    guarded.append("s1", *(call(f"m{number}", 1) for number in range(9)))
    event, environment = project.write("event.json", guarded.event()), os.environ | {"PYTHONPATH": str(ROOT)}

    def start(*words):
        with event.open() as given:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            return subprocess.Popen(words, stdin=given, text=True, env=environment, **pipes)

    hooks = [start(sys.executable, "-X", "importtime", *COMMAND[1:], "guard", *guarded.arguments()) for _ in range(3)]
    for process in hooks:
        out, imports = process.communicate()
        assert (process.returncode, json.loads(out)["continue"]) == (0, False)
        imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert imported & {"sqlite3", "click", "yaml", "duckdb", "msgspec", "genai_prices"} == {"sqlite3"}
    with Store(str(project.root / "state")) as store:
        assert store.session_usd("claude_code:s1") == 10
    for mistyped in (start(*COMMAND, "guard", "--agnet"), start(*COMMAND, "--config", "x", "guard")):
        mistyped.communicate()
        assert mistyped.returncode == 0


@pytest.mark.parametrize(
    ("caps", "told"), [({}, "It has run away: 12 calls"), ({"task_usd": 2}, "The task shop-1 has spent $2.60")]
)
@pytest.mark.parametrize("is_script", [True, False])
def test_codexs_claims_and_failures_are_read_from_calls_and_scripts(guarded, project, is_script, caps, told):
    project.configure(guard=caps, prices={"gpt-x": {"input": 0, "output": 1000}})
    records = [codex_line("session_meta", 6, id="main"), codex_line("turn_context", 6, model="gpt-x")]
    for number, text in enumerate(["bd update shop-1 --claim", *["make"] * 12], 1):
        key, hours, arguments, code = f"c{number}", 5 - number / 100, json.dumps({"cmd": text}), int(number > 1)
        script = f"await tools.exec_command({arguments})"
        records += [
            codex_line("custom_tool_call", hours, call_id=key, name="exec", input=script),
            codex_line("item_completed", hours, item={"type": "CommandExecution", "exit_code": code}),
            codex_line("custom_tool_call_output", hours, call_id=key, output="Script completed"),
        ] if is_script else [
            codex_line("function_call", hours, call_id=key, name="exec_command", arguments=arguments),
            codex_line("function_call_output", hours, call_id=key, output=f"Process exited with code {code}"),
        ]  # fmt: skip
        records.append(token_count((10 * number, 0, 200 * number), (10, 0, 200), hours))
    assert told in guarded.ask("main", agent="codex", path=guarded.append("main", *records))["systemMessage"]
