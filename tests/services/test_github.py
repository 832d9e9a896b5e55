"""GitHub's figures in reports, through PyGithub and the official schema. Times are hours before noon on 7 January."""

import json

import pytest

from collectors.github import records
from collectors.github.settings import GitHubSettings
from reports.model.parts import Duration
from tests.services.github_helpers import LINKED_ISSUE, one
from tests.support.github_server import actor, event, github_issue, pull, review
from tests.support.needs import shared
from tests.support.project import ago, closed, ids, issue
from tests.support.slack_server import shown


def test_throughput_against_the_week_before(project, github, slack_bot):
    project.write(".beads/knowledge/facts.jsonl", json.dumps({"fact": "x", "createdAt": "2026-01-06"}))
    github.pulls = [
        *(pull(number, 30, merged=5) for number in (1, 2)),
        pull(3, 200, merged=100, title='Revert "Change 1"', body="Reverts acme/shop#1"),
        pull(4, 20, closed=3, title="Revert-proof the cache"),
        pull(5, 2),
        *(pull(number, 300, merged=200) for number in (6, 7)),
    ]
    reasons = ("COMPLETED", None, "NOT_PLANNED", "DUPLICATE")
    github.issues = [
        *(github_issue(n, 5, reason) for n, reason in enumerate(reasons)),
        github_issue(8),
        github_issue(9, 5, labels=["metrics-report"]),
    ]
    report = project.report(period="weekly")
    throughput, flow = report.throughput, report.pull_requests.flow
    assert (
        throughput.prs_created,
        throughput.prs_merged,
        flow.closed_unmerged,
        flow.reverts,
        throughput.issues_closed,
    ) == (4, 3, 1, 1, 2)
    assert (report.trends.throughput_change, report.trends.knowledge_rate) == (50, 0.3333)
    assert (report.swarm.prs_created_last_24h, report.swarm.prs_merged_last_24h) == (2, 2)
    assert [project.cli("run", period).code for period in ("daily", "weekly")] == [0, 0]
    daily, weekly = map(shown, slack_bot.posts)
    assert ("Shipped 2 PRs" in daily, "1 PR opened" in daily) == (True, True)
    assert "PRs merged: 3, against 0" in weekly


def test_reviews_count_people_other_than_the_author(project, github):
    dismissed = review("DISMISSED", 18, commit="c2")
    github.pulls = [
        pull(
            1,
            30,
            merged=5,
            reviews=[
                review("COMMENTED", 29, "author"),
                review("CHANGES_REQUESTED", 28, "lint", kind="Bot"),
                review("PENDING", None),
                review("APPROVED", 26),
            ],
        ),
        pull(
            2,
            30,
            merged=5,
            reviews=[
                review("CHANGES_REQUESTED", 22),
                review("CHANGES_REQUESTED", 21, "second"),
                dismissed,
                review("APPROVED", 8, None, None),
            ],
            timelineItems=[event("ReviewDismissed", 9, previousReviewState="CHANGES_REQUESTED", review=dismissed)],
        ),
        pull(3, 30, merged=5, reviews=[review("COMMENTED", 29, "Copilot"), review("CHANGES_REQUESTED", 2)]),
    ]
    report = project.report(period="weekly")
    quality, flow = report.quality, report.pull_requests.flow
    assert (
        quality.reviewed,
        quality.first_pass_review_rate,
        quality.avg_review_iterations,
        flow.reviewed_by_bots_only,
    ) == (2, 50, 2, 1)
    assert flow.time_to_first_review == Duration(mean_minutes=360, median_minutes=360, n=2)


def test_draft_time_counts_neither_toward_review_nor_toward_merge(project, github):
    events = [event("ReadyForReview", 20), event("ConvertToDraft", 12), event("ReadyForReview", 10)]
    github.pulls = [
        pull(1, 30, merged=5, timelineItems=events, reviews=[review("APPROVED", 19)]),
        pull(2, 40, isDraft=True),
    ]
    pulls = project.report(period="weekly").pull_requests
    assert (pulls.flow.time_to_first_review, pulls.flow.time_to_merge) == (one(60), one(13 * 60))
    assert (pulls.open, pulls.waiting_for_review) == (1, 0)


def test_cycle_time_runs_from_the_issue_or_the_task(project, github):
    def task(id, hours, **fields):
        return closed(id, 4, created_at=ago(hours), assignee="coder", **fields)

    project.track(
        task("s-1", 29),
        task("s-12", 500),
        task("s-1.2", 500),
        task("s-2", 53),
        task("s-3", 77, close_reason="PR #3 merged"),
        task("s-9", 6),
    )
    github.pulls = [
        pull(1, 20, merged=5, headRefName="agent/s-1-fix", reviews=[review("APPROVED", 6)]),
        pull(2, 20, merged=5, messages=["Work", "Done (S-2). Filed s-9"], reviews=[review("CHANGES_REQUESTED", 6)]),
        pull(3, 20, merged=5),
        pull(4, 20, merged=5, closingIssuesReferences=[LINKED_ISSUE]),
        pull(5, 20, merged=5),
    ]
    report = project.report(period="weekly")
    assert report.throughput.cycle_time == Duration(mean_minutes=3600, median_minutes=3600, n=4)
    assert (report.throughput.avg_cycle_time_days, report.agents[0].review_pass_rate) == (2.5, 50)


def test_agents_stand_beside_people_whatever_their_spelling(project, github):
    project.configure(sources={"github": {"base_url": github.url, "agents": {"ours": {"branches": ["polecat/*"]}}}})
    makers = [
        {"author": actor("Copilot"), "reviews": [review("APPROVED", 6)]},
        {"author": actor("copilot-swe-agent", "Bot"), "reviews": [review("CHANGES_REQUESTED", 6)]},
        {"messages": ["Fix\n\nCo-Authored-By: Claude <noreply@anthropic.com>"]},
        {"headRefName": "polecat/nux"},
        {"author": actor("dependabot", "Bot")},
        {"author": actor("copilot-fan")},
        {"author": None},
    ]
    github.pulls = [pull(number, 20, merged=5, **fields) for number, fields in enumerate(makers)]
    by_author = {
        maker.name: (maker.merged, maker.first_pass_review_rate) for maker in project.report().pull_requests.by_author
    }
    assert by_author == {
        "copilot": (2, 50),
        "claude": (1, None),
        "ours": (1, None),
        "other bots": (1, None),
        "people": (2, None),
    }
    assert "50% (1 of 2)" in project.cli("report", "weekly", "--full").out


def test_open_pull_requests_are_read_again(project, github):
    github.pulls = [
        pull(1, 50, ci="PENDING"),
        pull(2, 40, ci="SUCCESS"),
        pull(3, 30, reviews=[review("COMMENTED", 20)]),
    ]
    first = project.report(period="weekly")
    assert (ids(first.pull_requests.waiting), first.pull_requests.ci) == (
        ["#1", "#2"],
        {"passing": 1, "pending": 1, "unknown": 1},
    )
    assert ids(first.recommendations) == ["review_prs"]
    github.pulls[0]["ci"] = "FAILURE"
    github.pulls[1] = pull(2, 40, merged=1)
    second = project.report()
    assert (second.throughput.prs_merged, ids(second.pull_requests.waiting), ids(second.pull_requests.failing)) == (
        1,
        ["#1"],
        ["#1"],
    )
    assert ids(project.report(now=ago(25), collect=False).pull_requests.waiting) == ["#1", "#2", "#3"]


def test_enterprise_server_and_a_repository_taken_from_the_remote(project, github):
    project.git("init", "-q")
    project.git("remote", "add", "origin", "git@github.example:Acme/Shop.git")
    project.configure(repos=[], sources={"github": {"base_url": f"{github.url}/api/v3"}})
    github.pulls = [pull(1, merged=5)]
    assert (project.report().throughput.prs_merged, github.calls[0].path) == (1, "/api/graphql")


def test_a_window_from_before_the_stored_history_is_unknown(project, github):
    project.collect()
    assert project.report(days=200, collect=False).throughput.prs_merged is None
    github.pulls = [pull(1, 24 * 151, merged=24 * 150)]
    assert project.report(days=200).throughput.prs_merged == 1


def test_bodies_and_messages_are_not_stored(project, github):
    github.pulls = [pull(1, merged=5, body="correct-horse", messages=["correct-horse"])]
    project.collect()
    assert "correct-horse" not in str(project.rows("FROM pull_requests"))


def test_only_the_configured_repository_counts(project, github):
    def figures(**options):
        report = project.report(**options)
        return report.throughput.prs_merged, report.throughput.issues_closed, report.pull_requests.ci

    github.pulls = [pull(1, merged=5), pull(2, merged=5), pull(3, ci="FAILURE"), pull(4)]
    github.issues = [github_issue(5, 5), github_issue(6, 5)]
    assert figures() == (2, 2, {"failing": 1, "unknown": 1})
    github.repository = "acme/other"
    github.pulls, github.issues = [pull(1, merged=5), pull(3, ci="SUCCESS")], [github_issue(7, 5)]
    project.configure(repos=[{"path": ".", "github": "Acme/Other"}])
    assert figures(collect=False) == (None, None, None)
    assert figures() == (1, 1, {"passing": 1})
    github.repository = "acme/renamed"
    project.configure(repos=[{"path": ".", "github": "acme/renamed"}])
    assert figures() == (1, 1, {"passing": 1})


OURS, THEIRS = (f"https://github.example/acme/{name}/pull/1" for name in ("Shop", "other"))
# The task's fields, the pull request's, and whether they belong together.
LINKS = {
    "own-address": ({"external_ref": f"{OURS}/files"}, {}, True),
    "own-number": ({"external_ref": "gh-1"}, {}, True),
    "own-short-form": ({"external_ref": "acme/shop#1"}, {}, True),
    "address-after-a-rename": ({"external_ref": THEIRS}, {"url": THEIRS}, True),
    "foreign-address": ({"external_ref": THEIRS}, {}, False),
    "own-close-reason": ({"closed_at": ago(4), "close_reason": f"Merged {OURS}"}, {}, True),
    "foreign-close-reason": ({"closed_at": ago(4), "close_reason": f"Merged PR #1 ({THEIRS})"}, {}, False),
    "dropped": ({"closed_at": ago(4), "close_reason": "Superseded by PR #1"}, {}, False),
    "mention-of-open": ({}, {"body": "See s-1. This does not fix s-1.", "messages": ["Unlike s-1"]}, False),
    "mention-beside-a-claim": ({}, {"body": "Fixes s-2, related to s-1"}, False),
    "mention-of-long-closed": ({"closed_at": ago(100)}, {"body": "Broken since s-1"}, False),
    "mention-of-closed-later": ({"closed_at": ago(1)}, {"body": "See s-1"}, False),
    "mention-of-closed-with-it": ({"closed_at": ago(51)}, {"body": "The work for s-1"}, True),
    "closing-word": ({}, {"body": "Faster now. Closes s-2, `s-1`."}, True),
    "trailer": ({}, {"messages": ["Work\n\nTask: s-1"]}, True),
    "title": ({}, {"title": "Speed up (s-1)"}, True),
    "title-of-follow-up": ({"closed_at": ago(400)}, {"title": "Follow up on s-1"}, False),
    "revert": ({"closed_at": ago(51)}, {"title": 'Revert "Speed up (s-1)"'}, False),
}


@pytest.mark.parametrize(("task", "fields", "is_linked"), LINKS.values(), ids=LINKS)
def test_a_task_is_linked_only_on_good_evidence(project, github, task, fields, is_linked):
    project.track(issue("s-1", "closed" if "closed_at" in task else "open", created_at=ago(530), **task))
    github.pulls = [pull(1, 50, merged=30, **fields)]
    cycle_time = project.report(period="weekly").pull_requests.flow.cycle_time
    assert cycle_time.mean_minutes == (500 * 60 if is_linked else None)


def test_only_the_report_label_leaves_an_issue_out(project, github):
    labels = ("metrics: backend", "metrics:api", "metrics-reporting", "metrics-report")
    github.issues = [github_issue(number, 5, labels=[label]) for number, label in enumerate(labels)]
    assert project.report().throughput.issues_closed == 3


def test_a_body_in_gits_words_makes_a_revert(project, github):
    bodies = (
        "Too slow.\r\n\r\nThis reverts commit 1a2b3c4.",
        "It broke. This reverts commit 1a2b3c4",
        "> This reverts commit 1a2b3c4",
    )
    github.pulls = [pull(number, merged=5, body=body) for number, body in enumerate(bodies)]
    assert project.report().pull_requests.flow.reverts == 2
    assert project.rows("SELECT number FROM pull_requests WHERE NOT is_revert") == [(2,)]


def test_a_review_of_the_draft_does_not_end_the_wait_for_review(project, github):
    reviews = [review("COMMENTED", 28), review("APPROVED", 18)]
    github.pulls = [pull(1, 30, merged=5, timelineItems=[event("ReadyForReview", 20)], reviews=reviews)]
    assert project.report().pull_requests.flow.time_to_first_review == one(120)


def test_ci_state_is_unknown_before_it_was_read(project, github):
    github.pulls = [pull(1, 100, ci="FAILURE")]
    past = project.report(now=ago(48)).pull_requests
    assert (past.ci, past.failing) == ({"unknown": 1}, [])
    # A job collects just after its slot.
    assert project.report(now=ago(minutes=1)).pull_requests.ci == {"failing": 1}


def test_a_recorded_pull_request_has_twelve_reviews_that_are_not_its_authors():
    recorded = json.loads(shared("data/services/graphql-pr-46120.json").read_text())["data"]["repository"][
        "pullRequest"
    ]
    recorded["updatedAt"] = recorded["createdAt"]  # it was recorded with another query
    recorded["closingIssuesReferences"] = recorded["timelineItems"] = recorded["commits"] = None
    assert len(records.pull_request(recorded, "acme/shop", GitHubSettings()).reviews) == 44 - 32
