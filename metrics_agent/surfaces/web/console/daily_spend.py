"""Each day's spend, for the overview's chart."""

from datetime import date

from metrics_agent.periods import DAY
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console.page import PageData
from metrics_agent.views.stats import USAGE


def spend_since(pages: PageData, first: date, profile: str | None) -> tuple[dict[date, float | None], date]:
    """Return each day's spend, and the last day that is known. The window starts a day early, so it is never empty."""
    reply = USAGE.ask(pages.agent, {"since": first - DAY, "profile": profile}, collect=False)
    with pages.agent.dataset() as data:
        end = data.known_until(SESSION_SOURCES)
    last_known = end.astimezone(pages.agent.config.zone).date() if end else date.min
    return {day.date: day.cost_usd for day in reply.body.days}, last_known
