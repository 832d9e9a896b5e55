"""The console's forms that change something. `Access` lets only those through who are signed in."""

from urllib.parse import quote, urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from metrics_agent.agent import Agent
from metrics_agent.alerts import status
from metrics_agent.guard import lifting
from metrics_agent.surfaces.web.sign_in import Form, back_to
from metrics_agent.surfaces.work_queue import WorkQueue
from metrics_agent.views.agent_settings import change_settings
from metrics_agent.views.parameters import Parameter

_MORE_USD = Parameter("usd", "", float)


def action_routes(agent: Agent, queue: WorkQueue) -> APIRouter:
    routes = APIRouter()

    @routes.post("/console/agents/{name:text}")
    def set_toggle(request: Request, name: str, form: Form) -> Response:
        change = queue.change(lambda: change_settings(agent, name, form, collect=False))
        asked = dict(request.query_params) | {"saved": "next run"}
        return RedirectResponse(f"/console/agents/{quote(change.name, safe='')}?{urlencode(asked)}#settings", 303)

    @routes.post("/console/silence")
    def silence(form: Form, back: str = "/console/alerts") -> Response:
        asked = form.get("id", ""), form.get("for", ""), form.get("reason", "").strip() or None
        queue.change(lambda: status.silence(agent.warehouse, agent.config, agent.alerts(collect=False), *asked))
        return back_to(back)

    @routes.post("/console/unsilence")
    def unsilence(form: Form, back: str = "/console/alerts") -> Response:
        queue.change(lambda: status.unsilence(agent.warehouse, agent.config, form.get("id", ""), agent.times()))
        return back_to(back)

    @routes.post("/console/lift")
    def lift(form: Form, back: str = "/") -> Response:
        lifting.lift(agent.config, form.get("session", ""), usd=_MORE_USD.parse(form.get("usd")), undo="undo" in form)
        return back_to(back)

    return routes
