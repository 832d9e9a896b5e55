"""Writes loops of several kinds as Claude Code's and Codex's records."""

import json
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from random import Random
from typing import Any, NamedTuple

Record = dict[str, Any]
SONNET = "claude-sonnet-4-6"


class Call(NamedTuple):
    tool: str
    arguments: Record
    output: str
    failed: bool = False
    # The prompt that comes before it.
    prompt: str | None = None


def shell(command: str, output: str, failed: bool = False, prompt: str | None = None) -> Call:
    return Call("Bash", {"command": command}, output, failed, prompt)


def _text(seed: int, least: int, most: int) -> str:
    return "x" * Random(seed).randint(least, most)


def _edit_and_undo(number: int) -> Call:
    if number % 2:
        return shell("make test", "1 test is wrong")
    old, new = ("return total", "return total + tax")[:: 1 if number % 4 else -1]
    return Call("Edit", {"file_path": "/work/shop/cart.py", "old_string": old, "new_string": new}, "Edited")


def _failure_among_reads(number: int) -> Call:
    read = Call("Read", {"file_path": f"/work/shop/part_{number}.py"}, _text(number, 500, 9000))
    return read if number % 2 else shell("make test", "Error 2", True)


# Each gives a loop's call by its number.
LOOPS: dict[str, Callable[[int], Call]] = {
    "identical": lambda n: shell("npm test", "Error: cannot find module", True),
    "identical, succeeding": lambda n: shell("git status", "nothing to commit"),
    "alternating": lambda n: shell("npm test", "Error", True) if n % 2 else shell("cat package.json", "{}" * 400),
    "cycle of five": lambda n: shell(f"cat {'abcde'[n % 5] * (1 + 9 * (n % 5))}", _text(n % 5, 100, 9000)),
    "varied arguments, failing": lambda n: shell(f"pytest -k {_text(n, 3, 60)}{n}", _text(n, 50, 4000), True),
    "varied arguments, succeeding": lambda n: shell(f"curl localhost/job?try={n}", f"pending {_text(n, 1, 200)}"),
    "varied output": lambda n: shell("tail build.log", _text(n, 100, 9000)),
    "varied, with a scratch file": lambda n: shell(f"echo {n} > /tmp/try; npm test", f"Error {n}", True),
    "one failure among new reads": _failure_among_reads,
    "edit and undo": _edit_and_undo,
    "driver": lambda n: shell("npm test", "Error", True, None if n % 3 else f"Round {n}: make the tests pass"),
}


def claude_records(
    session: str, calls: list[Call], start: datetime, seconds: float, usd: float, agent: str = "", model: str = SONNET
) -> Iterator[Record]:
    """Yield the calls, `seconds` apart. Each costs `usd` at Sonnet's price for output."""
    shared = {"sessionId": session, "cwd": "/work/shop"} | ({"agentId": agent, "isSidechain": True} if agent else {})
    for number, call in enumerate(calls):
        moment = start + timedelta(seconds=number * seconds)
        key = f"{session}{agent}-{moment.timestamp()}"
        if call.prompt:
            message: Record = {"role": "user", "content": call.prompt}
            yield shared | {"type": "user", "timestamp": _iso(moment, -seconds / 2), "message": message}
        use = {"type": "tool_use", "id": key, "name": call.tool, "input": call.arguments}
        usage = {"input_tokens": 0, "output_tokens": round(usd / 15e-6)}
        message = {"id": key, "model": model, "stop_reason": "tool_use", "usage": usage, "content": [use]}
        yield shared | {"type": "assistant", "timestamp": _iso(moment), "requestId": key, "message": message}
        result = {"type": "tool_result", "tool_use_id": key, "content": call.output, "is_error": call.failed}
        yield shared | {"type": "user", "timestamp": _iso(moment, 0.1), "message": {"content": [result]}}


def codex_records(session: str, calls: list[Call], start: datetime, seconds: float, usd: float) -> Iterator[Record]:
    """Yield a rollout of the calls. Each costs `usd` at GPT-5's price for output."""

    def record(moment: datetime, kind: str, **payload: Any) -> Record:
        return {"timestamp": _iso(moment), "type": kind, "payload": payload}

    tokens = round(usd / 10e-6)
    yield record(start, "session_meta", id=session, cwd="/work/shop")
    yield record(start, "turn_context", model="gpt-5")
    for number, call in enumerate(calls):
        moment, key = start + timedelta(seconds=number * seconds), f"{session}-{number}"
        if call.prompt:
            yield record(moment - timedelta(seconds=seconds / 2), "event_msg", type="user_message", message=call.prompt)
        given = call.arguments
        if call.tool == "Edit":
            patch = f"*** Begin Patch\n*** Update File: cart.py\n-{given['old_string']}\n+{given['new_string']}\n*** End Patch"
            yield record(moment, "response_item", type="custom_tool_call", name="apply_patch", call_id=key, input=patch)
        else:
            command = json.dumps({"cmd": given.get("command") or f"cat {given['file_path']}"})
            yield record(
                moment, "response_item", type="function_call", name="exec_command", call_id=key, arguments=command
            )
        output = f"Wall time: 0.1 seconds\nProcess exited with code {int(call.failed)}\nOutput:\n{call.output}"
        yield record(moment, "response_item", type="function_call_output", call_id=key, output=output)
        total, last = ({"input_tokens": 0, "output_tokens": count * tokens} for count in (number + 1, 1))
        yield record(
            moment, "event_msg", type="token_count", info={"total_token_usage": total, "last_token_usage": last}
        )


def _iso(moment: datetime, later: float = 0) -> str:
    return (moment + timedelta(seconds=later)).isoformat()
