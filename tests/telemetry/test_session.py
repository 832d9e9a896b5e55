"""`session`: short ids, names, one session in full, and the command that resumes it."""

import subprocess

import pytest

from metrics_agent.metrics.spend.session_names import find_session, session_names
from metrics_agent.metrics.spend.session_resume import resume_command
from tests.support.project import ago, issue, lines
from tests.support.telemetry import assistant, codex_line, result, token_count

MAIN = "356f8bd1-1711-4b57-9304-145212ca3f70"
SHORT_IDS = {
    ("claude_code", MAIN): "356f8bd1",
    ("claude_code", f"{MAIN}/a1f8104"): "356f8bd1/a1f8104",
    ("claude_code", f"{MAIN}/aprompt_suggestion-1a"): "356f8bd1/aprompt_suggestion-1",
    ("claude_code", f"{MAIN}/aprompt_suggestion-2b"): "356f8bd1/aprompt_suggestion-2",
    # Its parent was never read.
    ("claude_code", "77777777-0000/b123456789"): "77777777/b1234567",
    ("codex", "019c8a4d-8f45-7010-8b5d-7fad920aa6f9"): "019c8a4d-8",
    ("codex", "019c8a4d-9f45-7010-8b5d-7fad920aa6f9"): "019c8a4d-9",
    ("codex", "019c8a70-dda7-7f33-98ea-f30553347322"): "019c8a70",
    ("hermes", "20260107_090000_ab12cd"): "20260107_090000_a",
    ("hermes", "20260107_090000_ff12cd"): "20260107_090000_f",
    ("opencode", "ses_3f2aBcDe"): "ses_3f2aB",
    ("opencode", "ses_3f2abcDe"): "ses_3f2ab",
    ("otel", "conversation"): "conversation",
    ("otel", "conversation-20"): "conversation-",
    ("otel", "same-in-both"): "otel:same-in-",
    ("pi", "same-in-both"): "pi:same-in-",
}


def test_every_short_id_opens_its_own_session(project, claude):
    claude(assistant("m1", session=MAIN))
    project.collect()
    agent = project.agent()
    with agent.warehouse.write() as db:
        for runtime, session_id in list(SHORT_IDS)[1:]:
            copy = "SELECT * REPLACE ($runtime AS runtime, $id AS session_id) FROM session_facts LIMIT 1"
            db.execute(f"INSERT INTO session_facts {copy}", runtime=runtime, id=session_id)
    with agent.dataset() as data:
        assert {key: name.short_id for key, name in session_names(data, SHORT_IDS).items()} == SHORT_IDS
        for key, short_id in SHORT_IDS.items():
            assert find_session(data, short_id) == key
        # It is as long when it is named alone.
        alone = ("hermes", "20260107_090000_ab12cd")
        assert session_names(data, [alone])[alone].short_id == SHORT_IDS[alone]
        typed = {"35": MAIN, "356F8BD1": MAIN, "a1f8": f"{MAIN}/a1f8104", f"{MAIN}/a1": f"{MAIN}/a1f8104"}
        assert {text: find_session(data, text)[1] for text in typed} == typed
    ambiguous, missing = (project.cli("session", text, "--no-collect") for text in ("019c8a4d", "%"))
    assert (ambiguous.code, missing.code) == (2, 2)
    assert "The ids of 2 sessions begin with '019c8a4d'" in ambiguous.err
    assert "019c8a4d-9 (Codex · 2026-01-07" in ambiguous.err
    assert "No session's id begins with '%'" in missing.err


def test_one_session_in_full(project, claude):
    project.track(issue("s-1", "in_progress"))
    here = {"session": MAIN, "cwd": str(project.root), "gitBranch": "totals"}
    written = {"tokens": (0, 0), "usage": {"cache_creation_input_tokens": 100_000}}
    claude(
        assistant("m1", 5, tools=[("t1", "Bash", {"command": "bd update s-1 --claim"})], **written, **here),
        result("t1", hours=5, session=MAIN),
        assistant("m2", 4, tokens=(0, 10_000), tools=[("t2", "Read", {})], agentId="a1", isSidechain=True, **here),
        result("t2", failed=True, hours=4, session=MAIN, agentId="a1"),
        assistant("m3", 0.1, **written, **here),
    )
    found = project.cli("session", "356f", "--json").json
    # Two writes of 100,000 tokens at $3.75 a million, and the subagent's 10,000 at $15.
    assert (found["cost_usd"], found["own_cost_usd"], found["status"]) == (0.9, 0.75, "running")
    assert f"{project.root.name} · totals · s-1 · " in found["name"]
    assert [(step["context_tokens"], step["total_usd"]) for step in found["series"]] == [
        (100_000, 0.375),
        (None, 0.525),
        (100_000, 0.9),
    ]
    # The second write, less the $0.30 a million of a read.
    assert found["rebuild_causes"] == [{"cause": "long_pause", "count": 1, "cost_usd": 0.345}]
    assert [(each["tool"], each["calls"], each["failed"]) for each in found["tools"]] == [
        ("Bash", 1, 0),
        ("Read", 1, 1),
    ]
    assert [(task["id"], task["cost_usd"], task["status"]) for task in found["tasks"]] == [("s-1", 0.9, "in_progress")]
    assert found["resume_command"] == f"cd {project.root} && claude --resume {MAIN}"

    (subagent,) = found["subagents"]
    below = project.cli("session", subagent["short_id"], "--json", "--no-collect").json
    assert (below["cost_usd"], below["tasks"][0]["cost_usd"], below["resume_command"]) == (0.15, 0.15, None)
    assert below["parent"] == {key: found[key] for key in ("session_id", "short_id", "name")}
    earlier = project.cli("session", "356f", "--json", "--no-collect", now=ago(4.5)).json
    assert (earlier["cost_usd"], earlier["subagents"], earlier["cache_rebuilds"]) == (0.375, [], [])
    for command in (["session"], ["ledger", "s-1"], ["agents", "claude_code"]):
        assert f"356f8bd1 {found['name']}" in project.cli(*command, "--no-collect").out, command


def test_nested_subagents_are_rolled_up_and_a_cycle_ends(project):
    project.list_source("codex", "codex")
    for name, parent in {"top": None, "child": "top", "grandchild": "child", "x": "y", "y": "x"}.items():
        records = [
            codex_line("session_meta", 6, id=name, parent_thread_id=parent),
            codex_line("turn_context", model="gpt-5"),
            token_count((0, 0, 100_000), (0, 0, 100_000)),  # $1
        ]
        project.write(f"codex/sessions/{name}.jsonl", lines(records))
    top = project.cli("session", "top", "--json").json
    assert (top["cost_usd"], top["resume_command"]) == (3, "codex resume top")
    assert [(each["session_id"], each["cost_usd"]) for each in top["subagents"]] == [("child", 2), ("grandchild", 1)]
    assert project.cli("session", "x", "--json", "--no-collect").json["cost_usd"] == 2


@pytest.mark.parametrize(
    ("session", "command"),
    [
        (("hermes", "s1", None, "coder"), "hermes --profile coder --resume s1"),
        (("hermes", "s1", None, "default"), "hermes --resume s1"),
        (("codex", "s1", "C:\\Users\\ana", None), "cd 'C:\\Users\\ana' && codex resume s1"),
        (("codex", "s1", "/a\nb", None), "codex resume s1"),
        (("codex", "s1", "-", None), "codex resume s1"),
        (("codex", "--yolo", "/a", None), None),
        (("otel", "s1", "/a", None), None),
    ],
)
def test_the_command_that_resumes(session, command):
    assert resume_command(*session) == command


def test_a_shell_takes_the_folder_as_text(tmp_path):
    folder = tmp_path / "it's $(echo x) && `y`"
    folder.mkdir()
    script = f"""claude() {{ pwd; echo "$@"; }}; {resume_command("claude_code", MAIN, str(folder), None)}"""
    printed = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed == f"{folder}\n--resume {MAIN}\n"


def test_spend_and_session_give_a_subagent_to_the_same_parent(project, hermes, hermes_state):
    for name, cost, parent in (("cron", 1, None), ("main", 2, None), ("child", 4, "cron")):
        hermes.run(name, cost=cost, parent=parent)
    hermes_state.session("child", tokens=(500, 200), cost=4)
    hermes_state.execute("UPDATE sessions SET parent_session_id = 'main'")
    rows = project.cli("spend", "--by", "session", "--json").json["rows"]
    opened = {name: project.cli("session", name, "--json").json["cost_usd"] for name in ("cron", "main")}
    assert {row["session"]: row["cost_usd"] for row in rows} == opened == {"cron": 5, "main": 2}
