"""The console's pages, by address. A view without a page of its own gets one made from its Markdown template."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from metrics_agent.agent import Agent
from metrics_agent.errors import ConfigError, MetricsError, SourceOffError
from metrics_agent.rendering import renderer_for
from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.api import arguments_in
from metrics_agent.surfaces.web.collecting import FallbackCollector
from metrics_agent.surfaces.web.page_cache import Content, PageCache
from metrics_agent.surfaces.web.page_data import Arguments, PageData
from metrics_agent.surfaces.web.sign_in import Form, sign_in_routes
from metrics_agent.views import all_views
from metrics_agent.views.agent_settings import change_settings
from metrics_agent.views.stats import profiles
from metrics_agent.views.view import View
from reports.model.report import Report

_DIGEST_SECONDS = 60
_USUAL_DAYS = 7


@dataclass(frozen=True)
class ConsolePage:
    """A page with a layout of its own. Its template and its method of `PageData` bear its name."""

    name: str
    # The view whose parameters its address takes.
    view: str | None = None
    # The days that it covers unless asked. With these, it has a selector of days.
    days: float | None = None
    # What its address takes besides the view's parameters.
    takes: tuple[str, ...] = ()


PAGES = {
    "/": ConsolePage("overview", takes=("profile",)),
    "/console/agents": ConsolePage("agents"),
    "/console/agents/{name:path}": ConsolePage("one_agent", "agents", _USUAL_DAYS),
    "/console/ledger": ConsolePage("ledger", "ledger", _USUAL_DAYS),
    "/console/ledger/{task_id:path}": ConsolePage("task", "ledger"),
    "/console/efficiency": ConsolePage("efficiency", "efficiency", _USUAL_DAYS),
    "/console/smells": ConsolePage("smells", "smells", _USUAL_DAYS),
    "/console/budgets": ConsolePage("budgets", takes=("profile",)),
    "/console/skills": ConsolePage("skills", "skills", _USUAL_DAYS),
    "/console/runtime": ConsolePage("runtime", "runtime", _USUAL_DAYS),
    "/console/alerts": ConsolePage("alerts"),
    "/console/reports": ConsolePage("reports", takes=("before",)),
}


class Console:
    def __init__(self, agent: Agent, access: Access) -> None:
        self.agent, self.access = agent, access
        self.cache, self.collector = PageCache(agent.warehouse), FallbackCollector(agent)
        self.renderer = renderer_for(agent.config)
        self.data = PageData(agent, self.digest, self.renderer)
        self.plain_pages = {
            address: view for view in all_views().values() if (address := f"/console/{view.name}") not in PAGES
        }
        self._profiles = Content("profiles", partial(profiles, agent, collect=False))
        templates = [f"console/{name}.html.j2" for name in ("layout", "parts", *(page.name for page in PAGES.values()))]
        self.cache.pin(
            Content("templates", partial(self.renderer.compile, *templates, "charts.html.j2", "shared_wording.j2"))
        )
        self.cache.pin(self._profiles)
        for address, page in PAGES.items():
            if "{" not in address:
                self.cache.pin(self._content(page.name, getattr(self.data, page.name), _with_days({}, page.days)))

    def digest(self) -> Report:
        """Return the report on the last 24 hours, which the overview and the gauges share."""
        content = Content("digest", partial(self.agent.report, "daily", collect=False))
        report: Report = self.cache.get(content, _DIGEST_SECONDS)
        return report

    def routes(self) -> APIRouter:
        routes = APIRouter(include_in_schema=False)
        for address, page in PAGES.items():
            routes.get(address)(self._own_page(page))
        for address, view in self.plain_pages.items():
            routes.get(address)(self._plain_page(view))
        routes.get("/console")(lambda: RedirectResponse("/"))
        routes.get("/console/")(lambda: RedirectResponse("/"))
        routes.get("/console/reports/{period}/{key}")(self._stored_report)
        routes.post("/console/agents/{name:path}")(self._set_toggle)
        routes.include_router(sign_in_routes(self.access, self.render))
        return routes

    def render(self, request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        """Fill a console template, with the variables that the layout needs."""
        frame = {
            "repository": self.agent.config.repo.name,
            "path": request.scope["path"],
            "asked": request.query_params,
            "profile": request.query_params.get("profile") or None,
            "has_token": self.access.token is not None,
            "is_signed_in": self.access.is_signed_in(request),
            "more_pages": {address: view.title for address, view in self.plain_pages.items()},
            **dict.fromkeys(("days", "made_at")),
            "profiles": [],
            "sources": [],
        }
        return HTMLResponse(self.renderer.page(f"console/{template}.html.j2", **frame | values), status)

    def _own_page(self, page: ConsolePage) -> Callable[[Request], Response]:
        def show(request: Request) -> Response:
            arguments: Arguments = {name: request.query_params.get(name) or None for name in page.takes}
            if page.view:
                arguments |= _checked(request, all_views()[page.view])
            return self._show(request, page.name, getattr(self.data, page.name), _with_days(arguments, page.days))

        return show

    def _plain_page(self, view: View) -> Callable[[Request], Response]:
        def show(request: Request) -> Response:
            arguments = _with_days(_checked(request, view), _USUAL_DAYS if view.default_window else None)
            return self._show(request, view.name, partial(self.data.plain, view), arguments, template="view")

        return show

    def _show(
        self,
        request: Request,
        name: str,
        gather: Callable[[Arguments], dict[str, Any]],
        arguments: Arguments,
        template: str | None = None,
    ) -> Response:
        self.collector.collect_if_overdue()
        known_profiles = self.cache.get(self._profiles)
        try:
            shown = self.cache.get(self._content(name, gather, arguments))
        except MetricsError as error:
            is_off = isinstance(error, SourceOffError)
            if isinstance(error, ConfigError) and not is_off:
                raise
            return self.render(request, "empty", page=name, cause=str(error), is_off=is_off)
        return self.render(
            request, template or name, **{"days": arguments.get("days"), "profiles": known_profiles} | shown
        )

    def _content(self, name: str, gather: Callable[[Arguments], dict[str, Any]], arguments: Arguments) -> Content:
        given = {key: value for key, value in arguments.items() if value is not None}
        return Content((name, frozenset(given.items())), lambda: {"made_at": self.agent.now(), **gather(given)})

    def _stored_report(
        self, request: Request, period: str, key: str, download: bool = False, full: bool = True
    ) -> Response:
        report = self.data.stored_report(period, key)
        if not download:
            return self.render(request, "report", task_ids=report.named_task_ids(), **self.renderer.laid_out(report))
        saved_as = {"Content-Disposition": f'attachment; filename="{report.period}-{report.period_key}.html"'}
        return HTMLResponse(self.renderer.html(report, full=full), headers=saved_as)

    def _set_toggle(self, request: Request, name: str, form: Form) -> Response:
        change = change_settings(self.agent, name, form, collect=False)
        asked = dict(request.query_params) | {"saved": "next run"}
        return RedirectResponse(f"/console/agents/{quote(change.name, safe='')}?{urlencode(asked)}#settings", 303)


def _checked(request: Request, view: View) -> Arguments:
    """Return the view's parameters that the address gives. A profile follows every link, even to views without any."""
    given = arguments_in(request, view)
    return {each.name: each.parse(given[each.name]) for each in view.parameters if each.name in given}


def _with_days(arguments: Arguments, usual_days: float | None) -> Arguments:
    """Add the page's usual days, unless the address says where the window starts."""
    has_start = any(arguments.get(name) is not None for name in ("days", "since"))
    return arguments if has_start else arguments | {"days": usual_days}
