import json
from datetime import timedelta

import pytest

from collectors.common import limits
from tests.support.needs import shared
from tests.support.project import NOW, ago
from tests.support.telemetry import SONNET

TOKENS = ("calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
START = {
    "trees": [{"uri": "file:///my%20code", "repository": {"ref": "refs/heads/fix/cart"}}],
    "platform": {"clientVersion": "0.0.17"},
    "tags": ["model:claude-haiku-4-5"],
}


def milliseconds(hours):
    return int((NOW - timedelta(hours=hours)).timestamp() * 1000)


def reply(number, hours=5, tokens=(10, 100), content=(), state="complete", **usage):
    counts = {"inputTokens": tokens[0], "outputTokens": tokens[1], "cacheReadInputTokens": 1000}
    counts |= {"cacheCreationInputTokens": 200, "totalInputTokens": tokens[0] + 1200, "maxInputTokens": 168000}
    usage = {"model": SONNET, "timestamp": ago(hours)} | counts | usage
    return {"role": "assistant", "messageId": number, "content": content, "state": {"type": state}, "usage": usage}


def event(id, tokens=(10, 100), hours=5, **fields):
    counts = dict(zip(("input", "output"), tokens, strict=True))
    return {"id": id, "timestamp": ago(hours), "model": SONNET, "tokens": counts} | fields


@pytest.fixture
def amp(project):
    project.list_source("amp", "amp")

    def write(*messages, id="T-1", hours=6, events=None, **fields):
        thread = {"id": id, "created": milliseconds(hours), "messages": messages, "env": {"initial": START}} | fields
        thread |= {"usageLedger": {"events": events}} if events else {}
        return project.write(f"amp/threads/{id}.json", json.dumps(thread))

    return write


def test_a_real_thread_has_the_tokens_that_ccusage_counts(project):
    project.list_source("amp", shared("data/agents/amp"))
    totals = project.totals(*TOKENS, "cost_usd", days=3000, now="2027-01-01")
    assert totals == (
        3,
        5,
        555,
        39744,
        7226,
        pytest.approx((5 * 5 + 555 * 25 + 39744 * 0.5 + 7226 * 6.25) / 1e6, abs=1e-6),
    )
    assert sum(totals[1:5]) == 47_530
    assert project.rows("SELECT tool, outcome FROM tool_calls") == [("Read", "ok")] * 4
    assert project.rows("SELECT DISTINCT cwd, branch FROM model_calls") == [
        ("/Users/dev/projects/testing-git-amp", "master")
    ]
    assert project.rows("FROM unknown_usage") == []


def test_the_total_of_the_inputs_and_the_debugging_copy_are_not_added(project, amp):
    amp(reply(1), **{"~debug": {"lastInferenceUsage": reply(1)["usage"]}})
    assert project.totals(*TOKENS) == (1, 10, 100, 1000, 200)
    assert project.rows("SELECT cwd, branch FROM model_calls") == [("/my code", "fix/cart")]
    assert project.rows("SELECT agent_version FROM sessions") == [("0.0.17",)]


def test_a_reply_that_is_rewritten_counts_once_and_one_that_is_removed_stays(project, amp):
    amp(reply(1), reply(3, 4, (10, 1), state="streaming"))
    project.totals()
    amp(reply(3, 3.9, (10, 50), cacheReadInputTokens=1000))
    assert project.totals() == (2, 20, 150)


@pytest.mark.parametrize("link", [{"toMessageId": 1}, {}])
def test_the_ledger_adds_only_the_calls_that_no_message_has(project, amp, link):
    amp(reply(1), events=[event("title", (7, 3), toMessageId=1), event("e1", **link)])
    assert project.totals(*TOKENS) == (2, 17, 103, 1000, 200)


def test_a_call_stays_one_when_only_the_ledger_still_has_it(project, amp):
    amp(reply(1), events=[event("e1", toMessageId=1)])
    project.totals()
    amp(events=[event("e1", toMessageId=1)])
    assert project.totals(*TOKENS) == (1, 10, 100, 1000, 200)


def test_usage_without_model_and_time_takes_them_from_the_ledger_or_else_the_thread(project, amp):
    question = {"role": "user", "messageId": 0, "meta": {"sentAt": milliseconds(4)}}
    old = {"model": None, "timestamp": None, "cacheCreationInputTokens": None, "totalInputTokens": None}
    amp(question, reply(1, **old), reply(3, tokens=(5, 5), **old), events=[event("e", (5, 5), 3, toMessageId=3)])
    project.totals()
    assert project.rows("SELECT model, hour(called_at) FROM model_calls ORDER BY called_at") == [
        ("claude-haiku-4-5", 8),
        (SONNET, 9),
    ]


def test_a_fork_does_not_repeat_its_origin(project, amp):
    amp(reply(1))
    amp(reply(1), reply(3, 3, (1, 2)), id="T-fork", hours=4, events=[event("title", (7, 3))])
    assert {name: session["tokens_out"] for name, session in project.sessions().items()} == {"T-1": 100, "T-fork": 2}


def test_tools_have_their_outcomes_and_commands_their_events(project, amp):
    steps = [
        ("Bash", {"cmd": "bd update shop-1 --claim"}, {"status": "done", "result": {"output": "", "exitCode": 0}}),
        ("shell_command", {"command": "git commit -m a"}, {"status": "done", "result": {"exitCode": 1}}),
        ("edit_file", {"path": "a"}, {"status": "done", "result": "ok"}),
        ("create_file", {"path": "b"}, {"status": "error", "error": {"message": "no"}}),
        ("Bash", {"cmd": "bd close shop-1"}, {"status": "rejected-by-user"}),
        ("Bash", {"cmd": "git commit -m b"}, {"status": "done", "result": {"output": "", "exitCode": 0}}),
        ("Task", {"prompt": "look"}, {"status": "in-progress"}),
    ]
    messages = []
    for n, (name, arguments, run) in enumerate(steps):
        messages += [
            reply(2 * n, 5 - n / 60, content=[{"type": "tool_use", "id": f"t{n}", "name": name, "input": arguments}]),
            {"role": "user", "content": [{"type": "tool_result", "toolUseID": f"t{n}", "run": run}]},
        ]
    amp(*messages, reply(20, 4, state="cancelled"))
    assert project.sessions()["T-1"]["status"] == "interrupted"
    assert project.rows("SELECT kind, outcome FROM tool_calls ORDER BY called_at") == [
        *[("change", "ok"), (None, "failed"), ("edit", "ok"), ("edit", "failed")],
        *[("change", "refused"), (None, "ok"), (None, None)],
    ]
    assert project.rows("SELECT kind, task_id FROM session_events ORDER BY happened_at") == [
        ("claim", "shop-1"),
        ("commit", None),
        ("interrupt", None),
    ]


def test_usage_in_an_unknown_shape_is_named(project, amp):
    amp(reply(1, totalInputTokens=1250), reply(3) | {"usage": {"promptTokens": 30, "completionTokens": 4}})
    assert project.totals() == (1, 10, 100)
    assert project.rows("SELECT shape, tokens FROM unknown_usage ORDER BY tokens") == [
        ("assistant: usage", 34),
        ("totalInputTokens", 40),
    ]


def test_a_bad_message_or_thread_costs_only_itself(project, amp, monkeypatch):
    amp(reply(1, inputTokens=-1), "text", reply(3))
    project.write("amp/threads/T-cut.json", '{"id": "T-cut", "messages": [')
    project.collect()
    assert project.rows("SELECT count(*) FROM model_calls") == [(1,)]
    assert project.rows("SELECT skipped FROM file_cursors") == [(2,)]
    assert "T-cut.json cannot be read" in project.collect()["amp"].message
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 10)
    assert "larger than the limit" in project.collect()["amp"].message
