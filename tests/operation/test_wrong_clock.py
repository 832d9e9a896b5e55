"""Jobs under a clock that jumps, and records that are dated in the future."""

from datetime import UTC, datetime, timedelta

import pytest

from metrics_agent.errors import MetricsError
from metrics_agent.ingest import wrong_clock
from metrics_agent.ingest.log import Attempt, CollectionLog
from metrics_agent.jobs import exporting, run
from metrics_agent.jobs.outbox import OutboxKey, PendingDelivery
from metrics_agent.jobs.run import Job
from metrics_agent.jobs.scheduler import build_scheduler
from metrics_agent.jobs.timetable import Timetable, WatchTimetable, run_due
from metrics_agent.jobs.watch import watch
from metrics_agent.surfaces.web.collecting import FallbackCollector
from metrics_agent.surfaces.work_queue import WorkQueue
from tests.support.project import NOW, ago, issue, lines, many
from tests.support.telemetry import assistant
from tests.support.timekeeping import titles

UNSET = datetime(1970, 1, 2, tzinfo=UTC)
DAILY = "BEADS Daily Metrics - 2026-"


@pytest.fixture(autouse=True)
def swarm(project, monkeypatch):
    project.track(issue("a"))
    project.configure(beads={"stale_after_days": 999})
    # Each rebuilt report takes time, and one shows as much as thirty.
    monkeypatch.setattr(run, "_CATCH_UP", dict.fromkeys(run._CATCH_UP, timedelta(days=1)))


def after(**duration):
    return NOW + timedelta(**duration)


def log_collections(db, times, newest_at=None):
    for time in times:
        attempt = Attempt(source="beads", collected_at=time, outcome="ok", newest_at=newest_at)
        CollectionLog(db, "another", "beads").add(attempt)


def times_after(project, moment):
    """Return the columns, of any table, that hold a later time."""
    columns = project.rows(
        """SELECT table_name, column_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
           WHERE database_name = 'warehouse' AND data_type = 'TIMESTAMP'"""
    )
    later = (f"SELECT '{table}.{name}' FROM {table} WHERE {name} > '{moment:%F %T}'" for table, name in columns)
    return {name for (name,) in project.rows(" UNION ".join(later))}


def stored_days(project):
    return sorted(path.stem[5:] for path in project.history.glob("daily/*.json"))


def test_the_collections_tell_a_clock_that_was_ahead_from_one_that_is_behind(project):
    cases = [
        # The collections, in hours from now, and the newest record that they saw.
        ([-2, -1], None, "right"),
        ([-1, 720], None, "was_ahead"),
        ([-1, 720, 744, 768], None, "was_ahead"),
        ([-1, 720, 90_000], None, "was_ahead"),
        ([720], NOW, "was_ahead"),
        ([720, 721], after(hours=700), "is_behind"),
        ([-12, 12, 36, 60], None, "is_behind"),
        ([-80, 88, 256, 424], None, "is_behind"),
        ([-1, 1, 3, 5, 7], None, "stepped_back"),
    ]
    with project.agent().warehouse.write() as db:
        for hours, newest_at, verdict in cases:
            db.execute("DELETE FROM collections")
            log_collections(db, [after(hours=each) for each in hours], newest_at)
            assert wrong_clock.judge(db, NOW) == verdict, hours


def test_a_warehouse_frozen_by_an_earlier_version_heals_and_keeps_its_versions_in_order(project, monkeypatch):
    project.collect()
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr(wrong_clock, "repair", lambda db, now: False)
        project.collect(issue("a", "in_progress"), hours_later=720)
        project.time = after(hours=1)
        project.collect(issue("a", "blocked"))
    assert project.report(collect=False).source("beads").state == "stale"
    project.advance(hours=1)
    report = project.report(issue("a"), *many(12, status="blocked"))
    assert (report.swarm.blocked_tasks, report.source("beads").state) == (12, "ok")
    history = "SELECT status, seen_until = lead(seen_from) OVER (ORDER BY seen_from) FROM issue_versions WHERE id = 'a'"
    assert project.rows(history) == [("open", True), ("in_progress", True), ("blocked", True), ("open", None)]
    assert times_after(project, after(hours=3)) == set()


def test_reports_made_under_a_clock_that_was_ahead_do_not_block_the_real_ones(project, slack_bot):
    project.track(issue("a", "in_progress", assignee="coder"))
    project.run()
    project.time = after(days=30)
    for job in ("daily", "weekly", "monthly"):
        result = project.run(job)
    assert (result.report.period_key, stored_days(project)) == ("2026-01", ["01-07", "02-05", "02-06"])
    project.time = after(hours=1)
    project.run("collect")
    assert times_after(project, after(hours=2)) <= {"outbox.retry_at"}
    assert [path.name for path in project.history.glob("*/*.json")] == ["2026-01-07.json"]
    assert "2026-02" not in "".join(path.read_text() for path in project.history.glob("agents/*"))
    project.run(hours_later=720)
    assert [title for title in titles(slack_bot) if DAILY in title] == [
        DAILY + day for day in ("01-07", "02-06", "02-06")
    ]


def test_serve_goes_on_after_jumps_both_ways(project, slack_bot, caplog):
    project.write("schedules.yaml", "jobs: {weekly: {enabled: false}, collect: {enabled: false}}")
    project.time = UNSET
    timetable, watching = Timetable(project.agent()), WatchTimetable(project.agent())
    for project.time in (UNSET, NOW, after(days=1), after(days=9000), after(days=1, hours=1), UNSET, after(days=2)):
        assert max(timetable.next_due(), watching.next_due()) <= project.time
        timetable.tick()
        watching.tick()
    assert "clock says 1970-01-02" in caplog.text
    assert "Missed reports before 2050-08-28 are not rebuilt" in caplog.text
    assert titles(slack_bot) == [DAILY + "01-08", "BEADS Daily Metrics - 2050-08-29", DAILY + "01-09"]
    assert stored_days(project) == ["01-08", "01-09"]


def test_the_scheduler_does_not_sleep_through_a_clock_that_was_set_back(project, monkeypatch):
    ticks = []
    monkeypatch.setattr(Timetable, "tick", lambda self: ticks.append(1))
    scheduler = build_scheduler(project.agent())
    for job in scheduler.get_jobs():
        job.modify(next_run_time=datetime.now(UTC) + timedelta(days=30))
    scheduler.start(paused=True)
    scheduler.state = 1  # running, without waking its thread
    seconds = scheduler._process_jobs()
    scheduler.shutdown()
    assert ticks
    assert seconds <= 5


@pytest.mark.parametrize("clock", [UNSET, after(days=-5, hours=-1)])
def test_no_job_runs_under_a_clock_that_is_unset_or_behind(project, slack_bot, tmp_path, clock):
    project.write("claude/projects/shop/s1.jsonl", lines([assistant("m1")]))
    project.list_source("claude_code", "claude")
    with project.agent().warehouse.write() as db:
        log_collections(db, [after(days=-days) for days in range(8)])
    project.time, agent = clock, project.agent()
    jobs = [
        *(Job(agent, name).run for name in ("collect", "daily", "weekly", "monthly")),
        lambda: watch(agent),
        lambda: list(run_due(agent)),
        lambda: exporting.export(agent, exporting.store_for(agent, str(tmp_path / "bucket"), "--to")),
    ]
    for job in jobs:
        with pytest.raises(MetricsError, match=f"clock says {clock:%Y-%m-%d}"):
            job()
    assert (slack_bot.calls, project.rows("FROM job_runs")) == ([], [])
    assert project.rows("SELECT count(DISTINCT collected_at::DATE) FROM collections") == [(8,)]


def test_a_clock_that_seems_behind_changes_no_history_unless_it_is_trusted(project):
    today = datetime.now(UTC)
    with project.agent().warehouse.write() as db:
        log_collections(db, [today + timedelta(days=days, hours=1) for days in range(-2, 6)])
    project.track(*many(12, status="blocked"))
    project.cli("collect", now=None)
    days = "SELECT count(DISTINCT collected_at::DATE) FROM collections WHERE repo = 'another'"
    assert (project.rows(days), project.rows("FROM alert_states")) == ([(8,)], [])
    assert "--trust-clock" in project.cli("run", "daily", now=None).err
    assert project.cli("collect", "--trust-clock", now=None).code == 0
    assert times_after(project, today + timedelta(hours=1)) == set()


def test_a_small_step_back_sends_nothing_twice(project, slack_bot):
    project.run()
    with project.agent().warehouse.write() as db:
        log_collections(db, [after(hours=-hours) for hours in range(1, 10)])
    project.time = after(hours=-8, minutes=-30)
    assert project.report(*many(2, status="blocked")).swarm.blocked_tasks == 2
    project.run("collect")
    project.time = after(hours=1)
    project.run()
    assert titles(slack_bot) == [DAILY + "01-07"]


def test_what_an_earlier_version_stored_in_1970_is_not_caught_up_from(project):
    project.collect()
    with project.agent().warehouse.write() as db:
        db.execute("UPDATE collections SET collected_at = $at", at=UNSET)
        db.execute("UPDATE issue_versions SET seen_from = $at", at=UNSET)
        for job, key in (("collect", None), ("daily", "1970-01-01")):
            run_row = {"job": job, "period_key": key, "slot": UNSET, "started_at": UNSET, "outcome": "ok"}
            db.insert("job_runs", repo=project.agent().config.repo.key, **run_row)
    result = project.run()
    assert (result.rebuilt, result.warnings) == ([], [])
    assert project.rows("SELECT seen_from::DATE::VARCHAR FROM issue_versions") == [("2026-01-07",)]


def test_alerts_silences_and_retries_come_back_with_the_clock(project, slack_bot):
    project.collect()
    project.time, slack_bot.outage = after(days=30), (429, {"ok": False}, {"Retry-After": 600})
    project.run("collect", *many(30, status="blocked"))
    with project.agent().warehouse.write() as db:
        silence = {"id": "stuck", "starts_at": project.time, "ends_at": project.time + timedelta(days=2)}
        db.insert("silences", repo=project.agent().config.repo.key, **silence)
    project.time, slack_bot.outage = after(hours=1), None
    Job(project.agent(), "collect", retry_now=False).run()
    project.run("collect", hours_later=1)
    assert len(slack_bot.posts) == 1
    status = project.agent().alerts(collect=False)
    assert {alert.since.date() for alert in status.alerts} == {NOW.date()}
    assert [each.ends_at - each.starts_at for each in status.silences] == [timedelta(days=2)]


def test_a_wait_longer_than_any_pause_is_over():
    waits = [PendingDelivery(OutboxKey("daily", "", "slack"), after(hours=hours), None) for hours in (0, 1, 24, 25)]
    assert [each.is_due(NOW) for each in waits] == [True, False, False, True]


def test_the_console_collects_after_the_clock_was_set_back(project):
    collector = FallbackCollector(project.agent(), WorkQueue())
    for project.time, status in ((after(days=30), "open"), (NOW, "blocked")):
        project.track(issue("a", status))
        collector.collect_if_overdue()
    assert project.rows("SELECT status FROM issues") == [("blocked",)]


def test_records_dated_in_the_future_make_no_source_look_fresh(project):
    project.configure(beads={})
    project.write("claude/projects/shop/s1.jsonl", lines([assistant("m1", 5), assistant("m2", -7200)]))
    project.list_source("claude_code", "claude")
    project.git("init", "-q")
    identity = ("-c", "user.name=a", "-c", "user.email=a@example.com")
    project.git(*identity, "commit", "--allow-empty", "-qm", "a", GIT_COMMITTER_DATE=ago(days=-300))
    project.write(".git/info/exclude", "*")
    report = project.report(issue("old", created_at=ago(days=60)), issue("future", updated_at=ago(days=-300)))
    newest = [report.source(name).newest_at for name in ("beads", "claude_code", "git")]
    assert newest == [after(days=-60), after(hours=-5), None]
    assert (report.source("beads").state, report.swarm.worktrees_busy) == ("stale", 0)
