"""The console's sign-in, which trades the token for a cookie."""

from collections.abc import Callable
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from metrics_agent.surfaces.web.access import SIGN_IN, SIGN_OUT, Gate, is_write
from metrics_agent.surfaces.web.tries import TooManyTriesError


async def _read_form(request: Request) -> dict[str, str]:
    return {name: str(value) for name, value in (await request.form(max_files=0)).items()}


Form = Annotated[dict[str, str], Depends(_read_form)]


def sign_in_routes(gate: Gate, render: Callable[..., Response]) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get(SIGN_IN)
    def ask_for_token(request: Request) -> Response:
        return render(request, "sign_in", was_wrong=False, must_wait=None)

    @routes.post(SIGN_IN)
    def sign_in(request: Request, form: Form, next: str = "/") -> Response:
        try:
            if not gate.try_token(request, form.get("token", "")):
                return render(request, "sign_in", 401, was_wrong=True, must_wait=None)
        except TooManyTriesError as refusal:
            response = render(request, "sign_in", 429, was_wrong=False, must_wait=str(refusal))
            response.headers.update(refusal.headers)
            return response
        response = back_to(next)
        gate.cookies.give(request, response)
        return response

    @routes.post(SIGN_OUT)
    def sign_out(request: Request) -> Response:
        response = back_to("/")
        gate.cookies.end(request, response)
        return response

    return routes


def back_to(address: str) -> Response:
    """Redirect to the address if it is one of the console's, and otherwise to the overview."""
    return RedirectResponse(address if address.startswith(("/console/", "/?")) else "/", 303)


def to_sign_in(request: Request) -> Response:
    """Redirect to the sign-in, which then leads to the page that was asked for, or that held the form."""
    here = f"{quote(request.scope['path'])}?{request.query_params}".removesuffix("?")
    query = {"next": request.query_params.get("back", here), "unsaved": "1"} if is_write(request) else {"next": here}
    return RedirectResponse(f"{SIGN_IN}?{urlencode(query)}", 303)
