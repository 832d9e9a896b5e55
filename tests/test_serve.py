import http.client
import re
import signal
import subprocess
import time

from tests.support.project import COMMAND, issue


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
