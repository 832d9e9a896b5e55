"""What a smell puts at stake, how findings are ranked, and whether their advice fits."""

import pytest

from tests.support.telemetry import SONNET, assistant, tool_turns

OPUS = "claude-opus-4-6"


def findings(project, *options):
    return project.cli("stats", "smells", "--json", *options).json["findings"]


def working(session, steps, cost):
    """A session whose every call costs the same and uses one tool."""
    return [line | {"costUSD": cost} if line["type"] == "assistant" else line for line in tool_turns(steps, session)]


def cached(session, minutes, *, hours=20, read=0, written=50_000, for_an_hour=False, model=SONNET):
    lifetime = "ephemeral_1h_input_tokens" if for_an_hour else "ephemeral_5m_input_tokens"
    usage = {
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "cache_creation": {lifetime: written},
    }
    return assistant(f"{session}-{minutes}", hours - minutes / 60, session=session, usage=usage, model=model)


def test_findings_are_ranked_by_their_waste_and_not_by_severity_or_the_sessions_cost(project, claude, hermes):
    project.configure(telemetry={"smells": {"runaway": {"enabled": False}}})
    for number in range(55):
        hermes.calls(f"cent-{number}", (5000, 1))
    hermes.run("loop", tools=[("patch", 1)] * 100, cost=41)
    failing = [(f"Tool{number}", {}, "Exit code 1", number < 10) for number in range(25)]
    claude(*working("failing", failing, 2), name="failing")
    edits = [("Edit", {"new": number}) for number in range(60)]
    claude(*working("dear", edits + [("Bash", {"command": "make"})] * 6, 3), name="dear")
    first = [(each["session_id"], each["smell"], each["at_stake_usd"]) for each in findings(project)[:3]]
    assert first == [("loop", "loop_trap", 36.9), ("failing", "tool_thrashing", 20), ("dear", "repeated_call", 15)]
    assert [each.session_id for each in project.report().telemetry.findings] == ["loop", "failing", "dear"]
    text = " ".join(project.cli("stats", "smells").out.split())
    assert "$36.90 at stake, of $41" in text
    assert "patch made 100 of 100 tool calls (100%; threshold 80%)" in text
    assert "10 of 25 tool calls failed (40%; threshold 30%)" in text
    assert "Left out: 38 smaller findings and 2 doubtful findings." in text


def test_doubtful_findings_are_counted_and_listed_only_when_all_are_asked_for(project, claude):
    claude(assistant("a", session="partial", tokens=(50_000, 1), stop=None), name="1")
    claude(assistant("b", session="cached", tokens=(3000, 10), usage={"cache_read_input_tokens": 97_000}), name="2")
    claude(*tool_turns([("Read", {"file_path": str(number)}) for number in range(20)], "reading"), name="3")
    claude(assistant("c", session="uncached", tokens=(2000, 10)), name="4")
    reply = project.cli("stats", "smells", "--json").json
    assert (reply["counts"]["context_rotation"], reply["counts"]["loop_trap"], reply["doubtful_count"]) == (3, 1, 3)
    assert [row["session_id"] for row in reply["findings"] + reply["by_session"]] == ["uncached", "uncached"]
    everything = {each["session_id"]: each for each in findings(project, "--limit", 0)}
    assert [(name, each["doubt"]) for name, each in everything.items()] == [
        ("uncached", None),
        ("partial", "the source did not record all of its output"),
        ("cached", "most of its input was cached"),
        ("reading", "most of its calls differed and succeeded"),
    ]
    assert everything["uncached"]["at_stake_usd"] == 0.006
    assert everything["cached"]["advice"].startswith("Caching already works.")


def test_a_long_session_has_at_stake_only_its_large_context_or_its_calls_without_progress(project, claude):
    claude(*(cached("large", minute, read=150_000, written=0) for minute in range(60)), name="1")
    steps = [(("Read", "Grep")[number % 2], {"path": str(number)}) for number in range(150)]
    claude(*working("stalled", steps, 1), name="2")
    claude(*working("editing", [*steps[:75], ("Edit", {}), *steps[75:]], 1), name="3")
    stalled, large = findings(project)
    assert (stalled["session_id"], stalled["at_stake_usd"]) == ("stalled", 50)
    # 60 calls each read 50,010 tokens beyond 100,000, at $0.30 a million.
    assert (large["session_id"], large["at_stake_usd"]) == ("large", pytest.approx(0.90018))
    assert large["detail"] == "it made 60 calls (threshold 50), and its context reached 150k tokens"


def test_advice_on_the_cache_follows_the_cause_of_its_rebuilds(project, claude):
    five = range(5)
    sessions = {
        "pauses": [cached("pauses", 10 * turn) for turn in five],
        "breaks": [cached("breaks", 90 * turn) for turn in five],
        "hourly": [cached("hourly", 10 * turn, for_an_hour=True) for turn in five],
        "switched": [cached("switched", 10 * turn, for_an_hour=turn == 4) for turn in five],
        "models": [cached("models", turn, model=(SONNET, OPUS)[turn % 2]) for turn in five],
        "writer": [
            *(cached("writer", 10 * turn, written=10_000) for turn in five),
            cached("writer", 41, read=10_000, written=80_000),
        ],
    }
    for name, lines in sessions.items():
        claude(*lines, name=name)
    found = {each["session_id"]: each for each in findings(project)}
    assert found["pauses"]["detail"].endswith("4 times (threshold 3): 4 after a pause of under an hour")
    # Four writes of 50,000 tokens become reads, which saves $0.69. The first write costs $0.11 more.
    assert found["pauses"]["advice"].startswith("The 1-hour cache would have saved $0.58 here")
    assert [name for name, each in found.items() if "1-hour" in each["advice"]] == ["pauses"]
    assert found["breaks"]["advice"].startswith("No cache lasts that long.")
    assert found["hourly"]["detail"].endswith("4 after a change early in the context")
    assert found["models"]["advice"].startswith("Each model has its own cache.")
    assert found["writer"]["advice"].startswith("A longer cache would not have paid here.")


def test_a_running_session_is_listed_and_marked_however_long_ago_it_began(project, claude):
    repeats = [
        assistant(f"m{number}", hours, session="loop", tools=[(f"t{number}", "Bash", {"command": "make"})])
        for number, hours in enumerate((30, 0.4, 0.3, 0.2, 0.1))
    ]
    claude(*repeats, name="loop")
    claude(assistant("done", session="done"), name="done")
    reply = project.cli("stats", "smells", "--json").json
    assert [(each["session_id"], each["is_running"]) for each in reply["findings"]] == [("loop", True)]
    assert [reply[key] for key in ("sessions_checked", "sessions_flagged", "running_flagged")] == [1, 0, 1]
    assert "1 of 1 running session has a smell: repeated_call 1" in project.cli("stats", "smells").out
    assert [(each.session_id, each.is_running) for each in project.report().telemetry.findings] == [("loop", True)]
    page = project.cli("agents", "claude_code", "--json").json
    assert {run["id"]: run["status"] for run in page["recent_runs"]} == {"loop": "running", "done": "ok"}
    assert [each["smell"] for each in page["smells"]["findings"]] == ["repeated_call"]


def test_the_worst_scores_are_listed_beside_the_best(project, claude, hermes):
    for tokens_out in range(100, 700, 100):
        hermes.run(str(tokens_out), [(1000, tokens_out)])
    claude(assistant("a", session="partial", tokens=(1000, 1), stop=None))
    reply = project.cli("stats", "efficiency", "--limit", 2, "--json").json
    assert [[row["session_id"] for row in reply[key]] for key in ("sessions", "worst")] == [
        ["600", "500"],
        ["partial", "100"],
    ]
    assert "The worst 2:" in project.cli("stats", "efficiency", "--limit", 2).out


def test_a_sessions_page_says_what_it_leaves_out(project, claude):
    claude(assistant("a", session="partial", tokens=(50_000, 1), stop=None))
    assert "Left out: 1 doubtful finding." in project.cli("session", "partial").out
    assert "Doubtful: the source did not" in " ".join(project.cli("session", "partial", "--limit", 0).out.split())
