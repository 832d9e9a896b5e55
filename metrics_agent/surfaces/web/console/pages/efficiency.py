"""The sessions' efficiency scores."""

from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.stats import EFFICIENCY
from reports.render.charts import Chart, Series


def _efficiency(pages: PageData, arguments: Arguments) -> Variables:
    shown = pages.ask(EFFICIENCY, arguments)
    scores = Chart(
        title="Sessions, by score",
        labels=[f"{low}–{low + 10}" for low in range(0, 100, 10)],
        series=[Series("Sessions", shown["result"]["histogram"] or [])],
    )
    return shown | {"scores": scores}


PAGES = (Page("/console/efficiency", "efficiency", _efficiency, EFFICIENCY, USUAL_DAYS),)
