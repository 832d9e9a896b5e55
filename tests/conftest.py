"""Every test runs in a scratch home, without credentials, and cannot connect beyond loopback."""

import os
import shutil
import socket

import duckdb
import pytest
from hypothesis import HealthCheck, settings

from collectors.common import retries
from collectors.common.secrets import SECRET_VARIABLES
from collectors.registry import LOGS
from metrics_agent.warehouse import engines, planning
from tests.support.aws_server import KEYS, CloudWatchServer, post
from tests.support.issue_server import IssueServer
from tests.support.needs import need
from tests.support.project import NOW, Project, issue, lines
from tests.support.slack_server import SlackServer
from tests.support.telemetry import HermesState, HermesTelemetry

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# On tables this small, planning is most of a query's time, so writes too are planned as the product plans small reads.
# Tests that start the command run with the product's settings.
engines._SETTINGS |= {"threads": 1, "disabled_optimizers": duckdb.sql(planning.INESSENTIAL).fetchall()[0][0]}

AGENT_FOLDER_VARIABLES = (
    *(log.home_variable for log in LOGS if log.home_variable),
    *("HERMES_HOME", "HERMES_TELEMETRY_HOME", "BEADS_DIR"),
)
_BD = shutil.which("bd")
_TOOLS = {name: shutil.which(name) for name in ("git", "sh", "sleep", "cat")}


def refuse_outside(host):
    if host not in ("127.0.0.1", "::1", "localhost"):
        raise RuntimeError(f"Tests may connect to loopback only, not to {host}")


@pytest.fixture(autouse=True)
def isolation(tmp_path, monkeypatch):
    for name in list(os.environ):
        is_setting = name.startswith(("XDG_", "AWS_", "GIT_")) or name.lower().endswith("_proxy")
        if is_setting or name in (*SECRET_VARIABLES, *AGENT_FOLDER_VARIABLES, "FORCE_COLOR"):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    # Only the programs that tests name are on the PATH, so an installed bd is not found by accident.
    (tmp_path / "bin").mkdir()
    for name, path in _TOOLS.items():
        (tmp_path / "bin" / name).symlink_to(path)
    identity = {f"GIT_{role}_{part}": "tester" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    scratch = {"HOME": str(tmp_path / "home"), "PATH": str(tmp_path / "bin"), "TZ": "UTC", "GIT_CONFIG_NOSYSTEM": "1"}
    for name, value in (identity | scratch | {"AWS_EC2_METADATA_DISABLED": "true", "METRICS_AGENT_DEBUG": "1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path / "home")
    monkeypatch.setattr(retries, "FIRST_PAUSE_SECONDS", 0)

    real_connect, real_lookup = socket.socket.connect, socket.getaddrinfo

    def connect(self, address):
        if self.family != socket.AF_UNIX:
            refuse_outside(address[0])
        return real_connect(self, address)

    def lookup(host, *arguments, **options):
        refuse_outside(host)
        return real_lookup(host, *arguments, **options)

    monkeypatch.setattr(socket.socket, "connect", connect)
    monkeypatch.setattr(socket, "getaddrinfo", lookup)


@pytest.fixture
def project(tmp_path, capsys):
    return Project(tmp_path / "shop", capsys)


@pytest.fixture
def claude(project):
    """Writes one transcript."""
    project.list_source("claude_code", "claude")
    return lambda *records, name="s1": project.write(f"claude/projects/shop/{name}.jsonl", lines(records))


@pytest.fixture
def hermes(project):
    project.list_source("hermes_telemetry", "hermes/telemetry.db")
    return HermesTelemetry(project.root / "hermes/telemetry.db")


@pytest.fixture
def hermes_state(project):
    project.list_source("hermes_state", "hermes/state.db")
    return HermesState(project.root / "hermes/state.db")


@pytest.fixture
def slack():
    with SlackServer() as server:
        yield server


@pytest.fixture
def slack_bot(project, slack, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", slack.token)
    project.configure(slack={"base_url": slack.api_url, "channel": "#dev-agents"})
    return slack


@pytest.fixture
def slack_webhook(slack, monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", slack.webhook_url)
    return slack


@pytest.fixture
def github(project, monkeypatch):
    with IssueServer() as server:
        monkeypatch.setenv("GITHUB_TOKEN", server.token)
        project.track(issue("a"))
        project.configure(repos=[{"path": ".", "github": "acme/shop"}], sources={"github": {"base_url": server.url}})
        yield server


@pytest.fixture(scope="session")
def moto_port():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture
def aws(moto_port, monkeypatch):
    with CloudWatchServer(moto_port) as server:
        for name, value in (KEYS | {"AWS_ENDPOINT_URL": server.url, "AWS_EC2_METADATA_DISABLED": "true"}).items():
            monkeypatch.setenv(name, value)
        post(moto_port, "/moto-api/reset")
        server.now = NOW
        yield server


@pytest.fixture
def real_bd(project, tmp_path):
    """Runs the real bd in a fresh workspace of the project."""
    port = os.environ.get("BEADS_DOLT_SERVER_PORT")
    need(_BD and port and os.environ.get("METRICS_AGENT_TEST_ALL"), "needs bd and its test server; see .ci/run")
    (tmp_path / "bin/bd").symlink_to(_BD)
    project.git("init", "-q")
    project.beads.rmdir()
    # Each prefix is a database of its own on the shared server.
    project.prefix = "t" + os.urandom(4).hex()
    project.shell("bd", "init", "-q", "-p", project.prefix, "--skip-hooks", "--skip-agents", "--server-port", port)
    return lambda *arguments: project.shell("bd", *arguments)
