"""Green means healthy: stalled work and a tracker that lags are never `ok`."""

import pytest

from tests.support.github_server import pull
from tests.support.project import ago, closed, ids, issue, many

SILENT = closed("s-done", 56, created_at=ago(60))


def commit(project, *hours_ago, subject="Work", author="Ann"):
    if not (project.root / ".git").exists():
        project.git("init", "-q", "-b", "main")
        commit(project, 24 * 12)
    for hours in hours_ago:
        dates = {"GIT_AUTHOR_DATE": ago(hours), "GIT_COMMITTER_DATE": ago(hours)}
        message = subject.format(hours)
        project.git("commit", "-q", "--allow-empty", "-m", message, GIT_AUTHOR_NAME=author, **dates)


def test_init_calms_an_alert_but_hides_neither_stalled_work_nor_the_blockers(project):
    project.track(
        issue("idle", "in_progress", started_at=ago(40)),
        issue("next", created_at=ago(1)),
        *many(20, blocked_by=["idle"]),
        *many(3, "u", blocked_by=["next"]),
    )
    assert project.cli("init").code == 0
    report = project.report()
    assert [alert.message for alert in report.firing] == ["1 of 1 active task has not changed for over 24 h"]
    step = report.recommendations[0]
    assert (step.action, ids(step.items)) == ("Finish or release idle first", ["idle", "next"])
    assert project.cli("health").code == 1


def test_commits_that_a_silent_tracker_lacks_make_it_stale(project):
    commit(project, *range(54, 0, -3), subject="Work (#{})")
    report = project.report(SILENT)
    beads = report.source("beads")
    assert (report.status, beads.state, report.throughput.tasks_completed) == ("unknown", "stale", None)
    assert beads.as_of.isoformat() == ago(56)
    assert "but at least 14 commits and 14 pull requests have landed." in beads.detail
    assert "bd export -o" in beads.detail


def test_merged_pull_requests_show_the_lag_without_a_checkout(project, github):
    github.pulls = [pull(number, 30, merged=10) for number in (1, 2, 3)]
    assert "at least 3 pull requests have landed" in project.report(SILENT).source("beads").detail


@pytest.mark.parametrize(
    ("last_change", "hours", "how"),
    [
        pytest.param(64, range(63, 55, -1), {}, id="a quiet weekend after a busy Friday"),
        pytest.param(30, range(10, 4, -1), {}, id="a day without the tracker"),
        pytest.param(56, range(10, 4, -1), {"author": "dependabot[bot]"}, id="bots"),
        pytest.param(56, range(10, 4, -1), {"subject": "Fix (s-done)"}, id="closed work that lands late"),
        pytest.param(56, [*range(200, 194, -1), *range(10, 4, -1)], {}, id="the team's habit"),
    ],
)
def test_ordinary_commits_are_no_lag(project, last_change, hours, how):
    commit(project, *hours, **how)
    report = project.report(closed("s-done", last_change, created_at=ago(days=10)))
    assert (report.status, report.throughput.tasks_completed) == ("ok", 0)


def test_a_live_bd_never_lags(project, swarm):
    commit(project, *range(10, 4, -1))
    swarm.session("bd close s-1", "bd close s-2")
    assert project.report(SILENT).source("beads").state == "stale"
    project.install_bd(f'case "$*" in *export*) /bin/cat {project.beads}/issues.jsonl;; esac')
    beads = project.report().source("beads")
    assert (beads.origin, beads.state) == ("bd export", "ok")


@pytest.mark.parametrize(
    ("steps", "where", "evidence"),
    [
        (["bd close s-1", "bd update s-new --claim"], {}, "closed 1 task and claimed 1 task that it does not show"),
        (["bd close s-1"], {"hours": 1}, None),
        (["bd close s-1"], {"cwd": "../other"}, None),
        ([("bd close s-1", "Error: cannot close s-1", True), "bd close s-done", "bd close s-trial"], {}, None),
    ],
)
def test_claims_and_closes_that_the_tracker_lacks_make_it_stale(project, swarm, steps, where, evidence):
    swarm.session(*steps, **where)
    report = project.report(closed("s-done", 30), issue("s-1"))
    assert report.throughput.tasks_completed == (None if evidence else 0)
    assert (evidence or "Read from") in report.source("beads").detail
