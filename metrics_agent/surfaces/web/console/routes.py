"""Answers the console's addresses: reads a page's arguments, gathers its variables, and fills its template."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import TypeAdapter, ValidationError

from collectors.common.values import utf8
from metrics_agent.agent import Agent
from metrics_agent.errors import ConfigError, MetricsError, NotFoundError, SourceOffError
from metrics_agent.guard.lifting import standing
from metrics_agent.metrics.paging import Paging, Rows
from metrics_agent.rendering import renderer_for
from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.api import arguments_in, csv_response, shared_response
from metrics_agent.surfaces.web.collecting import FallbackCollector
from metrics_agent.surfaces.web.console.actions import action_routes
from metrics_agent.surfaces.web.console.addresses import Addresses
from metrics_agent.surfaces.web.console.cache import Content, PageCache
from metrics_agent.surfaces.web.console.commands import Commands
from metrics_agent.surfaces.web.console.documents import Document
from metrics_agent.surfaces.web.console.last_day import LastDay, read_last_day
from metrics_agent.surfaces.web.console.lists import Listing
from metrics_agent.surfaces.web.console.menu import menu, site_map
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.surfaces.web.console.pages import all_pages
from metrics_agent.surfaces.web.console.scope import Scope, presets, shown_window
from metrics_agent.surfaces.work_queue import WorkQueue
from metrics_agent.views.parameters import WINDOW
from metrics_agent.views.stats import profiles
from metrics_agent.views.tables import Table
from reports.model.report import Report
from reports.render.charts import Chart

_DIGEST_SECONDS = 60


class Console:
    def __init__(self, agent: Agent, access: Access, queue: WorkQueue) -> None:
        self.agent, self.access, self.queue = agent, access, queue
        self.cache, self.collector = PageCache(agent, queue), FallbackCollector(agent, queue)
        self.renderer = renderer_for(agent.config)
        self.data = PageData(agent, self.last_day, self.renderer)
        self.pages = all_pages()
        self._profiles = Content("profiles", partial(profiles, agent, collect=False))
        self.cache.pin(self._profiles)
        for page in self.pages.values():
            if "{" not in page.address and page.template != "view":
                self.cache.pin(self._content(page, {"days": page.days}))

    def last_day(self) -> LastDay:
        found: LastDay = self.cache.get(Content("digest", partial(read_last_day, self.agent)), _DIGEST_SECONDS)
        return found

    def routes(self) -> APIRouter:
        routes = APIRouter(include_in_schema=False)
        for page in self.pages.values():
            routes.get(page.address)(self._answerer(page))
        routes.get("/console")(lambda: RedirectResponse("/"))
        routes.get("/console/")(lambda: RedirectResponse("/"))
        routes.include_router(action_routes(self.agent, self.queue))
        return routes

    def render(self, request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        """Fill a console template, with the variables that the layout needs, and complete the commands in it."""
        url, config, today = self._addresses(request), self.agent.config, self.data.today
        window, days = values.get("chosen_window"), values.get("days")
        # A page's usual length is left out of its links, since each has its own. A command must be told it.
        scope = url.scope if url.scope.has_start else replace(url.scope, days=days)
        frame = {
            "repository": config.repo.name,
            "zone": config.zone.key,
            "path": request.scope["path"],
            "is_read": request.method == "GET",
            "asked": request.query_params,
            "url": url,
            "menu": menu(request.scope["path"]),
            "profile": url.scope.profile,
            "has_token": self.access.token is not None,
            "is_signed_in": request.state.is_signed_in,
            # The guard keeps its tally outside the warehouse, so no cached page may hold it.
            "guard_standing": partial(standing, self.agent.config),
            "more_pages": site_map(),
            **dict.fromkeys(("days", "made_at", "chosen_window")),
            "shown_window": window and shown_window(window, scope, today, config.zone),
            "presets": presets(today),
            "profiles": [],
            "sources": [],
        }
        shown = {name: _as_shown(name, each, url) for name, each in values.items()}
        page = self.renderer.page(f"console/{template}.html.j2", **frame | shown)
        times = self.agent.times()
        commands = Commands(config, scope, None if times.now == times.real else times.now)
        return HTMLResponse(utf8(commands.in_page(page)), status)

    def _addresses(self, request: Request) -> Addresses:
        # A name that is repeated, such as `by`, means the same with commas.
        query = {name: ",".join(request.query_params.getlist(name)) for name in request.query_params}
        try:
            scope = Scope.read(request.query_params, self.agent.config.zone)
            self.data.window(scope.arguments())
        except ConfigError:  # a wrong window must not follow the links of the page that says so
            scope = Scope(profile=request.query_params.get("profile") or None)
            query = {name: value for name, value in query.items() if name not in ("days", "since", "until")}
        return Addresses(scope, request.scope["path"], query)

    def _answerer(self, page: Page) -> Callable[[Request], Response]:
        def answer(request: Request) -> Response:
            arguments = self._arguments(request, page)
            window = self.data.window(arguments) if page.days else None
            self.collector.collect_if_overdue()
            content = self._content(page, arguments)
            try:
                shown: Variables = self.cache.get(content)
            except MetricsError as error:
                is_off = isinstance(error, SourceOffError)
                if isinstance(error, ConfigError) and not is_off:
                    raise
                name = page.view.name if page.view and page.template == "view" else page.template
                return self.render(request, "empty", page=name, cause=str(error), is_off=is_off)
            if wanted := request.query_params.get("csv"):
                return shared_response(
                    self.queue, str(request.url), lambda: csv_response(_table(shown, wanted, request), wanted)
                )
            if thing := shown.get("goes_to"):
                return RedirectResponse(self._addresses(request).of(thing.kind, thing.id, thing.repository), 303)
            if page.template == "report" and _is_set(request, "download"):
                return shared_response(
                    self.queue, str(request.url), partial(self._saved_report, shown["report"], request)
                )
            chosen = {
                "days": arguments.get("days"),
                "chosen_window": window,
                "profiles": self.cache.get(self._profiles),
            }
            return self.render(request, page.template, **chosen | shown | self._cached_lists(content, shown))

        return answer

    def _cached_lists(self, page: Content, shown: Variables) -> Variables:
        """Return the page's lists that query the warehouse, changed to do so through the cache and the queue."""

        def fetch(name: str, paging: Paging) -> Rows:
            content = Content((page.key, shown["made_at"], name, paging), partial(shown[name].fetch, paging))
            rows: Rows = self.cache.get(content, keeps_ready=False)
            return rows

        return {
            name: replace(each, rows=partial(fetch, name))
            for name, each in shown.items()
            if isinstance(each, Listing) and callable(each.rows)
        }

    def _arguments(self, request: Request, page: Page) -> Arguments:
        """Return what the address gives the page. A window or a profile that the page has no use for is left out."""
        given = arguments_in(request, page.view) if page.view else {}
        parameters = [each for each in page.view.parameters if each not in WINDOW] if page.view else []
        arguments = {name: request.query_params.get(name) for name in page.takes} | dict(request.path_params)
        arguments |= {each.name: each.parse(given[each.name]) for each in parameters if each.name in given}
        if page.days or "since" in page.takes:
            scope = Scope.read(request.query_params, self.agent.config.zone)
            days = scope.days if scope.has_start else page.days
            arguments |= {"days": days, "since": scope.since, "until": scope.until}
        return arguments

    def _content(self, page: Page, arguments: Arguments) -> Content:
        given = {key: value for key, value in arguments.items() if value not in (None, "")}
        return Content(
            (page.address, frozenset(given.items())),
            lambda: {"made_at": self.agent.now(), **page.gather(self.data, given)},
        )

    def _saved_report(self, report: Report, request: Request) -> Response:
        """Return a stored report as one file, with every section unless the address has `full=false`."""
        saved_as = {"Content-Disposition": f'attachment; filename="{report.period}-{report.period_key}.html"'}
        return HTMLResponse(self.renderer.html(report, full=_is_set(request, "full", default=True)), headers=saved_as)


def _is_set(request: Request, name: str, *, default: bool = False) -> bool:
    try:
        return TypeAdapter(bool).validate_python(request.query_params.get(name, default))
    except ValidationError:
        raise ConfigError(f"{name} is true or false, not {request.query_params[name]!r}.") from None


def _table(shown: Variables, name: str, request: Request) -> Table:
    """Return what `csv=NAME` asks for: a list, a table of a document, or one of the page's `downloads`."""
    if isinstance(listing := shown.get(name), Listing):
        return listing.table(name, request.query_params)
    if isinstance(blocks := shown.get("blocks"), Document) and name in (tables := blocks.tables()):
        return tables[name]
    if name not in shown.get("downloads", ()):
        raise NotFoundError(f"This page has no list named {name!r}.")
    table: Table = shown["downloads"][name]()
    return table


def _as_shown(name: str, value: Any, url: Addresses) -> Any:
    """Return a variable for this visitor: a list at the page asked for, and a chart with links to its days."""
    if isinstance(value, Listing | Document):
        return value.shown(name, url)
    if name == "charts":
        return [chart.linked(url.day) for chart in value]
    return value.linked(url.day) if isinstance(value, Chart) else value
