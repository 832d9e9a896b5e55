"""Claude Code transcripts, against ccusage on the same generated files. It needs npm."""

import json
import os
import random
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.measure import CACHE, COMMAND, Cost, against, from_nothing, run_once, side_by_side
from benchmarks.results import NotMeasured, Result

END = datetime(2026, 12, 20, tzinfo=UTC)
CCUSAGE = "ccusage@20.0.24"
_FILE_BYTES = 620_000
_TEXT = 'def handle(request):\n    return {"status": "ok", "items": request.items}  # a line of code\n' * 400


def run() -> Iterator[Result]:
    if not shutil.which("npm"):
        raise NotMeasured("needs npm, to install ccusage")
    small, large = _configured(300), _configured(3000)
    collect = [COMMAND, "collect", "claude_code", "--config", str(small)]
    ours, baseline = side_by_side(lambda: from_nothing(collect), lambda: _ccusage(small), 5)
    yield from against("first collection of 300 MB, against ccusage", ours, baseline, 3, recorded=3.2, megabytes=500)
    with tempfile.TemporaryDirectory() as folder:
        usage = [COMMAND, "stats", "usage", "--days", "90", "--json", "--now", END.isoformat(), "--config", str(large)]
        growing, dice = large.parent / "projects/shop/growing.jsonl", random.Random(2)
        growing.write_text("")
        first = run_once(usage, Path(folder))
        yield Result("first collection of 3 GB", first.seconds, "s", note=f"{first.megabytes:.0f} MB")

        def after_growth() -> Cost:
            with growing.open("a") as file:
                file.writelines(turn_lines(dice, "growing", END - timedelta(hours=1), 10))
            return run_once(usage, Path(folder))

        ours, baseline = side_by_side(after_growth, lambda: _ccusage(large), 5)
    note = f"{ours.seconds:.2f} s against {baseline.seconds:.2f} s"
    yield Result(
        "stats usage on 3 GB after one file grew: faster than ccusage",
        baseline.seconds / ours.seconds,
        "x",
        note=note,
        at_least=10,
    )


def _ccusage(config: Path) -> Cost:
    program = CACHE / "node_modules/.bin/ccusage"
    if not program.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", CACHE, CCUSAGE], check=True)
    path = os.pathsep.join([str(Path(shutil.which("node") or "").parent), os.defpath])
    return from_nothing(
        [str(program), "claude", "daily", "--offline", "--json"], CLAUDE_CONFIG_DIR=str(config.parent), PATH=path
    )


def _configured(megabytes: int) -> Path:
    """Return a configuration that lists this many megabytes of transcripts. Both are generated on first use.

    The sessions have the size and the mix of lines of real ones: about 560 lines a megabyte.
    """
    config = CACHE / f"claude-{megabytes}/metrics-agent.yaml"
    if not config.exists():
        folder, dice = config.parent / "projects/shop", random.Random(1)
        folder.mkdir(parents=True, exist_ok=True)
        for _ in range(megabytes * 1_000_000 // _FILE_BYTES):
            session_id, start = str(uuid.UUID(int=dice.getrandbits(128))), END - timedelta(days=dice.uniform(1, 30))
            with (folder / f"{session_id}.jsonl").open("w") as file:
                for number in count():
                    file.writelines(turn_lines(dice, session_id, start + timedelta(seconds=20 * number), number))
                    if file.tell() > _FILE_BYTES:
                        break
        config.write_text("sources: {claude_code: {paths: [.]}}\n")
    return config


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
