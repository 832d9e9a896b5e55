"""Edits, commits and turns, from agents' records to the warehouse."""

import json

import msgspec

from collectors.agent_logs import claude_code, codex, pi, qwen
from collectors.common.line_hashes import file_hash, line_hashes, subject_hash
from collectors.common.prompts import prompt_hash
from tests.support.project import ago
from tests.support.telemetry import assistant, codex_line, result, user

LINE = "total = sum(prices)"
(LINE_HASH,) = line_hashes([LINE.encode()])
COMMITS = """SELECT commit_sha, subject_hash, succeeded, finished_at > happened_at
             FROM session_events WHERE kind = 'commit' ORDER BY tool_call_id"""


def parse(parser, *records):
    for record in records:
        parser.feed(json.dumps(record).encode())
    return parser.take()


def test_a_commit_is_completed_or_withdrawn_by_its_late_result_and_corrected_by_a_new_parser(
    project, claude, monkeypatch
):
    calls = [(name, "Bash", {"command": f"git commit -m {name}"}) for name in "ABC"]
    asked = assistant("m", tools=[*calls, ("W", "Write", {"file_path": "a.py", "content": f"{LINE}\n" * 50})])
    claude(asked)
    project.collect()
    assert project.rows(COMMITS) == [(None, subject_hash(name), None, None) for name in "ABC"]
    stored = str([project.rows(f"FROM {table}") for (table,) in project.rows("SHOW TABLES")])
    assert [text for text in (LINE, LINE_HASH, file_hash("a.py")) if str(text) in stored] == []

    claude(asked, result("A", "[main 1a2b3c4] A", hours=4), result("B", "Exit code 1", True), result("W", "No", True))
    project.collect()
    expected = [("1a2b3c4", subject_hash("A"), True, True), (None, subject_hash("C"), None, None)]
    assert project.rows(COMMITS) == expected

    with project.agent().warehouse.write() as db:
        db.execute(
            "UPDATE session_events SET commit_sha = NULL, subject_hash = NULL, succeeded = NULL, finished_at = NULL"
        )
    monkeypatch.setattr(claude_code, "PARSER_VERSION", 99)
    project.collect()
    assert project.rows(COMMITS) == expected
    assert project.rows("SELECT len(added), outcome FROM edits JOIN tool_calls USING (tool_call_id)") == [(1, "failed")]


def test_only_prompts_begin_claude_codes_turns_and_a_users_own_commit_counts():
    prompts = [
        user("Add a total"),
        user([{"type": "text", "text": "<ide_selection>x</ide_selection>"}, {"type": "text", "text": "Fix it"}]),
        user("<command-message>review</command-message>"),
    ]
    others = [
        result("t"),
        user("Expanded", isMeta=True),
        user("Summary", isCompactSummary=True),
        user("Look around", agentId="a", isSidechain=True),
        user("<command-name>/clear</command-name>"),
        user("<local-command-stdout></local-command-stdout>"),
        user("<task-notification>done</task-notification>"),
        user("<bash-input>git commit -am 'A & B'</bash-input>"),
        user("<bash-stdout>[main 1a2b3c4] A &amp; B\n 1 file</bash-stdout><bash-stderr></bash-stderr>"),
    ]
    rows, _ = parse(claude_code.TranscriptParser("s1.jsonl", None), *prompts, *others)
    assert [(event.kind, event.commit_sha, event.subject_hash) for event in rows.session_events] == [
        *[
            ("turn", None, prompt_hash(text))
            for text in (
                "Add a total",
                "<ide_selection>x</ide_selection>Fix it",
                "<command-message>review</command-message>",
            )
        ],
        ("commit", "1a2b3c4", subject_hash("A & B")),
    ]
    assert rows.tool_calls == []


def test_codex_has_a_remote_turns_and_each_form_of_a_patch():
    def script(id):
        patch = f"*** Begin Patch\n*** Add File: {id}.py\n+{LINE}\n*** End Patch"
        return codex_line("custom_tool_call", name="exec", call_id=id, input=f"tools.apply_patch({json.dumps(patch)})")

    changes = {"/code/logged.py": {"type": "update", "unified_diff": f"@@ -1 +1 @@\n+{LINE}\n"}}
    rows, state = parse(
        codex.RolloutParser("rollout-a.jsonl", None),
        codex_line(
            "session_meta", id="a", cwd="/code", git={"repository_url": "https://me:key@GitHub.com/acme/shop.git"}
        ),
        codex_line("task_started", turn_id="1"),
        codex_line("user_message"),
        codex_line("item_completed", item={"type": "UserMessage"}),
        script("logged"),
        codex_line("item_completed", item={"type": "FileChange", "id": "x", "changes": changes}),
        codex_line("custom_tool_call_output", call_id="logged", output="Script completed"),
        script("unlogged"),
        codex_line("custom_tool_call_output", call_id="unlogged", output="Script completed"),
        script("open"),
    )
    assert [(edit.tool_call_id, edit.file, edit.added) for edit in rows.edits] == [
        (f"a:1:{name}", file_hash(f"{name}.py"), [LINE_HASH]) for name in ("logged", "unlogged", "open")
    ]
    assert [call.tool_call_id for call in rows.tool_calls] == ["a:1:logged", "a:1:unlogged"]
    assert ([event.kind for event in rows.session_events], rows.sessions[0].remote) == (
        ["turn"],
        "github.com/acme/shop",
    )
    assert [text for text in (LINE, LINE_HASH) if str(text) in msgspec.json.encode(state).decode()] == []


def test_the_calls_of_a_pi_script_are_seen():
    def message(**fields):
        return {"type": "message", "timestamp": ago(5), "message": fields}

    nested = [
        {"name": "write", "status": "ok", "arguments": {"path": "a.py", "content": LINE}},
        {"name": "bash", "status": "error", "arguments": {"command": "git commit -m A"}, "error": "exited with code 1"},
        *({"name": "bash", "status": "ok", "arguments": {"command": f"git commit -m {name}"}} for name in "BC"),
    ]
    printed = [{"text": '{"output":"[main 1a2b3c4] C\\n"}'}]
    rows, _ = parse(
        pi.SessionParser("s.jsonl", None),
        message(role="assistant", content=[{"type": "toolCall", "id": "t", "name": "codemode", "arguments": {}}]),
        message(role="toolResult", toolCallId="t", content=printed, nestedCalls={"calls": nested}),
    )
    assert [(edit.tool_call_id, edit.added) for edit in rows.edits] == [(rows.tool_calls[1].tool_call_id, [LINE_HASH])]
    assert [(event.succeeded, event.commit_sha) for event in rows.session_events] == [
        (False, None),
        (True, None),
        (True, "1a2b3c4"),
    ]


def test_the_calls_of_qwens_scripts_and_searched_tools_are_seen():
    def line(type, **fields):
        return {"type": type, "uuid": type, "timestamp": ago(5), **fields}

    event = {"event.name": "qwen-code.tool_call", "source": "code_mode", "status": "success"}
    event |= {"function_name": "write_file", "function_args": {"file_path": "a.py", "content": LINE}}
    inner = {"name": "run_shell_command", "arguments": {"command": "git commit -m A"}}
    response = {"id": "t", "name": "tool_call", "response": {"output": "Output: [main 1a2b3c4] A\nExit Code: 0"}}
    rows, _ = parse(
        qwen.ChatParser("s.jsonl", None),
        line("system", systemPayload={"uiEvent": event}),
        line("assistant", message={"parts": [{"functionCall": {"id": "t", "name": "tool_call", "args": inner}}]}),
        line("tool_result", message={"parts": [{"functionResponse": response}]}),
    )
    assert [(call.tool, call.outcome) for call in rows.tool_calls] == [
        ("write_file", "ok"),
        ("run_shell_command", "ok"),
    ]
    assert ([edit.added for edit in rows.edits], rows.session_events[-1].commit_sha) == ([[LINE_HASH]], "1a2b3c4")
