"""The commits of a window, and one commit."""

from typing import get_args

from metrics_agent.errors import NotFoundError
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.commits import commit_detail, has_commits, list_commits
from metrics_agent.surfaces.web.console import work
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from reports.model.ledger import Outcome

_STATUSES = ("all", *get_args(Outcome))
_COLUMNS = (
    Column("repository"),
    Column("sha"),
    Column("subject", "Commit"),
    Column("author"),
    Column("outcome", "Outcome"),
    work.joined("tasks", "For"),
    Column("pr", kind="number"),
    work.joined("evidence"),
    Column("authored_at", "Made", "time", is_minor=True),
    Column("sessions", "Sessions", "number", is_minor=True),
    work.COST,
    work.UNPRICED,
)


def _commits(pages: PageData, arguments: Arguments) -> Variables:
    status, window = work.chosen_status(arguments, _STATUSES), pages.window(arguments)
    with work.open_dataset(pages) as data:
        is_read = has_commits(data)
        rows = list_commits(Attribution(data, window, arguments.get("profile"))) if is_read else []
        groups = {name: [row for row in rows if name in ("all", row.outcome)] for name in _STATUSES}
        return work.about(data, window) | {
            "chosen": status,
            "counts": work.counts(groups),
            "commits": Listing(_COLUMNS, groups[status]),
            "has_commits": is_read,
        }


def _commit(pages: PageData, arguments: Arguments) -> Variables:
    if not (typed := arguments.get("sha", "").strip()):
        raise NotFoundError("Name a commit, as in /console/commits/3f2a9c1e.")
    with work.open_dataset(pages) as data:
        commit = commit_detail(data, typed)
        return work.about(data) | {
            "commit": commit,
            "is_later_copy": not commit.sha.startswith(typed.lower()),
            "sessions": Listing(work.SESSION_COSTS, commit.spend.sessions),
            "tasks": Listing(work.TASK_SHARES, commit.spend.tasks),
            "commits": Listing(work.COMMIT_COSTS, [each for each in commit.spend.commits if each is not commit.own]),
        }


PAGES = (
    Page("/console/commits", "commit_list", _commits, days=USUAL_DAYS, takes=("status", "profile")),
    Page("/console/commits/{sha:text}", "commit", _commit),
)
