"""The ledger on real git histories: commits decide outcomes. Every call here costs $1."""

import csv
import io
import shutil

import metrics_agent
from tests.ledger.conftest import Prompt, Write, opens
from tests.support.github_server import pull
from tests.support.project import NOW, Project, ago, closed, issue


def git(project, *arguments, hours=9):
    values = {"NAME": "Dev", "EMAIL": "dev@example.com", "DATE": ago(hours)}
    who = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in values.items()}
    return project.git(*arguments, **who).strip()


def start(project):
    git(project, "init", "-q", "-b", "main")
    git(project, "commit", "-q", "--allow-empty", "-m", "Start", hours=100)


def commit(project, subject, file, branch=None):
    """Commit the file, on main or on a new branch. Return the step in which an agent does so."""
    if branch:
        git(project, "checkout", "-q", "-b", branch)
    project.write(file, Write(file).content)
    git(project, "add", file)
    printed = git(project, "commit", "-m", subject, hours=9.9)
    if branch:
        git(project, "checkout", "-q", "main")
    return (f"git commit -am '{subject}'", printed, False)


def by_subject(found):
    return {each["subject"]: (each["cost_usd"], each["landed"], each["outcome"]) for each in found["commits"]}


def test_a_team_without_a_tracker(project, swarm):
    shutil.rmtree(project.beads)
    start(project)
    swarm.session(Write("cart"), None, commit(project, "=Add a cart", "cart"), name="commits", cwd="../another-clone")
    swarm.session(Write("tax"), name="person commits")
    commit(project, "Tax, for #45", "tax")
    swarm.session(Write("fee"), commit(project, "Fee for OPS-3", "fee", "fee"), opens(7), name="squashed", branch="fee")
    git(project, "merge", "-q", "--squash", "fee")
    git(project, "commit", "-q", "-m", "Fees (#7)", hours=5)
    swarm.session(Write("tip"), commit(project, "Tip", "tip", "eng-12-tip"), name="waits", branch="eng-12-tip")
    swarm.session(Prompt("Why?"), None, name="talks")
    swarm.session(Write("draft"), name="drafts")

    calls = swarm.ledger("--calls")["calls"]
    assert {(each["session_id"], each["outcome"], each["evidence"], each["task_id"], each["pr"]) for each in calls} == {
        ("commits", "shipped", "commit_hash", None, None),
        ("person commits", "shipped", "lines", "#45", None),
        ("squashed", "shipped", "commit_hash", "OPS-3", 7),
        ("waits", "in_flight", "commit_hash", "ENG-12", None),
        ("talks", "unattributed", "no_edits", None, None),
        ("drafts", "unattributed", "uncommitted", None, None),
    }
    assert {each["commit"] for each in calls if each["session_id"] == "waits"} == {
        git(project, "rev-parse", "eng-12-tip")
    }

    found = swarm.ledger("--no-collect")
    assert found["by_outcome"] == {"shipped": 7, "in_flight": 2, "abandoned": 0, "unattributed": 2}
    assert [(each["number"], each["title"], each["tasks"]) for each in found["prs"]] == [(7, "Fees", ["OPS-3"])]
    assert (found["survival"]["lines_unfinished"], found["survival"]["alive_percent"]) == (3, None)
    assert "bd " not in project.cli("ledger", "--no-collect").out
    assert swarm.ledger("eng-12", "--no-collect")["total_usd"] == 2

    # Before the squash, and after two idle weeks.
    assert swarm.ledger("--no-collect", now=ago(6))["by_outcome"]["in_flight"] == 5
    swarm.session(None, hours=-14 * 24)
    project.collect(hours_later=15 * 24)
    later = swarm.ledger("--days", 30, "--outcome", "abandoned", "--no-collect", now=project.time)
    assert (by_subject(later), later["unattributed"], later["total_usd"]) == ({"Tip": (2, False, "abandoned")}, [], 12)
    assert later["per_landed_commit"] == {"cost_usd": 3, "tokens": 3_000_000, "n": 3}
    weekly = project.cli("report", "weekly", "--full", "--no-collect", now=project.time).out
    assert "Still there 14 days after landing: 100% of agents’ 3 lines" in weekly

    rows = list(csv.DictReader(io.StringIO(project.cli("ledger", "--format", "csv", "--no-collect").out)))
    assert sum(float(row["cost_usd"]) for row in rows) == 11
    assert "'=Add a cart" in [row["subject"] for row in rows]


def test_a_closed_task_ships_only_if_its_commits_land(project, swarm):
    project.track(*(closed(f"s-{number}") for number in range(1, 7)))
    start(project)
    ask = Prompt("Go on")
    swarm.session(ask, "bd update s-1 --claim", commit(project, "One", "one"), "bd close s-1")
    swarm.session(ask, "bd update s-2 --claim", commit(project, "Two", "two", "try"), "bd close s-2", branch="try")
    swarm.session(ask, "bd update s-3 --claim", "bd close s-3")
    swarm.session(Write("four"), commit(project, "Four (s-4)", "four"))
    swarm.session(ask, "bd close s-5", None, "bd close s-6")
    found = swarm.ledger()
    assert {task["id"]: (task["cost_usd"], task["outcome"], task["evidence"]) for task in found["tasks"]} == {
        "s-1": (3, "shipped", ["claim"]),
        "s-2": (3, "in_flight", ["claim"]),
        "s-3": (2, "shipped", ["claim"]),
        "s-4": (2, "shipped", ["subject"]),
    }
    assert [(gap["reason"], gap["cost_usd"]) for gap in found["unattributed"]] == [("coordination", 3)]
    assert "Task closed, not landed" in project.cli("ledger", "s-2", "--no-collect").out

    git(project, "branch", "-D", "try")
    assert [task["id"] for task in swarm.ledger("--outcome", "abandoned")["tasks"]] == ["s-2"]


def test_github_adds_to_what_git_shows(project, swarm, github):
    project.list_source("claude_code", "claude")
    start(project)
    github.pulls = [pull(1, merged=3, headRefName="unfetched"), pull(2, closed=3, headRefName="refused")]
    github.pulls.append(pull(3, closed=3, headRefName="picked"))
    for name in ("unfetched", "refused", "picked"):
        swarm.session(commit(project, name, name, name), branch=name)
    git(project, "cherry-pick", "picked")
    assert by_subject(swarm.ledger()) == {
        "unfetched": (1, True, "shipped"),
        "refused": (1, False, "abandoned"),
        "picked": (1, True, "shipped"),
    }


def test_each_call_goes_to_the_repository_of_its_commit_unless_another_has_its_task(project, swarm, capsys):
    api = Project(project.root.parent / "api", capsys)
    for each in (project, api):
        each.track(issue(f"{each.root.name}-1"))
        start(each)
    project.configure(repos=[{"path": "."}, {"path": "../api"}])
    steps = [commit(project, "Cart for #4", "cart"), None, commit(api, "Route for #4", "route", "routes")]
    swarm.session(*steps, cwd="..")
    swarm.session(commit(api, "Schema", "schema"))
    swarm.session("bd update shop-1 --claim", commit(api, "For a task of the shop", "stock"))
    report = metrics_agent.open(project.root / "metrics-agent.yaml", now=NOW).report("daily")
    assert [(row.spend.cost_usd, row.by_outcome.shipped) for row in report.repositories] == [(3, 1), (3, 1)]
    assert {task.id: task.cost_usd for task in report.ledger.tasks} == {"shop:#4": 1, "api:#4": 2, "shop-1": 2}
    assert report.ledger.total_usd == 6


def test_without_git_or_a_tracker_outcomes_are_unknown_and_not_zero(project, swarm):
    shutil.rmtree(project.beads)
    swarm.session(Write("cart"), None)
    found = swarm.ledger()
    assert found["by_outcome"] == {"shipped": 0, "in_flight": 0, "abandoned": 0, "unattributed": 2}
    assert (found["outcomes_known"], found["models"][0]["shipped_usd"]) == (False, None)
    for command in (["ledger"], ["report", "weekly", "--full"]):
        text = " ".join(project.cli(*command, "--no-collect").out.split())
        assert ("Shipped unknown" in text, "bd update" in text) == (True, False)
