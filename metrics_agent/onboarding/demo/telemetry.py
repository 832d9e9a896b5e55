"""Writes the sample swarm's Claude Code transcripts, one for each task that was worked on, its traces and its skill log."""

import csv
import json
import random
import uuid
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from metrics_agent.onboarding.demo.history import Files, SampleCommit
from metrics_agent.onboarding.demo.swarm import DAYS, RUNAWAY, STALLED, SampleTask
from metrics_agent.periods import DAY, HOUR

# Tool, its input, and whether it failed.
Step = tuple[str, dict[str, str], bool]

_MODELS = {"coder-agent": "claude-opus-4-6", "docs-agent": "claude-haiku-4-5"}
_USUAL_MODEL = "claude-sonnet-4-6"
_SKILLS = ("run-tests", "write-migration", "review-diff", "update-docs", "open-pull-request")


def write_transcripts(home: Path, repo: Path, tasks: list[SampleTask], end: datetime) -> list[SampleCommit]:
    """Write the transcripts, and return the commits that their sessions make."""
    rng, commits = random.Random(11), []
    folder = home / "projects/shop"
    folder.mkdir(parents=True)
    for task in tasks:
        if task.started_at and task.started_at < end:
            session_id = str(uuid.UUID(int=rng.getrandbits(128), version=4))
            steps = _steps(rng, task)
            stop = task.closed_at or (end if task.id == RUNAWAY else task.started_at + HOUR / 3)
            pause = (stop - task.started_at) / len(steps)
            lines = _session(rng, session_id, repo, task, steps, task.started_at, pause, end)
            (folder / f"{session_id}.jsonl").write_text(
                "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
            )
            last_step_at = task.started_at + (len(steps) - 1) * pause
            if (task.closed_at or task.id == STALLED) and last_step_at < end:
                commits.append(SampleCommit(task, last_step_at, _added_by(steps)))
    return commits


def write_traces(path: Path, end: datetime) -> None:
    """Write the traces of two agents that run on a schedule, outside the tracker."""
    rng, spans = random.Random(17), []
    for name, every_hours, model in (("triage", 6, "claude-haiku-4-5"), ("release-notes", 24, _USUAL_MODEL)):
        for run in range(1, DAYS * 24 // every_hours):
            moment = str(int((end - run * every_hours * HOUR + HOUR).timestamp()) * 10**9)
            about = {
                "operation.name": "chat",
                "agent.name": name,
                "request.model": model,
                "usage.input_tokens": rng.randint(4_000, 30_000),
                "usage.output_tokens": rng.randint(1_000, 9_000),
            }
            spans.append(
                {
                    "traceId": f"{name}-{run}",
                    "spanId": "1",
                    "startTimeUnixNano": moment,
                    "endTimeUnixNano": moment,
                    "status": {"code": 2 if run % 19 == 3 else 1},
                    "attributes": [
                        {
                            "key": f"gen_ai.{key}",
                            "value": {"intValue" if isinstance(value, int) else "stringValue": value},
                        }
                        for key, value in about.items()
                    ],
                }
            )
    path.write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}) + "\n")


def write_skill_log(path: Path, end: datetime) -> None:
    rng = random.Random(13)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["timestamp", "top_score", "top_skill", "injected", "skip_reason", "scores_top3"])
        for hours_ago in range(14 * 24 * 2, 0, -1):
            score = rng.gauss(0.48, 0.09) if rng.random() < 0.45 else rng.gauss(0.14, 0.05)
            names = rng.sample(_SKILLS, 3, counts=[4, 2, 2, 1, 1])
            ranked = "|".join(
                f"{name}:{score - rank * rng.uniform(0.02, 0.2):.2f}" for rank, name in enumerate(dict.fromkeys(names))
            )
            reason = "below_threshold" if round(score, 2) < 0.30 else "cached_duplicate" if rng.random() < 0.25 else ""
            writer.writerow(
                [(end - hours_ago * HOUR / 2).isoformat(), f"{score:.2f}", names[0], int(not reason), reason, ranked]
            )


def _steps(rng: random.Random, task: SampleTask) -> list[Step]:
    tests = {"command": "make test"}
    steps: list[Step] = [
        ("Bash", {"command": command}, False) for command in ("bd ready", f"bd update {task.id} --claim")
    ]
    for number in range(rng.randint(3, 12)):
        file = f"src/part_{rng.randrange(200)}.py"
        steps += [
            ("Read", {"file_path": file}, False),
            ("Edit", {"file_path": file, "new_string": _function(task, number)}, False),
        ]
        steps.append(("Bash", tests, rng.random() < 0.2))
    if (task.close_reason or "").startswith("Failed"):
        steps += [("Bash", tests, True)] * rng.randint(12, 24)
    if task.id == RUNAWAY:
        steps += [("Bash", tests, True)] * 70
    commit = f'git commit -qam "{task.subject}"'
    if task.id == STALLED:
        steps[-1] = ("Bash", {"command": commit}, False)
    return [*steps, ("Bash", {"command": f"{commit} && bd close {task.id}"}, False)] if task.closed_at else steps


def _function(task: SampleTask, number: int) -> str:
    name = f"{task.id.replace('-', '_')}_step_{number}"
    body = "".join(f"    order = apply(order, '{name}', {line})\n" for line in range(4 + 3 * (number % 4)))
    return f"def {name}(order):\n{body}\n\n"


def _added_by(steps: list[Step]) -> Files:
    added: Files = {}
    for tool, arguments, _ in steps:
        if tool == "Edit":
            added.setdefault(arguments["file_path"], []).append(arguments["new_string"])
    return added


def _session(
    rng: random.Random,
    session_id: str,
    repo: Path,
    task: SampleTask,
    steps: list[Step],
    start: datetime,
    pause: timedelta,
    end: datetime,
) -> Iterator[dict[str, Any]]:
    # Two sessions near the end lose their prompt cache again and again.
    loses_cache = task.id == "shop-20" or (end - start < 7 * DAY and rng.random() < 0.03)
    cached = 0
    for number, (tool, arguments, failed) in enumerate(steps):
        moment, added = start + number * pause, rng.randint(400, 2500) + 18_000 * (number == 0)
        if moment >= end:
            return
        read = 0 if loses_cache and number % 3 == 0 else cached
        cached += added
        usage = {
            "input_tokens": rng.randint(3, 40),
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
            "output_tokens": rng.randint(80, 900),
        }
        call_id = f"{session_id[:8]}_{number}"
        about = {
            "sessionId": session_id,
            "timestamp": moment.isoformat(),
            "cwd": str(repo),
            "gitBranch": task.branch if number else "main",
        }
        block = {"type": "tool_use", "id": f"toolu_{call_id}", "name": tool, "input": arguments}
        message = {
            "id": f"msg_{call_id}",
            "model": _MODELS.get(task.agent or "", _USUAL_MODEL),
            "stop_reason": "tool_use",
            "usage": usage,
            "content": [block],
        }
        result = {
            "type": "tool_result",
            "tool_use_id": block["id"],
            "is_error": failed,
            "content": "Exit code 1" if failed else "ok",
        }
        yield about | {"type": "assistant", "requestId": f"req_{call_id}", "message": message}
        yield about | {"type": "user", "message": {"role": "user", "content": [result]}}
