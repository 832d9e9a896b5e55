"""Reading and rewriting each API's messages, items, bodies and usage."""

import json

from metrics_agent_runtime import Memory, bodies, shapes
from metrics_agent_runtime.shapes import Call, Usage

from tests.runtime.conftest import user

MARK = {"type": "ephemeral"}


def test_the_responses_apis_items_are_read_as_dicts_and_as_objects():
    from openai.types.responses import ResponseFunctionToolCall, ResponseFunctionToolCallOutputItem

    call = {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"}
    output = {"type": "function_call_output", "id": "o", "call_id": "a", "output": "ok", "status": "completed"}
    picture = [{"type": "input_text", "text": "ok"}, {"type": "input_image", "image_url": "x"}]
    for raw, expected in [
        (call, ("assistant", [Call("a", "read", "{}")], {}, 0)),
        (ResponseFunctionToolCall(**call), ("assistant", [Call("a", "read", "{}")], {}, 0)),
        (
            {"type": "custom_tool_call", "call_id": "b", "name": "sh", "input": "ls"},
            ("assistant", [Call("b", "sh", "ls")], {}, 0),
        ),
        (ResponseFunctionToolCallOutputItem(**output), ("tool", [], {"a": "ok"}, 0)),
        ({"type": "custom_tool_call_output", "call_id": "b", "output": picture}, ("tool", [], {"b": "ok"}, 1)),
        ({"type": "reasoning", "summary": [], "encrypted_content": "x"}, ("assistant", [], {}, 0)),
        # As the model's own, it would make the results before it count as seen.
        ({"type": "shell_call_output", "call_id": "c", "output": []}, ("tool", [], {}, 0)),
        ({"id": "msg_1"}, ("assistant", [], {}, 0)),
    ]:
        message = shapes.read_message(raw)
        assert (message.role, message.calls, message.results, message.attachments) == expected
    replaced = shapes.with_results(shapes.read_message(ResponseFunctionToolCallOutputItem(**output)), {"a": "gone"})
    assert replaced.raw == output | {"output": "gone"}


def test_items_of_unknown_kinds_pass_untouched_and_a_plain_string_takes_a_note(start):
    items = [user("draw it"), {"type": "hologram_call", "result": "A" * 400_000}, user("again")]
    turn = start().before_request({"model": "gpt-5", "input": items})
    assert (turn.failure, turn.request["input"] is items, turn.tokens_before < 1100) == (None, True, True)
    plain = {"model": "gpt-5", "input": "fix a.py"}
    assert start().before_request(plain).request is plain
    noted = start(memories=[Memory("Soap.", "core")]).before_request(plain).request["input"]
    assert noted == [user("<context>\nSoap.\n</context>"), user("fix a.py")]


def test_a_body_that_it_cannot_read_comes_back_as_it_is(start):
    runtime = start()
    for body in (
        None,
        7,
        [],
        {},
        {"messages": 7},
        {"messages": [user("hi")], "tools": 7},
        {"input": [7], "tool_choice": 7},
    ):
        turn = runtime.before_request(body)
        assert turn.request is body and turn.failure


def test_a_replaced_result_keeps_its_cache_mark():
    text = {"type": "text", "text": "ok", "cache_control": MARK}
    breakpoint = {"type": "input_text", "text": "ok", "prompt_cache_breakpoint": {"mode": "explicit"}}
    for raw in (
        {"role": "tool", "tool_call_id": "a", "content": [text]},
        {"type": "function_call_output", "call_id": "a", "output": [breakpoint]},
    ):
        replaced = shapes.with_results(shapes.read_message(raw), {"a": "gone"})
        assert json.dumps(replaced.raw) == json.dumps(raw).replace('"ok"', '"gone"')
    result = {"type": "tool_result", "tool_use_id": "a", "content": [text]}
    replaced = shapes.with_results(shapes.read_message(user([result])), {"a": "gone"})
    assert replaced.raw == user([result | {"content": "gone", "cache_control": MARK}])


def test_each_apis_usage_counts_the_whole_prompt_once():
    anthropic = {"cache_read_input_tokens": 70, "cache_creation_input_tokens": 20}
    lifetimes = {"cache_creation": {"ephemeral_5m_input_tokens": 5, "ephemeral_1h_input_tokens": 15}}
    details = {"cached_tokens": 70, "cache_write_tokens": 20}
    for usage, expected in [
        ({"input_tokens": 10, "output_tokens": 5} | anthropic | lifetimes, Usage(100, 70, 5, 20, 15, "m")),
        ({"prompt_tokens": 100, "completion_tokens": 5} | anthropic, Usage(100, 70, 5, 20, None, "m")),  # LiteLLM's
        ({"input_tokens": 100, "output_tokens": 5, "input_tokens_details": details}, Usage(100, 70, 5, 20, None, "m")),
        ({"prompt_tokens": 100, "prompt_tokens_details": None}, Usage(100, model="m")),
        ({"input_tokens": "many"}, Usage(model="m")),
    ]:
        assert shapes.read_response({"model": "m", "usage": usage})[1] == expected


def test_each_form_of_tool_choice_names_its_tools():
    nested, flat = {"type": "function", "function": {"name": "a"}}, {"type": "function", "name": "a"}
    forcing = [
        nested,
        flat,
        {"type": "tool", "name": "a"},
        {"type": "allowed_tools", "tools": [flat, {"type": "web_search"}]},
        {"type": "allowed_tools", "allowed_tools": {"tools": [nested]}},
    ]
    choices = [*forcing, "auto", {"type": "any"}]
    assert [bodies.forced_tools({"tool_choice": choice}) for choice in choices] == [["a"]] * 5 + [[]] * 2
