"""The stored reports."""

from metrics_agent.periods import DAY, parse_time
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.warehouse.archive import Archive

_LISTED_REPORTS = 30


def _reports(pages: PageData, arguments: Arguments) -> Variables:
    config = pages.agent.config
    before = parse_time(arguments["before"], config.zone, "before") if arguments else pages.agent.now() + DAY
    with pages.agent.warehouse.read() as db:
        archive = Archive(db, config.repo.key)
        listed = {
            period: archive.listing(period, before, _LISTED_REPORTS)
            for period in ("weekly", "monthly", "daily", "milestone")
        }
    return {"listed": listed, "page_size": _LISTED_REPORTS}


PAGES = (Page("/console/reports", "reports", _reports, takes=("before",)),)
