"""The pull requests and commits that reached a default branch in a window."""

from collections import defaultdict
from typing import NamedTuple

from metrics_agent.commits.subjects import merged_branch
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.multi_repo import pull_prefix
from metrics_agent.metrics.services.github import on_github, pull_table
from metrics_agent.metrics.shipped import titles
from metrics_agent.warehouse.connection import Row, scripts_beside
from reports.model.shipped import ItemKind

sql = scripts_beside(__file__)


class Change(NamedTuple):
    kind: ItemKind
    id: str
    title: str
    # Its branch and its commits' subjects, in which it may name a task.
    texts: list[str]
    is_by_bot: bool
    commits: int | None = None
    lines_added: int = 0


def landed_changes(figures: Figures) -> list[Change]:
    """Return the window's changes, the most notable first."""
    data, window = figures.data, figures.period.window
    prefixes = {part.repo.key: pull_prefix(part) for part in data.config.parts}
    is_read = data.status("git").state != "off"
    rows = data.db.rows(sql("commits"), repos=list(prefixes), start=window.start, end=window.end) if is_read else []
    by_pull = defaultdict[str, list[Row]](list)
    commits = []
    for row in rows:
        if row["pr_number"] is not None:
            by_pull[f"{prefixes[row['repo']]}{row['pr_number']}"].append(row)
        elif not row["is_merge"]:
            commits.append(
                Change(
                    "commit",
                    row["sha"][:8],
                    row["subject"],
                    [row["subject"]],
                    _is_bot(row),
                    lines_added=row["lines_added"],
                )
            )
    pulls = {ref: _pull_from_git(ref, own) for ref, own in by_pull.items()}
    for row in _merged_on_github(figures):
        known = pulls.get(row["ref"]) or Change("pull_request", row["ref"], "", [row["head_branch"] or ""], False)
        pulls[row["ref"]] = known._replace(title=row["title"], is_by_bot=_is_bot(row))
    return sorted([*pulls.values(), *commits], key=_weight, reverse=True)


def _weight(change: Change) -> tuple[int, int]:
    """Rank a change by its commits, of which a feature's count three times, and then by its lines."""
    return len(change.texts) * (3 if titles.is_feature(change.title) else 1), change.lines_added


def _pull_from_git(ref: str, commits: list[Row]) -> Change:
    merges = (merged_branch(row["subject"]) for row in commits if row["subject"].startswith("Merge pull request"))
    branch = next(filter(None, merges), None)
    work = [row for row in commits if not row["is_merge"]]
    subjects = [row["subject"] for row in work]
    is_by_bot = bool(work) and all(map(_is_bot, work))
    title, lines = titles.pull_title(branch, subjects), sum(row["lines_added"] for row in work)
    return Change("pull_request", ref, title, [branch or "", *subjects], is_by_bot, len(work) or None, lines)


def _merged_on_github(figures: Figures) -> list[Row]:
    data, window = figures.data, figures.period.window
    if not on_github(data.config) or not data.known("github", window):
        return []
    data.require(pull_table)
    query = "SELECT ref, title, head_branch, author FROM pulls WHERE merged_at >= $start AND merged_at < $end ORDER BY merged_at, ref"
    return data.db.rows(query, start=window.start, end=window.end)


def _is_bot(row: Row) -> bool:
    """Tell whether the author is a bot that does upkeep. Coding agents commit as bots too, and their work counts."""
    return (row["author"] or "").lower().startswith(("dependabot", "renovate", "github-actions", "pre-commit-ci"))
