"""How skills are matched and injected."""

from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.stats import SKILLS
from reports.render.charts import Chart, Series


def _skills(pages: PageData, arguments: Arguments) -> Variables:
    shown = pages.ask(SKILLS, arguments)
    bins = shown["result"]["histogram"] or []
    matches = Chart(
        title="Messages, by their best match's score",
        labels=[f"{each.low:.2f}" for each in bins],
        series=[Series("Messages", [each.messages for each in bins])],
    )
    return shown | {"matches": matches}


PAGES = (Page("/console/skills", "skills", _skills, SKILLS, USUAL_DAYS),)
