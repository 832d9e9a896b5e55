"""Thresholds are strict, and an alert names its tasks."""

import pytest

from tests.support.project import ago, closed, ids, issue, many


def severity(report, rule):
    return next((alert.severity for alert in report.alerts if alert.rule == rule), None)


@pytest.mark.parametrize(
    ("rule", "status", "counts"),
    [("blocked_tasks", "blocked", (5, 6, 10, 11)), ("queue_depth", "open", (20, 21, 50, 51))],
)
def test_counts_alert_above_their_thresholds(project, rule, status, counts):
    found = [severity(project.report(*many(count, status=status)), rule) for count in counts]
    assert found == [None, "warning", "warning", "critical"]


@pytest.mark.parametrize(
    ("count", "expected"),
    [(3, [None] * 4), (5, [None, "warning", "warning", "warning"]), (6, [None, "warning", "warning", "critical"])],
)
def test_waits_alert_by_number_and_age(project, count, expected):
    project.collect(*many(count, labels=["waiting:human"]))
    assert [
        severity(project.report(now=ago(-hours), collect=False), "waiting_for_human")
        for hours in (3.9, 4.01, 7.9, 8.01)
    ] == expected


@pytest.mark.parametrize(
    ("good", "bad", "expected"), [(9, 1, None), (8, 1, "warning"), (6, 2, "warning"), (3, 2, "critical"), (0, 4, None)]
)
def test_failure_rate_needs_five_cases(project, good, bad, expected):
    report = project.report(*many(good, "g", "closed"), *many(bad, "b", "closed", close_reason="Failed"))
    assert severity(report, "task_failure_rate") == expected


@pytest.mark.parametrize(
    ("count", "rounds", "expected"), [(5, 3, None), (5, 5, "warning"), (5, 6, "critical"), (4, 9, None)]
)
def test_review_iterations_need_five_cases(project, count, rounds, expected):
    report = project.report(*many(count, status="closed", labels=[f"review:iteration-{rounds}"]))
    assert severity(report, "review_iterations") == expected


def test_rules_can_be_changed_and_turned_off(project):
    project.configure(
        alerts={
            "blocked_tasks": {"count": "status", "warning": 0},
            "queue_depth": {"enabled": False},
            "task_failure_rate": {"min_cases": 1},
        }
    )
    report = project.report(
        *many(60), *many(20, "b", blocked_by=["t-0"]), issue("m", "blocked"), closed("f", close_reason="Failed")
    )
    assert [(alert.rule, alert.severity, alert.value) for alert in report.alerts] == [
        ("task_failure_rate", "critical", 100),
        ("blocked_tasks", "warning", 1),
    ]


def test_the_blocked_alert_names_tasks_and_the_best_blockers(project):
    report = project.report(
        issue("small"), issue("big"), issue("x", blocked_by=["small"]), *many(5, blocked_by=["big"])
    )
    (alert,) = report.alerts
    assert (alert.value, alert.threshold, alert.state) == (6, 5, "new")
    assert (alert.items[0].id, alert.items[0].title, alert.items[0].age_hours) == ("t-0", "Title of t-0", 48)
    assert [(blocker.id, blocker.frees) for blocker in alert.blockers] == [("big", 5), ("small", 1)]


def test_each_recommendation_names_its_tasks(project):
    report = project.report(
        issue("ask", labels=["human"]),
        issue("ring-1", blocked_by=["ring-2"]),
        issue("ring-2", blocked_by=["ring-1"]),
        issue("key"),
        *many(2, blocked_by=["key"]),
        issue("forgotten", "in_progress"),
        issue("urgent", priority=0, created_at=ago(days=3)),
        issue("epic", issue_type="epic"),
        closed("done", parent="epic"),
        period="weekly",
    )
    assert {step.id: ids(step.items) for step in report.recommendations} == {
        "answer_waits": ["ask"],
        "break_cycle": ["ring-1", "ring-2"],
        "finish_blocker": ["key"],
        "release_stalled": ["forgotten"],
        "start_urgent": ["urgent"],
        "close_epics": ["epic"],
    }


def test_a_healthy_swarm_gets_no_advice(project):
    report = project.report(closed("a"), issue("b"), period="weekly")
    assert (report.status, report.alerts, report.recommendations) == ("ok", [], [])


@pytest.mark.parametrize(("blocked", "code"), [(1, 0), (6, 1), (11, 2)])
def test_health_exits_with_its_verdict(project, blocked, code):
    project.track(*many(blocked, status="blocked"))
    assert project.cli("health").code == code


def test_health_is_unknown_for_stale_data_and_its_own_errors(project):
    project.track(issue("a", created_at=ago(days=30)))
    assert project.cli("health").code == 3
    project.track(issue("a"))
    assert [project.cli("health", *extra).code for extra in ([], ["--nonsense"], ["--config", "missing.yaml"])] == [
        0,
        3,
        3,
    ]


def test_health_gives_load_and_the_bottleneck(project):
    project.track(
        issue("key", labels=["human"]),
        *many(3, blocked_by=["key"]),
        *many(2, "w", "hooked", assignee="coder", updated_at=ago(1)),
    )
    health = project.cli("health", "--json").json
    assert health["agent_load"][0] == {
        "agent": "coder",
        "active": 2,
        "stalled": 0,
        "blocked": 0,
        "waiting_for_human": 0,
    }
    assert (health["bottleneck"]["kind"], health["bottleneck"]["items"][0]["id"], health["swarm"]["blocked_tasks"]) == (
        "human",
        "key",
        3,
    )
