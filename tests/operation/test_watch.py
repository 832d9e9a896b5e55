"""The `watch` job and the runaway alert, from the agents' records to Slack."""

import json
from datetime import timedelta

import pytest

from benchmarks.planted_loops import LOOPS, claude_records, shell
from metrics_agent.jobs.timetable import WatchTimetable, run_due
from metrics_agent.jobs.watch import watch
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.locks import file_lock
from tests.support.project import NOW, lines, many
from tests.support.timekeeping import run_until

SESSION = "7f3a9c01-loop"
ALERT = f"runaway_session:{SESSION}"


@pytest.fixture(autouse=True)
def claude(project):
    (project.root / "claude/projects/shop").mkdir(parents=True)
    project.list_source("claude_code", "claude")


def loop(project, count=30, session=SESSION, calls=None, **options):
    """Append calls of $0.10, six seconds apart, that end now."""
    calls = calls or [LOOPS["identical"](number) for number in range(count)]
    start = project.time - timedelta(seconds=6 * len(calls))
    with (project.root / f"claude/projects/shop/{session}.jsonl").open("a") as file:
        file.write(lines(claude_records(session, calls, start, 6, 0.10, **options)))


def texts(slack):
    return [json.dumps(post["blocks"], ensure_ascii=False) for post in slack.posts]


def test_a_runaway_is_posted_once_shown_everywhere_and_posted_when_it_goes_quiet(project, slack_bot):
    project.configure(budgets={"global": {"daily_usd": 100}})
    project.track(*many(1))
    loop(project, 1799)
    assert project.cli("run", "collect").code == 0
    budget, began = texts(slack_bot)
    assert "Top sessions: $179.91 by 7f3a9c01 (/work/shop" in budget
    for part in (
        "7f3a9c01 (/work/shop · 2026-01-07 09:00) has spent $179.91 so far, now $60",
        "1,799 calls, mostly of Bash, repeat the same failure",
        "press Esc",
        "guard install",
        f"claude --resume {SESSION}",
    ):
        assert part in began
    health = project.cli("health", "--json")
    assert (health.code, health.json["alerts"][0]["id"]) == (2, ALERT)
    smells = project.stats("smells")
    assert (smells["counts"]["runaway"], smells["running_counts"]["runaway"], smells["running_flagged"]) == (0, 1, 1)
    report = project.report()
    assert (report.alerts[0].id, report.telemetry.findings[0].smell) == (ALERT, "runaway")
    assert not report.without_money().alerts

    project.advance(minutes=5)
    loop(project)
    run_until(project, NOW + timedelta(hours=1), WatchTimetable(project.agent()))
    (ended,) = texts(slack_bot)[2:]
    assert "has ended: its loop has gone quiet. The session has spent $182.91" in ended
    assert project.rows("SELECT rule, strftime(resolved_at, '%H:%M') FROM alert_states WHERE resolved_at NOTNULL") == [
        ("runaway_session", "12:15")
    ]
    assert project.rows("SELECT job FROM job_runs") == [("collect",)]


def test_it_waits_for_no_other_job_and_opens_nothing_when_idle(project, slack_bot, monkeypatch):
    project.track(*many(20, status="blocked"))
    loop(project, model="claude-unlisted-9", agent="helper")
    with (project.root / f"claude/projects/shop/{SESSION}.jsonl").open("a") as file:
        file.write(lines(claude_records(SESSION, [shell("ls", "a")], NOW - timedelta(hours=2), 6, 0.10)))
    agent = project.agent()
    with (
        file_lock(agent.warehouse.folder / "jobs.lock", timeout_seconds=0),
        file_lock(agent.warehouse.folder / "collect.lock", timeout_seconds=0),
    ):
        watch(agent)
    (began,) = texts(slack_bot)
    assert "has spent about $5.10" in began
    assert "30 calls by a subagent" in began
    assert project.rows("SELECT DISTINCT source FROM collections") == [("claude_code",)]
    monkeypatch.delattr(Warehouse, "_connect")
    project.advance(minutes=5)
    assert watch(agent).deliveries == []


def test_old_and_silenced_runaways_post_nothing(project, slack_bot):
    loop(project, session="old")
    project.advance(hours=1)
    watch(project.agent())
    assert project.rows("FROM alert_states") == []
    assert project.cli("alerts", "silence", "runaway_session", "--for", "1d", now=project.time).code == 0
    loop(project)
    for _ in range(2):
        watch(project.agent())
        project.advance(hours=1)
    assert project.rows("SELECT id, resolved_at NOTNULL FROM alert_states") == [(ALERT, False), (ALERT, True)]
    assert slack_bot.posts == []


def test_run_due_watches_and_progress_ends_a_runaway_but_unreadable_records_do_not(project, slack_bot):
    project.write("schedules.yaml", "jobs: {collect: {enabled: false}}")
    loop(project)
    assert [delivery.state for result in run_due(project.agent()) for delivery in result.deliveries] == ["sent"]
    (project.root / "claude").rename(project.root / "away")
    project.advance(minutes=20)
    assert watch(project.agent()).failed_sources == ["claude_code"]
    assert len(slack_bot.posts) == 1
    (project.root / "away").rename(project.root / "claude")
    loop(project, calls=[LOOPS["edit and undo"](0)])
    watch(project.agent())
    assert "has ended: it made progress" in texts(slack_bot)[1]


def test_it_says_when_there_is_nothing_to_watch(project):
    project.write("metrics-agent.yaml", "timezone: UTC")
    assert "nothing is watched" in project.cli("run", "watch").err
