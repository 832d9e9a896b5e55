"""The console's pages. To add one, write a module here with its `PAGES`, write its template, and name the module below."""

from importlib import import_module

from metrics_agent.surfaces.web.console.page import Page
from metrics_agent.surfaces.web.console.pages.plain import plain_page
from metrics_agent.views import all_views

_MODULES = (
    # Today
    "overview",
    "alerts",
    # Work
    "ledger",
    "tasks",
    "task",
    "commits",
    "pulls",
    # Money
    "spend",
    "day",
    "people",
    "savings",
    "budgets",
    "limits",
    # Agents
    "agents",
    "sessions",
    "efficiency",
    "smells",
    "skills",
    "runtime",
    # Reports
    "reports",
    "search",
)


def all_pages() -> dict[str, Page]:
    """Return every page by its address. A view without a page of its own gets a plain one."""
    own = [page for module in _MODULES for page in import_module(f"{__name__}.{module}").PAGES]
    return {page.address: page for page in (*map(plain_page, all_views().values()), *own)}
