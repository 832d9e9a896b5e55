"""The share of agents' landed lines that are still on the default branch two weeks later, and their cost."""

from typing import Any

from metrics_agent.commits.survival import SURVIVAL_DAYS
from metrics_agent.metrics.arithmetic import percentage, usd
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Row, scripts_beside
from reports.model.survival import Survival, WorkerLines

sql = scripts_beside(__file__)


def survival(data: Dataset, window: Window, profile: str | None = None) -> Survival | None:
    """Return the survival of the lines written in the window, and of those whose two weeks ended in it.

    Without the latter, a report on one week could judge none. None if no such line had landed by `data.now`.
    """
    if not data.db.value("SELECT EXISTS (FROM line_survival)"):
        return None
    rows = data.db.rows(
        sql("survival"),
        repos=data.config.repo_keys,
        start=window.start,
        end=window.end,
        now=data.now,
        profile=profile,
        days=SURVIVAL_DAYS,
    )
    if not rows:
        return None
    by_agent, by_model = (
        [WorkerLines(name=row["name"], **_counts(row)) for row in rows if row["kind"] == kind]
        for kind in ("agent", "model")
    )
    total = next(row for row in rows if row["kind"] == "all")
    return Survival(days=SURVIVAL_DAYS, by_agent=by_agent, by_model=by_model, **_counts(total))


def commit_survival(data: Dataset) -> Survival | None:
    """Return the survival of agents' lines in the commits of `commit_family`. None if no such line has landed."""
    row = data.db.row(sql("commit_lines"), now=data.now, days=SURVIVAL_DAYS)
    return Survival(days=SURVIVAL_DAYS, by_agent=[], by_model=[], **_counts(row)) if row else None


def _counts(row: Row) -> dict[str, Any]:
    cost, alive = row["cost_usd"], row["lines_alive"]
    return {name: row[name] for name in ("lines_landed", "lines_alive", "lines_unfinished")} | {
        "alive_percent": percentage(alive, row["lines_landed"]),
        "cost_usd": usd(cost),
        "usd_per_hundred_lines": usd(100 * cost / alive) if alive and cost is not None else None,
    }
