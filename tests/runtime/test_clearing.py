"""Which old results are cleared, and when."""

import json
from itertools import pairwise

import pytest
from metrics_agent_runtime import Prices
from metrics_agent_runtime.tool_calls import use_of

from tests.runtime.conftest import said, user

FILE = "line\n" * 1600  # 2,000 tokens
HOUR_MARK = {"type": "ephemeral", "ttl": "1h"}


def step(id, name="Read", output=FILE, **arguments):
    return [
        said([{"type": "tool_use", "id": id, "name": name, "input": arguments or {"file_path": f"/src/{id}.py"}}]),
        user([{"type": "tool_result", "tool_use_id": id, "content": output}]),
    ]


def reading(count, first=0):
    return [message for number in range(first, first + count) for message in step(f"f{number}")]


def results(turn):
    blocks = [
        block for message in turn.messages if isinstance(message["content"], list) for block in message["content"]
    ]
    return {block["tool_use_id"]: block["content"] for block in blocks if block["type"] == "tool_result"}


def cleared(turn):
    assert turn.failure is None
    return [id for id, content in results(turn).items() if str(content).startswith("[Cleared")]


@pytest.fixture
def after_a_pause(start, clock):
    """Send a history, then send it again after a pause, with the user's next message."""

    def send(history, seconds=400, runtime=None, response=None, **keywords):
        runtime, messages = runtime or start(store=None), [user("fix a.py"), *history]
        first = runtime.before_llm_call(messages, None, "s", **keywords)
        runtime.after_llm_call(first, response or {"usage": {"output_tokens": 1}})
        assert first.messages == messages
        clock.now += seconds
        return runtime.before_llm_call([*messages, said(), user("go on")], None, "s", **keywords)

    return send


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        *((name, {}, True) for name in ("Read", "Grep", "Glob", "LS", "read_file", "search_files", "list_dir")),
        *((f"mcp__tasks__{name}", {}, True) for name in ("get_file_contents", "listIssues", "search_code")),
        *((name, {}, False) for name in ("Task", "Agent", "delegate_task", "AskUserQuestion", "clarify", "Edit")),
        *((name, {}, False) for name in ("TaskOutput", "ToolSearch", "find_tools", "Skill", "skill_view", "widget")),
        *((name, {}, False) for name in ("get_or_create_user", "search_and_replace", "mark_read", "get_next_job")),
        *((name, {}, False) for name in ("empty_list", "clear_search_history", "get_human_approval", "")),
        ("fetch", {"url": "https://example.com", "method": "POST"}, False),
        ("Read", {"file_path": "/src/AGENTS.md"}, False),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, True),
        ("str_replace_editor", {"command": "create", "path": "a.py"}, False),
        ("shell", {"command": ["bash", "-lc", "nl -ba a.py | sed -n '1,80p'"]}, True),
        ("shell", {"command": ["rm", "a.py"]}, False),
        ("exec_command", {"cmd": "rg -n 'a|b > c' src"}, True),
        ("terminal", {"command": "ls", "background": True}, False),
    ],
)
def test_which_calls_can_be_repeated(name, arguments, expected):
    assert use_of(name, json.dumps(arguments)).is_repeatable is expected


def test_a_command_line_is_repeatable_only_if_all_of_it_looks_things_up():
    looks = [
        "cd a && ls 2>/dev/null",
        "git -C a log -3",
        "git diff main..HEAD",
        "gh api repos/a/b | jq .x",
        "gh pr view 3",
    ]
    others = [
        *("", "pytest", "ls; rm a", "ls && make", "ls\nrm a", "cat a > b", "cat a >> b", "ls & rm a", "ls |& tee a"),
        *("cat $(make)", "cat `make`", "cat <(make)", "cat 'a", "ls #\nrm a", "find . -delete", "find . -exec rm {} +"),
        *("sed -i s/a/b/ a", "sed -n 1p -i a", "sed -n 'w b' a", "sort -uo a b", "tail -f a", "cat /dev/urandom"),
        *("git", "git diff", "git push", "git log --output=a", "gh api -X PUT a", "gh api a -f b=c", "gh pr merge 3"),
    ]
    assert [line for line in looks + others if use_of("Bash", json.dumps({"command": line})).is_repeatable] == looks


def test_an_expired_cache_clears_old_reads_and_nothing_else(after_a_pause):
    picture = [{"type": "text", "text": FILE}, {"type": "image"}]
    kept = [*step("agent", "Task"), *step("tests", "Bash", command="make"), *step("small", output="x")]
    history = [*kept, *step("picture", output=picture), *step("grep", "Grep", pattern="x"), *reading(8)]
    turn = after_a_pause([*history, *step("edit", "Edit", "ok", file_path="src/f0.py")])
    # The three files in use are f0, which was just edited, f6 and f7.
    assert (cleared(turn), len(turn.messages)) == (["grep", "f1", "f2", "f3", "f4", "f5"], 31)
    assert results(turn)["grep"] == "[Cleared to save space. Call Grep again with the same arguments to see it.]"


def test_results_that_the_model_has_not_seen_stay_after_a_pause(start, clock):
    runtime, messages = start(), [user("fix a.py")]
    runtime.before_llm_call(messages, None, "s")
    clock.now += 400
    calls, answers = ([block for message in reading(12)[side::2] for block in message["content"]] for side in (0, 1))
    assert cleared(runtime.before_llm_call([*messages, said(calls), user(answers)], None, "s")) == []


def commands(count, first=0):
    return [each for number in range(first, first + count) for each in step(f"c{number}", "Bash", "ok", command="make")]


def test_files_read_together_are_spared_together_until_they_are_idle(after_a_pause):
    calls, answers = ([block for message in reading(6)[side::2] for block in message["content"]] for side in (0, 1))
    assert [len(cleared(after_a_pause([said(calls), user(answers), *commands(count)]))) for count in (7, 8)] == [0, 6]


@pytest.mark.parametrize("shadow", [False, True])
def test_what_was_fetched_again_is_not_cleared_again(start, clock, after_a_pause, shadow):
    runtime, again = start(shadow=shadow), step("again", file_path="/src/f0.py")
    runtime.after_llm_call(after_a_pause(reading(4), runtime=runtime), again[0])
    clock.now += 400
    messages = [user("fix a.py"), *reading(4), said(), user("go on"), *again, *commands(12)]
    assert "4 of 17 results cleared" in runtime.before_llm_call(messages, None, "s").explain()


@pytest.mark.parametrize("tool", ["Edit", "Grep"])
def test_a_read_that_shadow_mode_charged_ends_with_a_compaction(start, after_a_pause, tool):
    runtime, edit = start(shadow=True), step("edit", tool, "ok", file_path="/src/f0.py")
    runtime.after_llm_call(after_a_pause(reading(4), runtime=runtime), edit[0])
    histories = ([user("fix a.py"), *reading(4), said(), user("go on"), *edit], [user("fix a.py"), *commands(1)])
    turns = [runtime.before_llm_call(messages, None, "s") for messages in histories]
    # While the charged read lasts, the trimmed prompt has the file and its placeholder too.
    assert [turn.tokens_after - turn.tokens_before for turn in turns] == [19, 0]


def usage(**counts):
    return {"model": "claude-opus-4-6", "usage": {"input_tokens": 0, "cache_read_input_tokens": 0} | counts}


def written(lifetime):
    lifetimes = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0}
    return usage(
        cache_creation_input_tokens=20_000, cache_creation=lifetimes | {f"ephemeral_{lifetime}_input_tokens": 20_000}
    )


@pytest.mark.parametrize(
    ("evidence", "sure_after"),
    [("none", 360), ("5m usage", 360), ("1h usage", 4320), ("1h mark", 4320), ("prices", 720), ("openai", 4320)],
)
def test_it_waits_until_the_cache_has_surely_expired(start, after_a_pause, evidence, sure_after):
    history = reading(8)
    if evidence == "1h mark":
        history[-1]["content"][0]["cache_control"] = HOUR_MARK
    responses = {
        "5m usage": written("5m"),
        "1h usage": written("1h"),
        "openai": {"model": "gpt-5", "usage": {"prompt_tokens": 20_000, "prompt_tokens_details": {"cached_tokens": 0}}},
    }
    prices = Prices(cache_seconds=600) if evidence == "prices" else Prices()
    turns = [
        after_a_pause(history, seconds, start(store=None, prices=prices), responses.get(evidence))
        for seconds in (sure_after - 1, sure_after + 1)
    ]
    assert list(map(cleared, turns)) == [[], ["f0", "f1", "f2", "f3", "f4"]]


@pytest.mark.parametrize(("model", "count"), [("claude-opus-4-6", 5), ("gpt-5", 0)])
def test_no_writes_mean_no_cache_only_where_it_must_be_asked_for(after_a_pause, model, count):
    response = usage(input_tokens=20_000, cache_creation_input_tokens=0) | {"model": model}
    assert len(cleared(after_a_pause(reading(8), seconds=1, response=response))) == count


def test_a_warm_cache_is_given_up_only_out_of_savings(start, clock):
    def converse(pause):
        runtime, messages, turns = start(), [user("fix a.py")], []
        for number in range(60):
            messages = [*messages, *reading(1, number)]
            clock.now += pause if number == 20 else 1
            turns.append(runtime.before_llm_call(messages, None, "s"))
        return turns

    assert not any(map(cleared, converse(pause=1)))
    turns = converse(pause=400)
    cuts = [after for before, after in pairwise(turns) if after.messages[: len(before.messages)] != before.messages]
    assert ["out of earlier savings" in cut.explain() for cut in cuts] == [False] + [True] * (len(cuts) - 1)
    assert len(cuts) > 1
    saved = [sum(turn.usd_before - turn.usd_after for turn in turns[:count]) for count in range(1, 61)]
    assert min(saved) >= 0 < saved[-1]


def test_an_agent_that_rewrites_its_last_message_does_not_look_cold(start):
    runtime = start()
    for count in range(1, 20):
        assert cleared(runtime.before_llm_call([user("fix"), *reading(count), user(f"Time: {count}")], None, "s")) == []


def test_a_bound_history_gets_no_new_cut_and_says_why(start, after_a_pause):
    thinking = said([{"type": "thinking", "thinking": "", "signature": "abc"}])
    history = [*reading(8), thinking, user("yes")]
    bound, unknown, free = (
        after_a_pause(history, model=model) for model in ("claude-fable-5-1", None, "claude-opus-4-6")
    )
    assert (cleared(bound), cleared(unknown), len(cleared(free))) == ([], [], 5)
    assert "binds its thinking" in bound.explain()
    assert len(cleared(after_a_pause(history, response=written("5m")))) == 5


def test_a_cut_keeps_marks_and_reminders(after_a_pause):
    reminder = "<system-reminder>The user adds: keep the old name</system-reminder>"
    history = [
        *step("old", output=[{"type": "text", "text": FILE + reminder, "cache_control": HOUR_MARK}]),
        *reading(5),
    ]
    (block,) = after_a_pause(history).messages[2]["content"]
    assert (block["content"].splitlines()[1:], block["cache_control"]) == ([reminder], HOUR_MARK)


def test_a_rewind_and_a_reused_id_get_the_whole_result(start, after_a_pause):
    runtime = start()
    assert cleared(after_a_pause(reading(4), runtime=runtime)) == ["f0"]
    rewound = [user("fix a.py"), *reading(1)]
    assert runtime.before_llm_call(rewound, None, "s").messages == rewound
    again = [user("fix a.py"), *reading(4), said(), user("go on"), *reading(1), said(), user("and?")]
    assert runtime.before_llm_call(again, None, "s").messages[-4:] == again[-4:]


def test_a_stub_never_points_at_a_cleared_result(start, after_a_pause):
    stub = step("again", output="File unchanged since last read.", file_path="/src/f0.py")
    assert cleared(after_a_pause([*reading(1), *stub, *reading(4, first=1)])) == ["f1"]
    runtime = start()
    after_a_pause(reading(4), runtime=runtime)
    messages = [user("fix a.py"), *reading(4), said(), user("go on"), *stub]
    for more in ([], [said(), user("thanks")]):
        turn = runtime.before_llm_call(messages + more, None, "s")
        assert (cleared(turn), results(turn)["again"]) == (["f0"], FILE)


def test_a_message_that_the_agent_edits_in_place_is_read_again(start):
    runtime, messages = start(), [user("fix a.py"), *reading(1)]
    before = runtime.before_llm_call(messages, None, "s").tokens_before
    messages[2]["content"][0]["content"] = ""
    assert before - runtime.before_llm_call(messages, None, "s").tokens_before == 2000
