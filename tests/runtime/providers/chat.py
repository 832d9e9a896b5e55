"""OpenAI's Chat Completions API."""

import json

from tests.runtime.providers.common import check_names, check_strict, halves, require

USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 5,
    "total_tokens": 105,
    "prompt_tokens_details": {"cached_tokens": 70},
}


def check(body):
    require(body.get("stream") or not body.get("stream_options"), "stream_options needs stream")
    _check_tools(body)
    waiting = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, "a tool message has no tool call")
            is_text = isinstance(message["content"], str) or all(part["type"] == "text" for part in message["content"])
            require(is_text, "a tool message holds text only")
            waiting.remove(message["tool_call_id"])
        else:
            require(not waiting, "a tool call has no tool message")
            waiting = {call["id"] for call in message.get("tool_calls") or ()}
    require(not waiting, "a tool call has no tool message")


def callable_tools(body):
    return [_name(tool) for tool in body.get("tools") or ()]


def reply(body, number, text, uses, thinks):
    calls = [
        {
            "id": f"call_{number}_{place}",
            "type": "function",
            "function": {"name": use.name, "arguments": json.dumps(use.arguments)},
        }
        for place, use in enumerate(uses)
    ]
    message = {"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {})
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": USAGE,
    }


def events(body, response):
    """Usage comes only if it was asked for, in a last chunk with no choices."""
    choice, chunk = response["choices"][0], response | {"object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant"}]
    deltas += [{"content": half} for half in halves(choice["message"]["content"] or "") if half]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        first, rest = halves(call["function"]["arguments"])
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": first}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": rest}}]})
    yield from (chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas)
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if (body.get("stream_options") or {}).get("include_usage"):
        yield chunk | {"choices": [], "usage": USAGE}


def _name(tool):
    return tool[tool["type"]]["name"]


def _check_tools(body):
    tools, choice = body.get("tools") or [], body.get("tool_choice")
    require(body.get("tools") != [], "tools: empty array")
    require(len(tools) <= 128, "tools: at most 128")
    require(tools or not choice, "tool_choice needs tools")
    for tool in tools:
        require(tool.get("type") in ("function", "custom") and tool["type"] in tool, "tools: unknown shape")
        require("defer_loading" not in {*tool, *tool[tool["type"]]}, "tools: unknown parameter defer_loading")
        if tool[tool["type"]].get("strict"):
            check_strict(_name(tool), tool["function"]["parameters"])
    forced = choice.get("allowed_tools", {"tools": [choice]})["tools"] if isinstance(choice, dict) else []
    check_names(callable_tools(body), map(_name, forced))
