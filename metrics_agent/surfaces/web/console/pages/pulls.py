"""The pull requests that are open now or were worked on in the window, and one pull request."""

from collections.abc import Callable

from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.pulls import PullRow, list_pulls, pull_detail
from metrics_agent.metrics.services.github import on_github
from metrics_agent.surfaces.web.console import work
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.parameters import Parameter

_NUMBER = Parameter("number", "A pull request's number.", int, bounds=(0, 2**62), is_positional=True)
_STATUSES: dict[str, Callable[[PullRow], bool]] = {
    "all": lambda pull: True,
    "open": lambda pull: pull.state == "open",
    "waiting": lambda pull: pull.is_waiting,
    "failing": lambda pull: pull.ci == "failing" and not pull.is_draft,
    "merged": lambda pull: pull.state == "merged",
    "closed": lambda pull: pull.state == "closed",
}
_COLUMNS = (
    *work.PULL_COSTS[:-2],
    Column("author"),
    Column("ci"),
    Column("created_at", "Opened", "time", is_minor=True),
    Column("ended_at", "Ended", "time", is_minor=True),
    work.COST,
    work.UNPRICED,
)


def _pulls(pages: PageData, arguments: Arguments) -> Variables:
    status, window = work.chosen_status(arguments, list(_STATUSES)), pages.window(arguments)
    with work.open_dataset(pages) as data:
        rows = list_pulls(Attribution(data, window, arguments.get("profile")))
        groups = {name: list(filter(fits, rows)) for name, fits in _STATUSES.items()}
        knows_github = bool(on_github(data.config)) and data.known_until("github") is not None
        return work.about(data, window) | {
            "chosen": status,
            # Without GitHub, a count of none would be a guess.
            "counts": {name: len(own) for name, own in groups.items() if knows_github or own or name == "all"},
            "knows_github": knows_github,
            "pulls": Listing(_COLUMNS, groups[status]),
            "reads_github": bool(on_github(data.config)),
        }


def _pull(pages: PageData, arguments: Arguments) -> Variables:
    with work.open_dataset(pages) as data:
        found = pull_detail(data, _NUMBER.parse(arguments["number"]), arguments.get("repository"))
        return work.about(data) | {
            "pull": found.pull,
            "spend": found.spend,
            "reads_github": found.reads_github,
            "timeline": Listing(work.TIMELINE, found.timeline),
            "tasks": Listing(work.TASK_SHARES, found.tasks),
            "sessions": Listing(work.SESSION_COSTS, found.spend.sessions),
            "commits": Listing(work.COMMIT_COSTS, found.spend.commits),
        }


PAGES = (
    Page("/console/pulls", "pulls", _pulls, days=USUAL_DAYS, takes=("status", "profile")),
    Page("/console/pulls/{number}", "pull", _pull, takes=("repository",)),
)
