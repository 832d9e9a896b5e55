"""What all pages share: the menu, the pickers, search, printed commands, plain pages and stored reports."""

import csv
import html
import re
import shlex
import subprocess
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import msgspec
import yaml
from fastapi.testclient import TestClient

from metrics_agent.config.loading import load_config
from metrics_agent.metrics.search.things import Thing, identify
from metrics_agent.rendering import renderer_for
from metrics_agent.surfaces.cli.main import run_command
from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app
from metrics_agent.surfaces.web.console.commands import Commands
from metrics_agent.surfaces.web.console.scope import Scope
from metrics_agent.warehouse.archive import Archive
from tests.console.conftest import NUX
from tests.support.github_server import pull
from tests.support.project import NOW, closed, issue, lines
from tests.support.telemetry import assistant

SESSION = "3f2a9c1b-0000-4000-8000-000000000001"


def console(project, now=NOW):
    app = create_app(project.agent(now), Access("127.0.0.1", True, None, None))
    return TestClient(app, base_url="http://127.0.0.1", follow_redirects=False)


def links_in(markup):
    """Each link's address by its text."""
    found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', markup)
    return {html.unescape(re.sub("<[^>]*>", "", text)): html.unescape(address) for address, text in found}


def part(reply, opening, closing):
    assert reply.status_code in (200, 400, 404), reply.text[-500:]
    return reply.text.partition(opening)[2].partition(closing)[0]


def main_links(reply):
    return links_in(part(reply, "<main", "<footer"))


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))


def fields_of(form):
    return {name: html.unescape(value) for name, value in re.findall(r'name="([^"]*)" value="([^"]*)"', form)}


def test_the_menu_and_the_pickers_keep_the_rest_of_the_address(project, swarm):
    client = console(project)
    page = client.get("/console/usage?days=30&profile=writer&limit=3")
    groups, near = (links_in(part(page, f'<nav class="{name}"', "</nav>")) for name in ("groups", "near"))
    assert list(groups) == ["Today", "Work", "Money", "Agents", "Reports"]
    assert (groups["Money"], near["Stored"]) == (
        "/console/spend?days=30&profile=writer",
        "/console/reports?days=30&profile=writer",
    )
    assert re.findall(r'aria-current="\w+">([^<]*)', page.text) == ["Reports", "Usage", "Last 30 days"]

    picker, rest = part(page, '<details class="window">', "</details>"), {"profile": "writer", "limit": "3"}
    presets = {label: query_of(address) for label, address in links_in(picker).items()}
    assert presets["Last week"] == rest | {"since": "2025-12-29", "until": "2026-01-05"}
    assert presets["Last month"] == rest | {"since": "2025-12-01", "until": "2026-01-01"}
    assert fields_of(picker) == rest | {"since": "2025-12-08", "through": "2026-01-07"}
    assert fields_of(part(page, '<form class="filters"', "</form>")) == {"days": "30", "limit": "3"}

    # The form's last day is included.
    page = client.get("/console/usage?since=2026-01-05&through=2026-01-06")
    assert "2026-01-05 to 2026-01-06</summary>" in page.text
    assert "2026-01-05 00:00 to 2026-01-07 00:00" in page.text
    assert query_of(links_in(page.text)["Work"]) == {"since": "2026-01-05", "until": "2026-01-07"}
    assert "2026-01-04 12:00 to 2026-01-07 12:00" in client.get("/console/report?days=3").text
    assert client.get("/console/report?days=3&month=2026-01").status_code == 200


def test_an_error_page_has_ways_on_that_work(project, swarm):
    client = console(project)
    for query in ("since=soon", "days=0", "days=3&since=2026-01-01", "through=x", "since=2027-01-01"):
        page = client.get(f"/console/usage?profile=writer&{query}")
        assert (page.status_code, main_links(page)["This page without its options"]) == (
            400,
            "/console/usage?profile=writer",
        )
    assert main_links(client.get("/console/reports/daily/a%20b?days=3")) == {
        "Search for “a b”": "/console/search?days=3&q=a+b",
        "Stored": "/console/reports?days=3",
        "Back to the overview": "/?days=3",
    }


def test_search_finds_every_kind_and_an_id_goes_straight_there(project, github, claude):
    project.track(
        issue("s-1", title="Fix the Cart", issue_type="epic"), closed("s-12", title="100% of carts", assignee=NUX)
    )
    project.git("init", "-q")
    author = ("-c", "user.name=Ana", "-c", "user.email=ana@example.com")
    when = (NOW - timedelta(hours=3)).isoformat()
    project.git(
        *author, "commit", "--allow-empty", "-m", "Empty the cart", GIT_AUTHOR_DATE=when, GIT_COMMITTER_DATE=when
    )
    sha = project.git("rev-parse", "HEAD").strip()
    github.pulls.append(pull(7, title="A cart page"))
    twins = ("aaaabbbb-1", "aaaabbbb-2")
    claude(*(assistant(f"m{id}", session=id, cwd="/home/cartier/shop") for id in (SESSION, *twins)))
    project.collect()
    client = console(project)

    for typed, address in {
        " S-1 ": "ledger/s-1",
        sha[:7]: f"commits/{sha}",
        "#7": "pulls/7",
        SESSION[:8]: f"session/{SESSION}",
        "2026-01-07": "days/2026-01-07",
    }.items():
        reply = client.get("/console/search", params={"q": typed, "days": 3})
        assert reply.headers.get("Location") == f"/console/{address}?days=3", typed

    for typed, expected in {
        "CART": [("person", "cartier"), ("epic", "s-1"), ("task", "s-12"), ("pull request", "#7"), ("commit", sha)],
        "cart fix": [("epic", "s-1")],
        "%": [("task", "s-12")],
        "nux": [("agent", NUX)],
        "aaaabbbb": [("session", twins[1]), ("session", twins[0])],
        "today": [("day", "2026-01-07")],
        "4000": [],
        "' OR 1=1 --": [],
    }.items():
        rows = csv.DictReader(client.get("/console/search", params={"q": typed, "csv": "found"}).text.splitlines())
        assert [(row["kind"], row["id"]) for row in rows] == expected, typed
    assert main_links(client.get("/console/search?q=cart"))["cartier"] == "/console/people/cartier"


def test_ids_of_several_repositories_are_told_apart(project, tmp_path):
    for name in ("web", "api"):
        project.write(f"{name}/.beads/issues.jsonl", lines([issue("s-1"), issue(f"{name}-2")]))
    project.configure(repos=[{"path": name, "name": name} for name in ("web", "api")])
    project.collect()
    with project.agent(NOW).dataset() as data:
        assert identify(data, ["s-1", "api:s-1"]) == {"api:s-1": Thing("task", "api:s-1", "api")}
    commands = Commands(project.agent().config, Scope())
    assert html.unescape(commands.in_page("<code>bd show s-1</code> in api. <code>metrics-agent doctor</code>")) == (
        f"<code>cd {project.root}/api && bd show s-1</code> in api. "
        f"<code>metrics-agent doctor --config {project.root}/metrics-agent.yaml</code>"
    )


def test_printed_commands_run_from_anywhere_with_the_pages_window_and_profile(
    project, swarm, tmp_path, monkeypatch, capsys
):
    project.collect()
    awkward = project.write("../it's a $HOME/team.yaml", yaml.safe_dump(project.settings))
    commands = Commands(load_config(awkward, project.root), Scope(days=30, profile="writer"), NOW)
    monkeypatch.chdir(tmp_path)
    for line, added in {
        "stats usage": "--days 30 --profile writer --now",
        "ledger --limit 0": "--days 30 --profile writer --now",
        "ledger s-1": "--profile writer --now",
        "session": "--days 30 --profile writer --now",
        "session h1": "--now",
        "spend 2026-01-07": "--profile writer --now",
        "spend --month this": "--profile writer --now",
        "agents": "--now",
        "agents writer": "--days 30 --profile writer --now",
        "agents writer --set alerts=on": "--config",
        "budget forecast": "--profile writer --config",
        "budget --scope profile": "--config",
    }.items():
        whole = commands.own_command(f"metrics-agent {line}")
        assert whole.startswith(f"metrics-agent {line} {added}")
        assert run_command([*shlex.split(whole)[1:], "--no-collect"]) == 0, (whole, capsys.readouterr().err)
    assert "2025-12-08 12:00 to 2026-01-07 12:00 (UTC) · profile writer" in capsys.readouterr().out
    assert shlex.split(commands.own_command("metrics-agent agents -- -x"))[-4:] == [
        "--repo",
        str(project.root),
        "--",
        "-x",
    ]
    assert commands.own_command("metrics-agent demo") == "metrics-agent demo"

    project.install_bd('pwd; echo "$@"')
    ran = subprocess.run(["/bin/sh", "-c", commands.tracker_command("bd show s-5")], capture_output=True, text=True)
    assert ran.stdout.split("\n")[:2] == [str(project.root), "show s-5"]


def test_a_page_tells_its_commands_its_usual_window(project, swarm):
    project.write("own/stats_usage.md.j2", "`metrics-agent stats usage`")
    project.configure(templates_dir="own")
    page = console(project, now=None).get("/console/usage?profile=a%20b")
    assert [html.unescape(each) for each in re.findall("<code>(.*?)</code>", page.text)] == [
        f"metrics-agent stats usage --days 7 --profile 'a b' --repo {project.root}"
    ]


def test_plain_pages_and_stored_reports_link_what_they_name(project, swarm, claude):
    claude(assistant("m9", session=SESSION, cwd="/home/ana/shop"))
    project.configure(public_url="https://metrics.example.com")
    project.run()
    client = console(project)
    for address, expected in {
        "reports/daily/2026-01-07?": {"s-5": "ledger/s-5"},
        "health?tasks=blocked&": {"s-4": "ledger/s-4", "polecats": "agents/polecats"},
        "usage?": {"2026-01-07": "days/2026-01-07"},
        "stats?": {SESSION[:8]: f"session/{SESSION}", "ana": "people/ana"},
        "report?month=2026-01&": {"ana": "people/ana"},
    }.items():
        page = client.get(f"/console/{address}days=9")
        links = main_links(page)
        assert {text: links.get(text) for text in expected} == {
            text: f"/console/{path}?days=9" for text, path in expected.items()
        }
        assert "metrics.example.com" not in page.text

    links = main_links(client.get("/console/usage?days=9"))
    exact = client.get(links["Download the exact figures as CSV"]).text
    assert exact == project.cli("stats", "usage", "--days", 9, "--format", "csv", now=NOW.isoformat()).out
    assert client.get(links["CSV of this table"]).text.startswith("Model,Calls,Input,")
    assert client.get("/console/reports?csv=daily").text.splitlines()[1].startswith("2026-01-07,")


def test_a_stored_report_keeps_its_zone_after_a_change(project, swarm):
    project.configure(timezone="Europe/Berlin")
    project.run()
    project.configure(timezone="America/New_York")
    agent, client = project.agent(NOW), console(project)
    with agent.warehouse.read() as db:
        report = Archive(db, agent.config.repo.key).get("daily", "2026-01-07")
    address, renderer = "/console/reports/daily/2026-01-07", renderer_for(agent.config)
    for shown in (client.get(address).text, client.get(f"{address}?download=true").text, renderer.markdown(report)):
        assert "2026-01-06 09:00 to 2026-01-07 09:00 (Europe/Berlin)" in shown
    assert "to 2026-01-07 07:00 (America/New_York)" in client.get("/console/usage").text


def test_the_line_for_a_missing_source_turns_it_on(project):
    project.write("own/ask.html.j2", '{% import "console/missing.html.j2" as missing %}{{ missing.source(kind) }}')
    project.configure(templates_dir="own")
    renderer = renderer_for(project.agent().config)

    def config_with_line_for(kind):
        (line,) = re.findall(r"<code>(\w+: .*?)</code>", renderer.page("ask.html.j2", kind=kind))
        project.write("metrics-agent.yaml", line)
        return project.agent().config

    for kind, source in {
        "telemetry": "claude_code",
        **{name: name for name in ("github", "skill_log", "runtime")},
    }.items():
        assert getattr(config_with_line_for(kind).settings.sources, source) is not None
    assert msgspec.to_builtins(config_with_line_for("budgets").budgets)["global"]["monthly_usd"] == 1000
