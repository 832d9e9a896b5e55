"""Whether choosing budgets with the bandit beats the usual budget, on the replay of real sessions.

The bandit learns from all of a team's sessions, in their order, and is judged on the held-out ones.
"""

from collections.abc import Iterator
from typing import Any

from metrics_agent_runtime.policy import BUDGETS

from benchmarks.results import Result
from benchmarks.runtime_replay.agent import Setup
from benchmarks.runtime_replay.figures import Comparison
from benchmarks.runtime_replay.replay import all_sessions, send_everything, side_by_side

SEEDS = (1, 2, 3)


def run() -> Iterator[Result]:
    sessions = all_sessions()
    held_out, everything = [each for each in sessions if each.is_held_out], send_everything(sessions, Setup())
    trials: dict[str, dict[str, Any]] = {f"tuned, seed {seed}": {"budget": "tuned", "seed": seed} for seed in SEEDS}
    trials |= {f"always {name}": {"budget": name} for name in BUDGETS}
    for name, bills in zip(trials, side_by_side([(Setup(), options) for options in trials.values()]), strict=True):
        found = Comparison(held_out, everything, bills)
        yield Result(f"{name}: cost, held out", found.ratio(), "x", at_most=1, note=f"{found.ratio():.4f}; {found}")
