"""Each day's spend and completed tasks, for the charts of several pages."""

from datetime import date

from metrics_agent.metrics.shipped.day import closed_tasks
from metrics_agent.metrics.spend.breakdown_periods import calendar_window
from metrics_agent.periods import DAY
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console.page import PageData
from metrics_agent.views.stats import USAGE
from reports.render.charts import Chart, daily_chart, each_day


def spend_since(pages: PageData, first: date, profile: str | None) -> tuple[dict[date, float | None], date]:
    """Return each day's spend, and the last day that is known. The window starts a day early, so it is never empty."""
    reply = USAGE.ask(pages.agent, {"since": first - DAY, "profile": profile}, collect=False)
    with pages.agent.dataset() as data:
        end = data.known_until(SESSION_SOURCES)
    last_known = end.astimezone(pages.agent.config.zone).date() if end else date.min
    return {day.date: day.cost_usd for day in reply.body.days}, last_known


def completed_since(pages: PageData, first: date) -> Chart:
    """Chart the tasks completed on each calendar day, as that day's page counts them."""
    with pages.agent.dataset() as data:
        zone = data.config.zone
        closed = {day: closed_tasks(data, calendar_window(str(day), zone)) for day in each_day(first, pages.today)}
    counts = {
        day: sum(row["outcome"] == "completed" for row in rows) for day, rows in closed.items() if rows is not None
    }
    return daily_chart("Tasks completed, by day", counts, first, pages.today, max(counts, default=date.min))
