"""What opens the digest. Every call here costs $1."""

import pytest

from tests.support.github_server import pull
from tests.support.project import ago, closed, ids, issue, many

CLAIM = "bd update s-1 --claim"


def needs(project):
    return [(need.kind, need.id, need.figure) for need in project.report().needs_you]


def test_a_quiet_day_has_none(project, swarm):
    project.track(closed("s-1"), issue("s-2", "in_progress", started_at=ago(3)))
    swarm.session(CLAIM, *[None] * 9, minutes_apart=45)
    assert needs(project) == []
    assert "Needs you" not in project.cli("report").out


@pytest.mark.parametrize(
    ("fourth", "started", "figures"),
    [
        (None, 11, ["$12 spent in 8.2 h with no commit or status change"]),
        ("git add -A && git commit -m x", 11, ["$8 spent in 5.2 h with no commit or status change"]),
        (("git commit -m x", "nothing to commit", True), 11, ["$12 spent in 8.2 h with no commit or status change"]),
        (None, 4, []),
    ],
)
def test_spend_counts_from_the_last_commit_or_change_of_status(project, swarm, fourth, started, figures):
    project.track(issue("s-1", "in_progress", started_at=ago(started)))
    swarm.session(CLAIM, None, None, fourth, *[None] * 8, minutes_apart=45)
    assert [figure for *_, figure in needs(project)] == figures


def test_a_commit_on_its_branch_is_progress_though_no_transcript_shows_it(project, swarm):
    project.track(issue("s-1", "in_progress", started_at=ago(11)))
    swarm.session(*[None] * 12, branch="s-1", minutes_apart=45)
    project.git("init", "-q", "-b", "s-1")
    project.git("commit", "-q", "--allow-empty", "-m", "Work", GIT_COMMITTER_DATE=ago(3))
    assert needs(project) == []


def test_a_claim_is_idle_only_without_calls(project, swarm):
    project.track(
        *(issue(id, "in_progress", started_at=ago(40), assignee="nux") for id in ("s-1", "s-2")),
        issue("new", created_at=ago(1)),
    )
    swarm.session(None, branch="s-1")
    assert needs(project) == [("idle_claim", "s-2", "claimed by nux, and unchanged for 40 h")]


def test_all_kinds_are_ranked_by_what_they_free_or_cost(project, swarm, github):
    project.list_source("claude_code", "claude")
    project.configure(budgets={"global": {"monthly_usd": 13}})
    github.pulls = [pull(1, 9), pull(2, 30), pull(3, 1), pull(4, 24 * 45)]
    project.track(
        issue("s-1", "in_progress", started_at=ago(11)),
        issue("idle", "in_progress", started_at=ago(40), assignee="nux"),
        *many(20, "held", blocked_by=["idle"]),
        *many(3, "ask", labels=["human"]),
        issue("urgent", labels=["human"], priority=0),
        *many(2, blocked_by=["ask-2"]),
        issue("far", blocked_by=["t-0"]),
    )
    swarm.session(CLAIM, *[None] * 11, minutes_apart=45)
    report = project.report()
    assert ids(report.needs_you) == ["idle", "budget:global:monthly", "ask-2", "s-1", "urgent"]
    assert ids(report.more_needs) == ["ask-0", "ask-1", "#2", "#1"]
    assert [need.holds_up for need in report.needs_you] == [20, None, 3, None, 0]
    assert (report.needs_you[2].figure, report.needs_you[3].at_stake_usd) == (
        "is waiting for a person; it holds up 3 tasks",
        12,
    )
    shared = report.without_money()
    assert (ids(shared.needs_you), ids(shared.more_needs)) == (
        ["idle", "ask-2", "urgent", "ask-0", "ask-1"],
        ["#2", "#1"],
    )


def test_only_what_a_person_can_do_now_is_asked_for_or_recommended(project):
    def wait(id, status="open", labels=(), **fields):
        return issue(id, status, labels=["waiting:human", "security", *labels], **fields)

    can_be_answered = [
        wait("yes-plain"),
        wait("yes-marked-blocked", "blocked"),
        wait("yes-freed", blocked_by=["done"]),
        wait("yes-awaited", parent="awaits-child"),
        wait("yes-newer", edges=[("no-older", "supersedes")]),
        wait("yes-mentions", title="Superseded keys are never removed", notes="Merged with x (superseded, same work)"),
    ]
    report = project.report(
        *can_be_answered,
        closed("done"),
        issue("work", created_at=ago(1)),
        issue("awaits-child", issue_type="epic", blocked_by=["yes-awaited"]),
        issue("blocked-epic", issue_type="epic", blocked_by=["work"]),
        issue("child", parent="blocked-epic"),
        issue("shelved", "deferred", issue_type="epic"),
        wait("no-blocked", blocked_by=["work"]),
        wait("no-grandchild", parent="child"),
        wait("no-deferred", "deferred"),
        wait("no-postponed", defer_until=ago(-48)),
        wait("no-shelved", parent="shelved"),
        wait("no-edge", edges=[("work", "supersedes")]),
        wait("no-older", created_at=ago(days=5)),
        wait("no-duplicate", edges=[("yes-plain", "duplicates")]),
        wait("no-label", labels=["superseded"]),
        wait("no-title", title="[SUPERSEDED] Pick a queue"),
        wait("no-note", notes="Asked Ann.\n2026-01-05: superseded by work"),
        *many(3, blocked_by=["no-deferred"]),
        issue("no-claim", "in_progress", started_at=ago(40), blocked_by=["work"]),
    )
    expected = {record["id"] for record in can_be_answered}
    assert set(ids(report.all_needs)) == expected
    steps = {step.id: set(ids(step.items)) for step in report.recommendations}
    assert steps["answer_waits"] == steps["fix_security"] == expected
    assert "no-deferred" not in steps["finish_blocker"]
    assert report.swarm.waiting_for_human == 17


def test_the_advice_fits_the_item(project):
    idle = {"status": "in_progress", "started_at": ago(40)}
    report = project.report(
        issue("ask", labels=["human"]),
        issue("chore", labels=["ready-for-human"]),
        issue("gate", issue_type="gate", await_type="human"),
        issue("held", assignee="nux", **idle),
        issue("orphan", "hooked"),
        issue("note", "hooked", title="witness Handoff"),
        issue("finished", **idle),
        closed("part", parent="finished"),
        issue("delegated", **idle),
        issue("moving", "in_progress", started_at=ago(1), parent="delegated"),
    )
    assert {need.id: need.next_step for need in report.all_needs} == {
        "ask": "Answer it: `bd show ask`",
        "chore": "Take it up: `bd show chore`",
        "gate": "If you approve: `bd gate resolve gate`",
        "held": 'Release it: `bd update held --status open --assignee ""`',
        "orphan": "Reopen it: `bd update orphan --status open`",
        "finished": "Its subtasks are closed. If it is done: `bd close finished`",
    }


def test_a_stale_tracker_asks_for_nothing(project):
    project.track(issue("ask", labels=["human"], created_at=ago(days=30)))
    assert needs(project) == []


def test_a_fast_fortune_is_told_and_two_short_bursts_are_not(project, swarm):
    project.track(issue("s-1"), issue("s-2"))
    swarm.session(*[None] * 50, branch="s-1", hours=1)
    for hours in (20, 1):
        swarm.session(None, None, None, branch="s-2", hours=hours)
    assert [id for _, id, _ in needs(project)] == ["s-1"]
