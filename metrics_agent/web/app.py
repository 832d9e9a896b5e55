"""The routes: a liveness check, and the stored reports that Slack messages link to."""

from urllib.parse import urlsplit

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.middleware.trustedhost import TrustedHostMiddleware

from metrics_agent import __version__
from metrics_agent.agent import Agent
from metrics_agent.errors import MetricsError
from metrics_agent.reporting.archive import Archive
from reports.rendering import Renderer, TemplateError

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


def create_app(agent: Agent) -> FastAPI:
    config = agent.config
    app = FastAPI(title="metrics-agent", version=__version__, docs_url=None, redoc_url=None)
    # Another site's page can reach a loopback port by pointing its own name at it, but not with our Host header.
    public_name = urlsplit(config.settings.public_url or "").hostname
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*LOOPBACK_NAMES, *filter(None, [public_name])])
    renderer = Renderer(config.zone, config.templates_dir)

    @app.exception_handler(MetricsError)
    @app.exception_handler(TemplateError)
    def explain(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, status_code=503)

    @app.get("/healthz")
    def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/", response_class=HTMLResponse)
    def today() -> str:
        return renderer.html(agent.report("daily", collect=False))

    @app.get("/console/reports/{period}/{key}", response_class=HTMLResponse)
    def stored_report(period: str, key: str) -> str:
        with agent.warehouse.read() as session:
            report = Archive(session, config.repo.key).get(period, key)
        if report is None:
            raise HTTPException(404, "No such report is stored.")
        return renderer.html(report)

    return app
