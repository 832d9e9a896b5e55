"""The JSON routes. Each view has one, which takes its command's options and replies with its command's JSON."""

import io
from collections.abc import Callable, Hashable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, HTTPException, Query, Request, Response

from collectors.common import jsonl
from metrics_agent.agent import Agent
from metrics_agent.metrics.agents.performance import Performance
from metrics_agent.surfaces.web.schemas import openapi_parameters, openapi_replies, reply_schema, schema_of
from metrics_agent.surfaces.work_queue import WorkQueue
from metrics_agent.views import all_views, views_of
from metrics_agent.views.agent_settings import Change, change_settings
from metrics_agent.views.agents import AGENTS, AgentPage, Listing
from metrics_agent.views.parameters import Parameter
from metrics_agent.views.report import REPORT
from metrics_agent.views.stats import profiles
from metrics_agent.views.tables import Table, write_csv
from metrics_agent.views.view import View


def _collecting(no_collect: Annotated[bool, Query(description="Use stored data only.")] = False) -> bool:
    return not no_collect


Collect = Annotated[bool, Depends(_collecting)]
Json = dict[str, Any]
FORMAT = Parameter("format", "`csv` gives the table, with all rows unless a limit is given.", choices=("json", "csv"))


def api_routes(agent: Agent, queue: WorkQueue) -> APIRouter:
    routes = APIRouter()

    def add(path: str, view: View, schema: Json, select: Callable[[Json], Json] = dict) -> None:
        """Add a route that asks the view. `select` may narrow its reply to what `schema` describes."""

        has_table = bool(view.table) and path.startswith(view.route)

        def ask(request: Request, collect: Collect) -> Response:
            arguments, selected = arguments_in(request, view), select
            as_table = request.query_params.get(FORMAT.name, "").lower() == "csv"
            if select is _metrics_only and not request.scope["raw_path"].endswith(b"/metrics"):
                # Routing sees the decoded path, in which the name `rig%2Fmetrics` looks like the metrics of `rig`.
                arguments["name"], selected, as_table = request.scope["path"].removeprefix("/agents/"), dict, False

            def respond() -> Response:
                reply = view.ask(agent, arguments, collect=collect, as_table=as_table)
                return csv_response(reply.table, view.name) if reply.table else _json(selected(reply.to_json()))

            return shared_response(queue, (view, frozenset(arguments.items()), selected, as_table, collect), respond)

        routes.get(
            path,
            name=view.name,
            description=view.description,
            responses=openapi_replies(schema, has_table=has_table),
            openapi_extra={"parameters": openapi_parameters([*view.parameters, *[FORMAT] * has_table], path)},
        )(ask)

    for view in all_views().values():
        add(view.route, view, reply_schema(view))
    add("/api/report/{period}", REPORT, reply_schema(REPORT))
    add("/agents/{name:text}/metrics", AGENTS, reply_schema(AGENTS, Performance, name="string"), _metrics_only)
    add("/agents/{name:text}", AGENTS, reply_schema(AGENTS, AgentPage))

    @routes.get("/agents", responses=openapi_replies(reply_schema(AGENTS, Listing)))
    def list_agents(collect: Collect) -> Response:
        return shared_response(
            queue, ("/agents", collect), lambda: _json(AGENTS.ask(agent, {}, collect=collect).to_json())
        )

    @routes.patch("/agents/{name:text}/settings", responses=openapi_replies(schema_of(Change)))
    def agent_settings(
        name: str,
        toggles: Annotated[dict[str, bool | Literal["on", "off"]], Body(examples=[{"alerts": False}])],
        collect: Collect,
    ) -> Response:
        """Set an agent's toggles. This always needs the token."""
        return _json(queue.change(lambda: change_settings(agent, name, toggles, collect=collect)))

    @routes.get("/api/profiles", responses=openapi_replies({"type": "object"}))
    def list_profiles(collect: Collect) -> Response:
        """List the values that `profile` can take."""
        return _json({"profiles": queue.share(("/api/profiles", collect), lambda: profiles(agent, collect=collect))})

    return routes


def shared_response(queue: WorkQueue, key: Hashable, respond: Callable[[], Response]) -> Response:
    """Return the response after its turn in the queue. Equal requests share its body, and each gets its own headers."""
    shared = queue.share(key, respond)
    return Response(shared.body, shared.status_code, shared.headers)


def arguments_in(request: Request, view: View) -> dict[str, str]:
    """Return what the address gives for the options of the view's command. Other names in it are ignored."""
    given = {**request.query_params, **request.path_params}
    command = view.command.split()[0]
    return {
        each.name: ",".join(request.query_params.getlist(each.name)) if each.most > 1 else given[each.name]
        for sibling in views_of(command)
        for each in sibling.parameters
        if each.name in given
    }


def _metrics_only(page: Json) -> Json:
    if "metrics" not in page:
        raise HTTPException(404, "Name an agent, as in /agents/coder/metrics.")
    return dict(page["metrics"]) | {key: page[key] for key in ("name", "window", "profile", "sources")}


def csv_response(table: Table, name: str) -> Response:
    text = io.StringIO()
    write_csv(table, text)
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(text.getvalue(), media_type="text/csv", headers=headers)


def _json(value: object) -> Response:
    return Response(jsonl.encode(value), media_type="application/json")
