"""Plain questions: how they are read, and what comes back."""

from datetime import date

import pytest

from benchmarks.questions import DEVELOPMENT, verdict, verdicts
from metrics_agent.surfaces.slack import tables
from metrics_agent.surfaces.slack.verbs import as_typed, understand
from tests.support.project import closed, issue
from tests.support.slack_server import shown, violation
from tests.support.telemetry import assistant

WEDNESDAY = date(2026, 1, 7)


def test_the_development_questions_are_read_rightly():
    assert [row for name in DEVELOPMENT for row in verdicts(name) if row[0] != "right"] == []


def test_the_scorer_tells_right_from_unsure_and_wrong():
    labels = ["spend --since 2026-01-06 --until 2026-01-07", "spend monday", "spend tuesday --by model", "unsure"]
    assert [verdict("what did Tuesday cost?", label) for label in labels] == ["right", "wrong", "wrong", "wrong"]
    assert verdict("what did Ann cost?", "spend") == "unsure"


def test_whatever_is_offered_can_be_typed():
    for _, question, _ in verdicts("development"):
        command = understand(question, WEDNESDAY)
        offered = command.unsure.nearest if command.unsure else ()
        assert len(set(offered)) == (3 if command.unsure else 0), question
        assert all(map(as_typed, offered)), question


@pytest.mark.parametrize(
    ("question", "today", "reading"),
    [
        ("what did we spend this week?", date(2026, 1, 5), "spend --since 2026-01-05"),
        ("what did we spend this week?", date(2026, 1, 4), "spend --since 2025-12-29"),
        ("what did we spend last month?", date(2024, 3, 31), "spend --month 2024-02"),
        ("what did we spend in May?", WEDNESDAY, "spend --month 2025-05"),
        ("may I see the costs?", WEDNESDAY, "spend"),
        ("what did last Wednesday cost?", WEDNESDAY, "spend 2025-12-31"),
        ("what is blocked?", WEDNESDAY, "health --tasks blocked"),
        ("who is waiting on me?", WEDNESDAY, "health --tasks waiting"),
        ("what did Shop-1.2 cost?", WEDNESDAY, "ledger Shop-1.2"),
        ("cost today", WEDNESDAY, "ledger"),
        ("ledger limit end", WEDNESDAY, None),
        ("skills since soon", WEDNESDAY, None),
        ("ledger since Monday", WEDNESDAY, "ledger --since 2026-01-05"),
        ("agents worker", WEDNESDAY, None),
    ],
)
def test_how_a_question_is_read(question, today, reading):
    assert understand(question, today).reading == reading


def test_without_agents_logs_the_report_says_what_shipped(project, chat):
    project.track(closed("door"))
    chat.start()
    answer = chat.ask("what shipped this week?")
    assert ("`report weekly --since 2026-01-05`" in answer, "Title of door" in answer) == (True, True)


def test_the_answers_name_tasks_and_use_the_configured_zone(project, chat, slack, claude):
    project.track(issue("key"), issue("door", blocked_by=["key"]), issue("free"))
    claude(assistant("m1", tokens=(100_000, 100_000)))
    project.configure(timezone="Pacific/Kiritimati")  # where it is already Thursday
    chat.start()
    blocked = chat.ask("what is blocked?")
    assert blocked.startswith("I read that as `health --tasks blocked`")
    assert ("`door` Title of door" in blocked, "behind `key`" in blocked, "free" in blocked) == (True, True, False)
    assert "`spend 2026-01-07`" in chat.ask("why did yesterday cost so much?")
    unsure = chat.ask("how much did Ann spend?")
    assert ("“Ann”" in unsure, "`spend --by person`" in unsure, "$" in unsure) == (True, True, False)


def test_a_table_arrives_as_one_or_else_as_aligned_text(chat, slack, claude):
    claude(assistant("m1", tokens=(100_000, 100_000)))
    chat.start()
    assert "Model | Cost" in chat.ask("which model costs the most?")
    assert tables.has_table(slack.messages[-1])
    slack.faults = [(200, '{"ok": false, "error": "invalid_blocks"}', {})]
    refused = chat.ask("which model costs the most?")
    assert ("```\nModel  " in refused, "$1.80" in refused) == (True, True)


def test_any_table_fits_slacks_limits_and_keeps_its_rows():
    rows = [f"| row{at}. | {'<!here> & ' * (at % 30)} | |" for at in range(150)]
    table = "| a | b | c |\n|-|-|-:|\n" + "\n".join(rows)
    sent = tables.messages(f"# Title\n\n{table}\n\ntext\n\n{table}\n\nThe end", "title")
    for form in (sent, tables.as_text(sent)):
        assert {violation(message) for message in form} == {None}
        text = "\n".join(map(shown, form))
        assert ({text.count(f"row{at}.") for at in range(150)}, "<!" in text) == ({2}, False)
        assert text.endswith("The end")
    first = sent[0]["blocks"][-1]
    for broken in (
        [first, first | {"rows": first["rows"][:1]}],
        [first | {"rows": [[{"type": "raw_text", "text": ""}]]}],
    ):
        assert violation({"text": "x", "blocks": broken})
