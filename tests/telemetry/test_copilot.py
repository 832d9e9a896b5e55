import re
import sqlite3
from contextlib import closing

import pytest

from tests.support.project import ago, issue, lines

TOKENS = ("calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
MODEL = "claude-sonnet-4.6"


def event(kind, hours=5, **data):
    return {"type": kind, "id": f"{kind}-{hours}", "timestamp": ago(hours), "data": data}


def reply(output, hours=5, **data):
    return event("assistant.message", hours, **{"model": MODEL, "outputTokens": output} | data)


def shutdown(calls, input, output, hours=4, read=0, written=0):
    usage = {"inputTokens": input, "outputTokens": output, "cacheReadTokens": read, "cacheWriteTokens": written}
    metrics = {"requests": {"count": calls}, "usage": usage | {"reasoningTokens": 1}}
    return event("session.shutdown", hours, modelMetrics={MODEL: metrics})


def uncounted(project):
    return project.rows("SELECT DISTINCT session_id FROM unknown_usage WHERE tokens IS NULL")


@pytest.fixture
def copilot(project):
    project.list_source("copilot", "copilot")

    def write(*events):
        context = {"cwd": "/code", "branch": "main"}
        start = event("session.start", 60, sessionId="s1", copilotVersion="1.0.68", context=context)
        return project.write("copilot/session-state/s1/events.jsonl", lines([start, *events]))

    return write


@pytest.fixture
def request_row(project):
    def add(input, output, hours=5, read=0, subagent=None, nano_credits=None):
        (project.root / "copilot").mkdir(exist_ok=True)
        with closing(sqlite3.connect(project.root / "copilot/session-store.db")) as db, db:
            db.execute(
                """CREATE TABLE IF NOT EXISTS assistant_usage_events (
                       session_id, model, created_at, input_tokens, output_tokens, cache_read_tokens,
                       parent_tool_call_id, total_nano_aiu
                   )"""
            )
            row = ["s1", MODEL, ago(hours), input, output, read, subagent, nano_credits]
            db.execute("INSERT INTO assistant_usage_events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    return add


def test_output_comes_from_the_replies_and_input_from_the_shutdown_without_the_cache(project, copilot):
    copilot(reply(10, 30), reply(10), shutdown(2, 1300, 20, read=1000, written=200))
    cost = pytest.approx((100 * 3 + 20 * 15 + 1000 * 0.3 + 200 * 3.75) / 1e6)
    assert project.totals(*TOKENS, "cost_usd") == (2, 100, 20, 1000, 200, cost)
    assert [day["input_tokens"] for day in project.stats("usage")["days"]] == [50, 50]
    assert project.rows("SELECT DISTINCT model, cwd, branch FROM model_calls") == [
        ("claude-sonnet-4-6", "/code", "main")
    ]
    assert project.rows("SELECT agent_version FROM sessions") == [("1.0.68",)]


@pytest.mark.parametrize("output", [10, None])
def test_input_is_unknown_until_a_shutdown_counts_it(project, copilot, output):
    copilot(reply(output))
    project.collect()
    assert "replies whose input was not recorded" in project.cli("doctor").out
    assert project.rows("FROM model_calls WHERE NOT is_approximate") == []
    copilot(reply(output), shutdown(1, 100, 10))
    assert project.totals() == (1, 100, 10)
    assert uncounted(project) == []


@pytest.mark.parametrize("output", [10, None])
def test_every_sum_without_a_sessions_input_is_called_a_lower_bound(project, copilot, output):
    commands = ["report", "stats", "stats usage", "stats efficiency", "ledger", "budget", "budget forecast"]

    def bounded(*commands):
        texts = {command: project.cli(*command.split()).out for command in commands}
        return [command for command, text in texts.items() if re.search(r"lower\W+bounds", text)]

    project.track(issue("a"))
    # The run began before the last 24 hours.
    replies = [reply(output, 50), reply(output)]
    copilot(*replies)
    assert bounded(*commands) == commands
    assert "2 records have usage that is not counted" in project.stats("usage")["sources"][0]["gaps"][0]
    assert bounded("stats usage --days 0.1", f"stats usage --days 1 --until {ago(6)}") == []
    copilot(*replies, shutdown(2, 100, 20))
    assert bounded("report", "stats usage", "budget") == []


def test_the_input_of_a_run_that_was_killed_stays_unknown(project, copilot):
    copilot(reply(10, 7), event("session.resume", 6), reply(20), shutdown(1, 100, 20))
    assert project.totals() == (2, 100, 30)
    assert uncounted(project) == [("s1",)]


@pytest.mark.parametrize(
    ("second", "input"),
    [(shutdown(2, 400, 30, 1), 400), (shutdown(1, 300, 20, 1), 400), (shutdown(1, 60, 20, 1), 160)],
    ids=["carried on", "restarted and passed the first", "restarted"],
)
def test_the_totals_of_a_resumed_session_count_once(project, copilot, second, input):
    first = [reply(10), shutdown(1, 100, 10)]
    copilot(*first)
    project.collect()
    copilot(*first, event("session.resume", 3), reply(20, 2), second)
    assert project.totals() == (2, input, 30)
    assert uncounted(project) == []


@pytest.mark.parametrize(
    "used",
    [{"inputTokens": 70, "outputTokens": 5, "cacheReadTokens": 20}, {"input": 70, "output": 5, "cachedInput": 20}],
)
def test_a_compaction_is_a_call_beside_the_totals(project, copilot, used):
    compaction = event("session.compaction_complete", 4.5, success=True, compactionTokensUsed=used)
    copilot(reply(10), compaction, reply(20, 4.2), shutdown(2, 100, 30))
    assert project.totals(*TOKENS) == (3, 150, 35, 20, 0)
    assert uncounted(project) == []


def test_totals_that_restart_at_a_compaction_leave_the_input_before_it_unknown(project, copilot):
    earlier = [reply(7, 8), shutdown(1, 50, 7, 7), event("session.resume", 6)]
    copilot(*earlier, reply(10), event("session.compaction_complete", 4.5), reply(20, 4.2), shutdown(1, 100, 20))
    assert project.totals() == (3, 150, 37)
    assert uncounted(project) == [("s1",)]


@pytest.mark.parametrize("order", [("events", "rows"), ("rows", "events")])
@pytest.mark.parametrize("output", [10, None])
def test_a_request_counts_once_from_its_event_its_row_and_the_shutdown(project, copilot, request_row, order, output):
    for part in order:
        if part == "events":
            copilot(reply(output), reply(output, 4.5), shutdown(2, 300, 20, read=50))
        else:
            request_row(100, 10)
            request_row(200, 10, 4.5, read=50)
        project.collect()
    assert project.totals(*TOKENS) == (2, 250, 20, 50, 0)
    assert project.rows("SELECT input_tokens, is_approximate FROM model_calls ORDER BY called_at") == [
        (100, False),
        (150, False),
    ]


def test_the_usage_events_of_newer_versions_need_neither_rows_nor_a_shutdown(project, copilot, request_row):
    usage = {"model": MODEL, "inputTokens": 100, "outputTokens": 10, "cacheReadTokens": 30}
    copilot(event("session.usage_record", usage=usage), reply(10), event("model.message", message={"outputTokens": 10}))
    assert project.totals(*TOKENS) == (1, 70, 10, 30, 0)
    assert project.rows("FROM unknown_usage") == []
    request_row(100, 10, read=30)
    assert project.totals(*TOKENS) == (1, 70, 10, 30, 0)


@pytest.mark.parametrize("has_usage_events", [False, True])
def test_a_fork_counts_only_what_came_after_its_start(project, copilot, has_usage_events):
    copied = [
        reply(10, 70),
        event("tool.execution_start", 70, toolCallId="t", toolName="view"),
        shutdown(1, 100, 10, 69),
    ]
    if has_usage_events:
        usage = {"model": MODEL, "inputTokens": 300, "outputTokens": 20}
        records = [event("session.usage_record", hours, usage=usage) for hours in (68, 5)]
        copilot(*copied, *records, reply(None), shutdown(3, 700, 50))
    else:
        copilot(*copied, reply(20), shutdown(2, 400, 30))
    assert project.totals() == (1, 300, 20)
    assert project.rows("FROM tool_calls") == uncounted(project) == []


def test_rows_give_a_session_without_a_shutdown_its_input_cost_and_subagents(project, copilot, request_row):
    moved = event("session.context_changed", 4.8, cwd="/code", branch="fix")
    request_row(100, 10, nano_credits=2e9)
    copilot(reply(None))
    project.collect()
    request_row(200, 10, 4.5, subagent="t1", nano_credits=1e9)
    copilot(reply(None), moved, reply(None, 4.5, parentToolCallId="t1"))
    assert project.totals("calls", "input_tokens", "cost_usd") == (2, 300, pytest.approx(0.03))
    assert project.rows("SELECT session_id, branch FROM model_calls ORDER BY called_at") == [
        ("s1", "main"),
        ("s1/t1", "fix"),
    ]
    assert project.rows("SELECT session_id FROM sessions WHERE parent_session_id = 's1'") == [("s1/t1",)]
    assert uncounted(project) == []


def test_a_database_that_is_made_anew_is_read_from_its_start_and_a_bad_row_is_counted(project, copilot, request_row):
    copilot()
    request_row(100, 10)
    project.collect()
    (project.root / "copilot/session-store.db").unlink()
    request_row(200, 20, 4)
    request_row("many", 1)
    assert project.collect()["copilot"].skipped == 1
    assert project.totals() == (2, 300, 30)


def test_tools_have_their_outcomes_and_commands_their_events(project, copilot):
    steps = [
        ("bash", {"command": "bd update shop-1 --claim"}, {"result": {"content": "<exited with exit code 0>"}}),
        ("bash", {"command": "git commit -m a"}, {"result": {"content": "no\n<exited with exit code 1>"}}),
        ("edit", {"path": "a"}, {"success": False, "error": {"code": "failure"}}),
        ("bash", {"command": "bd close shop-1"}, {"success": False, "error": {"code": "rejected"}}),
        ("bash", {"command": "git commit -m b"}, {"result": {"content": "<exited with exit code 0>"}}),
    ]
    events = [reply(1, 6)]
    for n, (name, arguments, end) in enumerate(steps):
        events += [
            event("tool.execution_start", 5 - n / 60, toolCallId=f"t{n}", toolName=name, arguments=arguments),
            event("tool.execution_complete", 5 - n / 60, toolCallId=f"t{n}", **{"success": True} | end),
        ]
    copilot(*events[:2])
    project.collect()
    copilot(*events, event("abort", 4))
    assert project.sessions()["s1"]["status"] == "interrupted"
    assert project.rows("SELECT kind, outcome FROM tool_calls ORDER BY called_at") == [
        *[("change", "ok"), (None, "failed"), ("edit", "failed"), ("change", "refused"), (None, "ok")]
    ]
    kinds = project.rows("SELECT list(kind ORDER BY happened_at) FROM session_events")
    assert kinds == [(["claim", "commit", "interrupt"],)]


def test_usage_in_an_unknown_shape_is_named(project, copilot):
    metrics = {MODEL: {"usage": {"promptTokens": 30}}}
    copilot(event("model.billed", usage={"inputTokens": 5}), event("session.shutdown", modelMetrics=metrics))
    project.collect()
    assert project.rows("SELECT shape, tokens FROM unknown_usage ORDER BY tokens") == [
        ("model.billed: data.usage", 5),
        ("session.shutdown: data.modelMetrics.*.usage", 30),
    ]
