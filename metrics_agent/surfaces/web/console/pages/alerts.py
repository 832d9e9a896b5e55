"""The alerts."""

from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.views.alerts import ALERTS


def _alerts(pages: PageData, arguments: Arguments) -> Variables:
    return pages.ask(ALERTS, arguments)


PAGES = (Page("/console/alerts", "alerts", _alerts),)
