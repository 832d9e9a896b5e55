"""Titles come from prompts, so they are stored only while the user allows them."""

import json

import pytest

from collectors.agent_logs import droid, gemini, pi, qwen
from tests.support.project import ago, lines
from tests.support.telemetry import assistant, codex_line
from tests.telemetry.test_opencode import Store, reply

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


def test_titles_that_are_kept_apart_from_the_calls(project):
    allow(project, True)
    project.list_source("codex", "codex")
    project.write("codex/sessions/c1.jsonl", lines([codex_line("session_meta", id="c1")]))
    names = [("c1", "First"), ("c1", "Renamed"), ("c2", ["no text"])]
    project.write("codex/session_index.jsonl", lines({"id": id, "thread_name": name} for id, name in names))
    project.list_source("opencode", "opencode")
    store = Store(project.root / "opencode/opencode.db")
    store.connection.execute("ALTER TABLE session ADD COLUMN title TEXT")
    for id, title in {"o1": "Zebra", "o2": "New session - 2026-01-07T06:00:00.000Z"}.items():
        store.session(id, title=title)
        store.message(f"m-{id}", reply(), session=id)
    store.connection.close()
    project.collect()
    assert sorted(project.rows(TITLES)) == [("c1", "Renamed"), ("o1", "Zebra")]


@pytest.mark.parametrize(
    ("parser", "records"),
    [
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
