"""What the runtime has cut from requests."""

from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.stats import RUNTIME_USE


def _runtime(pages: PageData, arguments: Arguments) -> Variables:
    return pages.ask(RUNTIME_USE, arguments)


PAGES = (Page("/console/runtime", "runtime", _runtime, RUNTIME_USE, USUAL_DAYS),)
