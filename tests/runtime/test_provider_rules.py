"""What each request allows, and that the runtime keeps to it and says why."""

import json
import sqlite3
from contextlib import closing

import pytest
from metrics_agent_runtime import Memory, Skill
from metrics_agent_runtime.provider_rules import BOUND, rules_for

from tests.runtime.conftest import ANTHROPIC_TOOLS, OPENAI_TOOLS, said, user
from tests.runtime.providers import Model, Use

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
SIGNED = [user("hi"), said([THINKING, {"type": "text", "text": "Hello."}]), user("fix a.py")]
RESPONSES_TOOLS = [{"type": "function", **tool["function"]} for tool in OPENAI_TOOLS]
MEMORY = Memory("The shop sells soap.", "core")


def test_which_models_bind_and_defer():
    for name, binds, defers in [
        ("claude-3-7-sonnet-20250219", False, False),
        ("claude-sonnet-4-20250514", False, False),
        ("claude-opus-4-1@20250805", False, False),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", False, True),
        ("anthropic/claude-opus-4.6", False, True),
        ("claude-4.5-sonnet", False, True),
        ("claude-opus-5", False, True),
        ("claude-opus-5[1m]", False, True),
        ("claude-fable-5-1", True, True),
        ("claude-haiku-6", True, True),
        ("claude-mythos-preview", True, False),
        ("house-model", True, False),
        (None, True, True),
    ]:
        rules = rules_for(SIGNED, ANTHROPIC_TOOLS, name)
        assert (rules.is_bound, not rules.why_not_defer) == (binds, defers), name
    deferring = [
        name
        for name in ("gpt-4o", "gpt-5", "gpt-5.4-mini", "gpt-6-sol", "gpt-35-turbo", "o3", None)
        if not rules_for([], RESPONSES_TOOLS, name).why_not_defer
    ]
    assert (deferring, bool(rules_for([], OPENAI_TOOLS, "gpt-6-sol").why_not_defer)) == (
        ["gpt-5.4-mini", "gpt-6-sol"],
        True,
    )


def test_thinking_binds_in_each_of_its_forms():
    forms = [
        said([{"type": "redacted_thinking", "data": "d"}]),
        said() | {"thinking_blocks": [THINKING]},
        said([THINKING | {"signature": ""}]),
    ]
    assert [rules_for([user("hi"), form], None).is_bound for form in forms] == [True, True, False]


def test_only_the_providers_own_clearing_of_results_stops_ours():
    settings = [
        {"edits": [{"type": "clear_thinking_20251015"}]},
        {"edits": [{"type": "clear_tool_uses_20250919"}]},
        [{"type": "compaction"}],
    ]
    reasons = [rules_for([], None, request={"context_management": each}).why_keep_history for each in settings]
    assert reasons == [None, *["the provider clears the history itself"] * 2]


@pytest.mark.parametrize("shadow", [False, True])
def test_a_forbidden_change_is_not_made_and_the_reason_is_recorded(start, tmp_path, shadow):
    runtime = start(memories=[MEMORY], shadow=shadow)
    output = {"type": "function_call_output", "call_id": "a", "output": "ok"}
    requests = {
        BOUND: {"model": "claude-fable-5-1", "messages": SIGNED, "tools": ANTHROPIC_TOOLS},
        "the provider holds part of the conversation": {
            "model": "gpt-5.4",
            "previous_response_id": "resp_1",
            "input": [output, user("fix b.py")],
            "tools": RESPONSES_TOOLS,
        },
    }
    for reason, request in requests.items():
        turn = runtime.before_request(request)
        assert (turn.request is request, reason in turn.explain(), turn.usd_after) == (True, True, turn.usd_before)
    runtime.close()
    with closing(sqlite3.connect(tmp_path / "runtime.db")) as connection:
        assert [row[0] for row in connection.execute("SELECT unchanged_reason FROM requests ORDER BY rowid")] == [
            *requests
        ]


def test_a_note_that_thinking_is_bound_to_outlasts_a_restart_and_is_not_stored(start, tmp_path):
    options = {"memories": [MEMORY], "skills": [Skill("deploy", "Deploy the shop", "Run make ship.")]}
    model, messages = Model(thinks=True), [user("Deploy the shop today")]
    for _ in range(2):
        turn = start(**options).before_llm_call(messages, session_id="s")
        reply = model.reply("anthropic", {"model": "claude-fable-5-1", "messages": turn.messages})
        messages = [*messages, said(reply["content"]), user("Thanks")]
    assert [json.dumps(request).count("soap") for request in model.requests] == [1, 1]
    (stored,) = (path.read_text() for path in (tmp_path / "runtime-edits").iterdir())
    assert not [word for word in ("soap", "make ship", "today") if word in stored]


def test_cuts_that_thinking_is_bound_to_outlast_a_restart_and_a_spell_on_another_model(start, clock):
    model = Model(lambda body, _: Use("read_file", {"path": f"{len(body['messages'])}.py"}))
    runtime, messages, cuts = start(), [user("fix a.py")], []
    for name in ["claude-opus-4-6"] * 14 + ["claude-fable-5-1", *["claude-opus-4-6"] * 6, "claude-fable-5-1"]:
        runtime, clock.now = start() if model.thinks else runtime, clock.now + 4000
        model.thinks |= name == "claude-fable-5-1"
        request = runtime.before_request(
            {"model": name, "messages": messages, "tools": ANTHROPIC_TOOLS[:1]}, "s"
        ).request
        content = model.reply("anthropic", request)["content"]
        result = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": "line\n" * 2000}
        messages = [*messages, said(content), user([result])]
        cuts.append(json.dumps(request).count("[Cleared"))
    assert cuts[13] > 0 and set(cuts[13:]) == {cuts[13]}


def test_a_search_on_the_responses_api_is_answered_in_words_once_the_tools_are_deferred(start):
    runtime, model = start(max_tools=4), Model([Use("find_tools", {"query": "widget_59"})])
    first = {"model": "gpt-5", "input": [user("fix a.py")], "tools": RESPONSES_TOOLS}
    (call,) = model.reply("responses", runtime.before_request(first, "s").request)["output"]
    items = [user("fix a.py"), call, {"type": "function_call_output", "call_id": call["call_id"], "output": "?"}]
    for change in ({}, {"model": "gpt-5.4", "tools": RESPONSES_TOOLS[1:]}):
        sent = runtime.before_request(first | {"input": items} | change, "s").request
        assert "widget_59" in sent["input"][-1]["output"]
    assert {"type": "tool_search"} in sent["tools"]
