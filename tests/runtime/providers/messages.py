"""Anthropic's Messages API."""

import hashlib
import json
import re

from tests.runtime.providers.common import check_names, check_strict, halves, require

BINDING = re.compile(r"claude-(fable-5-[12]|mythos-5-[12]|(opus|sonnet|haiku)-5-[56])|^house-model$")
NOT_DEFERRING = re.compile(r"claude-3|claude-(opus|sonnet)-4(-[01]|-2025|$)")
USAGE = {
    "input_tokens": 10,
    "cache_read_input_tokens": 70,
    "cache_creation_input_tokens": 20,
    "cache_creation": {"ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 0},
    "output_tokens": 5,
}


def check(body):
    require(body["messages"], "messages: at least one message is required")
    _check_tools(body)
    _check_marks(body)
    _check_roles(body["messages"])
    _check_pairs(body["messages"])
    _check_thinking(body)


def callable_tools(body):
    found = _references(body["messages"])
    return [tool["name"] for tool in body.get("tools", ()) if not tool.get("defer_loading") or tool["name"] in found]


def reply(body, number, text, uses, thinks):
    content = [{"type": "thinking", "thinking": "Hm.", "signature": _signature(body, body["messages"])}] * thinks
    content += [{"type": "text", "text": text}] * (text is not None)
    content += [
        {"type": "tool_use", "id": f"toolu_{number}_{place}", "name": use.name, "input": use.arguments}
        for place, use in enumerate(uses)
    ]
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": "tool_use" if uses else "end_turn",
        "stop_sequence": None,
        "usage": USAGE,
    }


def events(body, response):
    opening = response | {"content": [], "stop_reason": None, "usage": USAGE | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    yield {"type": "ping"}
    for index, block in enumerate(response["content"]):
        if block["type"] == "tool_use":
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(json.dumps(block["input"]))]
        elif block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty]
        else:
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(block["text"])]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": response["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": USAGE["output_tokens"]}}
    yield {"type": "message_stop"}


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _of_type(kind, messages):
    return [block for message in messages for block in _blocks(message["content"]) if block["type"] == kind]


def _references(messages):
    inner = (block for result in _of_type("tool_result", messages) for block in _blocks(result.get("content")))
    return {block["tool_name"] for block in inner if block["type"] == "tool_reference"}


def _check_tools(body):
    tools, choice = body.get("tools", []), body.get("tool_choice", {})
    for tool in tools:
        require(tool.get("type", "custom") != "custom" or "input_schema" in tool, "tools: input_schema is required")
        require(tool.get("type") != "function", "tools: unknown type")
        if tool.get("strict"):
            check_strict(tool["name"], tool["input_schema"], all_required=False)
    names, deferred = [tool["name"] for tool in tools], [tool for tool in tools if tool.get("defer_loading")]
    check_names(names, [choice["name"]] if choice.get("type") == "tool" else [])
    require(not (deferred and NOT_DEFERRING.search(body["model"])), "this model cannot defer tools")
    require(not deferred or len(deferred) < len(tools), "all tools are deferred")
    require(not any(tool.get("cache_control") for tool in deferred), "a deferred tool has cache_control")
    require(_references(body["messages"]) <= set(names), "a tool_reference names an undefined tool")
    for result in _of_type("tool_result", body["messages"]):
        kinds = {block["type"] for block in _blocks(result.get("content"))}
        require("tool_reference" not in kinds or len(kinds) == 1, "tool references cannot be mixed with other content")


def _check_marks(body):
    holders = [*body.get("tools", ()), *_blocks(body.get("system"))]
    for message in body["messages"]:
        for block in _blocks(message["content"]):
            holders += [*(_blocks(block.get("content")) if block["type"] == "tool_result" else ()), block]
    lifetimes = [holder["cache_control"].get("ttl", "5m") for holder in (*holders, body) if holder.get("cache_control")]
    require(len(lifetimes) <= 4, "at most 4 blocks may have cache_control")
    require(lifetimes == sorted(lifetimes), "a 1h cache_control must not come after a 5m one")


def _check_roles(messages):
    roles = [message["role"] for message in messages]
    for place, message in enumerate(messages):
        require(message["role"] in ("user", "assistant", "system"), f"messages.{place}: unknown role")
        if message["role"] == "system":
            before = [role for role in roles[:place] if role != "system"][-1:]
            after = [role for role in roles[place:] if role != "system"][:1]
            require(before == ["user"], f"messages.{place}: a system message must follow a user turn")
            require(after != ["user"], f"messages.{place}: a system message must be last or precede an assistant turn")
        else:
            blocks = _blocks(message["content"])
            require(blocks and all(block.get("text") != "" for block in blocks), f"messages.{place}: empty content")


def _check_pairs(messages):
    """The user's turn after a call starts with its result. Neighbouring messages of one role are one turn."""
    waiting, role = set(), None
    for message in messages:
        require(not waiting or role == "assistant" or message["role"] == "user", "a tool_use has no tool_result")
        role = message["role"]
        for block in _blocks(message["content"]):
            if block["type"] == "tool_result":
                require(block["tool_use_id"] in waiting, "a tool_result has no tool_use")
                waiting.remove(block["tool_use_id"])
            elif block["type"] == "tool_use":
                waiting.add(block["id"])
            else:
                require(role == "assistant" or not waiting, "a tool_use has no tool_result right after it")
    require(not waiting, "a tool_use has no tool_result")


def _check_thinking(body):
    behaviour = (body.get("thinking", {}).get("block_binding") or {}).get("prefix_mismatch_behavior")
    for place, message in enumerate(body["messages"]):
        for block in _of_type("thinking", [message]):
            require(block.get("signature") and block["thinking"] in ("Hm.", ""), "a thinking block was modified")
            if BINDING.search(body["model"]) and block["signature"] != "unbound" and behaviour != "drop_block":
                require(
                    block["signature"] == _signature(body, body["messages"][:place]),
                    f"messages.{place}: Invalid `signature` in `thinking` block. "
                    "The block is bound to a different conversation.",
                )


def _signature(body, earlier):
    """Sign what the model has seen: the system prompt, the loaded tools and the earlier messages."""
    if not BINDING.search(body["model"]):
        return "unbound"
    loaded = callable_tools(body | {"messages": earlier})
    tools = [tool for tool in body.get("tools", ()) if tool["name"] in loaded]
    seen = _comparable([{"content": body.get("system") or []}, tools, earlier])
    return hashlib.sha256(json.dumps(seen, sort_keys=True).encode()).hexdigest()


def _comparable(value):
    """Leave out what the comparison ignores: cache marks, nulls, and whether a text is a string or a block."""
    if isinstance(value, list):
        return [_comparable(part) for part in value]
    if not isinstance(value, dict):
        return value
    return {
        key: [{"type": "text", "text": part}] if key == "content" and isinstance(part, str) else _comparable(part)
        for key, part in value.items()
        if key != "cache_control" and part is not None
    }
