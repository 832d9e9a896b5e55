"""Branches, folders and tools are named by strangers, and stay text wherever money is shown."""

import csv
import io
import json

from tests.support.telemetry import result
from tests.telemetry.test_savings import call, hours

HOSTILE = "=1+1|<img src=x><!here>[a](http://e.x)`b`$(c)'\x1b[31m\n# d"
QUESTIONS = [
    ("savings", {}),
    ("session", {"session_id": "s1"}),
    *(("spend", {"by": key}) for key in ("branch", "project")),
]


def test_hostile_names_stay_text(project, claude, surfaces):
    place = {"cwd": f"/home/{HOSTILE}/{HOSTILE[:12]}", "gitBranch": HOSTILE}
    records = []
    for n in range(6):
        records += [
            call(n, 10_000 * n, 10_000, tools=[(f"t{n}", HOSTILE, {})], **place),
            result(f"t{n}", "x" * 30_000, hours=hours(n + 0.5)),
        ]
    claude(*records)
    ask = surfaces()
    for name, arguments in QUESTIONS:
        text = ask.cli(name, arguments).out
        assert "=1+1" in text and "\x1b" not in text, (name, arguments)
        cells = [
            cell for row in csv.reader(io.StringIO(ask.cli(name, arguments, "--format", "csv").out)) for cell in row
        ]
        assert not [cell for cell in cells if cell.startswith("=")]
        page = ask.client.get(f"/console/{name}", params=arguments)
        assert (page.status_code, "=1+1" in page.text) == (200, True)
        assert "<img src=x" not in page.text and 'href="http://e.x' not in page.text
    assert "=1+1" in ask.slack("session", {"session_id": "s1"})
    assert "<!here>" not in json.dumps(ask.chat.slack.messages)
