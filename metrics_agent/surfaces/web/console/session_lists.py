"""What the pages that list sessions share: a list that stays in the warehouse, and a filter by agent."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from metrics_agent.metrics.agents.directory import Directory
from metrics_agent.metrics.agents.work import OWN_SESSIONS, AgentWork
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.paging import Paging, Rows
from metrics_agent.periods import DAY, Window
from metrics_agent.surfaces.web.console.lists import PAGE_ROWS, Column, Listing
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, PageData, Variables
from metrics_agent.views.replies import Reply
from metrics_agent.views.view import View

# Opens a list on a dataset, and returns the function that fetches its rows.
Opener = Callable[[Dataset], Callable[[Paging], Rows]]

FIRST_PAGE = Paging(limit=PAGE_ROWS)
SESSION_COLUMNS = (Column("session_id"), Column("short_id"), Column("runtime"), Column("name", "Session"))


def ask_with(
    pages: PageData, view: View, arguments: Arguments, answer: Callable[[Dataset, Window], tuple[Reply, Variables]]
) -> Variables:
    """Answer in a view's place, with its checks and its notes on sources. `answer` may add variables to the reply's."""
    added: Variables = {}

    def answer_once(data: Dataset, window: Window, **_: Any) -> Reply:
        reply, variables = answer(data, window)
        added.update(variables)
        return reply

    own = replace(view, answer=answer_once, default_window=USUAL_DAYS * DAY)
    return pages.ask(own, arguments) | added


def stored_list(pages: PageData, columns: Sequence[Column], fetch: Callable[[Paging], Rows], reopen: Opener) -> Listing:
    """Return a list whose first page `fetch` reads now, and whose other pages are read when they are asked for.

    Sessions' names are put together outside the warehouse, so filtering or sorting by text reads the whole list.
    """

    def rows(paging: Paging) -> Rows:
        with pages.agent.dataset() as data:
            if paging.words or paging.sort in paging.searched:
                return Listing(columns, reopen(data)(Paging()).rows).fetch(paging)
            return reopen(data)(paging)

    return Listing(columns, rows, first_page=fetch(FIRST_PAGE))


def of_agent(data: Dataset, name: str | None, window: Window, profile: str | None) -> tuple[Dataset, str | None]:
    """Return a dataset, and a query on it for the sessions of the agent. Without a name there is no query."""
    if name is None:
        return data, None
    entry = Directory(data).find(name)
    work = AgentWork(replace(data, groups_by_role=entry.is_role), entry, window, profile)
    work.select()
    return work.data, OWN_SESSIONS
