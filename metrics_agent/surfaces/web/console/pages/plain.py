"""The page of a view that has no layout of its own, made from its Markdown template."""

from dataclasses import replace
from functools import partial

from metrics_agent.digest.health import Health
from metrics_agent.periods import Window
from metrics_agent.surfaces.web.console.documents import document_of
from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.parameters import WINDOW
from metrics_agent.views.tables import Table
from metrics_agent.views.view import View
from reports.model.report import Report
from reports.render import document

_WINDOW_NAMES = tuple(each.name for each in WINDOW)


def plain_page(view: View) -> Page:
    days = USUAL_DAYS if view.default_window else None
    takes = _WINDOW_NAMES if view.has_window and not days else ()
    return Page(f"/console/{view.name}", "view", partial(_blocks, view), view, days, takes)


def _blocks(view: View, pages: PageData, arguments: Arguments) -> Variables:
    """Return the view's Markdown as a title and blocks."""
    is_monthly = "month" in arguments or arguments.get("period") == "monthly"
    # A window that has followed the visitor here gives way to the week or the month that the address names.
    if is_calendar := is_monthly or "week" in arguments:
        arguments = {name: value for name, value in arguments.items() if name not in _WINDOW_NAMES}
    reply = view.ask(pages.agent, arguments, collect=False)
    title, blocks = view.title, document.parse(pages.renderer.fill(reply.template, **reply.variables()))
    if blocks and isinstance(first := blocks[0], document.Text) and first.kind == "heading":
        title, blocks = document.text_of(first.spans), blocks[1:]
    with pages.agent.dataset() as data:
        linked = document_of(data, blocks)
    if isinstance(reply.body, Health):  # its heading is only the verdict
        title = f"{view.title}: {title}"
        linked = replace(linked, alerts={alert.message: alert.id for alert in reply.body.alerts})
    is_report = isinstance(reply.body, Report)
    has_table = view.table and (is_monthly or not is_report)
    shown = {
        "title": title,
        "blocks": linked,
        "sources": [] if reply.shows_sources else reply.sources,
        "has_profiles": any(each.name == "profile" for each in view.parameters),
        "downloads": {view.name: partial(_table, view, pages, arguments)} if has_table else {},
    }
    if is_report and not is_calendar:
        return shown | {"chosen_window": Window(reply.body.window.start, reply.body.window.end)}
    return shown


def _table(view: View, pages: PageData, arguments: Arguments) -> Table | None:
    """Return what the command prints with `--format csv`."""
    return view.ask(pages.agent, {**arguments, "limit": None}, collect=False, as_table=True).table
