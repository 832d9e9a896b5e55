"""The declaration of a page, and what its function may ask for. Nothing here collects or writes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

from metrics_agent.agent import Agent
from metrics_agent.periods import DAY, Window, requested_window
from metrics_agent.surfaces.web.console.last_day import LastDay
from metrics_agent.views.view import View
from reports.render.renderer import Renderer

# What a page's address asks for, and the variables of its template.
Arguments = dict[str, Any]
Variables = dict[str, Any]

USUAL_DAYS = 7


@dataclass(frozen=True)
class PageData:
    agent: Agent
    last_day: Callable[[], LastDay]
    renderer: Renderer

    @property
    def today(self) -> date:
        return self.agent.now().astimezone(self.agent.config.zone).date()

    def ask(self, view: View, arguments: Arguments) -> Variables:
        """Return the variables of the view's reply, for those of the arguments that it takes."""
        taken = {each.name: arguments.get(each.name) for each in view.parameters}
        reply = view.ask(self.agent, taken, collect=False)
        return reply.variables() | {"sources": reply.sources}

    def window(self, arguments: Arguments) -> Window:
        days, since, until = (arguments.get(name) for name in ("days", "since", "until"))
        return requested_window(self.agent.now(), self.agent.config.zone, USUAL_DAYS * DAY, days, since, until)


@dataclass(frozen=True)
class Page:
    # `{name:text}` in it takes any text, with slashes and line breaks, and becomes an argument.
    address: str
    # Its template is console/TEMPLATE.html.j2.
    template: str
    # Returns the template's variables. They are cached, so they must depend on the arguments and the warehouse alone.
    gather: Callable[[PageData, Arguments], Variables]
    # The view whose parameters its address takes.
    view: View | None = None
    # The days that it covers unless a window is chosen. Without them it has no window, and only passes one on.
    days: float | None = None
    # What its address takes besides the window and the view's parameters.
    takes: tuple[str, ...] = ()
