import http.client
import re
import signal
import subprocess
import time

from tests.support.project import COMMAND, ago, issue


def test_serve_catches_up_serves_the_linked_report_and_stops_cleanly(project, slack_bot):
    project.track(issue("a"))
    project.cli("run", "daily")
    server = subprocess.Popen(
        [*COMMAND, "serve", "--port", "0", "--repo", project.root, "--now", ago(days=-3)],
        stderr=subprocess.PIPE,
        text=True,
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


def test_commands_keep_answering_while_serve_collects(project, tmp_path):
    project.track(issue("a"))
    project.cli("collect", now=None)
    (project.beads / "metadata.json").write_text('{"backend": "dolt"}')
    (project.beads / "dolt").mkdir()
    begun, released = tmp_path / "begun", tmp_path / "released"
    project.install_bd(f": > {begun}; while [ ! -e {released} ]; do sleep 0.05; done; cat {project.beads}/issues.jsonl")
    server = subprocess.Popen(
        [*COMMAND, "serve", "--port", "0", "--repo", project.root], stderr=subprocess.PIPE, text=True
    )
    try:
        port = next(int(found[1]) for line in server.stderr if (found := re.search(r"http://127.0.0.1:(\d+)", line)))
        assert "stored but not posted: set SLACK_WEBHOOK_URL" in server.stderr.readline()
        wait_for(begun.exists)
        assert project.cli("report", "--no-collect", "--json", now=None).json["swarm"]["pendingTasks"] == 1
        assert project.cli(
            "sql", "SELECT outcome FROM job_runs WHERE job = 'collect'", "--no-collect", "--format", "csv"
        ).out.split() == ["outcome", "running"]
        assert project.cli("alerts", "--no-collect", now=None).code == 0
        assert get(port, "/")[0] == 200
        server.send_signal(signal.SIGTERM)
        released.touch()
        assert server.wait(60) == 0
        assert project.rows("SELECT outcome FROM job_runs WHERE job = 'collect'") == [("ok",)]
    finally:
        released.touch()
        server.kill()
        server.communicate()
