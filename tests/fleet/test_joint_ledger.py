"""Each call goes to at most one task of one repository."""

from tests.support.project import Project, closed, issue


def costs(site, *arguments):
    found = site.cli("ledger", *arguments, "--json").json
    return {task["id"]: (task["cost_usd"], task["outcome"]) for task in found["tasks"]} | {
        gap["reason"]: gap["cost_usd"] for gap in found["unattributed"]
    }


def test_the_folder_tells_equal_ids_apart(shop, api):
    shop.track(closed("t-1", parent="e-1", assignee="coder"), issue("e-1", issue_type="epic"), issue("only-here"))
    api.track(issue("t-1", "in_progress", parent="e-1", assignee="coder"), issue("e-1", issue_type="epic"))
    shop.session("a", "bd update t-1 --claim", None)
    shop.session("b", "bd update t-1 --claim", None, None, cwd="../api")
    shop.session("c", None, None, None, None, cwd="../elsewhere")
    shop.session("d", "bd update t-1 --claim", cwd=None)
    shop.session("e", "bd update only-here --claim", cwd=None)
    assert costs(shop) == {
        "shop:t-1": (2, "shipped"),
        "api:t-1": (3, "in_flight"),
        "shop:only-here": (1, "in_flight"),
        "outside": 4,
        "ambiguous": 1,
    }
    report = shop.report()
    assert [(row.spend.cost_usd, row.by_outcome.shipped) for row in report.repositories] == [(3, 2), (3, 0)]
    assert (
        report.ledger.total_usd,
        report.telemetry.spend_all.cost_usd,
        report.telemetry.spend_in_repository.cost_usd,
    ) == (11, 11, 5)
    assert {epic.id: epic.cost_usd for epic in report.ledger.epics} == {"shop:e-1": 2, "api:e-1": 3}
    assert (costs(shop, "api:e-1"), costs(shop, "only-here")) == (
        {"api:t-1": (3, "in_flight")},
        {"shop:only-here": (1, "in_flight")},
    )
    refused = shop.cli("ledger", "t-1")
    assert (refused.code, "Write shop:t-1 or api:t-1." in refused.err) == (2, True)
    coder = shop.cli("agents", "coder", "--json").json
    assert (coder["active_tasks"], coder["metrics"]["tasks_completed"], coder["metrics"]["cost_usd"]) == (1, 1, 5)


def test_a_session_that_moves_and_a_nested_repository(shop, capsys):
    inner = Project(shop.root / "vendor/lib", capsys)
    inner.track(issue("l-1"))
    shop.track(issue("s-1"))
    shop.configure(repos=[".", "vendor/lib"])
    shop.session("a", "bd update s-1 --claim", None)
    shop.session("a", "bd update l-1 --claim", None, None, cwd="vendor/lib", hours=9)
    assert costs(shop) == {"s-1": (2, "in_flight"), "l-1": (3, "in_flight")}


def test_a_runaway_task_is_named_with_its_repository(shop, api):
    shop.track(issue("t-1"))
    api.track(issue("t-1"))
    shop.session("a", "bd update t-1 --claim", *[None] * 59, cwd="../api", hours=2)
    assert [(need.kind, need.id) for need in shop.report().needs_you] == [("spend_without_progress", "api:t-1")]
