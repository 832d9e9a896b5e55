"""One search for whatever has a page."""

from functools import partial

from metrics_agent.agent import Agent
from metrics_agent.metrics.paging import Paging, Rows
from metrics_agent.metrics.search import things
from metrics_agent.metrics.search.things import Thing
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables

_COLUMNS = (
    Column("id", "Name"),
    Column("title", "Title"),
    Column("kind", "Kind"),
    Column("last_at", "Last change", "time", is_minor=True),
    Column("repository"),
    Column("runtime"),
)


def _search(pages: PageData, arguments: Arguments) -> Variables:
    """Return the matches, or as `goes_to` the one thing that was asked for by its id."""
    typed = arguments.get("q", "").strip()
    others: list[Thing] = []
    if typed:
        with pages.agent.dataset() as data:
            days = things.days(data)
            if exact := days.get(typed) or things.identify(data, [typed]).get(typed):
                return {"goes_to": exact}
            people = things.people(data) if things.may_be_a_person(data, max(typed.split(), key=len)) else {}
            others = [*things.agents(data).values(), *people.values(), *days.values()]
    found = Listing(_COLUMNS, partial(_matches, pages.agent, typed, others) if typed else [])
    return {"typed": typed, "found": found}


def _matches(agent: Agent, typed: str, others: list[Thing], paging: Paging) -> Rows:
    with agent.dataset() as data:
        return things.matches(data, typed, others, paging)


PAGES = (Page("/console/search", "search", _search, takes=("q",)),)
