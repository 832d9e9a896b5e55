"""Names what landed in git, so that a team without a tracker is also told what shipped."""

from metrics_agent.metrics.agents.toggles import LeftOut
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import scripts_beside
from reports.model.digest import Landed

MAX_LANDED = 5
sql = scripts_beside(__file__)


def landed_in(data: Dataset, window: Window, hidden: LeftOut) -> tuple[int | None, list[Landed]]:
    """Return how many commits landed, and the largest pull requests and commits."""
    if not data.known("git", window):
        return None, []
    names = {part.repo.key: part.repo.name for part in data.config.members}
    rows = data.db.rows(sql("landed"), repos=data.config.repo_keys, start=window.start, end=window.end)
    landed = []
    for row in rows:
        name, number, sha = names.get(row["repo"], ""), row["pr_number"], row["sha"][:7]
        if not any(task in row["subject"] for task in hidden.tasks):
            landed_id = f"{name}#{number}" if number else f"{name}@{sha}" if name else sha
            landed.append(Landed(id=landed_id, title=row["subject"].removesuffix(f" (#{number})")))
    return sum(row["commits"] for row in rows), landed[:MAX_LANDED]
