import pytest
import zstandard

from tests.support.project import lines
from tests.support.telemetry import codex_line, token_count

TURN = "019c8a4d-f931-7323-8939-64390c636ca9"


@pytest.fixture
def codex(project):
    project.list_source("codex", "codex")

    def write(name, *records, hours=5, folder="sessions/2026/01/07", **meta):
        start = codex_line(
            "session_meta", hours, id=name, cwd="/code", git={"branch": "main"}, model_provider="openai", **meta
        )
        return project.write(f"codex/{folder}/rollout-{name}.jsonl", lines([start, *records]))

    return write


def turn(hours=5, id=TURN):
    return codex_line("turn_context", hours, turn_id=id, model="gpt-5.3-codex")


def test_usage_counts_only_when_the_total_has_changed_and_input_excludes_the_cache(project, codex):
    first, second = token_count((1000, 400, 50), (1000, 400, 50)), token_count((3000, 1400, 80), (2000, 1000, 30))
    codex("a", turn(), codex_line("token_count", info=None), first, first)
    project.totals()
    codex("a", turn(), codex_line("token_count", info=None), first, first, turn(id="next"), first, second, second)
    assert project.totals("calls", "input_tokens", "cache_read_tokens", "output_tokens") == (2, 1600, 1400, 80)


@pytest.mark.parametrize(("replay_hours", "turn_id"), [((5, 5), None), ((4.9, 4.8), TURN), ((4.9, 4.8), "1")])
def test_a_fork_does_not_repeat_its_parents_usage(project, codex, replay_hours, turn_id):
    def history(hours):
        return [turn(hours[0], turn_id), token_count((1000, 0, 50), (1000, 0, 50), hours[1])]

    codex(
        "fork",
        *history(replay_hours),
        turn(4, "own"),
        token_count((1500, 0, 60), (500, 0, 10), 4),
        forked_from_id="parent",
    )
    project.totals()
    codex("parent", *history((48, 48)), hours=48)
    assert [(day["date"], day["input_tokens"]) for day in project.stats("usage")["days"]] == [
        ("2026-01-05", 1000),
        ("2026-01-07", 500),
    ]


def test_equal_numbers_in_two_sessions_are_two_calls(project, codex):
    for name in "ab":
        codex(name, turn(id="1"), token_count((1000, 0, 50), (1000, 0, 50)))
    assert project.totals("calls") == (2,)


def test_an_archived_and_compressed_file_is_the_same_session(project, codex):
    path = codex("a", turn(), token_count((1000, 0, 50), (1000, 0, 50)))
    project.totals()
    more = path.read_bytes() + lines([token_count((1100, 0, 60), (100, 0, 10))]).encode()
    project.write("codex/archived_sessions/rollout-a.jsonl.zst", zstandard.compress(more))
    path.unlink()
    assert (project.totals(), list(project.sessions())) == ((2, 1100, 60), ["a"])


def test_tool_outcomes_claims_and_status(project, codex):
    def call(id, command):
        return codex_line("function_call", name="exec_command", call_id=id, arguments=f'{{"cmd": "{command}"}}')

    codex(
        "a",
        turn(),
        *(
            call("1", "bd update s-1 --claim"),
            codex_line("function_call_output", call_id="1", output="Process exited with code 0"),
        ),
        *(
            call("2", "make"),
            codex_line("function_call_output", call_id="2", output="Process running with session ID 4"),
        ),
        codex_line("exec_command_end", call_id="2", exit_code=2),
        *(
            call("3", "ls"),
            codex_line("function_call_output", call_id="3", output='{"output": "", "metadata": {"exit_code": 1}}'),
        ),
        codex_line("turn_aborted", reason="interrupted"),
    )
    assert (project.sessions()["a"]["status"], project.sessions()["a"]["cost_usd"]) == ("interrupted", None)
    assert project.rows("SELECT outcome FROM tool_calls ORDER BY tool_call_id") == [("ok",), ("failed",), ("failed",)]
    assert project.rows("SELECT task_id, succeeded FROM session_events WHERE kind = 'claim'") == [("s-1", True)]
