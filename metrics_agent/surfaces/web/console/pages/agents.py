"""The agents, and one of them."""

from datetime import date

from metrics_agent.errors import NotFoundError
from metrics_agent.metrics.agents.performance import Performance
from metrics_agent.periods import DAY
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.agents import AGENTS
from reports.render.charts import Chart, daily_chart

# A bar for each day stops being readable, and a window may be a century.
_MOST_DAYS = 366


def _agents(pages: PageData, arguments: Arguments) -> Variables:
    return pages.ask(AGENTS, arguments)


def _one_agent(pages: PageData, arguments: Arguments) -> Variables:
    if "name" not in arguments:
        raise NotFoundError("Name an agent, as in /console/agents/coder.")
    shown = pages.ask(AGENTS, arguments)
    metrics, zone = shown["result"]["metrics"], pages.agent.config.zone
    first, last = (shown["result"]["window"][edge].astimezone(zone).date() for edge in ("start", "end"))
    return shown | {"volume": _volume_chart(metrics, first, last)}


def _volume_chart(metrics: Performance, first: date, last: date) -> Chart:
    """Chart what one agent finished or began on each day."""
    title = "Tasks finished" if metrics.volume_unit == "tasks" else "Sessions begun"
    known_until = min((day.date - DAY for day in metrics.days if day.count is None), default=date.max)
    counts = {day.date: day.count for day in metrics.days}
    return daily_chart(title, counts, max(first, last - _MOST_DAYS * DAY), last, known_until)


PAGES = (
    Page("/console/agents", "agents", _agents),
    Page("/console/agents/{name:text}", "one_agent", _one_agent, AGENTS, USUAL_DAYS),
)
