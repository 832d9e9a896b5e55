import json

import pytest
import zstandard

from collectors.agent_logs.codex import RolloutParser
from tests.support.project import ago, lines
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


def record(response, counts, hours=5, **fields):
    usage = dict(zip(("input_tokens", "cached_input_tokens", "output_tokens"), counts, strict=True))
    return {
        "timestamp": ago(hours),
        "type": "token_usage_record",
        "payload": {"response_id": response, "usage": usage} | fields,
    }


def parse(*records, hours=5, **meta):
    parser = RolloutParser("rollout-a.jsonl", None)
    for each in (codex_line("session_meta", hours, **{"id": "a", "cwd": "/code"} | meta), *records):
        parser.feed(json.dumps(each).encode())
    return parser.take()[0]


def prompts(rows):
    return [(call.input_tokens + call.cache_read_tokens, call.is_approximate) for call in rows.model_calls]


def test_a_record_and_its_event_are_one_call_wherever_a_collection_falls(project, codex):
    records = [
        turn(),
        *(record("r1", (1000, 0, 50)), token_count((1000, 0, 50), (1000, 0, 50))),
        *(record("compaction", (4000, 0, 70)), token_count((1000, 0, 50), (0, 0, 0))),
        *(token_count((1200, 0, 60), (200, 0, 10)), record("r2", (200, 0, 10))),
        record("killed", (30, 0, 1)),
    ]
    for end in (2, 4, 6, 8):
        path = codex("a", *records[:end])
        project.collect()
    project.write("codex/archived_sessions/rollout-a.jsonl", path.read_bytes())
    assert project.totals() == (4, 5230, 131)
    assert project.rows("SELECT request_id FROM model_calls ORDER BY 1") == [
        ("compaction",),
        ("killed",),
        ("r1",),
        ("r2",),
    ]


ABORTED = codex_line("turn_aborted", reason="interrupted")
FIRST, THIRD = token_count((1000, 0, 50), (1000, 0, 50)), token_count((1700, 0, 90), (500, 0, 10))


@pytest.mark.parametrize(
    ("records", "meta", "expected"),
    [
        ([FIRST, ABORTED, THIRD], {}, [(1000, False), (500, False), (200, True)]),
        ([FIRST, token_count((1200, 0, 80), (0, 0, 0))], {}, [(1000, False), (200, True)]),
        ([ABORTED, THIRD], {}, [(500, False), (1200, True)]),
        ([FIRST, record("r", (200, 0, 30)), ABORTED, THIRD], {}, [(1000, False), (200, False), (500, False)]),
        ([ABORTED, THIRD], {"forked_from_id": "parent"}, [(500, False)]),
        ([ABORTED, THIRD], {"history_base": {"thread_id": "a"}}, [(500, False)]),
        ([THIRD], {}, [(500, False)]),
        # Two processes that resumed the same thread.
        ([THIRD, FIRST, token_count((1800, 0, 95), (100, 0, 5))], {}, [(500, False), (1000, False), (100, False)]),
    ],
)
def test_a_call_that_is_only_in_the_total_counts_but_an_inherited_total_does_not(records, meta, expected):
    rows = parse(turn(), *records, hours=6, **meta)
    assert prompts(rows) == expected
    assert rows.own_totals[0].tokens == sum(call.input_tokens + call.output_tokens for call in rows.model_calls)


def test_what_a_parent_spent_after_the_replayed_total_is_not_the_forks():
    assert prompts(parse(FIRST, token_count((1700, 0, 90), (500, 0, 10), 4), forked_from_id="parent")) == [(500, False)]


def test_a_subagents_own_lines_are_known_by_their_ordinal():
    copied, own = [record("r1", (1000, 0, 50)), FIRST], [token_count((1500, 0, 60), (500, 0, 10))]
    records = [each | {"ordinal": number} for number, each in enumerate([*copied, *own], 1)]
    assert prompts(parse(*records, forked_from_id="parent", subagent_history_start_ordinal=3)) == [(500, False)]


def test_each_call_has_the_tier_and_provider_of_its_settings():
    records = []
    for number, settings in enumerate(
        [{"service_tier": "fast"}, {"service_tier": "flex"}, {"model_provider_id": "ollama"}], 1
    ):
        records += [
            codex_line("thread_settings_applied", thread_settings=settings),
            token_count((number, 0, 0), (1, 0, 0)),
        ]
    calls = parse(*records, model_provider="openai").model_calls
    assert [(call.service_tier, call.provider) for call in calls] == [
        ("priority", "openai"),
        ("flex", "openai"),
        (None, "ollama"),
    ]


def test_only_a_search_has_a_fee():
    searches = [codex_line("web_search_call", action={"type": kind}) for kind in ("search", "open_page", "search")]
    assert [call.web_searches for call in parse(*searches, FIRST, THIRD).model_calls] == [2, 0, 0]


@pytest.mark.parametrize(
    ("cwd", "expected"),
    [
        ("file:///code/my%20shop", "/code/my shop"),
        ("shop", "/code/shop"),
        ("file:///tmp", "/code"),
        ("../x", "/x"),
        ("/", "/code"),
    ],
)
def test_a_call_follows_its_command_into_another_folder(cwd, expected):
    command = codex_line("item_completed", item={"type": "CommandExecution", "id": "x", "command": ["ls"], "cwd": cwd})
    assert [call.cwd for call in parse(record("r", (1000, 0, 50)), command, FIRST).model_calls] == [expected]


def test_a_session_has_its_parent_version_and_error():
    failure = codex_line("task_complete", error={"message": "Bad request"})
    (session,) = parse(
        FIRST, failure, parent_thread_id="p", source={"subagent": "review"}, cli_version="0.177.3"
    ).sessions
    assert (session.parent_session_id, session.agent_version, session.status) == ("p", "0.177.3", "error")
    assert (
        parse(failure, codex_line("task_started"), codex_line("task_complete", error=None)).sessions[0].status == "ok"
    )


def test_usage_in_an_unknown_shape_is_counted_but_a_copy_of_known_usage_is_not():
    counts = {"prompt_tokens": 90, "completion_tokens": 10}
    rows = parse(
        codex_line("token_count", info={"last_token_usage": counts}),
        codex_line("billing", spent=counts),
        codex_line("message", usage=counts),
        {"timestamp": ago(5), "type": "token_usage_record", "payload": {"usage": counts}},
        {"timestamp": ago(5), "type": "compacted", "payload": {"latest_token_usage_record": {"usage": counts}}},
        codex_line("function_call_output", call_id="1", output={"usage": counts}),
    )
    assert [(row.shape, row.tokens) for row in rows.unknown_usage] == [
        ("token_count: payload.info.last_token_usage", 100),
        ("billing: payload.spent", 100),
        ("message: payload.usage", 100),
        ("token_usage_record: payload.usage", 100),
    ]


def test_the_own_total_shows_a_call_that_we_did_not_see():
    first = record("r1", (1000, 0, 50), thread_token_usage={"total_tokens": 9050})
    rows = parse(
        first, record("r3", (500, 0, 10), thread_token_usage={"total_tokens": 9860}), hours=6, forked_from_id="p"
    )
    assert (prompts(rows), rows.own_totals[0].tokens) == ([(1000, False), (500, False)], 1050 + 300 + 510)
