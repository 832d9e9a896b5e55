"""Whether choosing budgets with the bandit beats the usual budget, on the replay of real sessions.

The bandit learns from all of a team's sessions, in their order, and is judged on the held-out ones.
"""

from collections.abc import Iterator
from typing import Any

from metrics_agent_runtime.policy import BUDGETS

from benchmarks.results import Result
from benchmarks.runtime_replay.agent import Setup
from benchmarks.runtime_replay.figures import Comparison
from benchmarks.runtime_replay.replay import send_everything, through_runtime
from benchmarks.runtime_replay.sessions import TEAMS, load

SEEDS = (1, 2, 3)


def run() -> Iterator[Result]:
    sessions = [session for team in TEAMS for session in load(team)]
    held_out, everything = [each for each in sessions if each.is_held_out], send_everything(sessions, Setup())
    trials: dict[str, dict[str, Any]] = {f"tuned, seed {seed}": {"budget": "tuned", "seed": seed} for seed in SEEDS}
    trials |= {f"always {name}": {"budget": name} for name in BUDGETS}
    for name, options in trials.items():
        found = Comparison(held_out, everything, through_runtime(sessions, Setup(), **options))
        yield Result(f"{name}: cost, held out", found.ratio(), "x", at_most=1, note=f"{found.ratio():.4f}; {found}")
