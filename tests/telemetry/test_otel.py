import json

import pytest

from tests.support.project import lines
from tests.support.telemetry import SONNET, span


@pytest.fixture
def otel(project):
    project.list_source("otel", "traces/*.json*")
    return lambda *spans, name="a": project.write(f"traces/{name}.jsonl", lines(spans))


def chat(id, parent=None, **options):
    return span(
        id, "chat", parent, request__model=SONNET, **{"usage__input_tokens": 1000, "usage__output_tokens": 50} | options
    )


def test_a_parent_that_comes_later_names_the_session_and_adds_no_usage(project, otel):
    children = (
        chat("c1", "http", usage__cache_read__input_tokens=600),
        span("t", "execute_tool", "root", failed=True, tool__name="sh"),
    )
    otel(*children)
    assert list(project.sessions()) == ["t1"]
    root = span(
        "root",
        "invoke_agent",
        conversation__id="conv",
        agent__name="coder",
        usage__input_tokens=1000,
        usage__output_tokens=50,
    )
    otel(*children, span("http", None, "root"), root, name="b")
    assert project.totals("calls", "input_tokens", "cache_read_tokens") == (1, 400, 600)
    assert {name: session["profile"] for name, session in project.sessions().items()} == {"conv": "coder"}
    assert project.rows("SELECT session_id, tool, outcome FROM tool_calls") == [("conv", "sh", "failed")]


def test_an_agent_span_counts_where_it_is_the_only_record(project, otel):
    otel(span("root", "invoke_agent", failed=True, usage__input_tokens=70, usage__output_tokens=7))
    assert (project.totals(), project.sessions()["t1"]["status"]) == ((1, 70, 7), "error")


def test_older_names_a_bad_count_and_an_indented_file(project, otel):
    otel(
        span("old", None, usage__prompt_tokens=30, usage__completion_tokens=3), chat("bad", usage__input_tokens="lots")
    )
    project.write("traces/saved.json", json.dumps(chat("c", trace="t2"), indent=2))
    reply = project.stats("usage")
    assert (reply["totals"]["calls"], reply["totals"]["input_tokens"], reply["sources"][0]["skipped"]) == (2, 1030, 1)


def test_a_ring_of_parents_ends(project, otel):
    otel(span("a", None, "b"), span("b", None, "a"), chat("c", "a"))
    assert project.totals("calls") == (1,)


def test_rotated_files_are_no_failure(project, otel):
    path = otel(chat("c"))
    project.totals()
    path.unlink()
    assert project.totals("calls") == (1,)


def test_an_unusual_operation_counts_and_a_traces_one_conversation_holds_all_its_spans(project, otel):
    otel(
        span("c", "responses", "root", conversation__id="conv", usage__input_tokens=9),
        span("root", "invoke_agent", failed=True),
    )
    assert {name: (item["tokens_in"], item["status"]) for name, item in project.sessions().items()} == {
        "conv": (9, "error")
    }
