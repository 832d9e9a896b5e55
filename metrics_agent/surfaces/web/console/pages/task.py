"""One task or epic."""

from metrics_agent.errors import NotFoundError
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.views.ledger import LEDGER


def _task(pages: PageData, arguments: Arguments) -> Variables:
    if "task_id" not in arguments:
        raise NotFoundError("Name a task, as in /console/ledger/shop-12.")
    return pages.ask(LEDGER, arguments | {"calls": None})


PAGES = (Page("/console/ledger/{task_id:text}", "task", _task, LEDGER),)
