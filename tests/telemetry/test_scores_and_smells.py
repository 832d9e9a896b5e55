import itertools
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from metrics_agent.metrics.spend import detectors
from tests.support.project import ago
from tests.support.telemetry import HermesTelemetry, assistant, tool_turns

SEVERITIES = {"context_rotation": "high", "tool_thrashing": "high", "loop_trap": "medium", "massive_session": "warning"}


def plain_score(status, calls, _tools):
    tokens_in, tokens_out = sum(call[0] for call in calls), sum(call[1] for call in calls)
    penalty = {"error": 30, "interrupted": 10}.get(status, 0)
    return round(
        max(0, min(100, 40 + min(60, 40 * tokens_out / max(tokens_in, 1)) - penalty - min(30, 1.5 * len(calls)))), 1
    )


def plain_smells(status, calls, tools):
    tokens_in, tokens_out = sum(call[0] for call in calls), sum(call[1] for call in calls)
    fired = {
        "context_rotation": tokens_in > 1000 and tokens_out / tokens_in < 0.10,
        "loop_trap": len(tools) > 10 and max(Counter(name for name, _ in tools).values()) / len(tools) > 0.8,
        "tool_thrashing": len(tools) > 20 and sum(not ok for _, ok in tools) / len(tools) > 0.3,
        "high_error_rate": status == "error",
        "massive_session": tokens_in + tokens_out > 100_000 or len(calls) > 50,
    }
    return [smell for smell, fires in fired.items() if fires]


def tools(total, same=0, failed=0):
    return [("patch" if number < same else f"tool-{number}", number >= failed) for number in range(total)]


TOKENS = st.sampled_from([0, 10, 100, 1000, 1001, 80_000, 20_000]) | st.integers(0, 30_000)
CALLS = st.lists(st.tuples(TOKENS, TOKENS), max_size=3) | st.integers(19, 52).map(lambda count: [(30, 7)] * count)
TOOLS = st.builds(tools, st.integers(0, 32), st.integers(0, 32), st.integers(0, 12))
RUNS = st.lists(st.tuples(st.sampled_from(["ok", "error", "interrupted"]), CALLS, TOOLS), min_size=5, max_size=25)
ON_AND_PAST_EACH_THRESHOLD = [
    *(
        ("ok", calls, [])
        for calls in ([(1000, 10)], [(1001, 10)], [(5000, 500)], [(5000, 499)], [(80_000, 20_000)], [(80_000, 20_001)])
    ),
    *(("ok", [(5, 2)] * count, []) for count in (0, 50, 51)),
    *(("ok", [], used) for used in (tools(10, 10), tools(11, 11), tools(20, 16), tools(20, 17))),
    *(("ok", [], used) for used in (tools(20, 0, 20), tools(21, 0, 21), tools(30, 0, 9), tools(30, 0, 10))),
    ("ok", [(0, 300)], []),
    ("ok", [(160, 1), (0, 0)], []),
    ("ok", [(160, 3), (0, 0)], []),
]


@settings(max_examples=8)
@given(RUNS)
@example(ON_AND_PAST_EACH_THRESHOLD)
def test_the_sql_equals_the_formulas_in_plain_python(project, runs):
    for folder in ("hermes", "state"):
        shutil.rmtree(project.root / folder, ignore_errors=True)
    project.configure(state_dir="state")
    database = HermesTelemetry(project.root / "hermes/telemetry.db")
    project.list_source("hermes_telemetry", database.path)
    for number, (status, calls, used) in enumerate(runs):
        database.run(str(number), calls, used, status=status)
    reply = project.stats()
    scores = {session["session_id"]: session["efficiency_score"] for session in reply["efficiency"]["sessions"]}
    assert scores == {str(number): plain_score(*run) for number, run in enumerate(runs)}
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    assert reply["efficiency"]["mean_score"] == pytest.approx(sum(scores.values()) / len(runs), abs=0.0051)

    severities = SEVERITIES | {
        "high_error_rate": "high" if sum(run[0] == "error" for run in runs) / len(runs) > 0.3 else "warning"
    }
    expected = [
        (severities[smell], smell, str(number)) for number, run in enumerate(runs) for smell in plain_smells(*run)
    ]
    found = [(finding["severity"], finding["smell"], finding["session_id"]) for finding in reply["smells"]["findings"]]
    assert sorted(found) == sorted(expected)
    ranks = [(finding["is_doubtful"], -finding["at_stake_usd"]) for finding in reply["smells"]["findings"]]
    assert ranks == sorted(ranks)
    grouped = {session["session_id"]: set(session["smells"]) for session in reply["smells"]["by_session"]}
    assert grouped == {str(number): set(plain_smells(*run)) for number, run in enumerate(runs) if plain_smells(*run)}


def test_halves_round_to_even(project, hermes):
    hermes.run("down", [(160, 1), (0, 0)])
    hermes.run("up", [(160, 3), (0, 0)])
    assert {name: session["efficiency_score"] for name, session in project.sessions().items()} == {
        "down": 37.2,
        "up": 37.8,
    }


def test_limit_cuts_the_lists_and_never_the_counts(project, hermes):
    for number in range(130):
        hermes.calls(str(number), (5000, 1))
    smells, scores = (project.cli("stats", name, "--json").json for name in ("smells", "efficiency"))
    assert (
        smells["counts"]["context_rotation"],
        len(smells["findings"]),
        scores["count"],
        len(scores["sessions"]),
    ) == (130, 20, 130, 20)


def test_the_window_is_on_the_start_and_a_running_session_is_given_a_day(project, hermes):
    for name, hours in (("edge", 24), ("before", 24.01), ("later", -1)):
        hermes.run(name, hours=hours)
    hermes.run("running", status="running", hours=23)
    hermes.run("crashed", status="running", hours=25)
    assert list(project.sessions(days=1)) == ["edge"]
    assert {name: session["status"] for name, session in project.sessions().items()} == {
        "edge": "ok",
        "before": "ok",
        "crashed": "stale",
    }


def test_a_session_is_taken_as_it_stood_at_now(project, claude, hermes):
    claude(assistant("a", 5), assistant("resumed", -3))
    hermes.run("ended-later", ended_at=ago(-1))
    assert {name: session["api_calls"] for name, session in project.sessions().items()} == {"s1": 1}
    assert {name: session["api_calls"] for name, session in project.sessions(now=ago(-9)).items()} == {
        "s1": 2,
        "ended-later": 1,
    }


def test_percentile_is_among_like_sessions_beside_the_cache_hit_rate(project, hermes):
    for name, tokens_out in (("low", 0), ("mid", 100), ("same", 100), ("high", 500)):
        hermes.calls(name, (1000, tokens_out), cache_read_tokens=3000)
    hermes.calls("alone", (1000, 900), model="gpt-5")
    sessions = project.sessions()
    assert {name: session["percentile"] for name, session in sessions.items()} == {
        "low": 12.5,
        "mid": 50,
        "same": 50,
        "high": 87.5,
        "alone": None,
    }
    assert sessions["low"]["cache_hit_rate"] == 0.75


def test_thresholds_are_configurable(project, hermes):
    hermes.run("a", [(5000, 1)] * 3)
    project.configure(
        telemetry={"smells": {"context_rotation": {"enabled": False}, "massive_session": {"api_calls": 2}}}
    )
    assert project.smells() == [("massive_session", "a")]


@pytest.mark.parametrize(
    "fault", [{"condition": "no_such_column > 1"}, {"describe": lambda row, _: row["no_such_column"]}]
)
def test_a_detector_that_fails_is_reported_and_the_others_run(project, hermes, monkeypatch, fault):
    hermes.run("a", [(500_000, 1)])
    monkeypatch.setattr(
        detectors,
        "DETECTORS",
        [replace(item, **fault) if item.name == "context_rotation" else item for item in detectors.DETECTORS],
    )
    outcome = project.cli("stats", "smells", "--json")
    assert [finding["smell"] for finding in outcome.json["findings"]] == ["massive_session"]
    assert (list(outcome.json["failed_detectors"]), outcome.json["counts"]["context_rotation"]) == (
        ["context_rotation"],
        None,
    )
    assert "context_rotation detector failed" in outcome.err


def test_a_repeated_call_is_a_smell_but_polling_and_testing_after_edits_are_not(project, claude):
    def test_run(number):
        return "Bash", {"command": "make test", "description": f"Attempt {number}"}

    sessions = {
        "loop": [test_run(number) for number in range(5)],
        "nearly": [test_run(number) for number in range(4)],
        "working": [step for number in range(5) for step in (("Edit", {"new": number}), test_run(number))],
        "sed": [
            step for number in range(5) for step in (("Bash", {"command": f"sed -i {number}d a"}), test_run(number))
        ],
        "same-edit": [("Write", {"content": "x"})] * 6,
        "polling": [("BashOutput", {"id": "1"}), ("Bash", {"command": "sleep 30; gh pr checks"})] * 5,
    }
    for name, steps in sessions.items():
        claude(*tool_turns(steps, name), name=name)
    assert sorted(project.smells()) == [("repeated_call", "loop"), ("repeated_call", "same-edit")]


def test_a_cache_rebuilt_again_and_again_is_a_smell_but_growth_and_compaction_are_not(project, claude):
    sessions = {
        "churn": [(0, 50_000)] * 5,
        "twice": [(0, 50_000)] * 3 + [(50_000, 100)] * 2,
        "growing": [(20_000 * number, 20_000) for number in range(6)],
        "compacted": [(0, 20_000), (20_000, 100_000)] * 5,
    }
    numbers = itertools.count()
    for name, turns in sessions.items():
        usages = ({"cache_read_input_tokens": read, "cache_creation_input_tokens": written} for read, written in turns)
        claude(
            *(
                assistant(str(number), 9 - number / 60, session=name, usage=usage)
                for usage, number in zip(usages, numbers, strict=False)
            ),
            name=name,
        )
    (finding,) = project.stats("smells")["findings"]
    assert (finding["smell"], finding["session_id"], finding["at_stake_usd"]) == (
        "cache_churn",
        "churn",
        pytest.approx(0.69, abs=0.01),
    )


def test_a_refusal_by_the_user_is_no_tool_failure(project, claude):
    refused = [(f"Tool{number}", {}, "The user doesn't want to proceed", True) for number in range(21)]
    claude(
        *tool_turns(refused, "refused"), *tool_turns([(*step[:2], "Exit code 1", True) for step in refused], "failed")
    )
    assert project.smells() == [("tool_thrashing", "failed")]
