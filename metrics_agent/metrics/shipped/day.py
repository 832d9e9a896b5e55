"""What was completed and what landed in a window, item by item. None means that no source can tell."""

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.services.github import on_github, pull_table
from metrics_agent.metrics.tasks.tracker import task_history
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Row, scripts_beside

sql = scripts_beside(__file__)


def closed_tasks(data: Dataset, window: Window) -> list[Row] | None:
    """Return the tasks that were closed, with the outcome of each, the latest first."""
    if not data.known("beads", window):
        return None
    data.require(task_history)
    query = "SELECT id, title, agent, outcome, closed_at FROM closures_in($start, $end) ORDER BY closed_at DESC, id"
    return data.db.rows(query, start=window.start, end=window.end)


def landed_commits(data: Dataset, window: Window) -> list[Row] | None:
    """Return the commits that reached a default branch, the latest first."""
    if not data.known("git", window):
        return None
    repos = [part.repo.key for part in data.config.parts]
    return data.db.rows(sql("commits"), repos=repos, start=window.start, end=window.end)[::-1]


def merged_pulls(data: Dataset, window: Window) -> list[Row] | None:
    """Return the pull requests that GitHub says were merged, the latest first."""
    if not on_github(data.config) or not data.known("github", window):
        return None
    data.require(pull_table)
    query = "SELECT ref, title, author FROM pulls WHERE merged_at >= $start AND merged_at < $end ORDER BY merged_at DESC, ref"
    return data.db.rows(query, start=window.start, end=window.end)
