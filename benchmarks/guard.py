"""What the hook adds to a tool call, with the interpreter's start, on a transcript of 100 MB that grows before each."""

import json
import random
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.measure import compile_checkout, environment
from benchmarks.results import Result
from benchmarks.turns import turn_lines
from metrics_agent.config.loading import load_config
from metrics_agent.guard.installing import hook_command

_BYTES, _CALLS, _GOAL_MS = 100_000_000, 200, 50
_CAPS = "state_dir: state\nguard: {session_usd: %d, task_usd: 1000000000, daily_usd: 1000000000}\n"


def run() -> Iterator[Result]:
    compile_checkout()
    with tempfile.TemporaryDirectory() as name:
        home, dice = Path(name), random.Random(1)
        config, transcript, start = (
            home / "metrics-agent.yaml",
            home / "s1.jsonl",
            datetime.now(UTC) - timedelta(hours=9),
        )
        config.write_text(_CAPS % 10**9)
        command = hook_command("claude_code", load_config(config, home))
        event = json.dumps({"session_id": "s1", "transcript_path": str(transcript), "hook_event_name": "PreToolUse"})
        turns = ("".join(turn_lines(dice, "s1", start + timedelta(seconds=n), n)) for n in range(10**9))
        with transcript.open("w") as file:
            while file.tell() < _BYTES:
                file.write(next(turns))
            file.flush()
            first, hooks, bare = _timed(command, event, home), [], []
            for _ in range(_CALLS):
                file.write(next(turns))
                file.flush()
                hooks.append(_timed(command, event, home))
                bare.append(_timed(f"{shlex.quote(sys.executable)} -c pass", event, home))
        config.write_text(_CAPS % 1)
        is_stopped = '"continue": false' in _timed(command, event, home)[2]
    yield Result(
        "guard: calls that were not let through in silence", sum(bool(each[2]) for each in hooks), "", at_most=0
    )
    yield Result("guard: stopped once its cap is lowered", is_stopped, "", at_least=1)
    yield Result(
        "guard: first call, which reads all 100 MB", first[0] / 1000, "s", note=f"{first[1] / 1000:.2f} s of CPU"
    )
    for column, clock in enumerate(("wall", "CPU")):
        ours, python = (statistics.quantiles([float(each[column]) for each in runs], n=20) for runs in (hooks, bare))
        note = f"median {ours[9]:.1f}; Python alone: median {python[9]:.1f}, p95 {python[18]:.1f}"
        yield Result(
            f"guard: a tool call, {clock} time at p95", ours[18], "ms", at_most=_GOAL_MS, tolerated=65, note=note
        )


def _timed(command: str, event: str, home: Path) -> tuple[float, float, str]:
    """Run the command in a shell, as an agent does. Return its wall time and CPU time in milliseconds, and all it said."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        command, shell=True, input=event, text=True, capture_output=True, env=environment(home), check=True
    )
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return 1000 * wall, 1000 * cpu, done.stdout + done.stderr
