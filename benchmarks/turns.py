"""Generates turns of a Claude Code transcript."""

import json
import random
import uuid
from collections.abc import Iterator
from datetime import datetime
from typing import Any

_TEXT = 'def handle(request):\n    return {"status": "ok", "items": request.items}  # a line of code\n' * 400


def turn_lines(dice: random.Random, session_id: str, moment: datetime, number: int) -> Iterator[str]:
    """Yield the lines of one turn: one for each block of the response, a progress line, and the tool's result."""

    def text(typical: int) -> str:
        return _TEXT[: int(dice.expovariate(1 / typical))]

    def line(kind: str, **fields: Any) -> str:
        envelope = {
            "parentUuid": str(uuid.UUID(int=dice.getrandbits(128))),
            "isSidechain": False,
            "userType": "external",
            "cwd": "/code/shop",
            "sessionId": session_id,
            "version": "2.1.42",
            "gitBranch": "main",
            "type": kind,
        }
        ending = {"uuid": str(uuid.UUID(int=dice.getrandbits(128))), "timestamp": f"{moment:%Y-%m-%dT%H:%M:%S}.000Z"}
        return json.dumps(envelope | fields | ending, separators=(",", ":")) + "\n"

    key = f"{dice.getrandbits(96):024x}"
    tool, arguments = dice.choice(
        [
            ("Bash", {"command": f"make test T={number}"}),
            ("Read", {"file_path": f"/code/{number}.py"}),
            ("Edit", {"new_string": text(900)}),
        ]
    )
    blocks: list[dict[str, Any]] = [{"type": "thinking", "thinking": text(700)}, {"type": "text", "text": text(200)}][
        : dice.randint(0, 2)
    ]
    written = dice.randint(200, 3000)
    usage = {
        "input_tokens": 3,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": 20_000 + 900 * number,
        "cache_creation": {"ephemeral_5m_input_tokens": written, "ephemeral_1h_input_tokens": 0},
        "output_tokens": dice.randint(20, 900),
    }
    message = {
        "model": dice.choice(["claude-opus-4-6", "claude-sonnet-4-5-20250929"]),
        "id": f"msg_{key}",
        "type": "message",
        "role": "assistant",
    }
    for block in (*blocks, {"type": "tool_use", "id": f"toolu_{key}", "name": tool, "input": arguments}):
        yield line(
            "assistant",
            message=message | {"content": [block], "stop_reason": None, "usage": usage},
            requestId=f"req_{key}",
        )
    yield line("progress", data={"type": "hook_progress", "hookEvent": "PostToolUse"}, toolUseID=f"toolu_{key}")
    output = text(1700)
    result = {"tool_use_id": f"toolu_{key}", "type": "tool_result", "content": output, "is_error": dice.random() < 0.05}
    yield line("user", message={"role": "user", "content": [result]}, toolUseResult={"stdout": output})
