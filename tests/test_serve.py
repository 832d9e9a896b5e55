import http.client
import re
import signal
import subprocess
import time
from datetime import UTC, datetime, timedelta

from metrics_agent.jobs.scheduler import build_scheduler, perform
from tests.support.project import COMMAND, closed, issue


def test_jobs_fire_at_their_slots_in_the_configured_zone(project):
    project.configure(timezone="Asia/Tokyo")
    project.write("schedules.yaml", "jobs: {weekly: {cron: 0 9 * * 1}}")
    wednesday = datetime(2026, 1, 7, 12, 30, tzinfo=UTC)
    jobs = build_scheduler(project.agent()).get_jobs()
    assert {job.id: f"{job.trigger.get_next_fire_time(None, wednesday):%a %H:%M}" for job in jobs} == {
        "collect": "Wed 13:00",
        "daily": "Thu 00:00",
        "weekly": "Mon 00:00",
    }


def test_a_late_job_still_runs_once(project, slack_bot):
    project.track(closed("a", 5))
    project.write("schedules.yaml", "jobs: {collect: {enabled: false}, weekly: {enabled: false}}")
    scheduler = build_scheduler(project.agent())
    scheduler.modify_job("daily", next_run_time=datetime.now(UTC) - timedelta(days=3))
    scheduler.start()
    try:
        wait_for(lambda: slack_bot.posts)
    finally:
        scheduler.shutdown()
    assert ([job.id for job in build_scheduler(project.agent()).get_jobs()], len(slack_bot.posts)) == (["daily"], 1)


def test_a_failing_job_is_logged_not_raised(project, caplog):
    project.track("garbage")
    perform(project.agent(), "daily")
    assert "daily failed" in caplog.text


def test_serve_catches_up_serves_the_linked_report_and_stops_cleanly(project, slack_bot):
    project.track(issue("a"))
    project.cli("run", "daily")
    server = subprocess.Popen(
        [*COMMAND, "serve", "--port", "0", "--repo", project.root], stderr=subprocess.PIPE, text=True
    )
    try:
        port = next(int(found[1]) for line in server.stderr if (found := re.search(r"http://127.0.0.1:(\d+)", line)))
        wait_for(lambda: len(slack_bot.posts) == 2)
        assert get(port, "/healthz")[0] == 200
        assert "BEADS Daily Metrics - 2026-01-07" in get(port, "/console/reports/daily/2026-01-07")[1]
        assert get(port, "/console/reports/daily/1999-01-01")[0] == 404
        assert get(port, "/", Host="other.example")[0] == 400
        server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 0
    finally:
        server.kill()
        server.communicate()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def get(port, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("GET", path, headers=headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()
