"""Sessions that looped, thrashed or lost their cache."""

from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.stats import SMELLS

_LISTED_SMELLS = 50


def _smells(pages: PageData, arguments: Arguments) -> Variables:
    return pages.ask(SMELLS, {"limit": _LISTED_SMELLS} | arguments)


PAGES = (Page("/console/smells", "smells", _smells, SMELLS, USUAL_DAYS),)
