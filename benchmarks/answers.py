"""How long each question about money takes, with 100,000 sessions in the window."""

from collections.abc import Iterator
from functools import partial

import metrics_agent
from benchmarks.ledger import DAYS, END, large_swarm
from benchmarks.measure import BASELINE, COMMAND, run_once, side_by_side
from benchmarks.results import TIMING_NOISE, Result
from metrics_agent.periods import DAY

GOAL_SECONDS = 1
# The seconds of those that miss the goal, or meet it by less than the noise, by how their command begins.
RECORDED = {"session": 1.35, "spend 20": 1.05, "spend --by session": 0.95, "stats": 0.9, "savings": 0.8}
_ALL_DAYS = f"--days {DAYS}"


def run() -> Iterator[Result]:
    root = large_swarm()
    with metrics_agent.open(repo=root).warehouse.read() as db:
        session_id = db.value("SELECT arg_max(session_id, cost_usd) FROM session_facts")
    for question in (
        f"savings {_ALL_DAYS}",
        f"savings --changed {END - 45 * DAY:%Y-%m-%d} --days 45",
        f"session {session_id}",
        *(f"spend --by {key} {_ALL_DAYS}" for key in ("day", "person", "project", "session", "month --by model")),
        f"spend {END - DAY:%Y-%m-%d}",
        "limits",
        f"stats smells {_ALL_DAYS}",
        f"stats efficiency {_ALL_DAYS}",
    ):
        command = [COMMAND, *question.split(), "--no-collect", "--repo", str(root), "--now", END.isoformat()]
        ours, baseline = side_by_side(
            partial(run_once, command, root.parent), partial(run_once, BASELINE, root.parent), 3
        )
        note = f"{ours.seconds / baseline.seconds:.1f}x `import duckdb`, {ours.megabytes:.0f} MB"
        tolerated = next(
            (TIMING_NOISE * seconds for start, seconds in RECORDED.items() if question.startswith(start)), None
        )
        yield Result(question, ours.seconds, "s", at_most=GOAL_SECONDS, tolerated=tolerated, note=note)
