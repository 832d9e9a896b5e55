"""Sessions that looped, thrashed or lost their cache."""

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.sessions import FinishedSessions
from metrics_agent.metrics.spend.smells import Smells, SmellSearch
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console.lists import Column
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.surfaces.web.console.session_lists import FIRST_PAGE, ask_with, of_agent, stored_list
from metrics_agent.views.replies import Reply
from metrics_agent.views.stats import SMELLS

FINDING_COLUMNS = (
    Column("smell", "Finding"),
    *map(Column, ("severity", "detail", "advice", "doubt", "session_id", "short_id", "runtime", "name")),
    Column("state", value=lambda finding: "running" if finding.is_running else "finished"),
    Column("started_at", "Began", "time", is_minor=True),
    Column("cost_usd", "Session's cost", "number", is_minor=True),
    Column("at_stake_usd", "At stake", "number"),
)


def _smells(pages: PageData, arguments: Arguments) -> Variables:
    agent, profile = arguments.get("agent"), arguments.get("profile")

    def answer(data: Dataset, window: Window) -> tuple[Reply, Variables]:
        def search(data: Dataset) -> SmellSearch:
            data, among = of_agent(data, agent, window, profile)
            return SmellSearch(FinishedSessions(data, window, profile, among=among, include_running=True))

        if not data.known(SESSION_SOURCES, window):
            return Reply(Smells()), {"findings": None}
        found = search(data)
        listing = stored_list(pages, FINDING_COLUMNS, found.page, lambda data: search(data).page)
        first = listing.fetch(FIRST_PAGE).rows
        # Users' copies of the template may read `by_session`.
        return Reply(found.with_lists(list(first), found.worst_sessions(len(first) or 1))), {"findings": listing}

    return ask_with(pages, SMELLS, arguments, answer) | {"agent": agent}


PAGES = (Page("/console/smells", "smells", _smells, SMELLS, USUAL_DAYS, takes=("agent",)),)
