"""How skills are matched and injected."""

from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.stats import SKILLS
from reports.render.charts import Chart, Series

# Each list's columns, by the key of the reply that holds its rows.
_LISTS = {
    "top_skills": (
        Column("skill", "Skill"),
        Column("count", "Injections", "number"),
        Column("share", "Share", "number"),
    ),
    "close_runners_up": (
        Column("skill", "Injected"),
        Column("runner_up", "Runner-up"),
        Column("count", "Times", "number"),
    ),
    "what_if": (
        Column("threshold", "Threshold"),
        Column("matches", "Matches", "number"),
        Column("match_rate", "Rate", "number"),
        Column("fallback_searches", "Searches", "number"),
    ),
}
_LIST_ROWS = 10


def _skills(pages: PageData, arguments: Arguments) -> Variables:
    shown = pages.ask(SKILLS, arguments | {"limit": 0})
    bins = shown["result"]["histogram"] or []
    matches = Chart(
        title="Messages, by their best match's score",
        labels=[f"{each.low:.2f}" for each in bins],
        series=[Series("Messages", [each.messages for each in bins])],
    )
    lists = {key: Listing(columns, shown["result"][key], _LIST_ROWS) for key, columns in _LISTS.items()}
    return shown | lists | {"matches": matches}


PAGES = (Page("/console/skills", "skills", _skills, SKILLS, USUAL_DAYS),)
