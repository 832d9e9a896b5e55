"""The first weekly report, from an empty warehouse, on a real tracker and on large generated ones."""

import json
import random
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.measure import BASELINE, COMMAND, Cost, first_run, shared
from benchmarks.results import TIMING_NOISE, Result

END = datetime(2026, 1, 8, tzinfo=UTC)
SHAPES = ("typical", "chain", "cycle", "nested")
# The slowest shape as a multiple of `import duckdb`. On a slow machine, that misses the goal in seconds.
_RECORDED = 43


def run() -> Iterator[Result]:
    start_up = first_run(BASELINE, repeats=5)
    yield Result("baseline: import duckdb", start_up.seconds, "s")
    for shape in SHAPES:
        small, large = (_generated(shape, count) for count in (25_000, 100_000))
        name, note = f"100,000 issues, {shape}", f"{large.seconds / start_up.seconds:.0f}x baseline"
        tolerated = max(10, _RECORDED * TIMING_NOISE * start_up.seconds)
        yield Result(name, large.seconds, "s", at_most=10, tolerated=tolerated, note=note)
        yield Result(f"{name}: memory", large.megabytes, "MB", at_most=500)
        yield Result(f"{name}: against 25,000", large.seconds / small.seconds, "x", at_most=4.4)
    seconds = _weekly(shared("data/beads/steveyegge__gastown"), repeats=5).seconds
    yield Result("gastown, 2,669 issues", seconds, "s", at_most=2, note=f"{seconds / start_up.seconds:.1f}x baseline")


def _weekly(repo: Path, repeats: int = 3) -> Cost:
    return first_run([COMMAND, "report", "weekly", "--repo", str(repo), "--now", END.isoformat()], repeats)


def _generated(shape: str, count: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, ".beads/issues.jsonl")
        path.parent.mkdir()
        dice = random.Random(1)
        with path.open("w") as file:
            file.writelines(json.dumps(_issue(dice, shape, number, count)) + "\n" for number in range(count))
        return _weekly(Path(folder))


def _issue(dice: random.Random, shape: str, number: int, count: int) -> dict[str, Any]:
    """Return one generated issue.

    A `typical` tracker is mostly closed. The others are all open, and form one chain of blockers, one cycle, or one
    line of parents.
    """
    created_at = END - timedelta(days=90 * (1 - number / count), hours=30)
    status = dice.choices(["closed", "open", "in_progress"], [80, 18, 2])[0] if shape == "typical" else "open"
    changed_at = (created_at + timedelta(hours=dice.uniform(0, 24))).isoformat()
    edges = {
        "typical": [
            (dice.randrange(number), kind) for kind in ("blocks", "parent-child") if number and dice.random() < 0.3
        ],
        "chain": [(number - 1, "blocks")],
        "cycle": [((number + 1) % count, "blocks")],
        "nested": [(number - 1, "parent-child" if number > 1 else "blocks")],
    }[shape]
    return {
        "id": f"big-{number}",
        "title": f"Change number {number} of the generated project",
        "description": "Words that the report never reads. " * 20,
        "status": status,
        "priority": dice.randrange(5),
        "issue_type": "epic" if number % 50 == 0 else "task",
        "assignee": f"agent-{dice.randrange(100)}",
        "created_at": created_at.isoformat(),
        "updated_at": changed_at,
        "labels": [f"area:{number % 40}"],
        "dependencies": [
            {"issue_id": f"big-{number}", "depends_on_id": f"big-{target}", "type": kind} for target, kind in edges
        ],
    } | ({"closed_at": changed_at, "close_reason": "Done"} if status == "closed" else {})
