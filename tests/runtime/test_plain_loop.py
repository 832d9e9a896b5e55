"""A program that knows only `before_llm_call` and `after_llm_call`, through retries, rewinds and a broken disk."""

import json

import pytest
from metrics_agent_runtime import Memory, Skill, record

from tests.runtime.conftest import ANTHROPIC_TOOLS, OPENAI_TOOLS, names, reply, said, used, user
from tests.runtime.providers import Model

BINDS = "claude-fable-5-1"
NOTES = {
    "memories": [Memory("The shop sells soap.", "core")],
    "skills": [Skill("deploy", "Deploy the shop", "Run make ship."), Skill("tax", "File the taxes", "Use form 7.")],
}
ANSWER = reply(said()) | {"usage": {"prompt_tokens": 1500, "completion_tokens": 9}}


def sent_of(messages):
    return [word for word in ("soap", "make ship", "form 7") if word in json.dumps(messages)]


@pytest.mark.parametrize("named", [BINDS, None])
def test_a_model_that_binds_gets_memories_and_skills_through_restarts_and_rewinds(start, named):
    model = Model(thinks=True)  # it refuses a request whose earlier messages have changed

    def ask(history, words):
        messages = [*history, user(words)]
        turn = start(**NOTES).before_llm_call(messages, session_id="s", model=named)
        content = model.reply("anthropic", {"model": BINDS, "messages": turn.messages})["content"]
        return [*messages, said(content)], sent_of(turn.messages)

    opening, first = ask([], "Good morning")
    deploying, second = ask(opening, "Deploy the shop")
    _, rewound = ask(opening, "File the taxes")
    _, resumed = ask(deploying, "Thanks")
    assert [first, second, rewound, resumed] == [["soap"], ["soap", "make ship"], ["soap", "form 7"], second]


def test_no_note_is_put_before_thinking_that_is_already_bound(start):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    call = {"type": "tool_use", "id": "a", "name": "bash", "input": {}}
    messages = [user("Deploy the shop"), said([thinking, call]), user([{"type": "tool_result", "tool_use_id": "a"}])]
    turn = start(**NOTES).before_llm_call(messages, session_id="s", model=BINDS)
    assert (turn.failure, turn.messages) == (None, messages)


@pytest.mark.parametrize(("options", "session_id"), [({"store": None}, "s"), ({}, None)])
def test_memories_that_cannot_be_sent_are_warned_of_once(start, caplog, options, session_id):
    runtime = start(**NOTES, **options)
    turns = [runtime.before_llm_call([user("Deploy the shop")], None, session_id, model=BINDS) for _ in range(2)]
    assert ([sent_of(turn.messages) for turn in turns], caplog.text.count("not adding memories")) == ([[], []], 1)


def test_folders_that_cannot_be_written_stop_only_the_changes_that_a_restart_must_repeat(start, tmp_path, caplog):
    for name in ("runtime-tools", "runtime-edits"):
        (tmp_path / name).touch()
    (tmp_path / "injection_log.csv").mkdir()
    runtime, messages = start(**NOTES), [user("Deploy the shop")]
    free, bound = (
        runtime.before_llm_call(messages, ANTHROPIC_TOOLS, model, model=model) for model in ("claude-opus-4-6", BINDS)
    )
    assert (sent_of(free.messages), len(names(free)) < len(ANTHROPIC_TOOLS)) == (["soap", "make ship"], True)
    assert (bound.failure, bound.messages, bound.tools) == (None, messages, ANTHROPIC_TOOLS)
    assert caplog.text.count("cannot write") == 3


@pytest.mark.parametrize("answered", [[2], [2, 0], [0, 1, 2]])
def test_of_the_same_request_sent_three_times_only_those_answered_count(start, answered):
    runtime = start(max_tools=4)
    turns = [runtime.before_llm_call([user("fix a.py")], OPENAI_TOOLS, "s") for _ in range(3)]
    for number in answered:
        runtime.after_llm_call(turns[number], ANSWER)
    counted = {row["id"] for row in runtime._store.latest(9) if row["usd_before"] is not None}
    assert counted == {turns[number].id for number in answered}
    saved = sum(turns[number].usd_before - turns[number].usd_after for number in answered)
    assert runtime._trimmer._conversations.get("s").ledger.saved_usd == pytest.approx(saved)


def test_tries_that_never_reached_the_provider_leave_the_record_as_it_was(start, clock):
    def recorded(tries):
        runtime, messages, cached, costs = start(store=None), [user("fix a.py")], [], []
        for number in range(24):
            clock.now += 5
            *_, turn = [runtime.before_llm_call(messages, OPENAI_TOOLS[:1], "s") for _ in range(tries)]
            sizes = [len(json.dumps(message)) // 4 for message in turn.messages]
            same = next((place for place, old in enumerate(cached) if old != turn.messages[place]), len(cached))
            usage = {"prompt_tokens": sum(sizes), "prompt_tokens_details": {"cached_tokens": sum(sizes[:same])}}
            step = used("read_file", f"c{number}", "a line " * 1500, json.dumps({"path": f"{number}.py"}))
            runtime.after_llm_call(turn, reply(step[0]) | {"usage": usage})
            messages, cached = messages + step, turn.messages
            clock.now += 5000 * (number == 11)  # the cache expires, so a cut is made
            costs.append(turn.usd_before)
        assert "[Cleared" in json.dumps(cached)
        return sum(costs)

    assert recorded(tries=2) == pytest.approx(recorded(tries=1), rel=0.03)


def test_saving_a_tenth_scores_in_full():
    row = dict.fromkeys(("tool_accuracy", "failure", "kept_prefix", "method")) | {"added_ms": 1, "usd_before": 100}
    scores = [record.health([row | {"usd_after": usd}])["dimensions"]["savings"] for usd in (102, 95, 90, 50)]
    assert scores == [0, 50, 100, 100]
