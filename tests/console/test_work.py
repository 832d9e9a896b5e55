"""The pages of tasks, the ledger, commits and pull requests. Every call here costs $1."""

import csv
import html
import io
import re
import shutil

import pytest
from fastapi.testclient import TestClient

import metrics_agent
from metrics_agent.metrics.ledger.splits import Flow
from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app
from metrics_agent.surfaces.web.console.flow_chart import flow_chart
from tests.console.conftest import HOSTILE
from tests.ledger.conftest import ScriptedSwarm, Write, opens
from tests.ledger.test_commits import commit, git, start
from tests.support.github_server import GitHubServer, pull, review
from tests.support.project import NOW, Project, ago, closed, issue


class Visitor:
    """Reads the console's pages, after a collection."""

    def __init__(self, project):
        project.configure(repos=project.settings.get("repos", ["."]))
        agent = metrics_agent.open(project.root / "metrics-agent.yaml")
        agent.clock = lambda: NOW
        agent.collect()
        app = create_app(agent, Access("127.0.0.1", True, None, None))
        self.client = TestClient(app, base_url="http://127.0.0.1")

    def page(self, address, status=200):
        reply = self.client.get(f"/console/{address}")
        assert reply.status_code == status, reply.text[-800:]
        return re.sub(r"(?s)<style>.*?</style>", "", reply.text[reply.text.index("<main") :])

    def text(self, address, status=200):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.page(address, status))).split())

    def links(self, address):
        return {html.unescape(link) for link in re.findall(r'href="/console/([^"]*)"', self.page(address))}

    def rows(self, address, name, *columns):
        """Return some columns of a list's download."""
        reply = self.client.get(f"/console/{address}{'&' if '?' in address else '?'}csv={name}")
        assert reply.status_code == 200, reply.text[-800:]
        rows = csv.DictReader(io.StringIO(reply.text.removeprefix("\ufeff")))
        return [" ".join(re.sub(r"\.0+$", "", row[column]) or "-" for column in columns) for row in rows]


def test_a_tracker_alone_has_a_list_and_a_page_for_each_task(project):
    project.track(
        issue("s-epic", issue_type="epic", title="Checkout"),
        issue(
            "s-1", "in_progress", parent="s-epic", assignee="ann", title=HOSTILE, started_at=ago(3), updated_at=ago(3)
        ),
        issue("s-2", parent="s-epic", blocked_by=["s-1", "s-4"]),
        issue("s-3", labels=["human"]),
        closed("s-4", parent="s-epic"),
        closed("s-5", close_reason="Failed"),
        closed("s-old", 24 * 20, created_at=ago(days=21)),
    )
    visitor = Visitor(project)
    expected = {
        "active": ["s-1"],
        "blocked": ["s-2"],
        "waiting": ["s-3"],
        "ready": ["s-3", "s-epic"],
        "completed": ["s-4"],
        "completed&days=30": ["s-4", "s-old"],
        "failed": ["s-5"],
        "all": ["s-1", "s-2", "s-3", "s-4", "s-5", "s-epic"],
    }
    assert {status: sorted(visitor.rows(f"tasks?status={status}", "tasks", "id")) for status in expected} == expected
    assert {"ledger/s-2?days=30", "ledger/s-1?days=30"} <= visitor.links("tasks?status=blocked&days=30")
    assert "status is one of all, waiting" in visitor.text("tasks?status=done", 400)

    text = visitor.text("ledger/s-1")
    for phrase in (
        HOSTILE,
        "Status active",
        "Assignee ann",
        "Part of s-epic Checkout",
        "Started ann",
        "No agent's logs",
    ):
        assert phrase in text
    assert visitor.rows("ledger/s-1", "dependents", "id", "status") == ["s-2 blocked"]
    assert visitor.rows("ledger/s-2", "blockers", "id", "status") == ["s-1 active", "s-4 completed"]
    assert "Status active" in visitor.text("ledger/s-epic")
    assert visitor.rows("ledger/s-epic", "children", "id") == ["s-1", "s-2", "s-4"]
    assert 'data-missing="git"' in visitor.page("commits")
    assert 'data-missing="github"' in visitor.page("pulls")


def test_the_ledger_reaches_every_task_and_a_task_every_session(project):
    swarm = ScriptedSwarm(project)
    project.track(
        *(closed(f"s-{number}", assignee="ann") for number in range(30)), closed("s-lost", close_reason="Failed")
    )
    for number in range(30):
        swarm.session(None, None, branch=f"s-{number}")
    for _ in range(25):
        swarm.session(None, branch="s-0")
    swarm.session(None, branch="s-lost")
    swarm.session(None, name="stray", cwd="../elsewhere")
    visitor = Visitor(project)

    assert "ledger/s-lost?days=30" not in visitor.links("ledger?days=30")
    assert "ledger?days=30&outcome=abandoned#flow" in visitor.links("ledger?days=30")
    assert "ledger/s-lost?days=30" in visitor.links("ledger?days=30&outcome=abandoned")
    assert len(visitor.rows("ledger?days=30", "tasks", "id")) == 31
    assert visitor.rows("ledger?outcome=unattributed", "sessions", "session_id", "evidence") == ["stray outside"]
    # The agent's own page counts the calls that the ledger gives to ann.
    assert "claude_code $2 $87 in all" in visitor.text("ledger?days=30")
    assert project.cli("agents", "claude_code", "--json").json["metrics"]["cost_usd"] == 87

    assert "1–25 of 26" in visitor.text("ledger/s-0")
    assert len(visitor.rows("ledger/s-0", "sessions", "session_id")) == 26
    elsewhere = visitor.text("ledger/s-0?profile=writer")
    assert "None of its spend is in this profile. It is in other profiles: $27" in elsewhere
    assert "--claim" not in elsewhere
    assert "ledger/s-0" in visitor.links("ledger/s-0?profile=writer")


def test_commits_have_their_cost_landing_and_survival(project):
    shutil.rmtree(project.beads)
    swarm = ScriptedSwarm(project)
    start(project)
    swarm.session(
        Write("fee"), None, commit(project, "Fee for OPS-3", "fee", "fee"), opens(7), name="paid", branch="fee"
    )
    git(project, "merge", "-q", "--squash", "fee")
    git(project, "commit", "-q", "-m", "Fees (#7)", hours=5)
    swarm.session(Write("tip"), commit(project, "Tip", "tip", "tip"), branch="tip")
    fee, squash, tip = (git(project, "rev-parse", name) for name in ("fee", "main", "tip"))
    visitor = Visitor(project)

    assert sorted(visitor.rows("commits", "commits", "subject", "outcome", "cost_usd")) == [
        "Fee for OPS-3 shipped 4",
        "Start shipped -",
        "Tip in_flight 2",
    ]
    assert visitor.rows("commits?status=in_flight", "commits", "sha") == [tip]
    assert {"session/paid", "ledger/OPS-3", "pulls/7", f"commits/{squash}"} <= visitor.links(f"commits/{fee[:8]}")
    text = visitor.text(f"commits/{fee}")
    for phrase in ("In all $4", "printed its hash", "1 landed line cannot be judged until 14 days"):
        assert phrase in text
    assert "With what it brought $4" in visitor.text(f"commits/{squash}")
    assert "Landed No" in visitor.text(f"commits/{tip}")
    assert "In all $4" in visitor.text("pulls/7")
    assert "Ticket OPS-3" in visitor.text("ledger/OPS-3")
    assert 'data-missing="tracker"' in visitor.page("tasks")
    assert "No commit that was read begins with 'zz'" in visitor.text("commits/zz", 404)


def test_pull_requests_of_several_repositories(project, tmp_path, capsys, monkeypatch):
    swarm, api = ScriptedSwarm(project), Project(tmp_path / "api", capsys)
    project.track(closed("s-1", title="Cart"), issue("s-2", blocked_by=["s-3"]), issue("s-3"))
    api.track(issue("s-1", title="Tokens"))
    swarm.session(None, None, branch="topic1", hours=24 * 10)
    swarm.session(None, branch="topic1")
    with GitHubServer(validates=False) as github:
        monkeypatch.setenv("GITHUB_TOKEN", github.token)
        github.pulls = [
            pull(1, created=24 * 9, merged=3, title="s-1: cart", reviews=[review("APPROVED", 4)]),
            pull(2, title=HOSTILE, ci="FAILURE"),
        ]
        repos = [{"path": ".", "github": "acme/shop"}, str(api.root)]
        project.configure(repos=repos, sources=project.settings["sources"] | {"github": {"base_url": github.url}})
        visitor = Visitor(project)
    name = project.root.name

    assert visitor.rows("pulls", "pulls", "number", "state", "tasks", "cost_usd") == [
        "2 open - -",
        f"1 merged {name}:s-1 1",
    ]
    assert visitor.rows("pulls?status=waiting", "pulls", "number") == ["2"]
    text = visitor.text(f"pulls/2?repository={name}")
    for phrase in (HOSTILE, "needs review", "CI failing", "No spend is attributed to it"):
        assert phrase in text
    assert "In all $3" in visitor.text("pulls/1")
    assert visitor.rows("pulls/1", "timeline", "event") == ["first call", "opened", "approved", "merged"]
    assert f"pulls/1?repository={name}" in visitor.links(f"ledger/{name}:s-1")
    assert visitor.rows(f"ledger/{name}:s-2", "blockers", "id", "status") == [f"{name}:s-3 ready"]
    assert visitor.rows("ledger?outcome=shipped", "sessions", "cost_usd") == ["1"]
    assert {f"pulls/1?repository={name}", f"ledger/{name}%3As-1"} <= visitor.links("ledger")
    assert visitor.text("ledger/api:s-1").startswith("Tokens ready Task api:s-1")
    assert "No pull request #1 is known" in visitor.text("pulls/1?repository=api", 404)
    assert "number" in visitor.text("pulls/x", 400)


def test_the_flow_keeps_every_dollar_and_its_bands_fill_their_nodes():
    flows = [Flow(name=f"a{size}", outcome="shipped", cost_usd=size) for size in range(1, 9)]
    chart = flow_chart([*flows, Flow(name="a1", outcome="abandoned", cost_usd=0.5)])
    assert [(node.name, node.amount) for node in chart.sources[-2:]] == [("a4", 4), (None, 6.5)]
    assert (chart.others, [node.amount for node in chart.outcomes]) == (3, [36, 0, 0.5, 0])
    shipped, arrived = chart.outcomes[0], [band for band in chart.bands if band.outcome == "shipped"]
    assert arrived[0].right - arrived[0].thickness / 2 == pytest.approx(shipped.top)
    assert arrived[-1].right + arrived[-1].thickness / 2 == pytest.approx(shipped.top + shipped.height)

    unpriced = flow_chart([Flow(name="a", outcome="shipped", tokens=5)])
    assert (unpriced.is_in_dollars, unpriced.sources[0].amount) == (False, 5)
    assert flow_chart([]) is None
