"""Pull requests: how many were opened, reviewed and merged in a window, and which are open."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from collectors.common import values
from metrics_agent.config.loading import Config
from metrics_agent.config.repository import Repository
from metrics_agent.ingest.log import SLOT_GRACE, CollectionLog
from metrics_agent.metrics.arithmetic import hours_between, known_sum, percentage, rounded
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.multi_repo import build_for_all, only, pull_prefix
from metrics_agent.metrics.tasks.outcomes import duration
from metrics_agent.metrics.tasks.swarm import MAX_NAMED_TASKS
from metrics_agent.metrics.tasks.tracker import pull_mentions
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Connection, Row, scripts_beside
from reports.model.parts import Task
from reports.model.services import MakerFlow, PullFlow, PullRequests

sql = scripts_beside(__file__)

# Marks this product's own report issues.
REPORT_LABEL = "metrics-report"
_COUNTS = (
    "created",
    "merged",
    "closed_unmerged",
    "reverts",
    "reviewed",
    "passed_first_review",
    "reviewed_by_bots_only",
    "incomplete_commit_lists",
)
_CI_WORDS = {
    "SUCCESS": "passing",
    "FAILURE": "failing",
    "ERROR": "failing",
    "PENDING": "pending",
    "EXPECTED": "pending",
}


@dataclass(frozen=True)
class PullActivity:
    """What happened on GitHub in a window. The defaults mean that it is unknown."""

    flow: PullFlow = field(default_factory=PullFlow)
    issues_closed: int | None = None
    makers: list[MakerFlow] = field(default_factory=list)
    by_task_agent: dict[str, PullFlow] = field(default_factory=dict)


@dataclass(frozen=True)
class _Coverage:
    known_from: datetime | None
    sees_issues: bool


def pull_table(data: Dataset) -> None:
    """Create `pulls`: one row for each pull request of every repository that has GitHub on."""
    config = data.config
    if config.members:
        build_for_all(data, on_github(config), pull_table, "pulls", pulls="*")
    else:
        data.require(pull_mentions)
        data.db.execute(
            sql("pulls"), repo=config.repo.key, github_repo=config.repo.github_key, prefix=pull_prefix(config)
        )


def on_github(config: Config) -> list[Config]:
    """Return the repositories that have GitHub on."""
    return [part for part in config.parts if part.settings.sources.github]


def known_from(data: Dataset, repos: Sequence[Repository]) -> datetime | None:
    """Return the time from which all pull requests of these repositories have been collected, if there is one."""
    starts = [_coverage(data.db, repo).known_from for repo in repos]
    return max(filter(None, starts)) if starts and all(starts) else None


def pull_activity(data: Dataset, repos: Sequence[Repository], window: Window) -> PullActivity:
    # A window that reaches back past the first collection would miss what was merged before it.
    start = known_from(data, repos)
    if not data.known("github", window) or start is None or window.start < start:
        return PullActivity()
    rows = _rows(data, repos, sql("pull_flow"), start=window.start, end=window.end)
    return PullActivity(
        flow=PullFlow(**_flow(next(row for row in rows if not (row["is_by_maker"] or row["is_by_task_agent"])))),
        issues_closed=known_sum(_issues_closed(data.db, repo, window) for repo in repos),
        makers=[
            MakerFlow(name=row["maker"], kind=row["kind"], **_flow(row))
            for row in rows
            if row["is_by_maker"] and (row["created"] or row["merged"] or row["closed_unmerged"])
        ],
        by_task_agent={row["task_agent"]: PullFlow(**_flow(row)) for row in rows if row["task_agent"]},
    )


def open_pulls(data: Dataset) -> PullRequests:
    """Return one repository's open pull requests, as of its last collection. The window's figures are left unset."""
    if (rows := open_pull_rows(data)) is None:
        return PullRequests()
    instant = data.known_until("github") or data.now
    waiting, ready = [row for row in rows if row["is_waiting"]], [row for row in rows if not row["is_draft"]]
    return PullRequests(
        open=len(rows),
        waiting_for_review=len(waiting),
        waiting=_named(waiting, "ready_since", instant),
        ci=dict(sorted(Counter(row["ci"] for row in ready).items())),
        failing=_named([row for row in ready if row["ci"] == "failing"], "created_at", instant),
    )


def open_pull_rows(data: Dataset) -> list[Row] | None:
    """Return a row for each of one repository's open pull requests, with its `ci` in a word. None if they are unknown."""
    repos = [data.config.repo]
    start = known_from(data, repos)
    if start is None or data.now < start:
        return None
    instant = data.known_until("github") or data.now
    rows = _rows(data, repos, sql("open_pulls"), instant=instant, read_by=instant + SLOT_GRACE)
    return [row | {"ci": _CI_WORDS.get(row["ci_state"], "unknown")} for row in rows]


def reworked_pulls(data: Dataset, repos: Sequence[Repository], window: Window) -> list[Task]:
    """Return the pull requests merged in the window that needed more than one review, those with the most first."""
    rows = _rows(
        data,
        repos,
        """SELECT ref, title, agent, created_at FROM pulls
           WHERE merged_at >= $start AND merged_at < $end AND review_iterations > 1 ORDER BY review_iterations DESC, number, repo""",
        start=window.start,
        end=window.end,
    )
    return _named(rows, "created_at", window.end)


def _rows(data: Dataset, repos: Sequence[Repository], query: str, **parameters: datetime) -> list[Row]:
    """Run a query on these repositories' rows of `pulls`."""
    data.require(pull_table)
    with only(data.db, pulls=[repo.key for repo in repos]):
        return data.db.rows(query, **parameters)


def _issues_closed(db: Connection, repo: Repository, window: Window) -> int | None:
    count: int = db.value(
        """SELECT count(*) FROM github_issues
           WHERE repo = $repo AND github_repo = $github_repo AND state = 'CLOSED' AND closed_at >= $start AND closed_at < $end
             AND coalesce(state_reason, 'COMPLETED') = 'COMPLETED'
             AND NOT list_contains(labels, $report_label)""",
        report_label=REPORT_LABEL,
        repo=repo.key,
        github_repo=repo.github_key,
        start=window.start,
        end=window.end,
    )
    return count if _coverage(db, repo).sees_issues else None


def _coverage(db: Connection, repo: Repository) -> _Coverage:
    """Return how far back the repository's pull requests were collected, and whether its issues can be read."""
    complete = CollectionLog(db, repo.key, "github").last_success()
    # A collection from before `repos[].github` changed says nothing about this repository.
    cursor = complete.cursor if complete and (complete.origin or "").lower() == repo.github_key else {}
    return _Coverage(values.timestamp(cursor.get("history_from")), bool(cursor.get("sees_issues")))


def _flow(row: Row) -> dict[str, Any]:
    return {name: row[name] for name in _COUNTS} | {
        "first_pass_review_rate": percentage(row["passed_first_review"], row["reviewed"]),
        "avg_review_iterations": rounded(row["mean_review_iterations"]),
        "cycle_time": duration(row, "cycle"),
        "time_to_merge": duration(row, "merge"),
        "time_to_first_review": duration(row, "first_review"),
    }


def _named(rows: list[Row], since: str, until: datetime) -> list[Task]:
    return [
        Task(
            id=row["ref"],
            title=row["title"],
            agent=row["agent"],
            age_hours=rounded(hours_between(row[since], until)),
        )
        for row in rows[:MAX_NAMED_TASKS]
    ]
