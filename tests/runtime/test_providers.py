"""Each rule of the stand-in providers fires, so that a request that passes them means something."""

import pytest

from tests.runtime.conftest import ANTHROPIC_TOOLS, OPENAI_TOOLS, SCHEMA, SYSTEM, said, used, user
from tests.runtime.providers import Model, Refused, Use

MARK = {"cache_control": {"type": "ephemeral"}}
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
TEXT = {"type": "text", "text": "hi"}
READ, EDIT = ANTHROPIC_TOOLS[:2]
DEFERRED = {"defer_loading": True}
CALL = said([{"type": "tool_use", "id": "a", "name": "read_file", "input": {}}])
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "ok"}
REFERENCE = {"type": "tool_reference", "tool_name": "edit_file"}
FUNCTION = {"type": "function", "name": "read_file", "parameters": SCHEMA}
STRICT = {"name": "f", "strict": True, "parameters": SCHEMA}
CLOSED = STRICT | {"parameters": SCHEMA | {"additionalProperties": False}}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
ITEM = {"type": "function_call", "id": "fc_rs_1_0", "call_id": "a", "name": "read_file", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "ok"}
VALID = {
    "anthropic": {"model": "claude-opus-4-6", "messages": [user("hi"), CALL, user([RESULT]), SYSTEM], "tools": [READ]},
    "chat": {"model": "gpt-5", "messages": [user("hi"), *used("bash", "a")], "tools": OPENAI_TOOLS},
    "responses": {"model": "gpt-5", "input": [user("hi"), REASONING, ITEM, OUTPUT], "tools": [FUNCTION]},
}
BROKEN = {
    "anthropic": [
        ("must follow a user", {"messages": [SYSTEM, user("hi")]}),
        ("last or precede", {"messages": [user("hi"), SYSTEM, user("hi")]}),
        ("empty content", {"messages": [user("")]}),
        ("has no tool_result", {"messages": [user("hi"), CALL]}),
        ("right after it", {"messages": [user("hi"), CALL, user("note"), user([RESULT])]}),
        ("has no tool_use", {"messages": [user([RESULT])]}),
        ("at most 4", {"system": [TEXT | MARK] * 3, "tools": [READ | MARK]} | MARK),
        ("1h cache_control", {"system": [TEXT | HOUR], "tools": [READ | MARK]}),
        ("all tools are deferred", {"tools": [READ | DEFERRED]}),
        ("deferred tool has cache_control", {"tools": [READ, EDIT | DEFERRED | MARK]}),
        ("cannot defer", {"model": "claude-3-5-haiku-latest", "tools": [READ, EDIT | DEFERRED]}),
        ("undefined tool", {"messages": [user("hi"), CALL, user([RESULT | {"content": [REFERENCE]}])]}),
        ("mixed", {"tools": [EDIT], "messages": [user("hi"), CALL, user([RESULT | {"content": [REFERENCE, TEXT]}])]}),
        ("not listed", {"tool_choice": {"type": "tool", "name": "bash"}}),
        ("unique", {"tools": [READ, READ]}),
        ("input_schema", {"tools": [{"name": "f"}]}),
        ("additionalProperties", {"tools": [READ | {"strict": True}]}),
        ("modified", {"messages": [user("hi"), said([{"type": "thinking", "thinking": "Oh", "signature": "s"}])]}),
    ],
    "chat": [
        ("no tool message", {"messages": [used("bash", "a")[0], user("note"), used("bash", "a")[1]]}),
        ("no tool call", {"messages": used("bash", "a")[1:]}),
        ("text only", {"messages": used("bash", "a", [REFERENCE])}),
        ("at most 128", {"tools": OPENAI_TOOLS * 2}),
        ("empty array", {"tools": []}),
        ("unknown shape", {"tools": [READ]}),
        ("defer_loading", {"tools": [OPENAI_TOOLS[0] | DEFERRED]}),
        ("additionalProperties", {"tools": [{"type": "function", "function": STRICT}]}),
        ("must be required", {"tools": [{"type": "function", "function": CLOSED}]}),
        ("not listed", {"tool_choice": {"type": "function", "function": {"name": "other"}}}),
        ("needs stream", {"stream_options": {"include_usage": True}}),
    ],
    "responses": [
        ("its following item", {"input": [REASONING, user("note"), ITEM, OUTPUT]}),
        ("its reasoning item", {"input": [ITEM, OUTPUT]}),
        ("could not be verified", {"input": [REASONING | {"encrypted_content": "x"}, ITEM, OUTPUT]}),
        ("has no output", {"input": [REASONING, ITEM]}),
        ("no function call", {"input": [OUTPUT]}),
        ("belongs in `output`", {"input": [REASONING, ITEM, OUTPUT | {"content": "x"}]}),
        ("unknown kind", {"input": [REASONING, ITEM, OUTPUT | {"output": [REFERENCE]}]}),
        ("unknown shape", {"tools": OPENAI_TOOLS}),
        ("additionalProperties", {"tools": [FUNCTION | STRICT]}),
        ("need tool_search", {"tools": [FUNCTION | DEFERRED]}),
        ("has no tool_search", {"tools": [FUNCTION | DEFERRED, {"type": "tool_search"}]}),
        ("at most 128", {"tools": [FUNCTION] * 129}),
        ("not listed", {"tool_choice": {"type": "allowed_tools", "tools": [{"type": "function", "name": "other"}]}}),
        ("include_usage", {"stream_options": {"include_usage": True}}),
    ],
}


@pytest.mark.parametrize("api", VALID)
def test_each_rule_fires(api):
    assert Model().reply(api, VALID[api])["usage"]
    for reason, change in BROKEN[api]:
        with pytest.raises(Refused, match=reason):
            Model().reply(api, VALID[api] | change)


def test_thinking_is_bound_to_the_system_prompt_the_tools_and_earlier_messages():
    model = Model([Use("read_file")], thinks=True)
    first = {"model": "claude-fable-5-1", "system": "Be brief.", "tools": [READ], "messages": [user([TEXT | MARK])]}
    rest = [said(model.reply("anthropic", first)["content"]), user([RESULT | {"tool_use_id": "toolu_1_0"}])]
    second = first | {"messages": [user("hi"), *rest]}
    model.reply("anthropic", second)
    for change in ({"system": "Be long."}, {"tools": [READ, EDIT]}, {"messages": [user("note"), user("hi"), *rest]}):
        with pytest.raises(Refused, match="bound to a different conversation"):
            model.reply("anthropic", second | change)
        model.reply("anthropic", second | change | {"model": "claude-opus-4-6"})
