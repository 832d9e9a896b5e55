"""Requests that were acknowledged, when the process dies or Slack fails."""

import time
from datetime import date

import pytest

from metrics_agent.surfaces.slack import service, worker
from metrics_agent.surfaces.slack.events import question_in
from metrics_agent.surfaces.slack.pending import Asked, Pending, left_unanswered
from metrics_agent.surfaces.slack.seen import Seen
from reports.delivery.slack import SlackBot, SlackNotPosted
from tests.support.slack_socket import wait_for

UNAVAILABLE = (503, "", {})


def stored_text(project):
    return "".join(path.read_text() for path in (project.agent().config.state_dir / "slack-events").iterdir())


def test_what_a_dead_process_acknowledged_is_answered_once(project, chat, slack, monkeypatch):
    taken, mention = [], chat.mention("help")
    with monkeypatch.context() as never_answering:
        never_answering.setattr(worker.AnswerWorker, "add", lambda _, pending, command: taken.append(pending))
        chat.start()
        chat.send(mention)
        chat.send(chat.command("help"))
    chat.start()  # it leaves them to the first, which is alive
    chat.stop()
    assert (slack.messages, stored_text(project).count("help")) == ([], 2)
    for pending in taken:
        pending.release()  # as the system does for a killed process
    chat.start()
    chat.send(mention)
    chat.stop()
    assert (len(slack.messages), len(slack.responses), stored_text(project)) == (1, 1, "")


def test_a_reply_is_repeated_only_if_slack_did_not_take_it(project, chat, slack, monkeypatch):
    monkeypatch.setattr(service, "RESUME_EVERY_SECONDS", 0.02)
    chat.start()
    limited = (429, "", {"Retry-After": 0})
    # Each of these outlasts three tries. A slash command first asks about its channel.
    slack.faults = [UNAVAILABLE, limited, UNAVAILABLE, UNAVAILABLE]
    chat.send(chat.mention("help"))
    wait_for(lambda: slack.messages)
    slack.faults = [None, limited, UNAVAILABLE, UNAVAILABLE]
    chat.send(chat.command("help"))
    wait_for(lambda: slack.responses)
    slack.faults = ["drop"]  # after posting
    chat.send(chat.mention("help"))
    chat.stop()
    assert (len(slack.messages), len(slack.responses), stored_text(project)) == (2, 1, "")


def test_a_connection_that_is_refused_has_posted_nothing(slack):
    url = slack.api_url
    slack.shutdown()
    slack.server_close()
    with pytest.raises(SlackNotPosted):
        SlackBot(slack.token, url).post_once({"text": "x"}, "C001")


def test_questions_that_are_too_old_are_erased(chat, tmp_path):
    seen = Seen(tmp_path)
    for envelope, hours in ((chat.mention("kept"), 23), (chat.mention("old"), 25), (chat.command("old"), 1)):
        question = question_in(envelope)
        seen.claim(question.key)
        Pending.keep(Asked(question, date(2026, 1, 7), time.time() - hours * 3600), seen.path(question.key)).release()
    (pending,) = left_unanswered(seen.folder)
    pending.release()
    assert pending.asked.question.text == "kept"
    assert sorted((path.stat().st_size > 0, path.stat().st_mode & 0o77) for path in seen.folder.iterdir()) == [
        (False, 0),
        (False, 0),
        (True, 0),
    ]
