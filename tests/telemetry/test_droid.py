import json

import pytest

from tests.support.needs import shared
from tests.support.project import ago, lines
from tests.support.telemetry import SONNET

TOKENS = ("calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def message(role, hours=5, *blocks):
    content = {"role": role, "content": blocks or "text"}
    return {"type": "message", "id": f"{role}-{hours}", "timestamp": ago(hours), "message": content}


def usage(input, output, **others):
    return {"inputTokens": input, "outputTokens": output, "cacheCreationTokens": 0, "cacheReadTokens": 0} | others


@pytest.fixture
def droid(project):
    project.list_source("droid", "factory")

    def write(*records, id="s1", start=None, folder="-code", **settings):
        first = {"type": "session_start", "id": id, "version": 2, "cwd": "/code"} | (start or {})
        project.write(f"factory/sessions/{folder}/{id}.jsonl", lines([first, *records]))
        project.write(f"factory/sessions/{folder}/{id}.settings.json", json.dumps({"model": SONNET} | settings))

    return write


def test_a_real_session_has_its_own_totals_with_thinking_inside_the_output(project):
    project.list_source("droid", shared("data/agents/droid"))
    cost = pytest.approx((6743 * 0.25 + 1450 * 2 + 42496 * 0.025) / 1e6, abs=1e-6)
    assert project.totals(*TOKENS, "cost_usd", days=3000, now="2027-01-01") == (5, 6743, 1450, 42496, 0, cost)
    assert project.rows("SELECT DISTINCT session_id, model, cwd, is_approximate FROM model_calls") == [
        ("052cb8d0-4616-488a-99fe-bfbbbe9429b3", "gpt-5-mini", "/Users/dev/projects/testing-git", True)
    ]
    assert project.rows("SELECT count(*), count_if(kind = 'edit'), count_if(outcome = 'ok') FROM tool_calls") == [
        (5, 1, 5)
    ]
    assert project.rows("FROM unknown_usage") == []


def test_an_increase_is_booked_once_on_the_days_of_its_replies(project, droid):
    replies = [message("assistant", hours) for hours in (50, 26, 2)]
    droid(*replies[:2], tokenUsage=usage(100, 10))
    project.totals()
    droid(*replies, tokenUsage=usage(100, 10))
    project.totals()
    droid(*replies, tokenUsage=usage(1100, 11))
    assert [day["input_tokens"] for day in project.stats("usage")["days"]] == [50, 50, 1000]
    droid(*replies, tokenUsage=usage(1100, 11), folder="-moved")
    assert project.totals() == (3, 1100, 11)


def test_a_change_of_model_books_only_the_increase_under_the_new_one(project, droid):
    droid(message("assistant"), tokenUsage=usage(100, 10))
    project.totals()
    droid(message("assistant"), tokenUsage=usage(100, 10), model="gpt-5")
    project.totals()
    droid(message("assistant"), message("assistant", 4), tokenUsage=usage(130, 15), model="gpt-5")
    project.totals()
    assert project.rows("SELECT model, input_tokens FROM model_calls ORDER BY called_at") == [
        (SONNET, 100),
        ("gpt-5", 30),
    ]


def test_custom_models_get_the_name_of_the_model_behind_them(project, droid):
    names = {
        "custom:BYOK-GPT-5-MINI-0": "gpt-5-mini",
        "custom:GPT-5.4-Mini-[OpenAI-BYOK]-12": "gpt-5.4-mini",
        "custom:Claude-Opus-4.5-(proxy)-0": "claude-opus-4-5",
        "custom:claude-opus-4-5": "claude-opus-4-5",
        "custom:gpt-5": "gpt-5",
        "custom:Night-shift-3": "custom:Night-shift-3",
        "claude-opus-4-1": "claude-opus-4-1",
    }
    for number, name in enumerate(names):
        droid(message("assistant"), id=f"s{number}", model=name, tokenUsage=usage(1, 1))
    project.totals()
    assert project.rows("SELECT list(model ORDER BY session_id) FROM model_calls") == [(list(names.values()),)]


@pytest.mark.parametrize(("thinking", "output"), [(40, 50), (70, 120)])
def test_thinking_is_added_only_if_the_output_cannot_hold_it(project, droid, thinking, output):
    droid(message("assistant"), tokenUsage=usage(1, 50, thinkingTokens=thinking))
    assert project.totals("output_tokens") == (output,)


def test_a_subagent_counts_once_under_its_caller(project, droid):
    droid(message("assistant"), tokenUsage=usage(100, 10), inclusiveTokenUsage=usage(120, 12))
    droid(message("assistant"), id="child", start={"callingSessionId": "s1"}, tokenUsage=usage(20, 2))
    assert project.totals() == (2, 120, 12)
    assert project.rows("SELECT parent_session_id FROM sessions WHERE session_id = 'child'") == [("s1",)]


def test_tools_have_their_outcomes_and_commands_their_events(project, droid):
    steps = [
        ("Execute", {"command": "bd update shop-1 --claim"}, "\n\n[Process exited with code 0]"),
        (
            "Execute",
            {"command": "git commit -m a"},
            "Error: Command failed (exit code: 1)\n[Process exited with code 1]",
        ),
        ("Execute", {"command": "cat log"}, "Error: in the log\n\n[Process exited with code 0]"),
        ("Edit", {"file_path": "a"}, "Error: File has been modified externally"),
        ("ApplyPatch", {"input": "b"}, '{"success":true}'),
        ("Execute", {"command": "bd close shop-1"}, "Error: Tool execution cancelled by user"),
        ("Execute", {"command": "git commit -m b"}, [{"type": "text", "text": "[main 1a2b3c4] b"}]),
    ]
    records = []
    for n, (name, arguments, output) in enumerate(steps):
        records += [
            message("assistant", 5 - n / 60, {"type": "tool_use", "id": f"t{n}", "name": name, "input": arguments}),
            message("user", 5 - n / 60, {"type": "tool_result", "tool_use_id": f"t{n}", "content": output}),
        ]
    droid(records[0])
    project.collect()
    droid(*records, {"type": "agent_turn_outcome", "reason": "error"}, tokenUsage=usage(70, 7))
    assert project.sessions()["s1"]["status"] == "error"
    assert project.rows("SELECT kind, outcome FROM tool_calls ORDER BY called_at") == [
        *[("change", "ok"), (None, "failed"), (None, "ok"), ("edit", "failed")],
        *[("edit", "ok"), ("change", "refused"), (None, "ok")],
    ]
    assert project.rows("SELECT kind, task_id, cwd FROM session_events ORDER BY happened_at") == [
        ("claim", "shop-1", "/code"),
        ("commit", None, "/code"),
    ]


def test_a_session_without_readable_totals_has_an_unknown_cost(project, droid):
    call = message("assistant", 5, {"type": "tool_use", "id": "t", "name": "Read", "input": {"inputTokens": 9}})
    droid(call, message("assistant", 4) | {"usage": {"input_tokens": 5}}, tokenUsage={"promptTokens": 30})
    assert project.sessions()["s1"]["cost_usd"] is None
    assert project.rows("SELECT shape, tokens FROM unknown_usage ORDER BY tokens") == [
        ("message: usage", 5),
        ("settings: tokenUsage", 30),
    ]


def test_a_damaged_settings_file_is_named_and_the_rest_is_read(project, droid):
    droid(message("assistant"), tokenUsage=usage(1, 1))
    droid(message("assistant"), id="bad", tokenUsage=usage("many", 1))
    assert "bad.settings.json cannot be read" in project.collect()["droid"].message
    assert project.rows("SELECT session_id FROM model_calls") == [("s1",)]


def history():
    claim = {"type": "tool_use", "id": "t", "name": "Execute", "input": {"command": "bd update shop-1 --claim"}}
    done = message("user", 49.5, {"type": "tool_result", "tool_use_id": "t", "content": "ok"})
    return [message("assistant", 50, claim), done, *(message("assistant", hours) for hours in (49, 48, 47))]


@pytest.mark.parametrize("is_seen_unused", [False, True])
@pytest.mark.parametrize("inherited", [(0, 0), (400, 40)], ids=["counters restart", "counters go on"])
def test_a_fork_counts_only_its_own_replies_and_tokens(project, droid, inherited, is_seen_unused):
    fork = {"id": "fork", "folder": "-other", "start": {"parent": "s1"}}
    droid(*history(), tokenUsage=usage(400, 40))
    if is_seen_unused:
        droid(*history(), **fork, tokenUsage=usage(*inherited))
        assert project.totals() == (4, 400, 40)
    own = []
    for count in (1, 2):
        own.append(message("assistant", 5 - count))
        droid(*history(), *own, **fork, tokenUsage=usage(inherited[0] + 300 * count, inherited[1] + 30 * count))
        assert project.totals() == (4 + count, 400 + 300 * count, 40 + 30 * count)
        (project.root / "factory/sessions/-code/s1.jsonl").unlink(missing_ok=True)
    assert [day["input_tokens"] for day in project.stats("usage")["days"]] == [400, 600]
    assert project.rows("SELECT session_id FROM tool_calls UNION ALL SELECT session_id FROM session_events") == [
        ("s1",),
        ("s1",),
    ]
    assert project.rows("FROM unknown_usage") == []


def test_a_fork_that_has_outgrown_its_origin_keeps_its_tokens(project, droid):
    droid(*history(), tokenUsage=usage(400, 40))
    own = [message("assistant", hours) for hours in (4, 3, 2)]
    droid(*history(), *own, id="fork", start={"parent": "s1"}, tokenUsage=usage(900, 90))
    assert project.totals() == (7, 1300, 130)


@pytest.mark.parametrize(("ending", "told"), [(None, "the transcript is empty"), ("\r", "lines end with CR alone")])
def test_a_transcript_without_lines_is_warned_of_until_it_is_mended(project, droid, ending, told):
    droid(message("assistant"), tokenUsage=usage(100, 10))
    path = project.root / "factory/sessions/-code/s1.jsonl"
    whole = path.read_text()
    path.write_text(whole.replace("\n", ending) if ending else "")
    assert f"s1.jsonl:1: {told}" in project.cli("collect").err
    assert project.rows("SELECT sum(input_tokens) FROM model_calls") == [(100,)]
    path.write_text(whole)
    assert project.collect()["droid"].skipped == 0
