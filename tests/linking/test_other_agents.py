"""Other agents' edits and commits reach the ledger, in the shapes that each records them."""

import json

from tests.support.project import lines
from tests.support.telemetry import HermesState, codex_line, token_count


def patch(name, text):
    return f"*** Begin Patch\n*** Add File: {name}\n+" + text.replace("\n", "\n+") + "\n*** End Patch"


def spend_by_commit(team, runtime):
    team.session("other").read()
    team.save()
    spend = {}
    calls = team.project.cli("ledger", "--calls", "--limit", 0, "--json").json["calls"]
    subjects = dict(team.project.rows("SELECT sha, subject FROM git_commits"))
    for call in (call for call in calls if call["runtime"] == runtime):
        key = subjects.get(call["commit"]), call["evidence"]
        spend[key] = spend.get(key, 0) + call["cost_usd"]
    return spend


def test_hermes_total_is_divided_among_its_commits(team):
    state = HermesState(team.project.root.parent / "hermes/state.db")
    state.execute("ALTER TABLE messages ADD role TEXT")
    team.project.list_source("hermes_state", state.path)
    started_at = team.time.timestamp()

    def say(role, **fields):
        team.wait(seconds=10)
        state.insert("messages", {"session_id": "h", "timestamp": team.time.timestamp(), "role": role} | fields)

    def tool(name, arguments, run):
        key = f"call{next(team.numbers)}"
        say(
            "assistant",
            tool_calls=json.dumps([{"id": key, "function": {"name": name, "arguments": json.dumps(arguments)}}]),
        )
        say("tool", tool_call_id=key, content=json.dumps(run()))

    a, b, refused = team.code(), team.code(), team.code()
    say("user", content="Add a")
    tool("write_file", {"path": "a.py", "content": a}, lambda: {"bytes_written": len(a)})
    tool("terminal", {"command": "git commit -m A"}, lambda: {"output": team.commit("A", {"a.py": a}), "exit_code": 0})
    say("user", content="Add b")
    tool("patch", {"mode": "replace", "path": "b.py", "new_string": refused * 9}, lambda: {"success": False})
    tool("read_file", {"path": "b.py"}, dict)
    tool("patch", {"mode": "patch", "patch": patch("b.py", b)}, lambda: {"success": True})
    team.commit("B", {"b.py": b})
    say("user", content="Thanks")
    say("assistant", content="Welcome")
    totals = {"model": "toy", "api_call_count": 8, "input_tokens": 8003, "output_tokens": 0, "estimated_cost_usd": 8}
    state.insert("sessions", {"id": "h", "started_at": started_at, "cwd": str(team.project.root)} | totals)

    assert spend_by_commit(team, "hermes") == {("A", "commit_hash"): 3, ("B", "lines"): 4, (None, "no_edits"): 1}
    stored = "SELECT sum(calls), sum(input_tokens) FROM model_calls WHERE runtime = 'hermes'"
    assert team.project.rows(stored) == [(8, 8003)]


def test_amp(team):
    messages = []

    def tool(name, arguments, run=dict):
        team.wait(minutes=1)
        key = f"t{next(team.numbers)}"
        usage = {"model": "toy", "timestamp": team.time.isoformat(), "inputTokens": 1000, "outputTokens": 0}
        use = {"type": "tool_use", "id": key, "name": name, "input": arguments}
        messages.append({"role": "assistant", "usage": usage, "content": [use]})
        team.wait(seconds=5)
        result = {"type": "tool_result", "toolUseID": key, "run": {"status": "done", "result": run()}}
        messages.append({"role": "user", "content": [result]})

    a, b, c = team.code(), team.code(), team.code()
    tool("create_file", {"path": "/code/a.py", "content": a})
    tool("Bash", {"cmd": "git commit -m A"}, lambda: {"output": team.commit("A", {"a.py": a}), "exitCode": 0})
    tool("edit_file", {"path": "/code/b.py", "old_str": "", "new_str": b})
    team.commit("B", {"b.py": b})
    tool("apply_patch", {"patchText": patch("c.py", c)})
    team.commit("C", {"c.py": c})
    team.project.list_source("amp", "../amp")
    team.project.write("../amp/threads/T-1.json", json.dumps({"id": "T-1", "messages": messages}))
    assert spend_by_commit(team, "amp") == {("A", "commit_hash"): 2, ("B", "lines"): 1, ("C", "lines"): 1}


def test_codex(team):
    records, calls = [], []

    def add(line):
        team.wait(seconds=2)
        records.append(line | {"timestamp": team.time.isoformat()})

    def tool(kind, run, **request):
        calls.append(key := f"c{len(calls)}")
        add(codex_line(kind, call_id=key, **request))
        add(codex_line(f"{kind}_output", call_id=key, output=run()))
        add(token_count((1000 * len(calls), 0, 0), (1000, 0, 0)))

    add(codex_line("session_meta", id="x", cwd=str(team.project.root)))
    add(codex_line("turn_context", model="toy"))
    a, b = team.code(), team.code()
    add(codex_line("task_started", turn_id="1"))
    tool(
        "custom_tool_call", lambda: "Success. Updated the following files:", name="apply_patch", input=patch("a.py", a)
    )
    committing = {"name": "exec_command", "arguments": json.dumps({"cmd": "git commit -m A"})}
    tool("function_call", lambda: "Process exited with code 0\nOutput:\n" + team.commit("A", {"a.py": a}), **committing)
    tool(
        "custom_tool_call", lambda: "Success. Updated the following files:", name="apply_patch", input=patch("b.py", b)
    )
    team.wait(minutes=5)
    team.commit("B", {"b.py": b})
    team.project.list_source("codex", "../codex")
    team.project.write("../codex/sessions/rollout-x.jsonl", lines(records))
    assert spend_by_commit(team, "codex") == {("A", "commit_hash"): 2, ("B", "lines"): 1}
