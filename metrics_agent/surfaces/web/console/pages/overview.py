"""The first page: what needs a person, and how the last day went."""

from contextlib import suppress

from metrics_agent.errors import SourceOffError
from metrics_agent.periods import DAY
from metrics_agent.surfaces.web.console.daily_spend import spend_since
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.views.budget import FORECAST
from metrics_agent.views.stats import SMELLS
from reports.render.charts import completed_chart, spend_chart

_TREND_DAYS = 14


def _overview(pages: PageData, arguments: Arguments) -> Variables:
    report = pages.digest()
    shown = {"report": report, "sources": report.sources, "completed": completed_chart(report)}
    with suppress(SourceOffError):
        first = pages.today - (_TREND_DAYS - 1) * DAY
        spend, known_until = spend_since(pages, first, arguments.get("profile"))
        return shown | {
            "spend": spend_chart(spend, first, pages.today, known_until),
            "smells": pages.ask(SMELLS, arguments | {"limit": 1})["result"],
            "forecast": pages.ask(FORECAST, arguments)["result"],
        }
    return shown | dict.fromkeys(("spend", "smells", "forecast"))


PAGES = (Page("/", "overview", _overview, takes=("profile",)),)
