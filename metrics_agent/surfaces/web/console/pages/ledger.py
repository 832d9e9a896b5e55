"""What a window's spend was for, and how that ended."""

from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.ledger import LEDGER


def _ledger(pages: PageData, arguments: Arguments) -> Variables:
    return pages.ask(LEDGER, arguments | {"task_id": None, "calls": None})


PAGES = (Page("/console/ledger", "ledger", _ledger, LEDGER, USUAL_DAYS),)
