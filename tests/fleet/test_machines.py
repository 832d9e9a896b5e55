"""The fleet source."""

import json
import shutil

import duckdb
import pytest

from metrics_agent.fleet.download import sha256_of
from tests.support.project import ago, closed, ids, issue, lines
from tests.support.telemetry import HermesState, HermesTelemetry, codex_line, span, token_count


def usage(site):
    """Every runtime's sessions and calls, as reports read them."""
    return site.rows(
        """SELECT runtime, session_id, status, api_calls, tokens_in, tokens_out, round(cost_usd, 6), tool_calls
           FROM session_facts ORDER BY ALL"""
    ), site.rows("SELECT count(*) FROM session_events UNION ALL SELECT count(*) FROM skill_decisions")


def write_agents_records(site, calls):
    """The same sessions on any machine, as they stood after so many calls."""
    paths = {
        "codex": "codex",
        "otel": "otel.jsonl",
        "hermes_telemetry": "plugin.db",
        "hermes_state": "state.db",
        "skill_log": "skills.csv",
    }
    for source, path in paths.items():
        site.list_source(source, path)
    steps = range(1, calls + 1)
    start = [codex_line("session_meta", id="c", cwd="/code"), codex_line("turn_context", turn_id="t", model="unit")]
    site.write(
        "codex/sessions/rollout-c.jsonl", lines([*start, *(token_count((n * 1000, 0, n), (1000, 0, 1)) for n in steps)])
    )
    site.write(
        "otel.jsonl", lines(span(f"s{n}", "chat", request__model="unit", usage__input_tokens=500) for n in steps)
    )
    site.write(
        "skills.csv",
        "timestamp,top_score,top_skill,injected\n" + "".join(f"{ago(9 - n)},0.5,deploy,1\n" for n in steps),
    )
    # Equal calls at one moment are still different calls.
    HermesTelemetry(site.root / "plugin.db").run(
        "h", [(500, 200)] * calls, [("read", 1)] * calls, status="ok" if calls > 2 else "running"
    )
    HermesState(site.root / "state.db").session(
        "only-state", calls, (calls * 1000, calls), cost=calls, hours=(9, 9 - calls)
    )


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_call_seen_on_two_machines_counts_once(machine, hub, bucket, order):
    ahead, behind = sites = machine("ahead"), machine("behind")
    transcript = ahead.session("s", "bd update t-1 --claim", None, None)
    behind.list_source("claude_code", "../claude")
    behind.write("../claude/projects/other/s.jsonl", "".join(transcript.read_text().splitlines(keepends=True)[:3]))
    for site, calls in zip(sites, (3, 2), strict=True):
        site.track(issue("t-1"))
        write_agents_records(site, calls)
    for index in order:
        sites[index].export(bucket)
        assert hub.collect()["fleet"].outcome == "ok"
    assert usage(hub) == usage(ahead) != usage(behind)
    assert [row[3] for row in usage(hub)[0]] == [3] * 5


def test_machines_that_gather_each_other_count_nothing_twice(machine, bucket):
    one, two = sites = machine("one"), machine("two")
    for site, dollars in zip(sites, (1, 2), strict=True):
        site.track(issue("t-1"))
        site.session(site.root.parent.name, *[None] * dollars)
        # Row 1 of each database, in different sessions.
        site.list_source("hermes_telemetry", "plugin.db")
        HermesTelemetry(site.root / "plugin.db").run(site.root.parent.name, cost=10 * dollars)
        site.export(bucket)
        site.list_source("fleet", bucket)
    for site in (one, two, one, two):
        site.export(bucket)
    assert one.totals("cost_usd") == two.totals("cost_usd") == (33,)


def test_another_machines_repository_has_a_row_and_its_spend_finds_its_tasks(machine, hub, bucket):
    one, two, three = machine("one"), machine("two"), machine("three", "api")
    for site in (one, two, three):
        site.track(issue("t-1", "in_progress", updated_at=ago(10)), issue("t-2", labels=["waiting:human"]))
        site.session(site.root.parent.name, "bd update t-1 --claim", None)
        site.export(bucket)
    hub.advance(minutes=1)
    report = hub.report()
    assert [(row.name, row.swarm.active_tasks, row.spend.cost_usd) for row in report.repositories] == [
        ("api", 1, 2),
        ("shop", 1, 4),
    ]
    assert ({task.id: task.cost_usd for task in report.ledger.tasks}, report.status) == (
        {"shop:t-1": 4, "api:t-1": 2},
        "ok",
    )

    three.advance(hours=3)
    three.track(closed("t-1", -2), issue("t-2", labels=["waiting:human"]))
    three.export(bucket)
    hub.advance(hours=3)
    report = hub.report()
    waited = {task.id: round(task.age_hours) for task in report.tasks.waiting_for_human}
    assert (ids(report.tasks.completed), waited["api:t-2"]) == (["api:t-1"], 3)
    versions = "FROM issue_versions WHERE repo = 'api' ORDER BY id, seen_from"
    assert hub.rows(versions) == three.rows(versions)

    hub.list_source("fleet", bucket, repos=["sh*"])
    assert (hub.report().repository, hub.report().telemetry.spend_all.cost_usd) == ("shop", 6)


def test_a_quiet_machine_is_stale_until_it_is_retired_or_succeeded(machine, hub, bucket):
    one, two = machine("one"), machine("two")
    for site in (one, two):
        site.track(issue("t-1", created_at=ago(1)))
        site.session(site.root.parent.name, None)
        site.export(bucket)
    hub.collect()
    for site in (one, hub):
        site.advance(hours=30)
    one.session("later", None, None, hours=-29)
    one.export(bucket)
    report = hub.report()
    assert [(each.name, each.state) for each in report.machines] == [("one", "ok"), ("two", "stale")]
    assert (report.status, report.source("fleet").state, report.repositories[0].status) == ("unknown", "stale", "ok")
    assert report.source("fleet").detail.startswith("two has not exported for 30 h.")
    assert (report.telemetry.spend_all.cost_usd, report.telemetry.spend_change) == (2, None)

    hub.list_source("fleet", bucket, retired=["two"])
    assert hub.report().status == "ok"
    hub.list_source("fleet", bucket)
    two.warehouse.unlink()
    two.advance(hours=30)
    two.export(bucket)
    assert [each.state for each in hub.report().machines] == ["ok", "retired", "ok"]

    hub.advance(days=3)
    assert hub.report().telemetry.spend_all.cost_usd is None


def test_a_machine_that_cannot_read_its_agents_is_stale(machine, hub, bucket):
    one = machine("one", sources={"codex": {"paths": ["absent"]}})
    one.track(issue("t-1"))
    one.export(bucket)
    assert hub.report().source("fleet").detail.startswith("one could not read codex")


def write_other_columns(manifest, data):
    """A file that matches its hash, and so fails only in the transaction that it shares with the other machine's."""
    before = sha256_of(data)
    duckdb.execute(f"COPY (SELECT 1 AS surprise) TO '{data}'")
    manifest.write_text(manifest.read_text().replace(before, sha256_of(data)))


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (write_other_columns, "two cannot be merged"),
        (lambda manifest, data: data.write_bytes(b"PAR1"), "is missing or damaged"),
        (lambda manifest, data: manifest.write_text("{"), "is damaged"),
        (
            lambda manifest, data: manifest.write_text(json.dumps({"format": 1, "schema_version": 999})),
            "Upgrade this one",
        ),
        (
            lambda manifest, data: manifest.write_text(manifest.read_text().replace('"2026-01"', '"../.."')),
            "is damaged",
        ),
    ],
)
def test_one_bad_export_is_its_own(machine, hub, bucket, damage, told):
    for name in ("one", "two"):
        site = machine(name)
        site.track(issue("t-1"))
        site.session(name, None)
        exported = site.export(bucket).machine
    damage(bucket / f"_machines/{exported}.json", next(bucket.glob(f"model_calls/machine={exported}/*/*")))
    reply = hub.cli("stats", "usage", "--json")
    assert (reply.code, reply.json["totals"]["cost_usd"], told in reply.err) == (3, 1, True)


def test_what_was_merged_outlives_the_export(machine, hub, bucket):
    one = machine("one")
    one.track(closed("t-1"))
    one.session("s", None)
    one.export(bucket)
    hub.collect()
    shutil.rmtree(bucket)
    report = hub.report()
    assert (report.source("fleet").state, report.telemetry.spend_all.cost_usd, report.throughput.tasks_completed) == (
        "failed",
        1,
        1,
    )
    assert report.source("fleet").detail.startswith(f"There is no export at {bucket}.")
