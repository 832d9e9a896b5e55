"""The real Claude Code: its transcripts, its spans, and both together."""

import json
import shutil
import signal
import time

import pytest

from tests.real_agents.model import URL, say, tool
from tests.real_agents.programs import CLAUDE_CODE
from tests.real_agents.protocols import Bill
from tests.support.gaps import format_gaps
from tests.support.project import lines

MAIN, FORK, LATE_FORK, STOPPED = (f"{digit * 8}-1111-4111-8111-111111111111" for digit in "1234")
OPTIONS = ("--output-format", "json", "--permission-mode", "default", "--allowedTools", "Bash,Write,WebSearch,Agent")
TRACING = {
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_LOGS_EXPORTER": "otlp",
    "OTEL_METRICS_EXPORTER": "otlp",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
    "OTEL_EXPORTER_OTLP_ENDPOINT": URL,
}


def claude(rig, prompt, *arguments):
    """Returns Claude Code's own total in dollars."""
    return rig.run(CLAUDE_CODE, "-p", prompt, *arguments, *OPTIONS, environment=TRACING).json["total_cost_usd"]


def bash(command, **options):
    return tool("Bash", {"command": command}, **options)


def searches(count):
    """Returns an answer of the search tool's own call."""
    blocks = []
    for number in range(count):
        result = {"type": "web_search_result", "title": "Carts", "url": "https://example.com/carts"}
        blocks += [
            {"type": "server_tool_use", "id": f"srvtoolu_{number}", "name": "web_search", "input": {"query": "carts"}},
            {"type": "web_search_tool_result", "tool_use_id": f"srvtoolu_{number}", "content": [result]},
        ]
    output = [*blocks, {"type": "text", "text": "found"}]
    return {"output": output, "usage": {"server_tool_use": {"web_search_requests": count}}}


def assert_counted(rig, dollars):
    project = rig.project
    assert rig.tokens() == rig.model.tokens()
    assert project.totals("cost_usd", "calls", now=project.time) == (
        pytest.approx(dollars, abs=1e-6),
        len(rig.model.billed),
    )
    assert format_gaps(project) == []


def start_over(project):
    shutil.rmtree(project.agent().config.state_dir)
    project.configure(sources={})


def test_a_days_work_costs_what_claude_code_says_from_either_source_or_both(rig, project):
    rig.model.script = {
        "MARK_WORK": [
            bash("bd update shop-12 --claim"),
            tool("ToolSearch", {"query": "select:WebSearch"}),
            tool("WebSearch", {"query": "MARK_SEARCH"}),
            bash("exit 3", usage={"inference_geo": "us"}),
            tool("Agent", {"description": "look", "prompt": "MARK_SUB", "run_in_background": False}),
            tool("Write", {"file_path": str(project.root / "cart.py"), "content": "total = sum(prices)"}),
            bash("git add cart.py && git commit -m cart && bd close shop-12", usage={"service_tier": "priority"}),
        ],
        "MARK_SEARCH": [searches(3)],
        "MARK_SUB": [bash("echo hi")],
        "MARK_FORK": [tool("WebSearch", {"query": "MARK_AGAIN"})],
        "MARK_AGAIN": [searches(1)],
        "Your task is to create a detailed summary": [say("<summary>It made a cart.</summary>")],
        "MARK_STOP": [say("half", hang=3)],
    }
    worked = claude(rig, "MARK_WORK", "--session-id", MAIN)
    forked = claude(rig, "MARK_FORK", "--resume", MAIN, "--fork-session", "--session-id", FORK)
    rig.collect(claude_code=".claude")
    assert_counted(rig, forked)

    claude(rig, "/compact", "--resume", MAIN)
    late = ("--resume", MAIN, "--fork-session", "--session-id", LATE_FORK, "--model", "claude-sonnet-4-6[1m]")
    dollars = claude(rig, "go on", *late) + forked - worked
    with rig.start(CLAUDE_CODE, "-p", "MARK_STOP", "--session-id", STOPPED, *OPTIONS, environment=TRACING) as agent:
        assert rig.model.is_hanging.wait(60)
        time.sleep(0.5)  # for the agent to read the start of the answer
        agent.send_signal(signal.SIGINT)
        agent.wait(60)
        dollars += json.loads(agent.output()[0])["total_cost_usd"]
    # Only the count from the start of the stream was sent.
    stopped = rig.model.billed[-1]
    stopped.tokens = (stopped.tokens[0], 1, *stopped.tokens[2:])

    rig.collect()
    assert_counted(rig, dollars)
    assert project.rows("SELECT sum(web_searches), count(region), count(service_tier) FROM model_calls") == [(4, 1, 1)]
    assert project.rows("SELECT DISTINCT kind, task_id, succeeded FROM session_events ORDER BY kind") == [
        ("claim", "shop-12", True),
        ("close", "shop-12", True),
        ("commit", None, True),
        ("interrupt", None, None),
        ("turn", None, None),
    ]
    rig.assert_commit_is_known(turns=4)
    assert project.rows("SELECT tool FROM tool_calls WHERE kind = 'edit'") == [("Write",)]
    assert project.rows("SELECT count(*), count(agent_version), count(parent_session_id) FROM sessions") == [(5, 5, 1)]
    tools = "SELECT count(*), list(tool) FILTER (outcome = 'failed') FROM tool_calls"
    assert project.rows(tools) == [(9, ["Bash"])]

    signals = [body for kind in ("logs", "traces", "metrics") for body in rig.model.otlp[kind]]
    exported = rig.write("traces/all.jsonl", lines(signals))
    rig.collect(otel=exported)
    assert_counted(rig, dollars)
    assert project.rows(tools) == [(9, ["Bash"])]

    start_over(project)
    rig.collect(otel=exported)
    assert_counted(rig, dollars)
    assert project.rows(tools) == [(9, ["Bash"])]
    assert project.rows("SELECT parent_session_id FROM sessions WHERE parent_session_id IS NOT NULL") == [(MAIN,)]
    rig.collect(claude_code=".claude")
    assert_counted(rig, dollars)


def test_iterations_count_whether_or_not_claude_codes_total_has_them(rig):
    def step(kind, tokens, model=None):
        counts = {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
        return {"type": kind, "model": model, "input_tokens": tokens[0], "output_tokens": tokens[1]} | counts

    extras = [
        step("compaction", (70_000, 7)),
        step("advisor_message", (4000, 40), "claude-opus-4-6"),
        step("message", (30_000, 30), "claude-fable-5"),
    ]
    answer = step("fallback_message", (1001, 500), "claude-opus-4-8")
    rig.model.script = {
        "MARK_WORK": [
            tool("WebSearch", {"query": "MARK_SEARCH"}, usage={"iterations": [*extras, answer]}),
        ],
        "MARK_SEARCH": [searches(2)],
    }
    claude(rig, "MARK_WORK", "--model", "claude-fable-5")
    rig.model.billed += [
        Bill(None, item["model"], (item["input_tokens"], item["output_tokens"], 0, 0), item) for item in extras
    ]
    rig.collect(claude_code=".claude")
    assert (rig.tokens(), format_gaps(rig.project)) == (rig.model.tokens(), [])
    assert rig.project.rows("SELECT sum(web_searches) FROM model_calls") == [(2,)]
