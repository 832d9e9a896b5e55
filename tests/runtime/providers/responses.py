"""OpenAI's Responses API. An item's id says which reasoning item it came with: `fc_rs_3_0` came with `rs_3`."""

import json
import re

from tests.runtime.providers.common import check_names, check_strict, halves, require

DEFERRING = re.compile(r"gpt-(5\.[4-9]|[6-9])")
USAGE = {
    "input_tokens": 100,
    "input_tokens_details": {"cached_tokens": 70, "cache_write_tokens": 0},
    "output_tokens": 5,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 105,
}


def check(body):
    require("include_usage" not in (body.get("stream_options") or {}), "unknown parameter include_usage")
    _check_tools(body)
    items = _items(body)
    _check_reasoning(items)
    calls = {item["call_id"] for item in items if item.get("type") in ("function_call", "custom_tool_call")}
    outputs = [item for item in items if item.get("type") in ("function_call_output", "custom_tool_call_output")]
    answered = {item["call_id"] for item in outputs}
    deferred = {tool["name"] for _, tool in _own_tools(body) if tool.get("defer_loading")}
    loaded = {tool.get("name") for item in items if item.get("type") == "tool_search_output" for tool in item["tools"]}
    for item in items:
        if item.get("type") == "function_call" and item["name"] in deferred & loaded:
            require(item.get("namespace"), "the call of a deferred function lacks its namespace")
    require(calls <= answered, "a function call has no output")
    require(answered <= calls or body.get("previous_response_id"), "an output has no function call")
    for item in outputs:
        require("output" in item and "content" not in item, "an output's text belongs in `output`")
        is_text = isinstance(item["output"], str)
        require(is_text or all(part["type"].startswith("input_") for part in item["output"]), "unknown kind of output")


def callable_tools(body):
    """A deferred tool counts, as the provider's own search loads it within the response."""
    return [tool["name"] for _, tool in _own_tools(body)]


def reply(body, number, text, uses, thinks):
    tag = f"rs_{number}" if thinks else number
    output = [{"type": "reasoning", "id": tag, "summary": [], "encrypted_content": "sealed"}] * thinks
    for place, use in enumerate(uses):
        space, tool = next((pair for pair in _own_tools(body) if pair[1]["name"] == use.name), (None, {}))
        done = {"status": "completed"}
        if tool.get("defer_loading"):
            space = space or use.name  # a lone deferred function is a namespace of its own
            search = done | {"call_id": None, "execution": "server"}
            output += [
                search | {"type": "tool_search_call", "id": f"tsc_{tag}_{place}", "arguments": {"paths": [use.name]}},
                search | {"type": "tool_search_output", "id": f"tso_{tag}_{place}", "tools": [tool]},
            ]
        call = {"id": f"fc_{tag}_{place}", "call_id": f"call_{number}_{place}", "name": use.name}
        kind, key = ("custom_tool_call", "input") if tool.get("type") == "custom" else ("function_call", "arguments")
        output.append(
            done | call | {"type": kind, key: json.dumps(use.arguments)} | ({"namespace": space} if space else {})
        )
    if text is not None:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output.append(
            {"type": "message", "id": f"msg_{tag}_0", "role": "assistant", "status": "completed", "content": content}
        )
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": body["model"],
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": USAGE,
    }


def events(body, response):
    made = [("created", {"response": response | {"status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        made.append(("output_item.added", {"output_index": index, "item": item | empty}))
        if item["type"] == "message":
            part, place = item["content"][0], place | {"content_index": 0}
            made.append(("content_part.added", place | {"part": part | {"text": ""}}))
            made += [("output_text.delta", place | {"delta": half, "logprobs": []}) for half in halves(part["text"])]
            made.append(("output_text.done", place | {"text": part["text"], "logprobs": []}))
            made.append(("content_part.done", place | {"part": part}))
        elif item["type"] == "function_call":
            made += [("function_call_arguments.delta", place | {"delta": half}) for half in halves(item["arguments"])]
        made.append(("output_item.done", {"output_index": index, "item": item}))
    made.append(("completed", {"response": response}))
    return [{"type": f"response.{kind}", "sequence_number": number} | rest for number, (kind, rest) in enumerate(made)]


def _items(body):
    given = body.get("input", [])
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _own_tools(body):
    """Return the agent's own tools, each with the name of its namespace."""
    return [
        (entry["name"] if entry is not tool else None, tool)
        for entry in body.get("tools") or ()
        for tool in (entry["tools"] if entry["type"] == "namespace" else [entry])
        if tool["type"] in ("function", "custom")
    ]


def _check_tools(body):
    listed, choice = body.get("tools") or [], body.get("tool_choice")
    for tool in listed:
        require("type" in tool and not {"function", "input_schema"} & set(tool), "tools: unknown shape")
    own = [tool for _, tool in _own_tools(body)]
    for tool in own:
        if tool.get("strict"):
            check_strict(tool["name"], tool["parameters"])
    searches = sum(tool["type"] == "tool_search" for tool in listed)
    deferred = [tool for tool in (*own, *listed) if tool.get("defer_loading")]
    require(searches <= 1, "only one tool_search is allowed")
    require(searches or not deferred, "deferred tools need tool_search")
    require(not searches or DEFERRING.match(body["model"]), "this model has no tool_search")
    require(sum(not tool.get("defer_loading") for tool in own) <= 128, "tools: at most 128")
    forced = choice.get("tools", [choice]) if isinstance(choice, dict) else []
    check_names(callable_tools(body), [tool["name"] for tool in forced if "name" in tool])


def _check_reasoning(items):
    seen = set()
    for item, following in zip(items, [*items[1:], {}], strict=False):
        if item.get("type") == "reasoning":
            seen.add(item.get("id"))
            # Agents that have the provider store nothing send their items back without ids.
            is_followed = (
                f"_{item['id']}_" in (following.get("id") or "") if "id" in item else following.get("role") != "user"
            )
            require(following and is_followed, "a reasoning item lacks its following item")
            require(item.get("encrypted_content") in (None, "sealed"), "the encrypted content could not be verified")
        elif needed := re.search(r"rs_\d+", item.get("id") or ""):
            require(needed[0] in seen, "an item lacks its reasoning item")
