"""The pages of agents, sessions, smells, efficiency and skills, and that their figures are the commands'."""

import csv
import html
import io
import re
from urllib.parse import quote

import pytest
from fastapi.testclient import TestClient

from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app
from tests.console.conftest import BEARER, HOSTILE, NUX, TOKEN
from tests.support.project import NOW, ago, closed, issue, many
from tests.support.telemetry import assistant, result


@pytest.fixture
def console(project):
    def start(now=NOW):
        project.agent().collect()
        app = create_app(project.agent(now), Access("127.0.0.1", True, TOKEN, None))
        return TestClient(app, base_url="http://127.0.0.1", headers=BEARER)

    return start


def page(client, address):
    reply = client.get(address)
    assert reply.status_code == 200, reply.text[-500:]
    assert HOSTILE not in reply.text
    return reply.text


def words(text):
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]+>", "", text)).split())


def table(client, address):
    return list(csv.DictReader(io.StringIO(client.get(address).text.lstrip("\ufeff"))))


def number(cell):
    return float(cell) if cell else None


def ids(rows):
    return [row["id"] for row in rows]


def linked_sessions(text):
    return re.findall(r'href="/console/session/([^"?]+)', text)


def test_the_list_of_agents_has_the_figures_of_each_agents_page(project, swarm, console):
    project.configure(agents={"both": {"aliases": ["gastown/polecats/toast", "news", "hermes"]}})
    client = console()
    keys = ("cost_usd", "tasks_completed", "tasks_failed", "sessions", "sessions_failed")
    rows = {
        row["name"]: [number(row[key]) for key in keys] for row in table(client, "/console/agents?csv=agents&days=2")
    }
    assert [rows[name] for name in (NUX, "both", "reviewer")] == [
        [2.5, 1, 1, 2, 0],
        [8, 1, 0, 4, 1],
        [None, 0, 0, None, None],
    ]
    for name in (NUX, "both"):
        metrics = client.get(f"/agents/{name}/metrics?days=2&no_collect=true").json()
        assert rows[name] == [metrics[key] for key in keys], name
    assert "$2.50" in page(client, "/console/agents")
    assert "$2.50" not in page(client, "/console/agents?profile=writer")


def test_failures_are_unknown_if_the_tracker_has_never_marked_one(project, console):
    project.collect(closed("s-1", assignee="ana"))
    (row,) = table(console(), "/console/agents?csv=agents")
    assert (row["tasks_completed"], row["tasks_failed"], row["failures"]) == ("1", "", "")


def test_an_agents_page_explains_the_ledgers_figure_and_its_last_error(project, swarm, claude, console):
    claude(assistant("m3", 0.01, session="s3", tokens=(0, 20_000)), name="s3")
    client = console()
    ledger = {row["name"]: row["cost_usd"] for row in client.get("/api/ledger?no_collect=true").json()["agents"]}
    assert (ledger["claude_code"], ledger["polecats"]) == (0.3, 2.5)
    runtime = page(client, "/console/agents/claude_code")
    for phrase in ("Cost$2.80", "it lists $0.30 under claude_code", "polecats$2.50"):
        assert phrase in words(runtime)
    assert re.search(r'(?s)/console/session/s3">(?:(?!</li>).)*class="pill busy">running', runtime)

    writer = page(client, "/console/agents/writer?days=30")
    assert 'href="/console/session/h1?days=30"' in writer.partition("Last error")[2]
    assert ("ended in an error, after 1 model call" in writer, 'id="in-ledger"' in writer) == (True, False)
    assert "closed with a reason that says it failed" in page(client, f"/console/agents/{NUX}")
    assert sorted(linked_sessions(page(client, f"/console/session?agent={NUX}"))) == ["s1", "s2"]


def test_with_only_a_tracker_any_name_opens_and_the_missing_source_is_named(project, console):
    names = ("rig/metrics", "nux\nmax?#%")
    project.track(*(issue(f"t-{place}", "in_progress", assignee=name) for place, name in enumerate(names)))
    client = console()
    listed = page(client, "/console/agents")
    for name in names:
        segment = quote(name, safe="")
        assert f'href="/console/agents/{segment}"' in listed
        assert client.get(f"/agents/{segment}?no_collect=true").json()["known_as"][0]["name"] == name
    assert client.get("/agents/rig%2Fmetrics/metrics?no_collect=true").json()["name"] == "rig/metrics"
    one = page(client, "/console/agents/nux%0Amax%3F%23%25")
    assert ('data-missing="telemetry"' in one, "could be tied" in one) == (True, False)


def test_a_roles_toggle_shows_on_its_members(project, console):
    project.track(*many(6, status="blocked", assignee=NUX), issue("o-1", assignee="gastown/crew/max"))
    client = console()
    assert "blocked_tasks" in ids(client.get(f"/agents/{NUX}").json()["pending_actions"])
    client.patch("/agents/polecats/settings", json={"alerts": False})
    member = client.get(f"/agents/{NUX}").json()
    toggles = [(toggle["value"], toggle["off_for_role"]) for toggle in member["settings"]["toggles"]]
    assert toggles == [(False, "polecats"), (True, None)]
    assert "blocked_tasks" not in ids(member["pending_actions"])
    shown = page(client, f"/console/agents/{NUX}")
    assert ('href="/console/agents/polecats#settings"' in shown, 'name="alerts"' in shown) == (True, False)
    assert words(page(client, "/console/agents")).count("alerts off") == 1
    assert "stays off while it is off for the role" in project.cli("agents", NUX, "--set", "alerts=on").out


@pytest.mark.parametrize(
    ("labels", "agents", "name"),
    [
        (["agent:first", "agent:reviewer"], {}, "reviewer"),
        (["review"], {"reviewer": {"aliases": ["review"]}}, "ann"),
    ],
)
def test_a_task_with_an_assignee_and_a_label_is_the_work_of_both(project, claude, labels, agents, name):
    held = {"assignee": "ann", "labels": labels}
    failed = closed("s-2", assignee="ann", labels=[*labels, "agent:failed"])
    project.track(closed("s-1", started_at=ago(6), **held), failed, *many(6, status="blocked", **held))
    claude(assistant("m1", tokens=(0, 100_000), cwd=str(project.root), gitBranch="s-1"))
    project.configure(agents=agents)
    found = project.cli("agents", name, "--json").json
    assert (found["metrics"]["tasks_completed"], found["metrics"]["cost_usd"]) == (1, 1.5)
    assert (found["last_error"]["id"], found["last_error"]["cause"]) == ("s-2", "It was labelled agent:failed.")
    assert "blocked_tasks" in ids(found["pending_actions"])
    project.cli("agents", name, "--set", "alerts=off")
    assert project.report().firing == []


def test_every_session_is_listed_with_the_commands_sums(project, hermes, console):
    for place in range(27):
        hermes.run(f"h{place:02}", hours=2 + place, cost=1 + place, profile=HOSTILE if place == 26 else None)
    hermes.run("child", hours=1, cost=100, parent="h03", status="running")
    hermes.run("grandchild", hours=1, cost=0.5, parent="child")
    hermes.calls("grandchild", (1, 1), hours=1, model="claude-haiku-4-5")
    hermes.run("silent", calls=(), hours=40)
    client = console()
    listed = table(client, "/console/session?csv=sessions")
    told = client.get("/api/session?limit=0&no_collect=true").json()["sessions"]
    assert len(told) == 28
    for key, read in (("status", str), ("cost_usd", number), ("tokens", int), ("calls", int)):
        assert {row["session_id"]: read(row[key]) for row in listed} == {row["session_id"]: row[key] for row in told}
    for query, expected in (
        ("sessions.page=2", ["h25", "h26", "silent"]),
        ("sessions.sort=-cost_usd&sessions.page=2", ["h01", "h00", "silent"]),
        ("sessions.find=haiku", ["h03"]),
        ("sessions.find=onerror", ["h26"]),
    ):
        assert linked_sessions(page(client, f"/console/session?{query}")) == expected, query
    assert "Try the last 90 days" in page(client, "/console/session?since=2020-01-01&until=2020-01-02")

    worst = linked_sessions(page(client, "/console/efficiency"))
    best = linked_sessions(page(client, "/console/efficiency?sessions.sort=-efficiency_score"))
    assert (worst[0], len(worst), best[0]) == ("silent", 25, "h26")
    assert len(linked_sessions(page(client, "/console/efficiency?sessions.page=2"))) == 4


def test_one_session_has_its_pictures_its_work_and_how_to_resume(project, claude, console):
    project.track(closed("s-1", title=HOSTILE, started_at=ago(6)))
    here = {"cwd": str(project.root), "gitBranch": "s-1"}
    claude(
        assistant("m1", 5, tokens=(1000, 100_000), tools=[("t1", HOSTILE, {})], **here),
        result("t1", "no", True, **here),
        assistant("m2", 4, tokens=(3000, 100_000), **here),
    )
    client = console()
    shown = page(client, "/console/session/s1?days=30")
    for phrase in ("Cost$3.01", "Largest context3", "Context, in tokens", "Cost so far", "claude --resume s1"):
        assert phrase in words(shown), phrase
    assert ('href="/console/ledger/s-1?days=30"' in shown, shown.count("<figure")) == (True, 2)
    calls = table(client, "/console/session/s1?csv=series")
    assert [(row["context_tokens"], row["total_usd"]) for row in calls] == [("1000", "1.503"), ("3000", "3.012")]
    assert "claude --resume s1" in page(client, "/console/session?session_id=s1")
    assert "No session's id begins with 'nothing'" in words(client.get("/console/session/nothing").text)


def test_smells_are_ordered_by_dollars_and_all_can_be_reached(project, hermes, console):
    for place in range(55):
        hermes.run(f"cent{place:02}", status="error")
    hermes.run("loop", tools=[("read_file", 1)] * 60, cost=41, status="running", hours=0.1, profile="coder")
    client = console()
    pages = [linked_sessions(page(client, f"/console/smells?findings.page={number}")) for number in (1, 2, 3)]
    assert (pages[0][0], len({session for listed in pages for session in listed})) == ("loop", 56)
    for query in ("findings.find=running", "agent=coder"):
        assert linked_sessions(page(client, f"/console/smells?{query}")) == ["loop"]
    assert linked_sessions(page(client, "/console/smells?findings.sort=at_stake_usd"))[0] == "cent00"
    assert "1 of 1 running session has a smell: loop trap 1." in words(page(client, "/console/smells"))
