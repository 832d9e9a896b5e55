"""How much of each flat-rate plan's limits is used."""

from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.views.limits import LIMITS

_WINDOW = (
    Column("agent", "Agent"),
    Column("account"),
    Column("limit_id"),
    Column("window_minutes", "Window", "number"),
)
_CURRENT = (
    *_WINDOW,
    Column("used_percent", "Used", "number"),
    Column("outlook", "At this pace"),
    Column("runs_out_at", kind="time"),
    Column("resets_at", "Resets", "time", is_minor=True),
    Column("read_at", "Read", "time", is_minor=True),
)
_PAST = (*_WINDOW, Column("read_at", "Last read", "time"), Column("reset_at", "Reset", "time", is_minor=True))


def _limits(pages: PageData, arguments: Arguments) -> Variables:
    shown = pages.ask(LIMITS, arguments)
    result = shown["result"]
    return shown | {"current": Listing(_CURRENT, result["windows"]), "past": Listing(_PAST, result["past_windows"])}


PAGES = (Page("/console/limits", "limits", _limits, LIMITS),)
