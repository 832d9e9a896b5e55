import threading
from contextlib import ExitStack

import httpx
import pytest
import uvicorn

from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app
from metrics_agent.surfaces.web.server import listen
from tests.support.project import NOW, ago, closed, issue
from tests.support.telemetry import assistant, result, user

TOKEN = "dummy-console-token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
NUX = "gastown/polecats/nux"
HOSTILE = '<img src=x onerror="document.title=1"></td><b>bold</b>'


@pytest.fixture
def swarm(project, claude, hermes):
    project.track(
        closed("s-1", assignee=NUX, title=HOSTILE, started_at=ago(6)),
        closed("s-2", 30, assignee=NUX, close_reason="Failed"),
        closed("s-3", assignee="gastown/polecats/toast"),
        issue("s-4", "blocked", assignee=NUX, title=HOSTILE),
        issue("s-5", labels=["human", "coding"], title=HOSTILE),
        issue("s-6", labels=["agent:reviewer"]),
    )
    here = {"cwd": str(project.root), "gitBranch": "s-1"}
    claude(
        assistant("m1", tokens=(0, 100_000), tools=[("t1", "Bash", {"command": "ls"})], **here),
        result("t1", "The user doesn't want to proceed", True, **here),
        assistant("m2", session="s2", tokens=(0, 200_000), model="claude-haiku-4-5", **here),
        user("thanks", session="s2"),
    )
    for number, status in enumerate(("ok", "error", "ok", "ok")):
        hermes.run(f"h{number}", hours=3 + 6 * number, status=status, profile="writer", cron_job_id="news", cost=2)
    hermes.run("old", hours=24 * 40, profile=HOSTILE)
    project.configure(
        budgets={"per_profile": {"default": {"monthly_usd": 9}}},
        agents={
            "writer": {"title": "Writer", "description": "Writes", "source_kind": "coding"},
            "ghost": {"title": "Nobody"},
        },
    )


@pytest.fixture
def serve(project):
    """Starts the application on loopback, and returns a client. `is_loopback` is only what it is told of its address."""
    with ExitStack() as running:

        def start(token=TOKEN, *, is_loopback=True, public_url=None, now=NOW, agent=None):
            listener = running.enter_context(listen("127.0.0.1", 0))
            app = create_app(agent or project.agent(now), Access("127.0.0.1", is_loopback, token, public_url))
            server = uvicorn.Server(uvicorn.Config(app, log_config=None))
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            running.callback(thread.join)
            running.callback(setattr, server, "should_exit", True)
            return running.enter_context(
                httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60)
            )

        yield start
