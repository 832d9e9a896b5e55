"""What `serve` runs when, and what it does about slots and messages that it has missed."""

import json
from datetime import timedelta

import pytest

from metrics_agent.jobs.timetable import Timetable, run_due
from tests.support.project import NOW, issue
from tests.support.stand_in import StandIn
from tests.support.timekeeping import run_until, titles

DAILY = "BEADS Daily Metrics - 2026-01-"


@pytest.fixture(autouse=True)
def swarm(project):
    project.track(issue("a"))
    project.configure(beads={"stale_after_days": 999})
    project.write("schedules.yaml", "jobs: {collect: {cron: 0 9 * * *}}")


def after(**duration):
    return NOW + timedelta(**duration)


def test_a_first_start_waits_for_its_first_slot_in_the_configured_zone(project, slack_bot):
    project.configure(timezone="Asia/Tokyo")
    project.write(
        "schedules.yaml", "jobs: {collect: {enabled: false}, daily: {enabled: false}, weekly: {cron: 0 9 * * 1}}"
    )
    run_until(project, after(days=6), Timetable(project.agent()))
    assert project.rows("SELECT job, strftime(started_at, '%a %H:%M'), outcome FROM job_runs") == [
        ("serve", "Wed 12:00", "ok"),
        ("weekly", "Mon 00:00", "ok"),
    ]


def test_after_downtime_every_period_is_stored_and_the_latest_of_each_kind_posted(project, slack_bot):
    Timetable(project.agent()).tick()
    project.advance(days=13)
    Timetable(project.agent()).tick()
    origins = {path.stem: json.loads(path.read_text())["origin"] for path in project.history.glob("*/*.json")}
    assert origins == {f"2026-01-{day:02}": "backfill" for day in range(8, 20)} | {
        "2026-01-20": "live",
        "2026-W02": "backfill",
        "2026-W03": "live",
    }
    assert titles(slack_bot) == [DAILY + "20", "BEADS Weekly Metrics"]


def test_cron_catches_up_too(project, slack_bot):
    project.run()
    assert project.run(hours_later=72).rebuilt == ["daily/2026-01-08.json", "daily/2026-01-09.json"]
    assert titles(slack_bot) == [DAILY + "07", DAILY + "10"]


def test_two_copies_of_serve_and_a_cron_run_deliver_once(project, slack_bot):
    copies = Timetable(project.agent()), Timetable(project.agent())
    run_until(project, after(hours=22), *copies)
    project.run()
    project.run(hours_later=23)
    run_until(project, after(hours=46), *copies)
    assert titles(slack_bot) == [DAILY + "08", DAILY + "09"]


def test_retries_back_off_and_go_on_after_a_restart(project, slack_bot):
    slack_bot.outage = (503, "", {})
    run_until(project, after(hours=21, minutes=5), Timetable(project.agent()))
    assert len(slack_bot.calls) == 4  # at 0, 10, 40 and 130 seconds
    slack_bot.outage = None
    restarted = Timetable(project.agent())
    run_until(project, after(hours=21, minutes=6), restarted)
    assert slack_bot.messages == []
    run_until(project, after(hours=21, minutes=7), restarted)
    assert (titles(slack_bot), len(slack_bot.replies)) == ([DAILY + "08"], 1)


def test_retry_after_holds_back_every_message_to_that_service(project, slack_bot):
    project.time = after(days=4, hours=20)
    timetable = Timetable(project.agent())
    slack_bot.faults = [(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": 600})]
    run_until(project, after(days=4, hours=21, minutes=9), timetable)
    assert len(slack_bot.calls) == 1
    run_until(project, after(days=4, hours=21, minutes=11), timetable)
    assert titles(slack_bot) == [DAILY + "12", "BEADS Weekly Metrics"]


def test_digests_held_up_by_slack_arrive_in_order_unless_a_week_old(project, slack_bot):
    slack_bot.outage = (200, {"ok": False, "error": "invalid_auth"}, {})
    for days in (0, 6, 1):
        project.run(hours_later=24 * days)
    assert "2 deliveries are still owed" in project.cli("doctor").out
    slack_bot.outage = None
    project.run(hours_later=24)
    assert titles(slack_bot) == [DAILY + "13", DAILY + "14", DAILY + "15"]


def test_a_job_that_fails_is_logged_recorded_and_tried_again(project, slack_bot, caplog):
    project.track("garbage")
    timetable = Timetable(project.agent())
    run_until(project, after(hours=21, seconds=30), timetable)
    assert "daily failed, and is tried again in 1 min" in caplog.text
    project.track(issue("a"))
    run_until(project, after(hours=21, minutes=2), timetable)
    assert project.rows("SELECT outcome FROM job_runs WHERE job = 'daily' ORDER BY started_at") == [
        ("failed",),
        ("ok",),
    ]
    assert titles(slack_bot) == [DAILY + "08"]


class Monitor(StandIn):
    def answer(self, call):
        return 200, "OK"


def test_the_heartbeat_stops_while_a_message_is_held_up(project, slack_bot):
    with Monitor() as monitor:
        project.configure(heartbeat_url=f"{monitor.url}/ping/dummy-check-id")
        beats = []
        for job, outage in (("collect", None), ("daily", (503, "", {})), ("collect", (503, "", {})), ("collect", None)):
            slack_bot.outage = outage
            project.run(job)
            beats.append(len(monitor.calls))
        assert beats == [1, 1, 1, 2]
        monitor.outage = (404, "", {})
        result = project.cli("run", "collect")
    assert (result.code, result.err) == (0, "Warning: The heartbeat was refused (HTTP 404). Check its address.\n")


def test_an_hourly_cron_line_keeps_the_schedule_as_serve_does(project, slack_bot):
    done = []
    for hours in (0, 1, 20, 1, 96):
        project.advance(hours=hours)
        done.append([result.report and result.report.period_key for result in run_due(project.agent())])
    assert done == [[None], [], ["2026-01-08"], [], ["2026-01-12", "2026-W02"]]
    assert titles(slack_bot) == [DAILY + "08", DAILY + "12", "BEADS Weekly Metrics"]
    assert project.cli("run", "due", "--json", now=after(days=6)).json["jobs"][0]["report"]["periodKey"] == "2026-01-13"


def test_an_hourly_cron_line_posts_also_where_the_collect_job_is_off(project, slack_bot):
    project.write("schedules.yaml", "jobs: {collect: {enabled: false}}")
    for hours in (0, 22):
        project.advance(hours=hours)
        list(run_due(project.agent()))
    assert titles(slack_bot) == [DAILY + "08"]


def test_cron_goes_on_after_a_job_that_fails(project, slack_bot):
    project.track("garbage")
    for hours in (0, 1, 20, 24):
        project.advance(hours=hours)
        results = list(run_due(project.agent()))
    assert [bool(result.error) for result in results] == [True, False]
    assert "The source beads has failed" in str(slack_bot.posts)


def test_a_slot_run_without_a_token_is_posted_by_one_who_has_it(project, slack_bot, monkeypatch):
    with monkeypatch.context() as shell:
        shell.delenv("SLACK_BOT_TOKEN")
        project.run()
    for _ in range(2):
        list(run_due(project.agent()))
    assert titles(slack_bot) == [DAILY + "07"]


def test_run_due_keeps_the_time_of_now(project):
    project.write("schedules.yaml", "")
    assert [len(project.cli("run", "due", "--json", now=after(minutes=m)).json["jobs"]) for m in (0, 30, 60)] == [
        1,
        0,
        1,
    ]


def test_digests_join_up_when_one_runs_at_another_hour(project):
    project.write("schedules.yaml", "jobs: {daily: {cron: '0 9,17 * * *'}}")
    for hours in (0, 30, 16, 56):
        project.run(hours_later=hours)
    windows = [json.loads(path.read_text())["window"] for path in sorted(project.history.glob("daily/*.json"))]
    assert [window["end"][8:13] for window in windows] == ["07T09", "08T17", "09T09", "10T09", "11T17"]
    assert [window["start"] for window in windows[1:]] == [window["end"] for window in windows[:-1]]
