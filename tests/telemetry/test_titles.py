"""Titles come from prompts, so they are stored only while the user allows them."""

import json

import pytest

from collectors.agent_logs import codex_titles, droid, gemini, pi, qwen
from tests.support.project import ago
from tests.support.telemetry import assistant

TITLES = "SELECT session_id, title FROM session_titles"


def allow(project, titles):
    project.configure(telemetry={"titles": titles})


def stored_bytes(project):
    return b"".join(file.read_bytes() for file in project.agent().config.state_dir.rglob("*") if file.is_file())


def test_titles_follow_the_setting(project, claude):
    claude(
        assistant("m1"),
        {"type": "ai-title", "sessionId": "s1", "aiTitle": "Guess"},
        {"type": "custom-title", "sessionId": "s1", "customTitle": "Zebra\ncrossing"},
        {"type": "ai-title", "sessionId": "s1", "aiTitle": "Later guess"},
    )
    before = project.cli("session", "s1", "--json").json
    assert (before["title"], b"Zebra" in stored_bytes(project)) == (None, False)

    allow(project, True)
    after = project.cli("session", "s1", "--json").json
    assert (after["title"], after["cost_usd"]) == ("Zebra crossing", before["cost_usd"])
    assert after["name"] == f"“Zebra crossing” · {before['name']}"

    allow(project, False)
    assert project.cli("session", "s1", "--json", "--no-collect").json["title"] is None
    project.cli("session", "s1")
    assert project.rows(TITLES) == []


def test_a_report_names_a_session_without_its_title(project, claude):
    allow(project, True)
    claude(
        assistant("m1", tokens=(200_000, 100), gitBranch="fix-totals"),
        {"type": "ai-title", "sessionId": "s1", "aiTitle": "Zebra"},
    )
    report = project.cli("report", "--json").out
    assert (project.rows(TITLES), "Zebra" in report, "fix-totals" in report) == ([("s1", "Zebra")], False, True)


@pytest.mark.parametrize(
    ("parser", "records"),
    [
        (codex_titles.IndexParser, [{"id": "s", "thread_name": "Zebra"}, {"id": "t", "thread_name": ["no text"]}]),
        (droid.TranscriptParser, [{"type": "session_start", "id": "s", "title": "A prompt", "sessionTitle": "Zebra"}]),
        (gemini.ChatParser, [{"sessionId": "s"}, {"$set": {"summary": "Zebra"}}]),
        (pi.SessionParser, [{"type": "session", "id": "s"}, {"type": "session_info", "name": "Zebra"}]),
        (
            qwen.ChatParser,
            [
                {
                    "sessionId": "s",
                    "timestamp": ago(1),
                    "subtype": "custom_title",
                    "systemPayload": {"customTitle": "Zebra"},
                }
            ],
        ),
    ],
)
def test_each_reader_finds_the_title_and_keeps_it_out_of_its_cursor(tmp_path, parser, records):
    reader = parser(str(tmp_path / "s.jsonl"), None)
    for record in records:
        reader.feed(json.dumps(record).encode())
    rows, state = reader.take()
    assert [(title.session_id, title.title) for title in rows.titles] == [("s", "Zebra")]
    assert "Zebra" not in repr(state)
