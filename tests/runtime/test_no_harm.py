"""It must never hurt the agent."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from metrics_agent_runtime import SEARCH_TOOL, Skill

from tests.runtime.conftest import ANTHROPIC_TOOLS, DESCRIPTIONS, OPENAI_TOOLS, SYSTEM, names, reply, said, used, user

REQUEST = [SYSTEM, user("refactor hunter2.py")]


def is_untouched(turn, messages=REQUEST, tools=OPENAI_TOOLS):
    return turn.messages is messages and turn.tools is tools


def test_a_failure_passes_the_request_through(start):
    runtime, messages = start(classify=lambda _: 1 / 0), [user("zxq")]
    turn = runtime.before_llm_call(messages, OPENAI_TOOLS)
    runtime.after_llm_call(turn, reply(said()))
    assert (is_untouched(turn, messages), turn.explain().startswith("Passed through")) == (True, True)


@pytest.mark.parametrize(
    ("messages", "tools"), [(None, None), ([{"type": "function_call"}], []), (REQUEST, [7]), (iter(REQUEST), None)]
)
def test_what_it_cannot_read_it_leaves(start, messages, tools):
    runtime = start()
    turn = runtime.before_llm_call(messages, tools)
    runtime.after_llm_call(turn, 7)
    assert (is_untouched(turn, messages, tools), runtime.health()["dimensions"]["reliability"]) == (True, 0)


def test_shadow_mode_records_and_changes_nothing(start):
    runtime = start(shadow=True)
    turn = runtime.before_llm_call(REQUEST, OPENAI_TOOLS)
    is_smaller = turn.tokens_after < turn.tokens_before / 2
    runtime.after_llm_call(turn, reply(used("widget_59", "c")[0]))
    assert (
        is_untouched(turn),
        is_smaller,
        runtime.health()["dimensions"]["tools"],
    ) == (True, True, 0)


def test_the_store_holds_no_text(start, tmp_path):
    runtime = start(skills=[Skill("a", "refactor", "c")])
    runtime.after_llm_call(runtime.before_llm_call(REQUEST, OPENAI_TOOLS), reply(said("hunter2")))
    assert runtime.health()["requests"] == 1
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.glob("*.*"))


def test_every_hidden_tool_can_be_reached_whatever_the_words(start):
    runtime, messages = start(max_tools=2), list(REQUEST)
    for number in range(9):
        messages += used(SEARCH_TOOL, f"c{number}", "Unknown tool", "{not json")
        turn = runtime.before_llm_call(messages, OPENAI_TOOLS, "s")
    assert (set(names(turn)), "Unknown tool" in str(turn.messages)) == (set(DESCRIPTIONS), False)


def test_a_providers_tool_a_forced_one_and_a_cache_mark_are_kept(start):
    mark = {"type": "ephemeral"}
    tools = [
        {"type": "memory_20250818", "name": "memory"},
        *ANTHROPIC_TOOLS[:-1],
        ANTHROPIC_TOOLS[-1] | {"cache_control": mark},
    ]
    turn = start().before_llm_call([user("hello")], tools, keep_tools=["send_fax"])
    assert (names(turn), [tool["name"] for tool in turn.tools if "cache_control" in tool]) == (
        ["memory", "read_file", "edit_file", "bash", "send_fax", SEARCH_TOOL],
        [SEARCH_TOOL],
    )


def test_it_stops_changing_tools_where_that_costs_more_than_it_saves(start):
    runtime, messages = start(), [{"role": "system", "content": "Rules. " * 9000}]
    for request in ("refactor a.py", "polish widget 57"):
        messages += [user(request), *used("widget_57", request)] if "57" in request else [user(request), said()]
        turn = runtime.before_llm_call(messages, OPENAI_TOOLS, "s")
    assert turn.tools == OPENAI_TOOLS


def anthropic_use(name, id, output):
    return [
        said([{"type": "tool_use", "id": id, "name": name, "input": {}}]),
        user([{"type": "tool_result", "tool_use_id": id, "content": output}]),
    ]


def ids_of(messages, key, block_key):
    blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
    own = [value for message in messages if (value := message.get(key))]
    return [each[0]["id"] if key == "tool_calls" else each for each in own] + [
        block[block_key] for block in blocks if block_key in block
    ]


@pytest.mark.parametrize(("use", "tools"), [(used, OPENAI_TOOLS), (anthropic_use, ANTHROPIC_TOOLS)])
@pytest.mark.parametrize("seed", range(3))
def test_whatever_the_conversation(start, clock, use, tools, seed):
    dice, runtime = random.Random(seed), start(skills=[Skill("deploy", "deploy", "Steps")])
    messages, was_cut = [SYSTEM] * (use is used), False
    for number in range(50):
        latest = user(
            dice.choice(["hi", "deploy", "fix a.py then open a PR", "卖出股票", [{"type": "image"}], "x " * 30_000])
        )
        messages += [{"role": "system", "content": f"Rule {number}"}] * (use is used and number % 9 == 0) + [latest]
        for step in range(dice.randint(0, 3)):
            messages += use(
                dice.choice([*list(DESCRIPTIONS)[:12], *["read_file"] * 6, SEARCH_TOOL]),
                f"c{number}-{step}",
                "y " * dice.choice([5, 9000]),
            )
        clock.now += dice.choice([1, 1, 400])
        given = copy.deepcopy((messages, tools))
        turn = runtime.before_llm_call(messages, tools, "s")
        assert (turn.failure, (messages, tools)) == (None, given)
        assert [each for each in turn.messages if each["role"] == "system"] == [
            each for each in messages if each["role"] == "system"
        ]
        assert any(each is latest for each in turn.messages)
        assert next(each for each in turn.messages if each["role"] != "system")["role"] == "user"
        assert ids_of(turn.messages, "tool_calls", "id") == ids_of(turn.messages, "tool_call_id", "tool_use_id")
        assert turn.tools == tools or SEARCH_TOOL in names(turn)
        assert sum(each["role"] == "assistant" for each in turn.messages) == sum(
            each["role"] == "assistant" for each in messages
        )
        was_cut |= "[Cleared" in str(turn.messages)
        messages.append(said())
    assert was_cut


def test_threads_and_two_runtimes_share_a_store(start):
    runtimes = [start(), start()]
    runtimes[0].health()
    with ThreadPoolExecutor(4) as pool:
        turns = list(
            pool.map(lambda number: runtimes[number % 2].before_llm_call(REQUEST, OPENAI_TOOLS, str(number)), range(40))
        )
    runtimes[1].close()
    assert ({turn.failure for turn in turns}, runtimes[0].health()["requests"]) == ({None}, 40)


def test_screenshots_do_not_push_out_the_task(start):
    task = user("book a table " + "now " * 900)
    messages = [user("hi"), said(), task]
    for number in range(40):
        messages += [
            *used("browser_open", f"c{number}"),
            user([{"type": "text", "text": "A screenshot"}, {"type": "image_url"}]),
        ]
    turn = start().before_llm_call([*messages, user("<system-reminder>widget</system-reminder>")], OPENAI_TOOLS)
    assert (task in turn.messages, "book_table" in names(turn)) == (True, True)


def test_results_that_the_model_has_not_seen_stay_whole(start):
    pairs = [used("read_file", f"c{number}", "x " * 10_000) for number in range(10)]
    calls = {"role": "assistant", "tool_calls": [call["tool_calls"][0] for call, _ in pairs]}
    messages = [*REQUEST, calls, *(result for _, result in pairs)]
    assert start().before_llm_call(messages).messages == messages


def test_a_reused_call_id_keeps_its_own_result(start):
    search = used(SEARCH_TOOL, "call_0", "Unknown", '{"query": "widget_59"}')
    turn = start().before_llm_call([*REQUEST, *search, *used("read_file", "call_0", "The file")], OPENAI_TOOLS)
    assert (turn.messages[-1]["content"], "widget_59" in names(turn)) == ("The file", True)


def test_tools_are_chosen_anew_for_another_list_and_yes_means_what_came_before(start):
    runtime, messages = start(), [user("send a facsimile"), said("Shall I?"), user("yes")]
    runtime.before_llm_call(messages, None, "s")
    assert "send_fax" in names(runtime.before_llm_call(messages, OPENAI_TOOLS[::-1], "s"))


def test_an_agents_own_find_tools_and_a_generator_are_left_alone(start):
    tools = [{"name": SEARCH_TOOL, "description": "Hammers"}]
    assert is_untouched(start().before_llm_call(REQUEST, tools), tools=tools)
    assert list(start().before_llm_call([user(iter([{"type": "text"}]))]).messages[0]["content"]) == [{"type": "text"}]
