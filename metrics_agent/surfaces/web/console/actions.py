"""The console's forms that change something. `Access` lets only those through who are signed in."""

from urllib.parse import quote, urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from metrics_agent.agent import Agent
from metrics_agent.surfaces.web.sign_in import Form
from metrics_agent.views.agent_settings import change_settings


def action_routes(agent: Agent) -> APIRouter:
    routes = APIRouter()

    @routes.post("/console/agents/{name:text}")
    def set_toggle(request: Request, name: str, form: Form) -> Response:
        change = change_settings(agent, name, form, collect=False)
        asked = dict(request.query_params) | {"saved": "next run"}
        return RedirectResponse(f"/console/agents/{quote(change.name, safe='')}?{urlencode(asked)}#settings", 303)

    return routes
