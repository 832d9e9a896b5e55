"""Puts the API, the console and the gauges behind the access check, and turns errors into replies."""

import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from anyio import to_thread
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from collectors.common.secrets import redact
from metrics_agent import __version__
from metrics_agent.agent import Agent
from metrics_agent.errors import ConfigError, MetricsError, NotFoundError, SourceOffError
from metrics_agent.surfaces.web.access import Access, Gate, NotSignedInError, is_page
from metrics_agent.surfaces.web.api import api_routes
from metrics_agent.surfaces.web.console.routes import Console
from metrics_agent.surfaces.web.prometheus import exposition
from metrics_agent.surfaces.web.sign_in import sign_in_routes, to_sign_in
from metrics_agent.surfaces.web.text_paths import register_text_paths
from metrics_agent.surfaces.work_queue import MOST_REQUESTS, RETRY_AFTER_SECONDS, BusyError, WorkQueue
from metrics_agent.views.parameters import without_flags
from reports.render.renderer import TemplateError

# Pages have no script at all, so outside text could not run even if it were not escaped.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# A form or a PATCH holds a token or a few toggles.
_MAX_BODY_BYTES = 10_000
# For cached pages and refusals, while every place in the queue is taken.
_SPARE_THREADS = 16
_STATUSES = ((NotFoundError, 404), (SourceOffError, 409), (ConfigError, 400), (MetricsError, 503))


def create_app(agent: Agent, access: Access, queue: WorkQueue | None = None) -> FastAPI:
    """Return the application. Give it the `queue` that the bot uses, if there is one."""
    queue = queue or WorkQueue()
    register_text_paths()
    console, gate = Console(agent, access, queue), Gate(access, agent.config.state_dir)

    @asynccontextmanager
    async def keeping_pages_ready(_: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = MOST_REQUESTS + _SPARE_THREADS
        stopping = threading.Event()
        keeper = threading.Thread(target=console.cache.keep_ready, args=[stopping], name="pages")
        keeper.start()
        try:
            yield
        finally:
            stopping.set()
            keeper.join()

    app = FastAPI(
        title="metrics-agent", version=__version__, docs_url=None, redoc_url=None, lifespan=keeping_pages_ready
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=_MAX_BODY_BYTES)

    def refuse(
        request: Request, status: int, detail: str, headers: dict[str, str] | None = None, *, is_stranger: bool = False
    ) -> Response:
        """Return an error as JSON for the API, and as a page for the console."""
        detail, path = redact(detail).encode(errors="replace").decode(), request.scope["path"]
        if not is_page(path):
            return JSONResponse({"detail": detail}, status, headers)
        # The error page names the repository, which a client without access must not learn.
        if is_stranger:
            return PlainTextResponse(detail, status, headers)
        page = console.render(
            request, "error", status, detail=detail, is_missing=status == 404, is_failure=status == 503
        )
        page.headers.update(headers or {})
        return page

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            gate.check(request)
        except HTTPException as refusal:
            is_browser = is_page(request.scope["path"]) and "text/html" in request.headers.get("Accept", "")
            if is_browser and isinstance(refusal, NotSignedInError):
                response = to_sign_in(request)
            else:
                headers = dict(refusal.headers or {})
                response = refuse(request, refusal.status_code, refusal.detail, headers, is_stranger=True)
        else:
            response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(MetricsError)
    def explain(request: Request, error: MetricsError) -> Response:
        return refuse(
            request, next(status for kind, status in _STATUSES if isinstance(error, kind)), without_flags(error)
        )

    @app.exception_handler(BusyError)
    def put_off(request: Request, error: BusyError) -> Response:
        return refuse(request, 503, str(error), {"Retry-After": str(RETRY_AFTER_SECONDS)})

    @app.exception_handler(RequestValidationError)
    def name_parameters(request: Request, error: RequestValidationError) -> Response:
        causes = {str(each["loc"][min(1, len(each["loc"]) - 1)]): each["msg"] for each in error.errors()}
        return refuse(request, 400, " ".join(f"{name}: {cause}." for name, cause in causes.items()))

    @app.exception_handler(HTTPException)
    def explain_status(request: Request, error: HTTPException) -> Response:
        is_no_page = error.detail == "Not Found" and is_page(request.scope["path"])
        detail = "The console has no page at this address." if is_no_page else error.detail
        return refuse(request, error.status_code, detail, dict(error.headers or {}))

    @app.exception_handler(TemplateError)
    def name_template(_: Request, error: TemplateError) -> Response:
        return PlainTextResponse(str(error), 503)

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        """Say that the process answers. This never needs the token."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        """Give the last 24 hours' report as Prometheus gauges."""
        console.collector.collect_if_overdue()
        return Response(exposition(console.last_day().report), media_type="text/plain; version=0.0.4")

    # The middleware does the checking. This only puts the token into the OpenAPI document.
    token = Depends(HTTPBearer(auto_error=False))
    app.include_router(api_routes(agent, queue), dependencies=[token, Depends(console.collector.follow_repositories)])
    app.include_router(sign_in_routes(gate, console.render))
    app.include_router(console.routes())
    return app
