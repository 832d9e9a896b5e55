"""Where the money goes, how to spend less, and whether a change worked."""

from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.views.savings import SAVINGS
from reports.render import document

_DAYS = 30
_PARTS = (Column("name", "Part"), Column("kind", "Of", is_minor=True), Column("cost_usd", "Cost", "number"))


def _savings(pages: PageData, arguments: Arguments) -> Variables:
    if "changed" in arguments:
        return _comparison(pages, arguments)
    shown = pages.ask(SAVINGS, arguments)
    parts = [
        {"name": part.name, "kind": bought.kind, "cost_usd": part.cost_usd}
        for bought in shown["result"]["where"]
        for part in bought.parts
    ]
    parts.sort(key=lambda part: -part["cost_usd"])
    return shown | {"parts": Listing(_PARTS, parts), "changed": None}


def _comparison(pages: PageData, arguments: Arguments) -> Variables:
    """Compare the four weeks on each side of the date. The visitor's window need not hold it, so it is not used."""
    shown = pages.ask(SAVINGS, {name: arguments.get(name) for name in ("changed", "profile")})
    blocks = document.parse(pages.renderer.fill("savings_change.md.j2", **shown))
    return shown | {"blocks": blocks[1:], "changed": arguments["changed"], "chosen_window": None, "days": None}


PAGES = (Page("/console/savings", "savings", _savings, SAVINGS, _DAYS),)
