"""A console page says what its command says."""

import html
import re
import shutil
from datetime import timedelta

import pytest

from tests.support.project import NOW, ago, closed, issue, many
from tests.support.telemetry import assistant


def text_of(reply):
    assert reply.status_code == 200
    body = re.sub(r"(?s)<style>.*?</style>", "", reply.text)
    return " ".join(html.unescape(re.sub(r"</?(?:code|b)>", "", body)).split())


@pytest.fixture
def says(project, serve):
    """Returns whether the command, and whether the page, holds a phrase."""
    clients = []

    def check(phrase, command, page):
        printed = " ".join(project.cli(*command.split()).out.split())
        clients[:] = clients or [serve()]
        return phrase in printed, phrase in text_of(clients[0].get(page))

    return check


BOTH, NEITHER = (True, True), (False, False)


def spend_on(project, task, **options):
    return assistant(f"m-{task}", session=task, cwd=str(project.root), gitBranch=task, **options)


def test_spend_elsewhere_is_outside_the_repository(project, claude, says):
    project.track(closed("s-1"))
    claude(assistant("m1", tokens=(0, 100_000), cwd="/somewhere/else"))
    assert says("is outside this repository", "ledger", "/console/ledger") == BOTH
    assert says("is unattributed", "ledger", "/console/ledger") == NEITHER


@pytest.mark.parametrize(("agents", "expected"), [(("ann", "ann"), NEITHER), (("ann", "bob"), BOTH)])
def test_no_verdict_needs_two_agents_to_compare(project, claude, says, agents, expected):
    project.track(*(closed(f"s-{number}", assignee=name) for number, name in enumerate(agents)))
    claude(spend_on(project, "s-0"), spend_on(project, "s-1"))
    assert says("No verdict", "ledger", "/console/ledger") == expected
    assert says("too close, to tell these agents apart.", "ledger", "/console/ledger") == expected


def test_unpriced_work_is_measured_in_tokens(project, claude, says):
    project.track(closed("s-1"))
    claude(spend_on(project, "s-1", model="homemade", tokens=(10, 100)))
    note = "1 call has no price, so the dollars are too low. stats usage names the models to add under prices:."
    assert says(note, "ledger", "/console/ledger") == BOTH
    assert says("<td>1</td><td>110 tokens</td>", "ledger", "/console/ledger")[1]


def test_an_empty_window_is_called_empty(project, claude, says):
    project.track(issue("s-1"))
    claude(assistant("m1", hours=24 * 60))
    for phrase, command, page in (
        ("No spend is attributed to it.", "ledger s-1", "/console/ledger/s-1"),
        ("No model call was recorded in this window.", "ledger", "/console/ledger"),
        ("No finished session started in this window.", "stats efficiency", "/console/efficiency"),
        ("No finished session started in this window.", "stats smells", "/console/smells"),
        ("in metrics-agent.yaml or its budget_file, such as", "budget", "/console/budgets"),
    ):
        assert says(phrase, command, page) == BOTH, page


@pytest.fixture
def lost_source(project, hermes):
    """Telemetry was last read 20 days ago, and has been unreadable since."""
    project.track(issue("s-1", created_at=ago(days=2)))
    hermes.run("h1", hours=24 * 21)
    project.time = NOW - timedelta(days=20)
    project.agent().collect("hermes_telemetry")
    shutil.rmtree(hermes.path.parent)
    project.write("hermes/telemetry.db", "This is not a database. " * 50)
    project.time = NOW
    project.collect()


@pytest.mark.parametrize(
    ("phrase", "command", "page"),
    [
        ("Its cost is unknown: no source could be read", "ledger s-1", "/console/ledger/s-1"),
        ("Unknown: no source could be read for this window.", "ledger", "/console/ledger"),
        ("Unknown: no source could be read for this window.", "stats efficiency", "/console/efficiency"),
        ("Unknown: no source could be read for this window.", "stats smells", "/console/smells"),
    ],
)
def test_an_unreadable_source_is_called_unknown(lost_source, says, phrase, command, page):
    assert says(phrase, command, page) == BOTH
    for claim in ("No spend", "No model call", "No finished session"):
        assert says(claim, command, page) == NEITHER


def test_a_month_that_could_not_be_read_is_not_called_unpriced(project, lost_source, serve):
    page = text_of(serve().get("/console/budgets"))
    assert ("<dt>Spent</dt><dd>unknown" in page, "Unknown: no source could be read" in page) == (True, True)
    assert "This month: unknown" in project.cli("report", "weekly").out


def test_a_log_without_times_claims_no_window(project, says):
    project.track(issue("s-1"))
    project.list_source("skill_log", "log.csv")
    project.write("log.csv", "top_skill,top_score,injected\npdf,0.9,true\n")
    for phrase in (
        "The log cannot tell whether injection pays",
        "saved about 200 tokens",
        "The whole log, which has no timestamps",
        "Duplicates avoided",
        "pdf takes 100% of all injections.",
    ):
        assert says(phrase, "stats skills", "/console/skills") == BOTH, phrase


def test_a_silenced_alert_and_a_blocker_are_described_alike(project, says):
    project.track(issue("s-0"), *(issue(f"s-{number}", blocked_by=["s-0"]) for number in range(1, 9)))
    assert project.cli("alerts", "silence", "blocked_tasks", "--for", "2d").code == 0
    assert says("(silenced)", "health", "/") == BOTH
    assert says("holds up 8, closing it frees 8", "alerts", "/console/alerts") == BOTH


def test_health_is_named_and_links_its_alerts_and_savings_explains_its_days(project, claude, serve):
    project.track(*many(11, status="blocked"))
    claude(assistant("m1"))
    client = serve()
    health = client.get("/console/health").text
    assert re.search(r"<title>Health: \S+ CRITICAL", health)
    assert re.search(r'<li><a href="/console/alerts/blocked_tasks"', health)
    assert '<a href="/console/spend?days=30">see Spend for the same hours' in client.get("/console/savings").text
