"""Calls that share an id count apart, and a call that two sources saw counts once."""

import pytest

from collectors.agent_logs.parsing.rows import ToolCall
from tests.support.project import lines
from tests.support.stored_rows import at, call, session, store, total
from tests.support.telemetry import SONNET, span


def relayed(hour, tokens, session="s", **fields):
    return call("relay", hour, tokens, session, response_id="relay", **fields)


def stored(project):
    return project.rows("SELECT session_id, hour(called_at), input_tokens, output_tokens FROM model_calls ORDER BY ALL")


@pytest.mark.parametrize("step", [1, -1])
def test_responses_with_one_id_are_told_from_their_copies(project, step):
    files = [
        [session(), relayed(1, (0, 1)), relayed(1, (1000, 100)), relayed(2, (2000, 200))],
        [session("fork", 10), relayed(1, (1000, 100), "fork"), relayed(3, (2000, 200), "fork")],
        [
            relayed(hour, (tokens, 5), "s/a", is_sidechain=True)
            for hour, tokens in ((4, 1000), (5, 70), (6, 70), (7, 80))
        ],
    ]
    for records in (*files[::step], *files):
        store(project, *records)
    assert stored(project) == [
        ("fork", 3, 2000, 200),
        ("s", 1, 1000, 100),
        ("s", 2, 2000, 200),
        ("s/a", 5, 70, 5),
        ("s/a", 7, 80, 5),
    ]


def test_the_row_that_an_old_parser_merged_gives_way_once_its_own_response_is_read(project):
    store(project, call("relay", 1, (4000, 400)))
    store(project, relayed(1, (1000, 100)))
    assert stored(project) == [("s", 1, 1000, 100), ("s", 1, 4000, 400)]
    store(project, relayed(2, (4000, 400), "other"))
    assert stored(project) == [("other", 2, 4000, 400), ("s", 1, 1000, 100)]


def test_another_agents_copies_are_one_call_whatever_their_times(project):
    store(project, relayed(1, (1000, 100)), relayed(2, (1000, 100), "fork"), source="codex")
    assert stored(project) == [("s", 1, 1000, 100)]


def test_a_call_that_is_read_again_gains_what_the_old_parser_missed(project):
    def tool(name, outcome):
        return ToolCall(session_id="s", tool_call_id="t", called_at=at(1), tool=name, outcome=outcome)

    store(project, call("a", 1), tool("exec", "failed"))
    store(project, call("a", 1, request_id="r", region="us"), tool("shell", None), tool("shell", "ok"))
    store(project, call("a", 1), tool("shell", None))
    assert project.rows("SELECT request_id, cost_usd::DOUBLE FROM model_calls") == [("r", 0.00495)]
    assert project.rows("SELECT tool, outcome FROM tool_calls") == [("shell", "ok")]


def traced(project, *records):
    """Stores calls as if they had been derived from spans."""
    project.list_source("otel", "otel.jsonl")
    project.write("otel.jsonl", lines([span("unrelated", None)]))
    project.collect()
    store(project, *records, source="otel")


def traced_calls(project):
    return [id for (id,) in project.rows("SELECT call_id FROM model_calls WHERE source = 'otel' ORDER BY 1")]


@pytest.mark.parametrize("is_traced_first", [True, False])
def test_an_agents_own_record_wins_over_its_spans(project, is_traced_first):
    def record():
        store(project, session(hour=2), call("msg", 1, request_id="req"), call("msg2", 2, (77, 7), request_id="req2"))
        store(project, session("thread", 2), call("turn", 1, (5, 5), "thread"), source="codex")

    if not is_traced_first:
        record()
    traced(
        project,
        *(session(id, status="error") for id in ("s", "thread", "app", "old", "stranger")),
        call("by-response", 1, session="app", response_id="msg"),
        call("by-request", 1, session="app", request_id="req"),
        call("kept-apps-own", 1, session="app"),
        call("kept-unrecorded", 1, request_id="other"),
        call("kept-later", 5),
        call("by-session", 1, session="thread", response_id="resp"),
        ToolCall(session_id="thread", tool_call_id="t", called_at=at(1), tool="exec"),
        call("old:by-tokens", 2, (77, 7), "old", model=None),
        call("old:by-trace", 2, (0, 0), "old", model=None),
        call("old:kept-unrecorded", 2, (88, 8), "old"),
        call("stranger:kept", 2, (77, 7), "stranger", model="gpt-5"),
    )
    if is_traced_first:
        record()
    assert traced_calls(project) == [
        "kept-apps-own",
        "kept-later",
        "kept-unrecorded",
        "old:kept-unrecorded",
        "stranger:kept",
    ]
    sessions = project.rows("SELECT session_id, tool_calls FROM session_facts WHERE runtime = 'otel' ORDER BY 1")
    assert sessions == [("app", 0), ("old", 0), ("s", 0), ("stranger", 0)]

    store(project, total(2, (1165, 115)))
    assert traced_calls(project) == ["kept-apps-own", "kept-later", "stranger:kept"]


@pytest.mark.parametrize("is_traced_first", [True, False])
@pytest.mark.parametrize("traces", ["ttttt", "abcde"])
def test_spans_without_ids_are_matched_to_recorded_calls_one_to_one(project, is_traced_first, traces):
    usage = {"request__model": SONNET, "usage__input_tokens": 1000, "usage__output_tokens": 100}
    spans = [span(f"s{n}", "chat", trace=trace, hours=35 - n / 60, **usage) for n, trace in enumerate(traces)]
    recorded = [call(f"m{n}", 1 + n / 60) for n in (0, 1, 3, 4)]
    project.list_source("otel", "otel*.jsonl")
    store(project, session(), *recorded[: 1 if is_traced_first else 4])
    path = project.write("otel.jsonl", lines(spans))
    project.collect()
    path.unlink()
    # Each collection compares again, and must not give the span that is left a call that is taken.
    for _ in range(2):
        store(project, *recorded)
        assert traced_calls(project) == [f"{traces[2]}:s2"]
        assert project.rows("SELECT sum(calls), sum(input_tokens) FROM model_calls") == [(5, 5000)]
    store(project, call("m2", 1 + 2 / 60))
    assert traced_calls(project) == []
