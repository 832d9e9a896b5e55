"""The sessions of a window, and one session."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from zoneinfo import ZoneInfo

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.paging import Paging, Rows
from metrics_agent.metrics.spend.session_detail import SERIES_STEPS
from metrics_agent.metrics.spend.session_families import LatestSessions
from metrics_agent.metrics.spend.session_list import SessionList
from metrics_agent.metrics.spend.session_series import Step, in_steps
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.surfaces.web.console.pages.smells import FINDING_COLUMNS
from metrics_agent.surfaces.web.console.session_lists import SESSION_COLUMNS, ask_with, of_agent, stored_list
from metrics_agent.views.replies import Reply
from metrics_agent.views.session import SESSION
from reports.render.charts import Chart, Series, day_label

_COST = Column("cost_usd", "Cost", "number")
_SUMS = (
    Column("calls", "Calls", "number", is_minor=True),
    Column("tokens", "Tokens", "number", is_minor=True),
    Column("unpriced_calls", kind="number"),
    _COST,
)
_SUBAGENTS = (
    *SESSION_COLUMNS,
    Column("model"),
    Column("status"),
    Column("started_at", kind="time"),
    Column("last_at", "Last active", "time", is_minor=True),
    Column("subagent_count", kind="number"),
    *_SUMS,
)
_SESSIONS = (*_SUBAGENTS, Column("profile"), Column("models"))
_EVIDENCE = Column("evidence", "Evidence", is_minor=True, value=lambda row: ", ".join(row.evidence))
# The lists of one session, by the key of the reply that holds their rows.
_PARTS = {
    "subagents": _SUBAGENTS,
    "smells": FINDING_COLUMNS,
    "tasks": (Column("id", "Task"), Column("title"), Column("status", "Status"), _EVIDENCE, _COST),
    "commits": (
        Column("sha"),
        Column("subject", "Commit"),
        Column("pr", kind="number"),
        Column("outcome", "Outcome", is_minor=True),
        _COST,
    ),
    "tools": (
        Column("tool", "Tool"),
        Column("calls", "Calls", "number"),
        Column("failed", "Failed", "number"),
        Column("refused", "Refused", "number", is_minor=True),
    ),
    "cache_rebuilds": (
        Column("at", "When", "time"),
        Column("session_id"),
        Column("cause", "Cause"),
        Column("tokens", "Tokens", "number", is_minor=True),
        _COST,
    ),
    "series": (
        Column("at", "When", "time"),
        Column("calls", kind="number"),
        Column("context_tokens", "Context", "number"),
        _COST,
        Column("total_usd", "So far", "number", is_minor=True),
    ),
}
_PART_ROWS = 10


def _sessions(pages: PageData, arguments: Arguments) -> Variables:
    if "session_id" in arguments:
        return _one_session(pages, arguments)
    agent, profile = arguments.get("agent"), arguments.get("profile")

    def answer(data: Dataset, window: Window) -> tuple[Reply, Variables]:
        def select(data: Dataset) -> SessionList:
            data, among = of_agent(data, agent, window, profile)
            return SessionList(data, window, profile, among)

        def reopen(data: Dataset) -> Callable[[Paging], Rows]:
            return select(data).page

        if not data.known(SESSION_SOURCES, window):
            return Reply(LatestSessions()), {"sessions": None}
        found = select(data)
        sums, listing = found.totals(), stored_list(pages, _SESSIONS, found.page, reopen)
        return Reply(LatestSessions(sums["sessions"])), {"sums": sums, "sessions": listing}

    return ask_with(pages, SESSION, arguments, answer) | {"agent": agent}


def _one_session(pages: PageData, arguments: Arguments) -> Variables:
    shown = pages.ask(SESSION, {"session_id": arguments.get("session_id") or " ", "limit": 0})
    session, zone = shown["result"], pages.agent.config.zone
    lists = {key: Listing(columns, session[key], _PART_ROWS) for key, columns in _PARTS.items()}
    charts = _charts(in_steps(session["series"], SERIES_STEPS), zone)
    return shown | lists | {"charts": charts, "first_day": session["started_at"].astimezone(zone).date()}


def _charts(steps: Sequence[Step], zone: ZoneInfo) -> list[Chart]:
    """Chart the context and the cost so far. Steps are evenly spaced, so that a long pause does not squeeze the work."""
    if len(steps) < 2:
        return []
    times = [step.at.astimezone(zone) for step in steps]
    is_short = times[-1] - times[0] < timedelta(days=1)
    labels = [f"{time:%H:%M}" if is_short else day_label(time.date()) for time in times]
    context = Series("Context", [step.context_tokens for step in steps])
    cost = Series("Cost so far", [step.total_usd for step in steps], "line")
    charts = (
        Chart(title="Context, in tokens", labels=labels, series=[context]),
        Chart(title="Cost so far", labels=labels, series=[cost], unit="usd"),
    )
    return [chart for chart in charts if not chart.is_empty]


PAGES = (
    Page("/console/session", "session", _sessions, SESSION, USUAL_DAYS, takes=("agent",)),
    Page("/console/session/{session_id:text}", "one_session", _one_session),
)
