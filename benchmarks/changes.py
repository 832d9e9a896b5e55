"""How often `savings --changed` is right on real teams: on every date as it was, and with a saving planted there."""

import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import metrics_agent
from benchmarks.results import Result
from benchmarks.teams import TEAMS, unpack
from metrics_agent.metrics.savings.change import SAVING_TO_SHOW, Change, cost_change, window_around

# A temporary table hides the stored one of the same name.
_PLANT = """CREATE OR REPLACE TEMP TABLE model_calls AS
            SELECT * REPLACE (cost_usd * CASE WHEN called_at >= $at THEN $factor ELSE 1 END AS cost_usd) FROM warehouse.model_calls"""
_DATES = "SELECT DISTINCT date_trunc('day', called_at) AS day FROM model_calls ORDER BY day OFFSET 1"


class Rates(NamedTuple):
    """Shares of the dates with work. `found` is of those with enough sessions on both sides for a range."""

    dates: int
    false_verdicts: float
    dates_with_a_range: int
    found: float
    median_days_needed: int | None


def rates(config: Path) -> Rates:
    agent = metrics_agent.open(config)
    agent.collect("claude_code", "git")
    with agent.dataset() as data:

        def compare(at: datetime, factor: float) -> Change:
            data.db.execute(_PLANT, at=at, factor=factor)
            return cost_change(data, window_around(at, None, data.now), at, None)

        dates = [row["day"] for row in data.db.rows(_DATES)]
        unchanged = [compare(at, 1) for at in dates]
        planted = [each for at in dates if (each := compare(at, 1 - SAVING_TO_SHOW)).low is not None]
    needed = sorted(each.days_needed for each in planted if each.days_needed)
    return Rates(
        len(dates),
        sum(each.verdict != "unclear" for each in unchanged) / len(dates),
        len(planted),
        sum(each.verdict == "cheaper" for each in planted) / len(planted),
        needed[len(needed) // 2] if needed else None,
    )


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        for team in TEAMS:
            found = rates(unpack(team, Path(folder)))
            yield Result(
                f"{team}: verdicts with no change", 100 * found.false_verdicts, "%", at_most=10, note=f"n={found.dates}"
            )
            yield Result(
                f"{team}: a planted 25% is found",
                100 * found.found,
                "%",
                at_least=80,
                # It has only eight days of sessions.
                tolerated=0 if team == "detergent" else None,
                note=f"n={found.dates_with_a_range}; where missed, it asks for {found.median_days_needed} days",
            )
