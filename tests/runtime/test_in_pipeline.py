"""The pipeline reads what the runtime wrote."""

import sqlite3
from contextlib import closing

import pytest
from metrics_agent_runtime import SEARCH_TOOL, Skill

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
