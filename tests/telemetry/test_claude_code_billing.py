"""What Claude Code is billed for outside a response's own counts, and responses that share an id."""

from datetime import datetime

import pytest

from tests.support.gaps import format_gaps
from tests.support.project import ago, lines
from tests.support.telemetry import SONNET, assistant, result, user

OPUS, HAIKU = "claude-opus-4-8", "claude-haiku-4-5"  # USD per million: 5 in and 25 out; 1 and 5


def cost_state(session="s1", began=6, minutes=1, **models):
    """Each model is (input, output, dollars) or (input, output, dollars, searches)."""
    keys = ("inputTokens", "outputTokens", "costUSD", "webSearchRequests")
    names = {"sonnet": f"{SONNET}[1m]", "haiku": HAIKU}
    return {
        "type": "cost-state",
        "sessionId": session,
        "totalDuration": minutes * 60_000,
        "startTime": int(datetime.fromisoformat(ago(began)).timestamp() * 1000),
        "modelUsage": {names[name]: dict(zip(keys, used, strict=False)) for name, used in models.items()},
    }


def search(found):
    call = assistant("m", tokens=(1000, 100), model=OPUS, tools=[("t", "WebSearch", {"query": "tides"})])
    return call, result("t", toolUseResult=found)


def relayed(hours, tokens, session="s1", **options):
    return assistant("relay", hours, tokens=tokens, session=session, requestId=None, **options)


@pytest.mark.parametrize(("geo", "dollars"), [("us", 0.825), ("global", 0.75), ("not_available", 0.75), ("", 0.75)])
def test_inference_that_is_kept_in_the_us_costs_a_tenth_more(project, claude, geo, dollars):
    claude(assistant("m", tokens=(100_000, 10_000), model=OPUS, usage={"inference_geo": geo}, version="2.1.220"))
    assert project.totals("cost_usd") == (pytest.approx(dollars),)
    assert project.rows("SELECT agent_version FROM sessions") == [("2.1.220",)]


@pytest.mark.parametrize(
    ("found", "searches"),
    [
        ({"searchCount": 4, "results": []}, 4),
        ({"results": [{"tool_use_id": "a"}, "text", {"tool_use_id": "b"}]}, 2),
        ("Error: refused", 0),
    ],
)
def test_a_search_costs_a_cent_once_and_is_no_call(project, claude, found, searches):
    call, answer = search(found)
    claude(call)
    project.totals()
    claude(call, answer)
    claude(call | {"sessionId": "s2"}, answer | {"sessionId": "s2"}, name="s2")
    assert project.totals("calls", "cost_usd") == (1, pytest.approx(0.0075 + searches / 100))


def test_each_of_many_parallel_searches_has_its_fee(project, claude):
    searches = [(f"t{n}", "WebSearch", {"query": str(n)}) for n in range(30)]
    claude(assistant("m", tools=searches), *(result(id, toolUseResult={"searchCount": 1}) for id, _, _ in searches))
    project.collect()
    assert project.rows("SELECT sum(web_searches) FROM model_calls") == [(30,)]


def test_a_total_adds_the_searchs_own_call_but_not_its_fee_again(project, claude):
    call, answer = search({"searchCount": 4})
    call["message"]["model"] = SONNET
    claude(call, answer, cost_state(sonnet=(1000, 100, 0.0045), haiku=(2000, 200, 0.043, 4)))
    assert project.totals("calls", "input_tokens", "cost_usd") == (2, 3000, pytest.approx(0.0475))
    assert (project.rows("SELECT sum(web_searches) FROM model_calls"), format_gaps(project)) == ([(4,)], [])


def test_forks_count_only_what_they_added_to_their_parents_total(project, claude):
    def fork(name, hours, tokens):
        own = assistant(name, hours, session=name, tokens=(10, 100))
        total = cost_state(name, minutes=2, sonnet=(20, 200, 0.00306), haiku=(tokens, 0, tokens / 1e6))
        claude(assistant("m", session=name), own, total, name=name)

    fork("first", 4, 1100)
    fork("second", 3, 1500)
    later = assistant("later", 2), cost_state(minutes=2, sonnet=(20, 200, 0.00306), haiku=(1020, 0, 0.00102))
    claude(assistant("m"), cost_state(sonnet=(10, 100, 0.00153), haiku=(1000, 0, 0.001)), *later)
    assert (project.totals("input_tokens", "output_tokens"), format_gaps(project)) == ((1660, 400), [])


def test_a_continued_session_does_not_repeat_the_total_that_it_took_over(project, claude):
    link = {"type": "continued-in", "sessionId": "s1", "timestamp": ago(5), "continuedInSessionId": "s2"}
    claude(assistant("m"), link, cost_state(sonnet=(510, 100, 0.00303)))
    own = assistant("own", 3, session="s2")
    claude(assistant("m", session="s2"), own, cost_state("s2", began=4, sonnet=(527, 200, 0.004581)), name="s2")
    assert project.totals("input_tokens", "output_tokens") == (527, 200)


def test_a_fork_whose_parent_is_gone_books_nothing_that_it_inherited(project, claude):
    opening = {"type": "queue-operation", "sessionId": "s1", "timestamp": ago(4)}
    claude(opening, assistant("copied"), assistant("own", 3), cost_state(sonnet=(9000, 900, 0.0405)))
    assert (project.totals(), format_gaps(project)) == ((2, 20, 200), [])


def test_a_line_that_was_written_out_of_turn_does_not_make_a_fork(project, claude):
    early = {"type": "call-started", "sessionId": "s1", "timestamp": ago(4.99)}
    claude(early, assistant("m"), cost_state(sonnet=(510, 100, 0.00303)))
    assert project.totals("input_tokens") == (510,)


def test_a_total_that_restarts_adds_to_the_one_before(project, claude):
    first = assistant("a"), cost_state(sonnet=(510, 100, 0.00303))
    claude(*first, assistant("b", 3), cost_state(began=4, sonnet=(30, 100, 0.00159)))
    assert project.totals("input_tokens", "output_tokens") == (540, 200)


def test_a_subagent_that_outlasts_the_main_file_is_not_booked_again(project, claude):
    claude(assistant("m"), cost_state(minutes=180, sonnet=(20, 200, 0.00306)))
    claude(assistant("late", 4, agentId="a", isSidechain=True), name="s1/subagents/agent-a")
    assert project.totals() == (2, 20, 200)


def test_side_calls_that_overlap_each_keep_their_model(project, claude):
    def line(id, parent, **attachment):
        envelope = {"type": "attachment", "sessionId": "s1", "agentId": "model-calls", "timestamp": ago(4)}
        return envelope | {"uuid": id, "parentUuid": parent, "attachment": {"type": "model_call"} | attachment}

    def came(request, tokens):
        return {"requestId": request, "usage": {"input_tokens": tokens, "output_tokens": 1}}

    records = [
        line("a", None, sent={"model": OPUS}),
        line("b", None, sent={"model": HAIKU}),
        user("x", uuid="c", parentUuid="a"),
    ]
    name = "claude/projects/shop/s1/subagents/model-calls/calls.jsonl.record"
    project.write(name, lines(records))
    project.totals()
    project.write(name, lines([*records, line("d", "c", came=came("1", 700)), line("e", "b", came=came("2", 30))]))
    project.totals()
    assert project.rows("SELECT session_id, model, input_tokens FROM model_calls ORDER BY 3") == [
        ("s1", HAIKU, 30),
        ("s1", OPUS, 700),
    ]


@pytest.mark.parametrize(("output", "expected"), [(30, (3, 70_545, 137)), (0, (2, 70_010, 107))])
def test_compaction_counts_and_a_declined_attempt_only_with_output(project, claude, output, expected):
    steps = [
        {"type": "compaction", "input_tokens": 70_000, "output_tokens": 7},
        {"type": "message", "model": OPUS, "input_tokens": 535, "output_tokens": output},
        {"type": "message", "model": SONNET, "input_tokens": 4, "output_tokens": 40},
        {"type": "fallback_message", "model": SONNET, "input_tokens": 6, "output_tokens": 60},
    ]
    claude(*[assistant("m", model=OPUS, usage={"iterations": steps})] * 2)
    assert project.totals() == expected
    assert project.rows("SELECT model FROM model_calls WHERE call_id = 'm'") == [(SONNET,)]


def test_iterations_under_another_name_of_the_model_are_the_response_itself(project, claude):
    steps = [{"type": "message", "model": f"{SONNET}-20260217", "input_tokens": 5, "output_tokens": 50}] * 2
    claude(assistant("m", usage={"iterations": steps}))
    assert project.totals() == (1, 10, 100)


def test_responses_that_share_an_id_are_distinct_calls(project, claude):
    claude(relayed(5, (1000, 100)), relayed(4.9, (2000, 200)))
    claude(relayed(4, (3000, 300), "s2"), relayed(3.9, (4000, 400), "s2"), name="s2")
    claude(relayed(5, (1000, 100), "fork"), relayed(4.9, (2000, 200), "fork"), name="fork")
    assert project.totals() == (4, 10_000, 1000)
    claude(relayed(2, (7, 7), "s3"), user("again", 2, "s3"), relayed(1, (7, 7), "s3"), name="s3")
    assert project.totals() == (6, 10_014, 1014)


def test_one_response_without_a_request_id_counts_once_across_collections(project, claude):
    first = relayed(5, (0, 1), stop=None, tools=[("t", "Read", {})]), result("t")
    claude(*first)
    project.totals()
    claude(*first, relayed(4.99, (1000, 100), stop="tool_use", tools=[("u", "Read", {})]))
    assert project.totals() == (1, 1000, 100)


def test_usage_in_an_unknown_shape_is_named_and_is_no_free_call(project, claude):
    renamed = assistant("renamed")
    renamed["message"]["usage"] = {"prompt_tokens": 700, "completion_tokens": 70}
    claude(
        assistant("m", usage={"iterations": [{"type": "review", "input_tokens": 50, "output_tokens": 5}]}),
        renamed,
        {"type": "side-request", "sessionId": "s1", "usage": {"input_tokens": 9000, "output_tokens": 900}},
        {"type": "system", "timestamp": ago(5), "compactMetadata": {"preTokens": 5000}},
        result("t", toolUseResult={"usage": {"input_tokens": 5}}),
    )
    assert project.totals() == (1, 10, 100)
    assert [(shape, tokens) for _, shape, tokens in format_gaps(project)] == [
        ("side-request: usage", 9900),
        ("assistant: message.usage", 770),
        ("assistant: message.usage.iterations", 55),
    ]
