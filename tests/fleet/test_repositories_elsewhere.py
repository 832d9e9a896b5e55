"""Repositories that only other machines read."""

import shutil
from datetime import UTC, timedelta

import pytest

from metrics_agent.rendering import new_renderer
from tests.support.github_server import GitHubServer, pull
from tests.support.project import NOW, ago, closed, ids, issue, lines


def export_both(machine, bucket):
    """`one` has shop, and `two` has api. Each spends $2 on a task."""
    sites = machine("one"), machine("two", "api")
    for site in sites:
        site.track(closed("t-1"))
        site.session(site.root.name, "bd update t-1 --claim", None)
        site.exported_as = site.export(bucket).machine
    return sites


def by_id(bucket, *sites):
    """Machines get random ids, and ties go to the lowest."""
    return sorted(sites, key=lambda site: site.export(bucket).machine)


@pytest.mark.parametrize("has_gathered_before", [False, True])
@pytest.mark.parametrize("working", [0, 1])
def test_a_clone_that_is_behind_hides_nothing(machine, hub, bucket, working, has_gathered_before):
    sites = [machine("one"), machine("two")]
    for site in sites:
        site.track(issue("t-1", created_at=ago(30)))
    sites = by_id(bucket, *sites)
    busy, idle = sites.pop(working), sites[0]
    if has_gathered_before:
        hub.collect()
    busy.track(closed("t-1", 1, created_at=ago(30)))
    for minutes, site in enumerate((busy, idle, hub), 1):
        site.advance(minutes=minutes)
    for site in (busy, idle):
        site.export(bucket)
    assert ids(hub.report().tasks.completed) == ["t-1"]

    for site in (idle, hub):
        site.advance(hours=30)
    idle.export(bucket)
    assert hub.report().source("beads").state == "stale"
    idle.track(closed("t-1", 1, created_at=ago(30)))
    idle.export(bucket)
    assert hub.report().source("beads").state == "ok"


@pytest.mark.parametrize("collecting", [0, 1])
def test_pull_requests_come_from_the_machine_that_collects_them(machine, hub, bucket, monkeypatch, collecting):
    sites = [machine(name, repos=[{"path": ".", "name": "shop", "github": "acme/shop"}]) for name in ("one", "two")]
    for site in sites:
        site.track(issue("t-1"))
    sites = by_id(bucket, *sites)
    with GitHubServer() as server:
        monkeypatch.setenv("GITHUB_TOKEN", server.token)
        sites[collecting].configure(sources={"github": {"base_url": server.url}})
        for merged in (1, 2):
            server.pulls.append(pull(merged, 10, merged=3 - 2 * merged))
            for site in (*sites, hub):
                site.advance(hours=2)
            by_id(bucket, *sites)
            assert hub.report().throughput.prs_merged == merged


def test_a_link_to_another_repositorys_pull_request_is_not_its_own(machine, hub, bucket):
    one = machine("one", repos=[{"path": ".", "name": "shop", "github": "acme/shop"}])
    one.track(closed("t-1", external_ref="gh-7"), closed("t-2", external_ref="gh-8"))
    for number, repository in ((7, "acme/docs"), (8, "acme/shop")):
        transcript = one.session(f"s{number}", None, branch=f"tidy-{'ab'[number - 7]}")
        link = {"type": "pr-link", "sessionId": f"s{number}", "prNumber": number, "prRepository": repository}
        transcript.write_text(transcript.read_text() + lines([link | {"timestamp": ago(9.9)}]))
    one.export(bucket)
    hub.advance(minutes=1)
    assert [ids(site.report().ledger.tasks) for site in (one, hub)] == [["t-2"], ["t-2"]]
    assert hub.report().pull_requests is None


def test_a_quiet_machines_repository_is_unknown_not_idle(machine, hub, bucket):
    one, _ = export_both(machine, bucket)
    hub.advance(minutes=1)
    assert [row.status for row in hub.report(now=NOW + timedelta(hours=30)).repositories] == ["unknown", "unknown"]
    one.advance(hours=30)
    one.export(bucket)
    hub.advance(hours=30)
    report = hub.report()
    assert [
        (row.name, row.status, row.throughput.tasks_completed, row.spend and row.spend.cost_usd)
        for row in report.repositories
    ] == [("api", "unknown", None, None), ("shop", "ok", 0, 0)]
    assert "What got done in api is unknown." in report.summary
    assert "api: No machine has exported a newer view of it." in report.source("beads").detail
    digest = new_renderer(UTC).markdown(report)
    assert (digest.count("is stale"), "two has not exported for 30 h." in digest) == (1, True)

    hub.list_source("fleet", bucket, stale_after_hours=48)
    assert hub.report().status == "ok"


def test_a_deleted_export_keeps_its_row_until_its_machine_is_retired(machine, hub, bucket):
    one, two = export_both(machine, bucket)
    hub.advance(minutes=1)
    before = hub.report()
    (bucket / f"_machines/{two.exported_as}.json").unlink()
    for folder in bucket.glob(f"*/machine={two.exported_as}"):
        shutil.rmtree(folder)
    one.export(bucket)
    after = hub.report()
    assert (after.throughput.tasks_completed, after.ledger, after.status) == (2, before.ledger, "ok")

    for site in (one, hub):
        site.advance(hours=30)
    one.export(bucket)
    assert hub.report().source("fleet").detail.startswith("two has not exported for 30 h.")
    hub.list_source("fleet", bucket, retired=["two"])
    report = hub.report(period="weekly")
    assert (report.repository, report.status, report.telemetry.spend_all.cost_usd) == ("shop", "ok", 4)
    hub.advance(days=30)
    assert [each.name for each in hub.report().machines] == ["one"]


def test_without_telemetry_spend_is_unknown(machine, hub, bucket):
    one, two = machine("one"), machine("two", "api")
    for site in (one, two):
        site.track(closed("t-1"))
        site.export(bucket)
    hub.advance(minutes=1)
    report = hub.report()
    assert (report.telemetry, report.ledger, [row.spend for row in report.repositories]) == (None, None, [None, None])
    for command in ("budget", "stats", "ledger"):
        reply = hub.cli(command)
        assert (reply.code, "No machine of the fleet has exported any telemetry." in reply.err) == (2, True)

    one.session("s", None)
    one.export(bucket)
    assert [row.spend and row.spend.cost_usd for row in hub.report().repositories] == [None, 1]


def test_doctor_names_settings_that_match_nothing(machine, hub, bucket):
    export_both(machine, bucket)
    hub.list_source("fleet", bucket, retired=["won", "two"], repos=["shpo", "A*"])
    checks = {check["name"]: check["detail"] for check in hub.cli("doctor", "--json").json["checks"]}
    assert checks["sources.fleet.retired"] == "Nothing in the exports matches won. They have one, two."
    assert checks["sources.fleet.repos"] == "Nothing in the exports matches shpo. They have api, shop."
