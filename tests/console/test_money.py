"""The pages about money: spend, a day, people, savings, limits and budgets."""

import csv
import html
import io
import re
from datetime import date, timedelta

from reports.render.charts import Chart, Series
from tests.console.conftest import HOSTILE
from tests.support.project import NOW, closed
from tests.support.telemetry import assistant

TODAY = NOW.date()


def rows(client, address):
    return list(csv.DictReader(io.StringIO(client.get(address).text.lstrip("\ufeff"))))


def costs(client, address, key):
    return {row[key]: round(float(row["cost_usd"]), 4) for row in rows(client, address)}


def test_stacked_bars_stand_on_each_other_and_the_scale_holds_their_sum():
    series = [Series("a", [3, None]), Series("b", [1, None])]
    chart = Chart(
        title="", labels=["1", "2"], series=series, is_stacked=True, days=[date(2026, 1, 1), date(2026, 1, 2)]
    )
    assert (chart.totals, chart.ticks[-1]) == ([4, None], 4)
    assert [[(bar.y, bar.height) for bar in layer] for layer in chart.layers()] == [[(25, 75)], [(0, 25)]]
    assert (chart.addresses, chart.linked(str).addresses) == ([], ["2026-01-01", "2026-01-02"])


def test_spend_agrees_with_the_command_and_can_be_narrowed(project, claude, serve):
    claude(
        assistant("m1", tokens=(0, 100_000), cwd="/home/ana/shop"),
        assistant(
            "m2", session="s2", tokens=(0, 200_000), model="claude-haiku-4-5", cwd="/home/bo/shop", gitBranch=HOSTILE
        ),
        assistant(
            "m3", session="s3", hours=24 * 20, tokens=(0, 400_000), model="claude-haiku-4-5", cwd="/home/bo/shop"
        ),
    )
    project.collect()
    client = serve()
    printed = csv.DictReader(io.StringIO(project.cli("spend", "--by", "person", "--format", "csv").out))
    by_person = costs(client, "/console/spend?by=person&by=&csv=spend", "person")
    assert by_person == {row["person"]: round(float(row["cost_usd"]), 4) for row in printed}
    assert costs(client, "/console/spend?by=person&model=claude-haiku-4-5&csv=spend", "person") == {"bo": 3}
    assert costs(client, "/console/people/bo?csv=sessions", "session") == {"s2": 1, "s3": 2}
    assert costs(client, "/console/people/bo?days=7&csv=sessions", "session") == {"s2": 1}
    assert list(costs(client, "/console/spend?by=session&spend.find=ana&csv=spend", "session")) == ["s1"]
    # A row of two keys opens just its own calls.
    two_keys = client.get("/console/spend?by=day,model").text
    narrower = [html.unescape(each) for each in re.findall(r'href="([^"]*model=claude-haiku[^"]*)"', two_keys)]
    assert [costs(client, f"{each}&csv=spend", "session") for each in narrower] == [{"s2": 1}, {"s3": 2}]
    page = client.get("/console/spend?by=branch,month&days=30").text
    assert (HOSTILE in page, "onerror" in page) == (False, True)
    assert f'class="column" href="/console/days/{TODAY - timedelta(days=20)}?days=30"' in page
    assert 'href="/console/people/bo"' in client.get("/console/people").text
    assert "/console/session/s3" in client.get(f"/console/days/{TODAY - timedelta(days=20)}").text
    assert "No session is known" in client.get("/console/people/nobody").text
    # Savings covers 30 days, as its command does, and so holds the session of 20 days ago.
    assert f"<dt>Spent</dt><dd>${sum(by_person.values()):.2f}" in client.get("/console/savings").text
    assert "too few sessions" in client.get(f"/console/savings?days=1&changed={TODAY - timedelta(days=5)}").text
    for text in (project.cli("limits").out, client.get("/console/limits").text):
        assert re.findall(r"List (?:`|<code>)?(\w+)", text) == ["codex"]


def test_a_day_lists_its_tasks_with_a_tracker_alone(project, serve):
    project.track(closed("s-1", 1, title=HOSTILE), closed("s-2", 24 * 5))
    project.collect()
    client, day = serve(), (NOW - timedelta(hours=1)).date()
    page = client.get(f"/console/days/{day}").text
    assert re.findall(r'href="/console/ledger/([^"]+)"', page) == ["s-1"]
    assert ("<dt>Tasks completed</dt><dd>1" in page, 'data-missing="telemetry"' in page, HOSTILE in page) == (
        True,
        True,
        False,
    )
    assert re.findall(r'class="column" href="/console/days/([^"]+)"', client.get("/").text) == [
        str((NOW - timedelta(days=5)).date()),
        str(day),
    ]
    assert "/console/days/" not in project.cli("report", "weekly", "--format", "html").out
    assert "is not a day" in client.get("/console/days/soon").text


def test_a_profile_on_course_to_break_is_named_and_its_budget_shows_the_cause(project, hermes, serve):
    for day in range(15):
        hermes.run(f"h{day}", hours=1 + 24 * day, profile="a:b", cost=2)
    hermes.run("other", profile="idle", cost=0.01)
    project.configure(budgets={"per_profile": {"default": {"monthly_usd": 2 * TODAY.day + 10}}})
    project.collect()
    client = serve()
    listed = rows(client, "/console/budgets?csv=budgets")
    assert [(row["budget"], row["status"]) for row in listed] == [
        ("profile:a:b:monthly", "hard"),
        ("profile:idle:monthly", "ok"),
    ]
    warning = client.get("/console/budgets").text.partition("on course to break:")[2].partition("</p>")[0]
    (address,) = map(html.unescape, re.findall(r'href="([^"]+)"', warning))
    assert "/console/session/h0" in client.get(address).text
    assert sum(costs(client, f"{address}?csv=sessions", "session").values()) == float(listed[0]["spent_so_far_usd"])
    assert "is not a budget" in client.get("/console/budgets/profile:monthly").text
