"""Adds to a period's figures what git's history says of merges, where GitHub is off."""

from dataclasses import replace

from msgspec import structs

from metrics_agent.commits.collection import read_since
from metrics_agent.commits.subjects import IS_REVERT
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.tasks.outcomes import Outcomes, duration
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import scripts_beside

sql = scripts_beside(__file__)


def with_landings(figures: Figures) -> Figures:
    """Return the figures with the merges, the reverts and the time to landing of the period and the one before."""
    data, window = figures.data, figures.period.window
    if data.status("git").state in ("off", "failed"):
        return figures
    return replace(
        figures,
        outcomes=_with_window(figures.outcomes, data, window),
        previous=_with_window(figures.previous, data, window.previous(data.config.zone)),
    )


def _with_window(outcomes: Outcomes, data: Dataset, window: Window) -> Outcomes:
    if not data.known("git", window):
        return outcomes
    starts = {part.repo.key: read_since(data.db, part) for part in data.config.parts}
    row = data.db.totals(
        sql("landings"),
        repos=data.config.repo_keys,
        read_in_time=[repo for repo, since in starts.items() if since and since <= window.start],
        start=window.start,
        end=window.end,
        revert=IS_REVERT.pattern,
    )
    if not row["is_known"]:
        return outcomes
    throughput = structs.replace(
        outcomes.throughput,
        merges=row["merges"],
        prs_merged=row["pulls"] if row["has_pulls"] else None,
        reverts=row["reverts"],
        time_to_land=duration(row, "landing"),
    )
    return replace(outcomes, throughput=throughput)
