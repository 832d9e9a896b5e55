"""What is particular to the API, MCP and the gauges. tests/views compares the surfaces with each other."""

import asyncio
import json
import os
import shutil

import pytest
import schemathesis
from hypothesis import given, settings
from mcp import Client, StdioServerParameters
from prometheus_client.parser import text_string_to_metric_families
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from metrics_agent.agent import Agent
from metrics_agent.surfaces.mcp import MAX_BYTES, bounded
from metrics_agent.views import all_views
from tests.console.conftest import BEARER, NUX
from tests.support.project import COMMAND, NOW, issue
from tests.support.telemetry import assistant


def over_mcp(project, *calls):
    async def ask():
        arguments = [*COMMAND[1:], "mcp", "--repo", str(project.root), "--now", NOW.isoformat()]
        async with Client(StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    return asyncio.run(ask())


def test_the_addresses_of_agents_reports_and_profiles(project, swarm, serve):
    client = serve()
    for address, same in (
        ("/agents", "/api/agents"),
        (f"/agents/{NUX}?days=1", f"/api/agents?name={NUX}&days=1"),
        ("/api/report/weekly", "/api/report?period=weekly"),
    ):
        found, expected = (client.get(each).raise_for_status().json() for each in (address, same))
        assert found | {"sources": None} == expected | {"sources": None}
    assert client.get(f"/agents/{NUX}/metrics").json()["cost_usd"] == 2.5
    assert client.get("/agents/gastown%2Fpolecats%2Fnux").json()["name"] == NUX
    assert client.get("/api/profiles").json()["profiles"][1:] == ["writer"]


def test_mcp_only_reads_and_its_replies_are_bounded(project, swarm, tmp_path):
    refused = [
        "DELETE FROM issue_versions",
        f"FROM read_text('{project.beads}/issues.jsonl')",
        f"COPY issues TO '{tmp_path}/out.csv'",
    ]
    tools, (wide, missing, *refusals) = over_mcp(
        project,
        ("sql", {"query": "SELECT repeat('x', 100000) AS text FROM range(300)"}),
        ("agents", {"name": "nobody"}),
        *(("sql", {"query": query}) for query in refused),
    )
    assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {*all_views(), "sql"}
    assert (wide.structured_content["has_more"], wide.structured_content["truncated"]) == (True, ["rows", "rows.text"])
    assert len(json.dumps(wide.structured_content)) < 1.1 * MAX_BYTES
    assert (missing.is_error, "There is no agent 'nobody'" in missing.content[0].text) == (True, True)
    assert ([reply.is_error for reply in refusals], (tmp_path / "out.csv").exists()) == ([True] * 3, False)
    assert project.rows("SELECT count(*) FROM issues") == [(6,)]


def test_a_short_reply_is_left_whole():
    assert bounded({"rows": [1, "a"]}) == {"rows": [1, "a"]}


def test_a_bad_parameter_is_named(swarm, serve):
    client = serve()
    for address, status, name in (
        ("/api/ledger?days=soon", 400, "days"),
        ("/api/smells?days=-1", 400, "days must be above 0"),
        ("/api/efficiency?limit=-1", 400, "limit"),
        ("/api/ledger?since=yesterday", 400, "since"),
        ("/api/budget/forecast?scope=sender", 400, "needs id"),
        ("/api/report/yearly", 400, "period"),
        ("/api/report/weekly?week=9", 400, "week"),
        ("/api/report/daily?week=2026-W01", 400, "week belongs to the weekly report"),
        ("/agents//metrics", 404, "Name an agent"),
        ("/console/ledger?days=nan", 400, "days"),
        ("/agents/nobody/metrics", 404, "nobody"),
        ("/console/ledger/s-404", 404, "s-404"),
    ):
        reply = client.get(address)
        assert (reply.status_code, name in reply.text) == (status, True), address
    assert "model" in client.patch("/agents/writer/settings", json={"model": True}, headers=BEARER).json()["detail"]


def test_schemathesis_finds_no_server_error(project, swarm, serve):
    project.collect()
    schema = schemathesis.openapi.from_url(str(serve().base_url.join("/openapi.json")))
    for operation in (found.ok() for found in schema.get_all_operations()):
        for mode in schemathesis.GenerationMode:
            if mode.is_negative and not operation.query:
                continue

            @settings(max_examples=4)
            @given(case=operation.as_strategy(generation_mode=mode))
            def check(case):
                if "name" in case.path_parameters and len(str(case.query)) % 2:
                    case.path_parameters["name"] = "writer"
                if "no_collect" not in case.query and case.operation.query:
                    case.query["no_collect"] = "true"
                case.call_and_validate(headers=BEARER, checks=[not_a_server_error, response_schema_conformance])

            check()


def test_gauges_leave_out_what_is_unknown(swarm, serve):
    families = text_string_to_metric_families(serve().get("/metrics").text)
    gauges = {
        (sample.name, *(value for key, value in sample.labels.items() if key != "repository")): sample.value
        for family in families
        for sample in family.samples
    }
    assert (gauges["metrics_agent_tasks", "blocked"], gauges["metrics_agent_spend_last_24h_usd", "shipped"]) == (1, 2.5)
    assert ("metrics_agent_prs_last_24h", "merged") not in gauges


def test_a_page_follows_the_warehouse(project, serve):
    project.track(issue("a", assignee="first"))
    client = serve()
    assert "first" in client.get("/console/agents").text
    project.collect(issue("b", assignee="second"))
    assert "second" in client.get("/console/agents").text


@pytest.mark.parametrize("sources", ["tracker", "logs", "removed tracker", "none"])
def test_pages_collect_only_when_nothing_has_for_an_hour(project, claude, serve, monkeypatch, sources):
    claude(assistant("m1"))
    if sources == "none":
        project.configure(sources={})
    if "tracker" in sources:
        project.collect(issue("a"))
    if sources != "tracker":
        shutil.rmtree(project.beads)
    project.collect()
    collections, collect = [], Agent.collect
    monkeypatch.setattr(Agent, "collect", lambda agent: collections.append(project.time) or collect(agent))
    client, started = serve(), project.time
    for _ in range(15):
        project.advance(minutes=10)
        assert client.get("/console/agents").status_code == 200
    assert [round((moment - started).total_seconds() / 60) for moment in collections] == [70, 140]


def test_pages_leave_collecting_to_a_scheduler(project, claude, serve, monkeypatch):
    claude(assistant("m1"))
    project.beads.rmdir()
    scheduled, collections = Agent.collect, []
    monkeypatch.setattr(Agent, "collect", collections.append)
    client = serve()
    for _ in range(4):
        scheduled(project.agent())
        project.advance(minutes=60)
        client.get("/console/agents")
    assert collections == []


@pytest.mark.parametrize(
    ("method", "address"),
    [("POST", "/console/sign-in"), ("POST", "/console/agents/a"), ("PATCH", "/agents/a/settings")],
)
@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_body_is_refused(serve, method, address, is_chunked):
    kind = "application/json" if method == "PATCH" else "application/x-www-form-urlencoded"
    body = b"x=" + b"1" * 20_000
    reply = serve().request(
        method, address, content=iter([body]) if is_chunked else body, headers=BEARER | {"Content-Type": kind}
    )
    assert reply.status_code == 413


def test_the_console_has_stored_reports_whole_and_as_one_page(project, swarm, serve):
    project.run("weekly")
    project.run("monthly")
    client, weekly = serve(), "/console/reports/weekly/2026-W01"
    assert "/console/reports/monthly/2025-12" in client.get("/console/reports").text
    for address in ("/console/reports/monthly/2025-12", "/console/report?month=2025-12"):
        assert "Monthly Report - December 2025" in client.get(address).text
    pages = [client.get(f"{weekly}{query}").text for query in ("", "?download=true", "?download=true&full=false")]
    assert ["<h2>Throughput</h2>" in page for page in pages] == [True, True, False]


@pytest.mark.parametrize("may_upload", [True, False])
def test_the_weekly_thread_gets_a_chart(project, swarm, slack_bot, may_upload):
    slack_bot.scopes -= set() if may_upload else {"files:write"}
    project.advance(days=5)
    project.configure(beads={"stale_after_days": 99})
    assert [project.run("weekly").problems for _ in range(2)] == [[], []]
    (digest,) = (post for post in slack_bot.posts if "Weekly" in post["text"])
    assert [(file["thread_ts"], file["content"][1:4]) for file in slack_bot.files] == [
        (digest["ts"], b"PNG")
    ] * may_upload
