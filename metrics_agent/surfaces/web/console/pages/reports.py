"""The stored reports: their lists, and one of them."""

from metrics_agent.errors import NotFoundError
from metrics_agent.periods import DAY, parse_time
from metrics_agent.surfaces.web.console.documents import document_of
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.warehouse.archive import Archive

_PERIODS = ("weekly", "monthly", "daily", "milestone")
_COLUMNS = (
    Column("period_key", "Report"),
    Column("summary", "Summary"),
    Column("status", "Status", is_minor=True),
    Column("instant", "Made for", "time", is_minor=True),
    Column("origin"),
)
_PAGE_ROWS = 10
# Users' copies of 0.1.0's template list this many, and link to older ones with `before`.
_LISTED_REPORTS = 30


def _reports(pages: PageData, arguments: Arguments) -> Variables:
    config = pages.agent.config
    before = parse_time(arguments["before"], config.zone, "before") if arguments else pages.agent.now() + DAY
    with pages.agent.warehouse.read() as db:
        stored = {period: Archive(db, config.repo.key).listing(period, before) for period in _PERIODS}
    return {
        **{period: Listing(_COLUMNS, rows, _PAGE_ROWS) for period, rows in stored.items()},
        "listed": {period: rows[:_LISTED_REPORTS] for period, rows in stored.items()},
        "page_size": _LISTED_REPORTS,
    }


def _report(pages: PageData, arguments: Arguments) -> Variables:
    with pages.agent.dataset() as data:
        report = Archive(data.db, data.config.repo.key).get(arguments["period"], arguments.get("key", ""))
        if report is None:
            raise NotFoundError("No such report is stored.")
        shown = pages.renderer.laid_out(report)
        # 0.1.0's templates link the `task_ids` themselves. The blocks now come with their links.
        return shown | {"blocks": document_of(data, shown["blocks"]), "task_ids": set()}


PAGES = (
    Page("/console/reports", "reports", _reports, takes=("before",)),
    Page("/console/reports/{period}/{key:text}", "report", _report),
)
