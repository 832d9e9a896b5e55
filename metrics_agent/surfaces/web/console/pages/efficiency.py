"""The sessions' efficiency scores."""

from functools import partial

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.paging import Rows
from metrics_agent.metrics.spend.efficiency import best_sessions, efficiency, scored_page
from metrics_agent.periods import Window
from metrics_agent.surfaces.web.console.lists import Column
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.surfaces.web.console.session_lists import SESSION_COLUMNS, ask_with, stored_list
from metrics_agent.views.parameters import LIMIT
from metrics_agent.views.replies import Reply
from metrics_agent.views.stats import EFFICIENCY
from reports.render.charts import Chart, Series

_COLUMNS = (
    *SESSION_COLUMNS,
    Column("model"),
    Column("profile"),
    Column("started_at", kind="time"),
    Column("status", "Status", is_minor=True),
    Column("efficiency_score", "Score", "number"),
    Column("is_lower_bound", kind="number"),
    Column("percentile", "Percentile", "number", is_minor=True),
    Column("api_calls", "Calls", "number", is_minor=True),
    Column("cache_hit_rate", "Cache hits", "number", is_minor=True),
    Column("cost_usd", "Cost", "number"),
)


def _efficiency(pages: PageData, arguments: Arguments) -> Variables:
    profile = arguments.get("profile")

    def answer(data: Dataset, window: Window) -> tuple[Reply, Variables]:
        def opened(data: Dataset) -> partial[Rows]:
            return partial(scored_page, data, window, profile)

        found = efficiency(data, window, profile, None)
        # A user's copy of 0.1.0's template lists these.
        found.sessions = best_sessions(data, window, profile, LIMIT.parse(arguments.get("limit")))
        return Reply(found), {"sessions": stored_list(pages, _COLUMNS, opened(data), opened)}

    shown = ask_with(pages, EFFICIENCY, arguments, answer)
    scores = Chart(
        title="Sessions, by score",
        labels=[f"{low}–{low + 10}" for low in range(0, 100, 10)],
        series=[Series("Sessions", shown["result"]["histogram"] or [])],
    )
    return shown | {"scores": scores}


PAGES = (Page("/console/efficiency", "efficiency", _efficiency, EFFICIENCY, USUAL_DAYS),)
