"""The pipeline reads what the runtime wrote."""

import sqlite3
from contextlib import closing

import pytest
from fastapi.testclient import TestClient
from metrics_agent_runtime import SEARCH_TOOL, Skill
from metrics_agent_runtime.database import Database

from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app
from tests.console.conftest import BEARER, TOKEN
from tests.runtime.conftest import OPENAI_TOOLS, reply, said, used, user
from tests.support.project import issue


@pytest.fixture
def runtime(project, start):
    project.list_source("runtime", "../runtime.db")
    return start(skills=[Skill("refactoring", "refactor", "Small steps.")])


def ask(runtime, request, session, answer=None):
    turn = runtime.before_llm_call([user(request)], OPENAI_TOOLS, session)
    runtime.after_llm_call(turn, reply(answer or said()))
    return turn


def test_the_figures_are_the_runtimes_own(project, runtime, start):
    turns = [
        ask(runtime, "refactor a.py", "a", used("bash", "c")[0]),
        ask(runtime, "hello", "b"),
        ask(runtime, "hello", "b"),
    ]
    ask(start(shadow=True), "buy AAPL shares", "c", used(SEARCH_TOOL, "c")[0])
    runtime.before_llm_call(None)
    runtime.close()
    found, health = project.stats("runtime"), runtime.health()
    assert (found["health_score"], {each["name"]: each["score"] for each in found["dimensions"]}) == (
        health["score"],
        health["dimensions"],
    )
    assert found["savings"]["usd_saved"] == pytest.approx(
        sum(turn.usd_before - turn.usd_after for turn in turns), abs=2e-6
    )
    assert (found["requests"], found["failures"], found["shadow_savings"]["requests"]) == (5, 1, 1)
    assert {"name": "chat:small_talk", "count": 1, "percent": 33.33} in found["rules"]
    assert [(row["intent"], row["tool_accuracy"]) for row in found["tuning"]] == [
        ("chat", 95),
        ("coding", 95),
        ("trading", 95),
    ]
    project.track(issue("a"))
    for command in (("stats", "runtime"), ("report", "weekly", "--full")):
        assert "In shadow mode it would have cost" in project.cli(*command).out
    assert project.report(period="weekly").without_money().runtime is None


def test_stats_skills_reads_its_log(project, runtime):
    project.list_source("skill_log", "../injection_log.csv")
    for request in ("refactor", "hello"):
        ask(runtime, request, request)
    found = project.stats("skills")
    assert (found["messages"], found["top_skills"][0]["skill"], found["skip_reasons"]) == (
        2,
        "refactoring",
        {"below_threshold": 1},
    )


def test_a_later_response_a_bad_row_and_a_new_store(project, runtime, start, tmp_path):
    turn = runtime.before_llm_call([user("refactor a.py")], OPENAI_TOOLS)
    runtime.close()
    assert project.stats("runtime")["dimensions"][0]["score"] is None
    runtime.after_llm_call(turn, reply(used("bash", "c")[0]))
    ask(runtime, "hello", "bad")
    runtime.close()
    with closing(sqlite3.connect(tmp_path / "runtime.db")) as connection, connection:
        connection.execute("UPDATE requests SET added_ms = 'slow' WHERE session_id = 'bad'")
    found = project.stats("runtime")
    assert (found["requests"], found["dimensions"][0]["score"], found["sources"][0]["skipped"]) == (1, 100, 1)
    (tmp_path / "runtime.db").unlink()
    ask(start(), "hello", "new")
    assert project.stats("runtime")["requests"] == 2


def test_another_database_is_named(project, hermes):
    project.list_source("runtime", hermes.path)
    assert "is not a metrics-agent-runtime database" in project.cli("stats", "runtime").err


def test_a_loss_reasons_missing_usage_and_old_rows_are_shown(project, tmp_path, clock):
    project.list_source("runtime", "../runtime.db")
    usual = {"requested_at": clock(), "is_shadow": False, "matcher": "embeddings", "added_ms": 1, "intent": "coding"}
    usual |= {
        "tokens_before": 100,
        "tokens_after": 100,
        "usd_before": 1,
        "usd_after": 1,
        "input_tokens": 90,
        "format": 2,
    }
    usual |= {"tools_before": 10, "tools_after": 10}
    rows = [
        {"format": None, "tokens_after": 60, "usd_after": 0.5, "tools_after": 2, "tool_accuracy": 0.75},
        {"usd_after": 2.5, "input_tokens": None},
        {"unchanged_reason": "thinking is bound to <earlier> messages"},
        {"unchanged_reason": "thinking is bound to <earlier> messages"},
        {"is_shadow": True, "intent": "chat"},
    ]
    with closing(Database(tmp_path / "runtime.db")) as database:
        database.write([usual | row | {"id": str(number)} for number, row in enumerate(rows)])
    found = project.stats("runtime")
    assert [found["savings"][key] for key in ("usd_saved", "usd_saved_percent", "overstated_requests")] == [-1, -25, 1]
    assert (found["requests_without_usage"], found["shadow_savings"]["overstated_requests"]) == (1, 0)
    assert found["unchanged"] == [{"name": "thinking is bound to <earlier> messages", "count": 2, "percent": 40}]
    project.track(issue("a"))
    for command in (("stats", "runtime"), ("report", "weekly", "--full")):
        shown = " ".join(project.cli(*command).out.replace("|", " ").split())
        for phrase in (
            "$1 (25%) more than sending everything ($4), with 10% fewer tokens, over 4 requests. "
            "Runtime 0.1.0 recorded 1 of these requests, and it overstated the saving",
            "would have cost the same as sending everything ($1), over 1 request ",
            "messages (2 requests)",
            "1 request has no token counts",
            "coding 4 -25% 80% 25%",
        ):
            assert phrase in shown
    app = create_app(project.agent(), Access("127.0.0.1", True, TOKEN, None))
    page = TestClient(app, base_url="http://127.0.0.1", headers=BEARER).get("/console/runtime").text
    for phrase in (
        "Lost",
        "0.1.0 recorded 1 of",
        "bound to &lt;earlier&gt;",
        "1 request has no token",
        "<td>-25%</td>",
    ):
        assert phrase in page
