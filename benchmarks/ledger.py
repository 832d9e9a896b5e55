"""How often the ledger is right about a simulated swarm, and how fast it is on a large one."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import metrics_agent
from benchmarks.measure import BASELINE, CACHE, COMMAND, run_once, side_by_side
from benchmarks.results import TIMING_NOISE, Result
from benchmarks.swarm import Swarm
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.periods import BEGINNING, Window

END = datetime(2026, 1, 7, 12, tzinfo=UTC)
DAYS = 90
# A week's ledger as a multiple of `import duckdb`. On a slow machine, that misses the goal in seconds.
_RECORDED = 8.1
_CALLS = """
    SELECT call.session_id, called_at, call.cost_usd::DOUBLE AS cost_usd, task_id
    FROM entries JOIN ledger_sessions USING (session) JOIN model_calls AS call USING (runtime, session_id)
    WHERE called_at BETWEEN first_at AND last_at
"""


@dataclass(frozen=True)
class Accuracy:
    """How well the ledger attributes a swarm's spend, in percent of dollars.

    The simulator itself marks which calls are attributable, by the kinds of evidence that the ledger reads. So
    `attributed_of_attributable` shows that those rules work, and says nothing about real agents.
    """

    right_of_attributed: float
    attributed_of_attributable: float
    attributed_of_all: float


def accuracy(swarm: Swarm) -> Accuracy:
    agent = metrics_agent.open(repo=swarm.root, now=swarm.end)
    agent.collect()
    with agent.dataset() as data:
        calls = Attribution(data, Window(BEGINNING, swarm.end)).db.rows(_CALLS)
    if len(calls) != len(swarm.truth):
        raise RuntimeError(f"The ledger holds {len(calls)} calls, and the swarm made {len(swarm.truth)}")
    total = attributed = right = attributable = found = 0.0
    for call in calls:
        truth, dollars = swarm.truth[call["session_id"], call["called_at"]], call["cost_usd"]
        is_right = call["task_id"] is not None and call["task_id"] == truth.task
        total += dollars
        attributed += dollars * (call["task_id"] is not None)
        right += dollars * is_right
        attributable += dollars * truth.is_attributable
        found += dollars * (truth.is_attributable and is_right)
    return Accuracy(100 * right / attributed, 100 * found / attributable, 100 * attributed / total)


def large_swarm() -> Path:
    """Return the repository of a swarm with 100,000 sessions and 50,000 tasks, after collecting it."""
    folder = CACHE / "swarm"
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        Swarm(folder, 0, END, DAYS).write(tasks=50_000, sessions=100_000)
        (folder / "complete").touch()
    run_once([COMMAND, "collect", "--repo", str(folder / "shop")], folder)
    return folder / "shop"


def run() -> Iterator[Result]:
    scores = []
    for seed in range(101, 106):
        with tempfile.TemporaryDirectory() as folder:
            swarm = Swarm(Path(folder).resolve(), seed, END, DAYS)
            swarm.write(tasks=1000)
            scores.append(accuracy(swarm))
    for name, field, least in (
        ("attributed dollars on the right task", "right_of_attributed", 99),
        ("attributable dollars attributed", "attributed_of_attributable", 90),
        ("all dollars attributed", "attributed_of_all", -math.inf),
    ):
        values = [getattr(score, field) for score in scores]
        yield Result(f"{name}, worst of 5 swarms", min(values), "%", note=f"best {max(values):.2f}", at_least=least)

    root = large_swarm()
    ledger = [COMMAND, "ledger", "--no-collect", "--repo", str(root), "--now", END.isoformat()]
    for name, options, limit in (
        ("ledger --no-collect", [], 1.5),
        ("with --json", ["--json"], 1.5),
        (f"with all {DAYS} days", ["--days", str(DAYS)], math.inf),
        ("the oldest epic", ["s-1"], math.inf),
    ):
        ours, baseline = side_by_side(
            lambda options=options: run_once([*ledger, *options], root.parent),  # type: ignore[misc]
            lambda: run_once(BASELINE, root.parent),
            5,
        )
        note = f"{ours.seconds / baseline.seconds:.1f}x `import duckdb`, {ours.megabytes:.0f} MB"
        tolerated = max(limit, _RECORDED * TIMING_NOISE * baseline.seconds) if math.isfinite(limit) else None
        yield Result(name, ours.seconds, "s", at_most=limit, tolerated=tolerated, note=note)
