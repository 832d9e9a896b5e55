"""Several `repos:` in one report."""

import json

import pytest

from metrics_agent.config.loading import load_config
from metrics_agent.errors import ConfigError
from metrics_agent.rendering import new_renderer
from tests.support.github_server import GitHubServer, pull, review
from tests.support.project import Project, ago, closed, ids, issue, lines, many
from tests.support.slack_server import shown


def rows(report):
    return {row.name: row for row in report.repositories}


def test_equal_ids_stay_apart_and_each_row_is_its_repositorys_own_report(shop, api):
    shop.track(
        issue("t-1"),
        issue("t-2", blocked_by=["t-1"]),
        issue("t-3", "in_progress", assignee="coder", updated_at=ago(1)),
        *(closed(f"t-{4 + n}", 2 + n, started_at=ago(2 + n, minutes=10 + n), assignee="coder") for n in range(3)),
    )
    api.track(
        closed("t-1", started_at=ago(2, minutes=100), assignee="coder"),
        issue("t-2", blocked_by=["t-1"]),
        issue("t-3", "in_progress", assignee="coder", updated_at=ago(1)),
        issue("t-4", labels=["waiting:human"]),
    )
    shop.write(".beads/knowledge/a.jsonl", lines({"id": f"f{n}", "fact": "x", "confidence": "high"} for n in range(3)))
    api.write(".beads/knowledge/a.jsonl", lines([{"id": "f0", "fact": "x", "confidence": "low"}]))
    report = shop.report()
    swarm, work = report.swarm, report.throughput.work_time
    assert (report.repository, swarm.blocked_tasks, swarm.pending_tasks, swarm.active_tasks, swarm.active_agents) == (
        "shop, api",
        1,
        3,
        2,
        1,
    )
    # Of 10, 11, 12 and 100 minutes. No average of the two repositories' figures gives these.
    assert (report.throughput.tasks_completed, work.median_minutes, work.mean_minutes) == (4, 11.5, 33.25)
    assert (report.knowledge.total_facts, report.knowledge.average_confidence) == (4, 80)
    assert (ids(report.tasks.blockers), ids(report.tasks.waiting_for_human)) == (["shop:t-1"], ["api:t-4"])
    assert [(need.id, need.next_step) for need in report.needs_you] == [("api:t-4", "Answer it: `bd show t-4` in api")]
    for project in (shop, api):
        alone = shop.cli("report", "--json", "--no-collect", "--repo", project.root, now=report.timestamp).json
        row = next(row for row in report.to_dict()["repositories"] if row["name"] == alone["repository"])
        assert json.loads(json.dumps([row["swarm"], row["throughput"]])) == [alone["swarm"], alone["throughput"]]
    text = new_renderer(shop.agent().config.zone).markdown(report)
    assert "| 🟢 shop | 3 | 1 | 1 | 0 |\n| 🟢 api | 1 | 1 | 0 | 1 |" in text


def test_ids_that_nobody_shares_stay_as_they_are(shop, api):
    api.track(closed("api-1"))
    assert ids(shop.report(closed("shop-1")).tasks.completed) == ["api-1", "shop-1"]


def test_worktrees_clones_and_redirects_count_once(shop, api, tmp_path):
    shop.track(closed("t-1"))
    api.track(closed("a-1"))
    shop.git("init", "-q")
    shop.git("add", ".beads")
    shop.git("commit", "-qm", "Track")
    shop.git("remote", "add", "origin", "git@github.com:acme/shop.git")
    shop.git("worktree", "add", "-q", "../shop-fix")
    shop.git("clone", "-q", ".", "../shop-clone")
    shop.git("-C", "../shop-clone", "remote", "set-url", "origin", "https://github.com/acme/shop")
    shop.write("../x-front/.beads/redirect", "../api/.beads")
    shop.write("../notes.txt", "")
    shop.configure(repos=["../shop-fix", "../*"])
    shop.session("s", None, cwd="../shop-clone")
    report = shop.report()
    assert (list(rows(report)), report.throughput.tasks_completed, report.swarm.worktrees_total) == (
        ["shop", "api"],
        2,
        2,
    )
    assert rows(report)["shop"].spend.cost_usd == 1


def test_namesakes_are_told_apart_or_refused(shop, capsys, tmp_path):
    one, two = (Project(tmp_path / owner / "app", capsys) for owner in ("one", "two"))
    shop.configure(repos=["../one/app", "../two/app"])
    with pytest.raises(
        ConfigError, match=r"both known by their folder's name\. Give each an entry with its own `name`"
    ):
        shop.agent()
    one.git("init", "-q")
    two.git("init", "-q")
    assert [repo.name for repo in shop.agent().config.several] == ["one/app", "two/app"]


def test_a_dormant_or_unreadable_repository_hides_no_other(shop, api):
    api.track(closed("a-1", 24 * 30, created_at=ago(days=31)))
    report = shop.report(closed("s-1"), closed("s-2", 30))
    assert [(row.status, row.throughput.tasks_completed) for row in report.repositories] == [
        ("ok", 1),
        ("unknown", None),
    ]
    assert (report.status, report.source("beads").state, report.trends.tasks_completed_change) == (
        "unknown",
        "stale",
        0,
    )
    assert report.summary.startswith(
        "The swarm completed 1 task, the same as the day before. What got done in api is unknown."
    )
    api.write(".beads/issues.jsonl", "")
    reply = shop.cli("report", "--full", "--format", "markdown")
    assert (reply.code, "BEADS of api could not be read" in reply.out, "completed 1 task" in reply.out) == (
        3,
        True,
        True,
    )


def test_a_state_that_the_totals_leave_out_is_named(shop, api):
    shop.track(issue("s-1", "blocked"))
    api.track(issue("a-1", "blocked", updated_at=ago(1)))
    assert shop.report(now=ago(2)).summary.endswith("1 task is blocked. The state of api is unknown.")


def test_each_repository_has_its_own_alerts(shop, api):
    def alerts():
        shop.advance(hours=1)
        return {
            alert.id: (alert.message[:24], bool(alert.resolved_at), bool(alert.as_of))
            for alert in shop.agent().alerts().alerts
        }

    shop.track(*many(4, status="blocked"))
    api.track(*many(4, status="blocked"))
    assert alerts() == {}
    shop.track(*many(6, status="blocked"))
    api.track(*many(7, status="blocked"))
    assert alerts() == {
        "blocked_tasks@shop": ("shop: 6 tasks are blocke", False, False),
        "blocked_tasks@api": ("api: 7 tasks are blocked", False, False),
    }
    # A coordinator that asks about its own repository changes nothing for the others.
    assert shop.cli("health", "--no-collect", "--repo", shop.root, now=shop.time).code == 1
    assert shop.cli("alerts", "silence", "queue_depth@api", "--for", "1d", "--no-collect", now=shop.time).code == 0
    shop.track(issue("t-0"))
    api.write(".beads/issues.jsonl", "")
    found = alerts()
    assert (found["blocked_tasks@shop"], found["blocked_tasks@api"][1]) == (
        ("Resolved: blocked tasks ", True, False),
        False,
    )


def test_one_digest_is_posted_however_the_list_grows_or_is_ordered(shop, api, slack, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", slack.token)
    del shop.settings["state_dir"]
    shop.configure(repos=["."], slack={"base_url": slack.api_url})
    api.track(closed("a-1", 5), issue("e-1", issue_type="epic"))
    api.collect()
    shop.run("daily", closed("s-1", 5), issue("e-1", issue_type="epic"))
    for repos in ([".", "../api"], ["../api", "."]):
        shop.configure(repos=repos)
        shop.run()
    assert len(slack.posts) == 1
    api.track(closed("a-1", -10), closed("e-1", -11, issue_type="epic"))
    shop.session("s", None, cwd="../api", hours=-10)
    report = shop.run(hours_later=21).report
    digest, milestone = map(shown, slack.posts[1:])
    assert "Shipped 1 task, spent about $1" in digest
    assert "• 🟢 api: done 1 · active 0 · blocked 0 · waiting 0 · spend $1\n" in "\n".join(map(shown, slack.messages))
    assert "`api:e-1`" in milestone
    assert json.loads((api.history / "daily/2026-01-08.json").read_text())["repository"] == "api, shop"
    assert "$" not in new_renderer(shop.agent().config.zone).markdown(report.without_money())


def test_equal_pull_request_numbers_stay_apart(shop, api, monkeypatch):
    shop.track(closed("t-1", created_at=ago(50)))
    api.track(closed("t-1", created_at=ago(20)))
    shop.session("s", None, None, cwd="../api", branch="t-1-fix")
    with GitHubServer() as front, GitHubServer() as back:
        monkeypatch.setenv("GITHUB_TOKEN", front.token)
        back.repository, answer = "acme/api", front.answer
        front.answer = lambda call: back.answer(call) if b'"api"' in call.body else answer(call)
        front.pulls = [pull(1, 10, merged=2, headRefName="t-1-fix", reviews=[review("APPROVED", 3)]), pull(2, 9)]
        back.pulls = [
            pull(1, 10, merged=2, headRefName="t-1-fix", reviews=[review("CHANGES_REQUESTED", 3)]),
            pull(2, 30),
        ]
        repos = [{"path": ".", "github": "acme/shop"}, {"path": "../api", "github": "acme/api"}]
        shop.configure(repos=repos, sources=shop.settings["sources"] | {"github": {"base_url": front.url}})
        report = shop.report()
    assert (report.throughput.prs_merged, report.quality.first_pass_review_rate, report.pull_requests.open) == (
        2,
        50,
        2,
    )
    assert [row.throughput.cycle_time.mean_minutes / 60 for row in (report, *report.repositories)] == [33, 48, 18]
    assert (ids(report.pull_requests.waiting), ids(report.pull_requests.reworked)) == (["api#2", "shop#2"], ["api#1"])
    assert [(pr.repository, pr.number, pr.tasks, pr.cost_usd) for pr in report.ledger.prs] == [
        ("api", 1, ["api:t-1"], 2)
    ]


def test_a_spike_over_all_repositories_stands_out(shop, api):
    usual = [closed(f"t-{day}", 24 * day + 5, created_at=ago(days=40)) for day in range(1, 30)]
    api.track(*usual, *many(9, "x", "closed"))
    (anomaly,) = shop.report(*usual, *many(9, "x", "closed")).trends.anomalies
    assert (anomaly.metric, anomaly.value, round(anomaly.expected)) == ("tasks_completed", 18, 2)


def test_repo_chooses_one_and_shares_the_warehouse(shop, api):
    del shop.settings["state_dir"]
    shop.configure()
    both, one = (load_config(shop.root / "metrics-agent.yaml", repo) for repo in (None, api.root))
    assert (one.repo.name, one.several, one.state_dir) == ("api", (), both.state_dir)
    assert load_config(shop.root / "metrics-agent.yaml", "API") == one
    with pytest.raises(ConfigError, match="--repo: there is no folder apj"):
        load_config(shop.root / "metrics-agent.yaml", "apj")
