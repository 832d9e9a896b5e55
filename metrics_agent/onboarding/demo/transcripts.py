"""Writes the sample's Claude Code transcripts, one for each task that was worked on.

Their sizes follow public teams' sessions: a first prompt of about 20,000 tokens, some 7 seconds between calls, pauses of
minutes where a person reads and answers, and a few sessions that run long.
"""

import json
import random
import uuid
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from metrics_agent.onboarding.demo.history import Files, SampleCommit
from metrics_agent.onboarding.demo.swarm import CHURNING, RUNAWAY, STALLED, SampleTask
from metrics_agent.periods import HOUR

_MODELS = {"coder-agent": "claude-opus-4-6", "docs-agent": "claude-haiku-4-5"}
_USUAL_MODEL = "claude-sonnet-4-6"
_MODULES = ("api", "models", "service", "client", "jobs", "schema", "views", "queries", "events", "rules")
_LOOP_CALLS, _LOOP_SECONDS = 150, 20
_LOOP_FAILURE = "Exit code 1\nConnectionRefusedError: the payment sandbox is not running"
_COMPACTS_AT_TOKENS = 167_000


class _Setup(NamedTuple):
    """How one person runs the agent."""

    home: str
    opening_tokens: int
    cache_life: timedelta


_FIVE_MINUTES = timedelta(minutes=5)
_SETUPS = {
    "dev1": _Setup("/Users/dev1", 22_000, _FIVE_MINUTES),
    # With many MCP servers.
    "dev2": _Setup("/Users/dev2", 58_000, _FIVE_MINUTES),
    "dev3": _Setup("/home/dev3", 19_000, HOUR),
    "dev4": _Setup("/home/dev4", 24_000, _FIVE_MINUTES),
}


class _Step(NamedTuple):
    """A model call, and the tool call that it makes."""

    tool: str
    arguments: dict[str, str]
    result_tokens: int
    failure: str | None = None
    # What the person said before it.
    prompt: str | None = None


def write_transcripts(home: Path, tasks: list[SampleTask], end: datetime) -> list[SampleCommit]:
    """Write the transcripts, and return the commits that their sessions make."""
    commits = []
    folder = home / "projects/shop"
    folder.mkdir(parents=True)
    for task in tasks:
        if task.started_at and task.pushed_at and task.started_at < end:
            rng = random.Random(task.id)
            session_id, steps = str(uuid.UUID(int=rng.getrandbits(128), version=4)), _steps(rng, task)
            if task.id == RUNAWAY:
                loop = [end - timedelta(seconds=_LOOP_SECONDS * left) for left in range(_LOOP_CALLS, 0, -1)]
                times = _times(rng, steps, task.started_at, loop[0] - timedelta(seconds=_LOOP_SECONDS)) + loop
                steps += [_Step("Bash", {"command": "make test"}, 150, _LOOP_FAILURE)] * _LOOP_CALLS
            else:
                times = _times(rng, steps, task.started_at, task.pushed_at)
            happened = [(moment, step) for moment, step in zip(times, steps, strict=True) if moment < end]
            records = _records(rng, session_id, task, happened)
            (folder / f"{session_id}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
            if _commits(task) and times[-1] < end:
                commits.append(SampleCommit(task, times[-1], _added_by(steps)))
    return commits


def _commits(task: SampleTask) -> bool:
    return bool(task.closed_at) or task.id == STALLED


def _steps(rng: random.Random, task: SampleTask) -> list[_Step]:
    def tokens(usual: int) -> int:
        return min(round(usual * rng.lognormvariate(0, 0.8)), 20_000)

    tests = {"command": "make test"}
    steps = [
        _Step("Bash", {"command": f"bd show {task.id}"}, tokens(300), prompt=f"Work on {task.id}: {task.title}"),
        _Step("Bash", {"command": f"bd update {task.id} --claim"}, 20),
        _Step("Grep", {"pattern": task.folder}, tokens(900)),
    ]
    usual_edits = 8 if task.agent == "coder-agent" else 4
    edits = 12 if task.id in (RUNAWAY, CHURNING) else min(1 + round(usual_edits * rng.lognormvariate(0, 0.7)), 45)
    for number in range(edits):
        path = f"shop/{task.folder}/{rng.choice(_MODULES)}.py"
        prompt = f"Now look at {path}" if number == edits - 1 or (number and rng.random() < 0.3) else None
        steps.append(_Step("Read", {"file_path": path}, tokens(3_500), prompt=prompt))
        steps.append(_Step("Edit", {"file_path": path, "new_string": _function(task, number)}, 150))
        if rng.random() < 0.5:
            steps.append(_Step("Bash", tests, tokens(700), "Exit code 1" if rng.random() < 0.2 else None))
    if (task.close_reason or "").startswith("Failed"):
        steps += [_Step("Bash", tests, 600, "Exit code 1")] * rng.randint(6, 9)
    if _commits(task):
        steps.append(_Step("Bash", {"command": f'git commit -qam "{task.subject}" && git push -q'}, 10))
    return steps


def _times(rng: random.Random, steps: list[_Step], start: datetime, stop: datetime) -> list[datetime]:
    """Return the time of each step. What the agent's own pace leaves over goes to the pauses before prompts."""
    working = [rng.lognormvariate(2, 0.8) for _ in steps[1:]]
    pausing = [rng.lognormvariate(0, 1) if step.prompt else 0 for step in steps[1:]]
    available = (stop - start).total_seconds()
    pace = min(1, available / 2 / sum(working))
    pause = (available - pace * sum(working)) / (sum(pausing) or 1)
    times = [start]
    for work, share in zip(working, pausing, strict=True):
        times.append(times[-1] + timedelta(seconds=pace * work + pause * share))
    return times


def _function(task: SampleTask, number: int) -> str:
    name = f"{task.id.replace('-', '_').replace('.', '_')}_step_{number}"
    body = "".join(f"    order = apply(order, '{name}', {line})\n" for line in range(4 + 3 * (number % 4)))
    return f"def {name}(order):\n{body}\n\n"


def _added_by(steps: list[_Step]) -> Files:
    added: Files = {}
    for step in steps:
        if step.tool == "Edit":
            added.setdefault(step.arguments["file_path"], []).append(step.arguments["new_string"])
    return added


def _usages(rng: random.Random, task: SampleTask, steps: list[tuple[datetime, _Step]]) -> Iterator[dict[str, Any]]:
    """Yield each call's tokens, as its context grows, its cache expires in pauses, and it is compacted."""
    setup = _SETUPS[task.person]
    life = "1h" if setup.cache_life == HOUR else "5m"
    context, cached, last_at = setup.opening_tokens + rng.randint(0, 2_000), 0, steps[0][0]
    for number, (moment, step) in enumerate(steps):
        if context > _COMPACTS_AT_TOKENS:
            context, cached = setup.opening_tokens + 15_000, setup.opening_tokens
        if moment - last_at > setup.cache_life or (task.id == CHURNING and number % 3 == 0):
            cached = 0
        output = round((700 if step.tool == "Edit" else 140) * rng.lognormvariate(0, 0.7))
        yield {
            "input_tokens": rng.randint(1, 6),
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": context - cached,
            "cache_creation": {f"ephemeral_{life}_input_tokens": context - cached},
            "output_tokens": output,
        }
        context, cached, last_at = context + output + step.result_tokens, context, moment


def _records(
    rng: random.Random, session_id: str, task: SampleTask, steps: list[tuple[datetime, _Step]]
) -> Iterator[dict[str, Any]]:
    yield {"type": "ai-title", "sessionId": session_id, "aiTitle": task.title}
    for number, ((moment, step), usage) in enumerate(zip(steps, _usages(rng, task, steps), strict=True)):
        call_id = f"{session_id[:8]}_{number}"
        about = {
            "sessionId": session_id,
            "timestamp": moment.isoformat(),
            "cwd": f"{_SETUPS[task.person].home}/code/shop",
            "gitBranch": task.branch if number else "main",
        }
        block = {"type": "tool_use", "id": f"toolu_{call_id}", "name": step.tool, "input": step.arguments}
        message = {
            "id": f"msg_{call_id}",
            "model": _MODELS.get(task.agent or "", _USUAL_MODEL),
            "stop_reason": "tool_use",
            "usage": usage,
            "content": [block],
        }
        # Results are far shorter than their tokens, to keep the files small. Only their proportions matter.
        content = step.failure or "." * (2 + step.result_tokens // 8)
        result = {"type": "tool_result", "tool_use_id": block["id"], "is_error": bool(step.failure), "content": content}
        if step.prompt:
            yield about | {"type": "user", "message": {"role": "user", "content": step.prompt}}
        yield about | {"type": "assistant", "requestId": f"req_{call_id}", "message": message}
        yield about | {"type": "user", "message": {"role": "user", "content": [result]}}
