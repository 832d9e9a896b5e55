"""The overview, the alerts, and what can be changed from them."""

import html
import re
import shutil
from datetime import timedelta

from fastapi.testclient import TestClient

from benchmarks.planted_loops import LOOPS, claude_records
from metrics_agent.rendering import renderer_for
from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app
from metrics_agent.surfaces.web.console.addresses import Addresses
from metrics_agent.surfaces.web.console.scope import Scope
from tests.console.conftest import BEARER, HOSTILE, NUX, TOKEN
from tests.guard.conftest import Guarded
from tests.support.project import NOW, ago, issue, many
from tests.support.telemetry import assistant

LOOP = "7f3a9c01-loop"


def console(project, now=NOW):
    app = create_app(project.agent(now), Access("127.0.0.1", True, TOKEN, None))
    return TestClient(app, base_url="http://127.0.0.1", headers=BEARER)


def content(client, address):
    reply = client.get(address)
    assert reply.status_code == 200, reply.text[-800:]
    return reply.text.partition("<main")[2]


def links(page):
    return {html.unescape(address) for address in re.findall(r'href="([^"]+)"', page)}


def csv_column(client, address, place):
    return [line.split(",")[place] for line in client.get(address).text.splitlines()[1:]]


def test_all_that_needs_a_person_leads_somewhere(project, claude):
    waits = many(23, "w", labels=["human"], assignee=NUX, title=HOSTILE)
    project.track(*waits, *many(30, "b", "blocked"))
    project.configure(budgets={"global": {"daily_usd": 1}})
    calls = [LOOPS["identical"](number) for number in range(30)]
    claude(*claude_records(LOOP, calls, NOW - timedelta(minutes=3), 6, 0.10))
    client = console(project)
    # The toggle is about what is posted, so it hides nothing here.
    assert client.patch(f"/agents/{NUX}/settings", json={"digest": False}).status_code == 200

    overview = content(client, "/")
    assert links(overview) >= {
        *(f"/console/tasks?status={status}" for status in ("active", "ready", "blocked", "waiting")),
        "/console/tasks?days=1&status=completed",
        f"/console/session/{LOOP}",
        "/console/budgets/global%3Adaily",
        "/console/ledger/w-0",
        "/console/alerts/blocked_tasks",
        "/?needs.page=2#needs-list",
    }
    assert (HOSTILE in overview, html.escape("<b>bold</b>") in overview) == (False, True)
    needs = csv_column(client, "/?csv=needs", 1)
    assert (needs[:2], set(needs[2:])) == ([LOOP, "budget:global:daily"], {wait["id"] for wait in waits})

    assert "Top sessions: $3" in content(client, "/console/alerts")
    for alert in ("budget:global:daily", f"runaway_session:{LOOP}"):
        assert f"/console/session/{LOOP}" in links(content(client, f"/console/alerts/{alert}"))
    assert "repeat the same failure" in content(client, f"/console/alerts/runaway_session:{LOOP}")
    assert len(csv_column(client, "/console/alerts/blocked_tasks?csv=items", 0)) == 30
    assert "/console/alerts/budget%3Aglobal%3Adaily" in links(content(client, "/console/alerts/budget"))
    assert client.get("/console/alerts/nothing").status_code == 404


def test_spend_without_progress_leads_to_its_session(project, claude):
    project.track(issue("s-1", "in_progress", started_at=ago(3)))
    claude(assistant("m1", 1, session=LOOP, tokens=(0, 20_000_000), cwd=str(project.root), gitBranch="s-1"))
    client = console(project)
    address = re.search(r'href="([^"]+)">Look at session 7f3a9c01', content(client, "/"))[1]
    assert (address, LOOP in content(client, address)) == ("/console/session/7f3a9c01", True)


def test_a_pull_request_is_told_from_a_task(project):
    project.write(
        "own/ids.html.j2",
        '{% import "console/alert_parts.html.j2" as parts with context %}'
        '{% for id in ("#12", "api#7", "s-1", "s#x") %}{{ parts.task_or_pull(id) }}{% endfor %}',
    )
    project.configure(templates_dir="own")
    page = renderer_for(project.agent().config).page("ids.html.j2", url=Addresses(Scope(), "/", {}))
    assert links(page) == {
        "/console/pulls/12",
        "/console/pulls/7?repository=api",
        "/console/ledger/s-1",
        "/console/ledger/s%23x",
    }


def test_without_a_source_nothing_is_called_quiet_or_silenced(project):
    shutil.rmtree(project.beads)
    page = content(console(project), "/console/alerts")
    assert ("No alert is on" in page, re.findall(r'data-missing="(\w+)"', page)) == (False, ["tracker", "telemetry"])
    assert "--repo" in content(console(project), "/")
    assert "No alert is on" not in project.cli("alerts").out
    for rule in ("blocked_tasks", "budget"):
        reply = project.cli("alerts", "silence", rule, "--for", "2d")
        assert (reply.code, reply.out, "--repo" in reply.err) == (2, "", True)
    assert project.rows("FROM silences") == []


def test_telemetry_alone_says_that_the_tracker_is_missing(project, claude):
    shutil.rmtree(project.beads)
    claude(assistant("m1", tokens=(0, 1000)))
    overview = content(console(project), "/")
    assert ('data-missing="tracker"' in overview, "<dd>" in overview) == (True, False)
    codes = [project.cli("alerts", "silence", rule, "--for", "2d").code for rule in ("blocked_tasks", "budget")]
    assert codes == [2, 0]


def test_without_a_scheduler_an_alert_keeps_its_start_and_its_end(project):
    def seen_after(minutes):
        project.advance(minutes=minutes)
        rows = console(project, now=None).get("/console/alerts?csv=alerts").text.splitlines()[1:]
        return re.findall(r"[T ](\d\d:\d\d)", "".join(rows))

    # Another process collects, and records no alert.
    project.collect(*many(6, status="blocked"))
    assert [seen_after(5), seen_after(20)] == [["12:05"], ["12:05"]]
    project.collect(issue("t-0", updated_at=ago()))
    assert [seen_after(5), seen_after(20)] == [["12:05", "12:30"], ["12:05", "12:30"]]
    history = csv_column(console(project, now=None), "/console/alerts/blocked_tasks?csv=history", 1)
    assert history == ["resolved", "warning"]


def test_a_silence_is_set_and_ended_on_the_page(project):
    project.track(*many(6, status="blocked"))
    client, page = console(project), "/console/alerts/blocked_tasks?days=30"

    def press(action, **fields):
        address = re.search(rf'action="(/console/{action}\?[^"]+)"', content(client, page))[1]
        return client.post(html.unescape(address), data=fields)

    for wrong in ({"id": "blocked_tasks", "for": "soon"}, {"id": "nothing", "for": "1d"}, {}):
        assert press("silence", **wrong).status_code == 400
    assert project.rows("FROM silences") == []
    reply = press("silence", id="blocked_tasks", reason=HOSTILE, **{"for": "2d"})
    assert (str(reply.url).endswith(f"{page}#silences"), "silenced until 2026-01-09 12:00" in reply.text) == (
        True,
        True,
    )
    assert (HOSTILE in reply.text, project.rows("SELECT reason FROM silences")) == (False, [(HOSTILE,)])
    assert "silenced until" not in press("unsilence", id="blocked_tasks").text
    assert client.post("/console/unsilence", data={"id": "blocked_tasks"}).status_code == 400


def test_a_cap_is_lifted_and_put_back(project):
    guarded = Guarded(project)
    project.configure(guard={"session_usd": 2})
    guarded.append("s1", assistant("m1", tokens=(10, 3000)))
    client, page = console(project), "/console/alerts/runaway_session:s1"
    project.cli("collect")
    with project.agent().warehouse.write() as db:
        db.execute(
            "INSERT INTO silences (repo, id, starts_at, ends_at) VALUES ($repo, 'runaway_session:s1', $now, '2027-01-01')",
            repo=project.agent().config.repo.key,
            now=NOW,
        )

    def lift(**fields):
        return client.post("/console/lift", params={"back": page}, data={"session": "claude_code:s1"} | fields)

    assert ("its cap is $2.00" in guarded.stop(), "has reached its cap of $2" in content(client, page)) == (True, True)
    assert [lift(usd=wrong).status_code for wrong in ("0", "-1", "nan", "many")] == [400] * 4
    assert (lift(session="other").status_code, bool(guarded.stop())) == (404, True)
    assert ("until it has spent $23" in lift(usd="20").text, guarded.stop()) == (True, "")
    assert ("Lift its caps" in lift(undo="true").text, bool(guarded.stop())) == (True, True)
    assert ("End the lift" in lift(usd="").text, guarded.stop()) == (True, "")


def test_an_alerts_link_to_its_tasks_keeps_the_window(project):
    project.collect(*many(6, status="blocked"))
    page = content(console(project), "/console/alerts/blocked_tasks?days=30")
    assert "/console/tasks?days=30&status=blocked" in links(page)
