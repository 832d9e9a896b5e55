"""The weekly report as the boss reads it, and the monthly one as finance does. Every call here costs $1."""

import csv
import io
import json
import shutil
from datetime import UTC, date, datetime

import pytest

from metrics_agent.jobs.timetable import run_due
from metrics_agent.metrics.shipped import titles
from reports.model.statement import StatementRow
from reports.render import words
from reports.render.one_page import statement_rows
from reports.render.terminal import height
from tests.ledger.conftest import Write
from tests.ledger.test_commits import commit, git, start
from tests.support.project import closed, issue, many
from tests.support.slack_server import shown


def groups(report):
    return [(group.id or group.kind, [item.title for item in group.items]) for group in report.shipped.groups]


def test_tasks_are_named_by_epic_and_chores_come_last(project):
    start(project)
    commit(project, "Pay by card (s-1)", "card")
    commit(project, "Speed up search", "search")
    report = project.report(
        issue("e-1", issue_type="epic", title="Checkout"),
        closed("e-2", issue_type="epic", title="Search", parent="e-1"),
        closed("s-0", title="Rotate keys", issue_type="chore", parent="e-1", priority=0),
        closed("s-1", title="Cards", parent="e-1", priority=1),
        closed("s-2", title="Wallets", parent="s-1", issue_type="feature"),
        closed("e-2.1", title="Facets"),
        closed("s-3", title="Dark mode"),
        closed("s-4", title="Dropped", close_reason="duplicate"),
        closed("s-5", 200, title="Last week's"),
        period="weekly",
    )
    assert groups(report) == [
        ("e-1", ["Wallets", "Cards"]),
        ("e-2", ["Facets"]),
        ("tasks", ["Dark mode"]),
        ("changes", ["Speed up search", "Start"]),
        ("chores", ["Rotate keys"]),
    ]
    assert [group.is_closed for group in report.shipped.groups[:2]] == [False, True]


def test_without_a_tracker_pull_requests_and_commits_are_named(project, swarm):
    shutil.rmtree(project.beads)
    start(project)
    swarm.session(Write("cart"), commit(project, "feat: add a cart", "cart", "hotfix"), branch="hotfix")
    git(project, "merge", "-q", "--no-ff", "hotfix", "-m", "Merge pull request #7 from acme/hotfix")
    commit(project, "docs: explain carts", "docs")
    swarm.session(None, None, name="talks")
    text = project.cli("report", "weekly", "--format", "markdown").out
    assert "Shipped 1 pull request, 1 other commit and 1 chore.\nAgents spent $4, of which $2 (50%) landed." in text
    assert text.index("Add a cart `#7`") < text.index("**Chores**: 1, such as docs: explain carts")
    assert "BEADS" not in text


def test_a_crowded_week_fits_one_page_and_the_thread_has_the_rest(project, swarm, slack_bot):
    title = "決済 " * 15 + "and a long tail of words " * 6
    epics = [issue(f"a-long-project-name-{n}", issue_type="epic", title=title) for n in range(12)]
    done = [closed(f"{epic['id']}.{n}", 80 + n, title=f"{title}{epic['id']}{n}") for epic in epics for n in range(6)]
    project.track(*epics, *done, *many(30, "b", "blocked"), *many(60, "q"), *many(9, "w", labels=["human"]))
    project.configure(budgets={"global": {"monthly_usd": 1, "daily_usd": 1}})
    swarm.session(None, None, hours=80)
    swarm.session(None, None)
    page = project.cli("report", "weekly", "--format", "markdown").out
    assert height(page, 80) <= 60 < height(project.cli("report", "weekly", "--full", "--format", "markdown").out, 80)
    assert "Shipped 72 tasks" in page
    assert "more epics" in page
    project.run("weekly")
    (post,) = (post for post in slack_bot.posts if "Weekly" in post["text"])
    assert "*Throughput*" not in shown(post)
    assert "*Throughput*" in "".join(map(shown, slack_bot.messages))


@pytest.mark.parametrize(
    ("branch", "subjects", "title"),
    [
        ("ann/eng-221-safer-hook-parsing", ["wip", "more"], "Safer hook parsing"),
        ("release/v1.5", ["Update README", "Fix the legend", "feat: filter by cluster"], "feat: filter by cluster"),
        ("hotfix", ["Initial plan", "Fix the legend"], "Fix the legend"),
        ("fix-the-old-thing", ["Fix the legend"], "Fix the legend"),
    ],
)
def test_a_pull_request_is_named_from_git(branch, subjects, title):
    assert titles.pull_title(branch, subjects) == title


def test_chores_are_told_from_work():
    chores = ["chore(ui): x", "Bump yaml from 1 to 2", "Update README.md", "bd sync: 2026-01-07", "Release 0.4.4"]
    work = ["Build a cart", "Release locks on exit", "Testing mode for payments", "Fix crash in docs viewer"]
    work += [
        "Merge queue: retry on conflict",
        "Cleanup command for old worktrees",
        "Add test mode",
        "bd init --from-jsonl: skip the scan",
    ]
    assert [title for title in chores + work if titles.is_chore(title)] == chores


@pytest.fixture
def months(project, swarm):
    """$2 in November, $5 in December and $1 in January."""
    project.track(issue("a"))
    project.configure(
        budgets={"global": {"monthly_usd": 4}},
        prices={"unit": {"input": 1, "output": 0}, "=m": {"input": 1, "output": 0}},
    )
    swarm.session(None, None, hours=24 * 65, cwd="/home/ann/shop")
    swarm.session(None, None, hours=24 * 20, cwd="/home/ann/shop")
    swarm.session(None, None, None, hours=24 * 7, cwd="/home/bob/blog", model="=m")
    swarm.session(None, hours=5)
    return project


def test_the_monthly_report_adds_up(months):
    month = months.report(period="monthly").statement
    assert (month.month, month.total_usd, month.before_usd, month.change) == (date(2025, 12, 1), 5, 2, 150)
    assert [(row.name, row.cost_usd, row.before_usd) for row in month.people] == [("bob", 3, 0), ("ann", 2, 2)]
    rows = list(csv.DictReader(io.StringIO(months.cli("report", "monthly", "--format", "csv").out)))
    assert [(row["month"], row["project"], row["person"], row["model"], row["cost_usd"]) for row in rows] == [
        ("2025-12", "blog", "bob", "'=m", "3.0"),
        ("2025-12", "~/shop", "ann", "unit", "2.0"),
    ]
    text = months.cli("report", "monthly").out
    assert "Agents spent $5.00, +150% from $2.00 the month before" in text
    assert "Budget: 125% of $4.00, limit reached ($1.00 over)" in text
    assert "Spend is unknown: no record covers" in months.cli("report", "--month", "2025-10").out
    assert months.report(period="monthly", month="this").statement.change is None
    assert months.report(period="monthly").without_money().statement is None


def test_a_range_has_its_dates_and_its_own_month(months):
    text = months.cli("report", "weekly", "--since", "2025-12-01", "--until", "2026-01-01").out
    assert text.startswith("Report on 1 to 31 Dec 2025")
    assert "December 2025: $5 against a limit of $4" in text
    daily = months.cli("report", "--since", "2025-12-01", "--until", "2026-01-01", "--full").out
    assert ("1 to 31 Dec 2025" in daily.splitlines()[0], "December 2025: $5 against" in daily) == (True, True)
    for wrong in (
        ["daily", "--month", "last"],
        ["monthly", "--days", 3],
        ["weekly", "--format", "csv"],
        ["--month", "13"],
    ):
        assert months.cli("report", *wrong).code == 2


def test_the_monthly_job_posts_once(months, slack_bot):
    assert [months.cli("run", "monthly").code for _ in range(2)] == [0, 0]
    assert len([post for post in slack_bot.posts if "December 2025" in post["text"]]) == 1
    assert json.loads((months.history / "monthly/2025-12.json").read_text())["statement"]["totalUsd"] == 5
    assert "has not ended" in months.cli("run", "monthly", "--month", "this").err


@pytest.mark.parametrize(
    ("schedule", "is_posted"),
    [("", False), ("weekly: {enabled: false}", False), ('monthly: {cron: "0 9 1 * *"}', True)],
)
def test_only_a_schedule_that_lists_the_monthly_job_runs_it(project, schedule, is_posted):
    project.track(issue("a"))
    if schedule:
        project.write("schedules.yaml", f"jobs: {{{schedule}}}")
    for hour in (8, 10):
        project.time = datetime(2026, 2, 1, hour, tzinfo=UTC)
        list(run_due(project.agent()))
    assert (project.history / "monthly/2026-01.json").exists() == is_posted


@pytest.mark.parametrize("is_new", [True, False])
def test_init_turns_the_monthly_job_on_only_for_a_new_installation(project, is_new):
    project.track(issue("a"))
    if not is_new:
        project.configure(timezone="UTC")
    assert project.cli("init").code == 0
    assert project.agent().config.schedule.jobs.monthly.enabled == is_new


def test_rounded_rows_keep_their_total():
    rows = [
        StatementRow(name=name, cost_usd=1 / 3, paid_usd=None, before_usd=None, unpriced_calls=0) for name in "abcdef"
    ]
    assert [(each.row.cost_usd, each.others) for each in statement_rows(rows, 2)] == [(0.33, 0), (0.33, 0), (1.34, 4)]


def test_titles_are_cut_at_a_word():
    assert words.shorten("Paginate the gift cards, and more", 26) == "Paginate the gift cards…"
    assert words.shorten("a /very/long/path/without/spaces", 12) == "a /very/lon…"
