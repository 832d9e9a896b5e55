"""The menu: a row of groups, and below it the pages of the group that the visitor is in."""

from typing import NamedTuple


class Entry(NamedTuple):
    label: str
    address: str
    is_current: bool


# Each group's pages, as their addresses after /console/ and their labels. A group opens its first page.
_GROUPS = {
    "Today": {"": "Overview", "alerts": "Alerts", "health": "Health"},
    "Work": {"tasks": "Tasks", "ledger": "Ledger", "commits": "Commits", "pulls": "Pull requests"},
    "Money": {"spend": "Spend", "people": "People", "savings": "Savings", "budgets": "Budgets", "limits": "Limits"},
    "Agents": {
        "agents": "Agents",
        "session": "Sessions",
        "smells": "Smells",
        "efficiency": "Efficiency",
        "skills": "Skills",
        "runtime": "Runtime",
    },
    "Reports": {"reports": "Stored", "report": "Right now", "stats": "Telemetry", "usage": "Usage"},
}
# Pages that the menu has no room for, and the entry that each comes under.
_UNDER = {"days": "spend", "authors": "people", "budget": "budgets", "forecast": "budgets", "backtest": "budgets"}
# Labels that must stand without their group, and pages that only the footer lists.
_FOOTER_LABELS = {
    "reports": "Stored reports",
    "report": "Report now",
    "budget": "Budget standing",
    "forecast": "Forecast",
    "backtest": "Backtest",
}


def menu(path: str) -> tuple[list[Entry], list[Entry]]:
    """Return the two rows for the page at this path. The second is empty for a page that is in no group."""
    name = path.removeprefix("/console").removeprefix("/").partition("/")[0]
    name = _UNDER.get(name, name)
    groups = [Entry(label, _address(next(iter(pages))), name in pages) for label, pages in _GROUPS.items()]
    near = next((pages for pages in _GROUPS.values() if name in pages), {})
    return groups, [Entry(label, _address(page), page == name) for page, label in near.items()]


def site_map() -> dict[str, str]:
    """Return the label of every page by its address, for the footer."""
    listed = {name: label for pages in _GROUPS.values() for name, label in pages.items()} | _FOOTER_LABELS
    return {_address(name): label for name, label in listed.items()}


def _address(name: str) -> str:
    return f"/console/{name}" if name else "/"
