"""The page of a view that has no layout of its own, made from its Markdown template."""

from functools import partial

from metrics_agent.surfaces.web.console.page import USUAL_DAYS, Arguments, Page, PageData, Variables
from metrics_agent.views.view import View
from reports.render import document


def plain_page(view: View) -> Page:
    days = USUAL_DAYS if view.default_window else None
    return Page(f"/console/{view.name}", "view", partial(_blocks, view), view, days)


def _blocks(view: View, pages: PageData, arguments: Arguments) -> Variables:
    """Return the view's Markdown as a title and blocks."""
    reply = view.ask(pages.agent, arguments, collect=False)
    title, blocks = view.title, document.parse(pages.renderer.fill(reply.template, **reply.variables()))
    if blocks and isinstance(first := blocks[0], document.Text) and first.kind == "heading":
        title, blocks = document.text_of(first.spans), blocks[1:]
    return {
        "title": title,
        "blocks": blocks,
        "sources": [] if reply.shows_sources else reply.sources,
        "has_profiles": any(each.name == "profile" for each in view.parameters),
    }
