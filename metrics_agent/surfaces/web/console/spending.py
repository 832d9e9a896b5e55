"""The totals, lists and stacked chart that the pages about money show for a selection of calls."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from zoneinfo import ZoneInfo

from metrics_agent.digest.format_warnings import with_lower_bounds
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.paging import Paging, Rows
from metrics_agent.metrics.spend.breakdown import added
from metrics_agent.metrics.spend.breakdown_periods import calendar_window
from metrics_agent.metrics.spend.selection import Selection, session_sums, sums_by
from metrics_agent.periods import DAY, Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import PageData, Variables
from metrics_agent.warehouse.connection import Row
from reports.model.report import SourceStatus
from reports.render.charts import Chart, Series, day_label, each_day

# In an address, this stands for the calls whose person, model, project or branch is unknown.
UNKNOWN = "(unknown)"
NARROWING_KEYS = ("model", "project", "branch", "person", "agent")
# There are so many colours. The last is for all the others.
_LAYERS = 6
_MOST_DAYS = 366
_SUMS = (
    Column("cost_usd", "Cost", "number"),
    Column("tokens", "Tokens", "number", is_minor=True),
    Column("calls", "Calls", "number", is_minor=True),
    Column("unpriced_calls", kind="number"),
)


def spend_summary(data: Dataset, selection: Selection, stacked_by: str) -> Variables:
    """Return the selection's `total`, which is None if no source can tell, and its chart `by_day`."""
    is_known = data.known(SESSION_SOURCES, selection.window)
    rows = sums_by(data, selection, ("day", stacked_by)).rows if is_known else []
    return {
        "total": {**added(rows), "is_estimate": any(row["is_estimate"] for row in rows)} if is_known else None,
        "by_day": _stacked_chart(data, selection, rows, stacked_by),
        "unknown": UNKNOWN,
        "narrowing": _narrowing,
    }


def spend_list(pages: PageData, data: Dataset, selection: Selection, *keys: str) -> Listing:
    """Return the selection's sums by the keys. Sessions may be very many, so they are fetched a page at a time."""
    columns = [*(Column(key, key.capitalize()) for key in keys), *_SUMS]
    if "session" not in keys:
        return Listing(columns, sums_by(data, selection, keys).rows)

    def fetch(paging: Paging) -> Rows:
        with pages.agent.dataset() as later:
            return session_sums(later, selection, keys, paging)

    return Listing([*columns, Column("name"), Column("runtime")], fetch)


def _narrowing(row: Row) -> dict[str, object]:
    """Return the query with which the Spend page shows only the row's calls."""
    query: dict[str, object] = {key: row[key] or UNKNOWN for key in NARROWING_KEYS if key in row}
    if period := row.get("day") or row.get("month"):
        dates = calendar_window(period, ZoneInfo("UTC"))
        query |= {"since": dates.start.date(), "until": dates.end.date()}
    return query


def _stacked_chart(data: Dataset, selection: Selection, rows: Sequence[Row], key: str) -> Chart:
    """Chart each day's dollars, with a layer for each of the key's costliest values and one for the others."""
    window, zone = selection.window, data.config.zone
    last = (window.end - DAY.resolution).astimezone(zone).date()
    days = each_day(max(window.start.astimezone(zone).date(), last - _MOST_DAYS * DAY), last)
    totals: defaultdict[str, float] = defaultdict(float)
    for row in rows:
        totals[row[key] or UNKNOWN] += row["cost_usd"] or 0
    ranked = [name for name, dollars in Counter(totals).most_common() if dollars]
    named = ranked if len(ranked) <= _LAYERS else ranked[: _LAYERS - 1]
    others = f"{len(ranked) - len(named)} others"
    layers: dict[str, dict[date, float]] = {name: {} for name in named}
    for row in (row for row in rows if row["cost_usd"]):
        name, day = row[key] or UNKNOWN, date.fromisoformat(row["day"])
        layer = layers.setdefault(name if name in named else others, {})
        layer[day] = layer.get(day, 0) + row["cost_usd"]
    unknown = set(data.unknown_days(SESSION_SOURCES, window))
    return Chart(
        title=f"Spend by day and {key}",
        labels=[day_label(day) for day in days],
        series=[Series(name, [layer.get(day) for day in days]) for name, layer in layers.items()],
        unit="usd",
        unknown_from=next((index for index, day in enumerate(days) if day in unknown), None),
        days=days,
        is_stacked=True,
    )


def spend_sources(data: Dataset, window: Window) -> list[SourceStatus]:
    """Return the state of the sources of spend, with the usage that the window's sums leave out."""
    return with_lower_bounds(data, data.statuses(SESSION_SOURCES), window)
