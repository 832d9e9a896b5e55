"""Each of Codex's tool calls is one row, in whichever forms it was logged."""

import json

import msgspec
import pytest

from collectors.agent_logs.codex import RolloutParser
from tests.support.telemetry import codex_line

CLAIM, CLAIMED = "bd update s-1 --claim", "✓ Updated issue: s-1 — Cart\n"
PULL = "https://github.com/acme/shop/pull/12"


def call(id, name="exec_command", namespace=None, **arguments):
    return codex_line("function_call", name=name, namespace=namespace, call_id=id, arguments=json.dumps(arguments))


def output(id, text):
    return codex_line("function_call_output", call_id=id, output=text)


def exited(id, code, text=""):
    return output(id, f"Wall time: 1 seconds\nProcess exited with code {code}\nOutput:\n{text}")


def running(id, text=""):
    return output(id, f"Wall time: 1 seconds\nProcess running with session ID 47\nOutput:\n{text}")


def script(id, source):
    return codex_line("custom_tool_call", name="exec", call_id=id, input=source)


def runs(*commands):
    return "\n".join(f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}));" for command in commands)


def printed(id, *texts, status="completed"):
    texts = [f"Script {status}\nWall time 0.4 seconds\nOutput:\n", *texts]
    blocks = [
        text if isinstance(text, str) else json.dumps(text, separators=",:", ensure_ascii=False) for text in texts
    ]
    return codex_line("custom_tool_call_output", call_id=id, output=[{"text": text} for text in blocks])


def item(id, type, **fields):
    return codex_line("item_completed", item={"type": type, "id": id} | fields)


def ran(id, command, code=0, text="", **fields):
    command = ["/bin/bash", "-lc", command]
    return item(id, "CommandExecution", command=command, exit_code=code, aggregated_output=text, **fields)


def mcp_end(id, tool, arguments, result):
    invocation = {"server": "beads", "tool": tool, "arguments": arguments}
    return codex_line("mcp_tool_call_end", call_id=id, invocation=invocation, result=result)


def read(records, *, line_by_line=False, **meta):
    """Return the tool calls and the events that worked, as the warehouse would keep them."""
    parser, calls, events = RolloutParser("rollout-a.jsonl", None), {}, {}
    for number, record in enumerate([codex_line("session_meta", id="a", cwd="/code", **meta), *records]):
        parser.feed(json.dumps(record).encode())
        if line_by_line or number == len(records):
            rows, state = parser.take()
            calls |= {row.tool_call_id: row for row in rows.tool_calls}
            events |= {(row.tool_call_id, row.kind, row.position): row for row in rows.session_events}
            parser = RolloutParser("rollout-a.jsonl", msgspec.json.decode(msgspec.json.encode(state)))
    return list(calls.values()), [row for row in events.values() if row.succeeded is not False]


SEARCH = {"type": "search", "query": "carts"}
CASES = {
    "a call, its item and its output": (
        [call("1", cmd=CLAIM), ran("1", CLAIM, text=CLAIMED), exited("1", 0, CLAIMED)],
        "exec_command ok",
        "claim s-1",
    ),
    "an item after the output": (
        [call("1", cmd="make"), exited("1", 2), ran("1", "make", 2)],
        "exec_command failed",
        "",
    ),
    "only items": (
        [ran("x", CLAIM), ran("y", "exit 3", 3), ran("z", "rm -r /", None, status="declined"), item("p", "FileChange")],
        "exec_command ok, exec_command failed, exec_command refused, apply_patch ok",
        "claim s-1",
    ),
    "only an end event": (
        [codex_line("exec_command_end", call_id="x", command=["git", "commit", "-m", "a"], exit_code=0)],
        "exec_command ok",
        "commit",
    ),
    "the local shell": (
        [
            codex_line("local_shell_call", call_id="1", action={"type": "exec", "command": ["bash", "-lc", CLAIM]}),
            output("1", '{"output": "", "metadata": {"exit_code": 0}}'),
        ],
        "local_shell ok",
        "claim s-1",
    ),
    "a patch that does not apply": (
        [
            codex_line("custom_tool_call", name="apply_patch", call_id="1", input="*** Begin Patch"),
            codex_line("custom_tool_call_output", call_id="1", output="apply_patch verification failed: no such file"),
        ],
        "apply_patch failed",
        "",
    ),
    "a slow command that fails once, not again in its poll": (
        [
            call("1", cmd="make"),
            running("1"),
            call("2", "write_stdin", session_id=47),
            running("2"),
            call("3", "write_stdin", session_id=47),
            exited("3", 2),
        ],
        "exec_command failed, write_stdin ok, write_stdin ok",
        "",
    ),
    "a slow command whose first output has the claim and the commit": (
        [
            call("1", cmd=f"{CLAIM} && git commit -m a && make"),
            running("1", f"{CLAIMED}[main 1a2b3c4] a\n"),
            call("2", "write_stdin", session_id=47),
            exited("2", 2, "Error: no rule"),
        ],
        "exec_command failed, write_stdin ok",
        "commit, claim s-1",
    ),
    "a command that never ends": (
        [call("1", cmd=f"{CLAIM} && npm run dev"), running("1", CLAIMED)],
        "exec_command None",
        "claim s-1",
    ),
    "a script and its items": (
        [script("1", runs(CLAIM, "exit 3")), ran("x", CLAIM), ran("y", "exit 3", 3), printed("1")],
        "exec_command ok, exec_command failed",
        "claim s-1",
    ),
    "a script that prints its results": (
        [
            script("1", runs("git commit -m a; exit 1", CLAIM)),
            printed("1", {"exit_code": 1, "output": "[main 1a2b3c4] a\n"}, {"exit_code": 0, "output": CLAIMED}),
        ],
        "exec_command failed, exec_command ok",
        "commit, claim s-1",
    ),
    "a script that prints no exit code": (
        [script("1", runs(CLAIM)), printed("1", CLAIMED)],
        "exec_command None",
        "claim s-1",
    ),
    "a script whose claim is refused": (
        [script("1", runs(CLAIM)), printed("1", "Error claiming s-1: issue already claimed by nux")],
        "exec_command None",
        "",
    ),
    "a loop, with items": (
        [
            script("1", "for (const cmd of list) await tools.exec_command({cmd})"),
            ran("x", "ls"),
            ran("y", CLAIM),
            printed("1"),
        ],
        "exec_command ok, exec_command ok",
        "claim s-1",
    ),
    "a loop, without items": (
        [script("1", f"for (const cmd of ['ls', '{CLAIM}']) await tools.exec_command({{cmd}})"), printed("1", CLAIMED)],
        "exec_command None",
        "claim s-1",
    ),
    "a branch that was not taken": (
        [script("1", runs("false", CLAIM)), ran("x", "false", 1), printed("1")],
        "exec_command failed",
        "",
    ),
    "a script's item that comes late": (
        [
            script("1", runs(CLAIM)),
            printed("1", {"session_id": 47, "output": ""}),
            script("2", "text(await tools.write_stdin({session_id: 47}))"),
            ran("x", CLAIM, process_id="47"),
            printed("2", {"exit_code": 0, "output": CLAIMED}),
        ],
        "exec_command ok, write_stdin ok",
        "claim s-1",
    ),
    "a late item, with no process id printed": (
        [script("1", runs("ls", "make")), ran("x", "ls"), printed("1"), ran("y", "make", 2)],
        "exec_command ok, exec_command failed",
        "",
    ),
    "a script's slow command, without items": (
        [
            script("1", runs(CLAIM)),
            printed("1", {"session_id": 47, "output": ""}),
            script("2", "text(await tools.write_stdin({session_id: 47}))"),
            printed("2", {"exit_code": 0, "output": CLAIMED}),
        ],
        "exec_command ok, write_stdin ok",
        "claim s-1",
    ),
    "a script that outlives its call": (
        [
            script("1", runs(CLAIM)),
            printed("1", status="running with cell ID 7"),
            call("2", "wait", cell_id="7"),
            printed("2", {"exit_code": 0, "output": CLAIMED}),
        ],
        "wait ok, exec_command ok",
        "claim s-1",
    ),
    "a script that was killed": (
        [script("1", runs("make")), codex_line("task_started"), ran("x", "make")],
        "exec None, exec_command ok",
        "",
    ),
    "scripts that call no tool": (
        [
            script("1", "text(1) // tools.exec_command({})"),
            printed("1"),
            script("2", "x("),
            printed("2", status="failed"),
        ],
        "exec ok, exec failed",
        "",
    ),
    "a script that throws": (
        [
            script("1", runs("ls") + "await tools.apply_patch('x');" + runs(CLAIM)),
            ran("x", "ls"),
            printed("1", status="failed"),
        ],
        "exec_command ok, apply_patch failed",
        "",
    ),
    "a script's edit with an end event, and its plan with none": (
        [
            script("1", "const patch = `*** Begin Patch`; await tools.apply_patch(patch); await tools.update_plan({})"),
            codex_line("patch_apply_end", call_id="exec-1", success=True, changes={"a": {}}),
            printed("1"),
        ],
        "apply_patch ok, update_plan ok",
        "",
    ),
    "an MCP call and its end event": (
        [
            call("1", "claim", "mcp__beads__", issue_id="s-1"),
            mcp_end("1", "claim", {"issue_id": "s-1"}, {"Ok": {"content": [{"text": '{"id":"s-1"}'}]}}),
            output("1", "ignored"),
            call("2", "close", "mcp__beads", issue_id="s-1"),
            mcp_end("2", "close", {"issue_id": "s-1"}, {"Ok": {"content": [], "isError": True}}),
            mcp_end("3", "close", {"issue_id": "s-1"}, {"Err": "timed out"}),
        ],
        "mcp__beads__claim ok, mcp__beads__close failed, mcp__beads__close failed",
        "claim s-1",
    ),
    "a connector in a script": (
        [
            script("1", "await tools.mcp__codex_apps__github_create_pull_request({title})"),
            item(
                "x",
                "McpToolCall",
                server="codex_apps",
                tool="github.create_pull_request",
                result={"content": [{"text": "Done."}], "structuredContent": {"url": PULL, "body": f"After {PULL}3"}},
            ),
            printed("1"),
        ],
        "mcp__codex_apps__github_create_pull_request ok",
        "pr 12",
    ),
    "reading a pull request is no link": (
        [call("1", "_fetch_pr"), output("1", PULL), call("2", "create_pull_request_review"), output("2", PULL)],
        "_fetch_pr ok, create_pull_request_review ok",
        "",
    ),
    "web searches, with two records or one": (
        [
            codex_line("web_search_end", call_id="w1", action=SEARCH),
            codex_line("web_search_call", action=SEARCH),
            codex_line("web_search_call", id="w2", action=SEARCH),
            item("w2", "WebSearch", action=SEARCH),
            codex_line("web_search_call", id="w3", status="failed"),
        ],
        "web_search ok, web_search ok, web_search failed",
        "",
    ),
}


@pytest.mark.parametrize("line_by_line", [False, True], ids=["whole", "line-by-line"])
@pytest.mark.parametrize("case", CASES)
def test_each_call_is_one_row(case, line_by_line):
    records, *expected = CASES[case]
    calls, events = read(records, line_by_line=line_by_line)
    assert [
        ", ".join(f"{row.tool} {row.outcome}" for row in calls),
        ", ".join(f"{row.kind} {row.task_id or row.pr_number or ''}".strip() for row in events),
    ] == expected


def test_a_command_is_the_same_in_every_form():
    records = [call("1", cmd="make"), ran("x", "make"), script("2", runs("make", "ls")), printed("2")]
    first, *same, other = (row.arguments_hash for row in read(records)[0])
    assert same == [first, first]
    assert other not in (first, None)


def test_a_scripts_events_keep_their_order():
    _, events = read(
        [script("1", runs(CLAIM, "bd close s-1")), ran("x", CLAIM), ran("y", "bd close s-1"), printed("1")]
    )
    assert events[0].happened_at == events[1].happened_at
    assert events[0].position < events[1].position


def test_where_commands_are_logged_one_without_an_item_claims_nothing():
    calls, events = read([script("1", f"if (x) {runs(CLAIM)}"), printed("1")], history_mode="paginated")
    assert ([row.outcome for row in calls], events) == ([None], [])


def test_no_command_or_output_is_kept_between_collections():
    parser = RolloutParser("rollout-a.jsonl", None)
    for record in (call("1", cmd=f"{CLAIM} # secret"), running("1", "secret"), script("2", runs("echo secret"))):
        parser.feed(json.dumps(record).encode())
    state = msgspec.json.encode(parser.take()[1])
    assert b"s-1" in state
    assert b"secret" not in state
