"""What the bot says and where, through the real SDK."""

import json
import threading
from itertools import groupby

import pytest

from metrics_agent.surfaces.slack import worker
from metrics_agent.warehouse.locks import file_lock
from tests.support.project import closed, issue, many
from tests.support.slack_server import shown
from tests.support.slack_socket import BOT, wait_for
from tests.support.telemetry import assistant


def held_agent(project):
    """An agent whose collections are listed, and wait until the gate is set."""
    agent, collections, gate = project.agent(), [], threading.Event()
    collect_for = agent.collect_for

    def held(need, *sources):
        collections.append(need)
        assert gate.wait(30)
        return collect_for(need, *sources)

    agent.collect_for = held
    return agent, collections, gate


def test_a_mention_gets_a_fresh_digest_in_its_thread(project, chat, slack):
    project.track(issue("a"))
    chat.start()
    assert "*Queue depth*\n1" in chat.ask("metrics", ts="1.1")
    project.track(issue("a"), issue("b"), issue("<!here>"), *many(6, blocked_by=["<!here>"], title="<!channel> <@U1>"))
    assert "*Queue depth*\n3" in chat.ask("metrics", thread_ts="2.2")
    assert [message["thread_ts"] for message in slack.messages] == ["1.1", "2.2"]
    assert "&lt;!channel&gt;" in shown(slack.messages[1])
    assert "<" not in json.dumps(slack.messages)
    assert (project.history.exists(), project.rows("FROM reports"), project.rows("FROM outbox")) == (False, [], [])


def test_a_burst_of_every_request_shares_one_collection(project, chat, slack, claude):
    project.track(closed("a"), issue("b"))
    claude(assistant("m1", tokens=(100_000, 100_000)))  # $0.30 in and $1.50 out
    project.configure(budgets={"global": {"monthly_usd": 100}})
    agent, collections, gate = held_agent(project)
    chat.start(agent)
    expected = {
        "metrics weekly": "BEADS Weekly Metrics",
        "metrics": "1 task completed",
        "stats": "BEADS Daily Metrics",
        "stats 1": "1 model call, $1.80",
        "alerts": "lert",
        "stats efficiency": "s1 Claude Code · ",
        "stats smells 7": "2025-12-31 12:00 to 2026-01-07 12:00",
        "stats usage": "$1.80",
        "budget": "$1.80 | $100",
        "budget forecast": "*Spent so far*\n$1.80 of $100",
        "health": "OK",
        "stats 0": "must be above 0",
    }
    for words in expected:
        chat.send(chat.mention(f"{BOT} {words}"))  # acknowledged while the collection is held
    assert "`budget forecast`" in chat.ask("help")
    gate.set()
    chat.stop()
    threads = groupby(slack.messages[1:], key=lambda message: message["thread_ts"])
    for part, (_, messages) in zip(expected.values(), threads, strict=True):
        assert part in "\n".join(map(shown, messages))
    assert len(collections) == 1


def test_a_slash_command_starts_a_thread_or_falls_back_on_its_response_url(project, chat, slack):
    project.track(issue("key"), *many(6, blocked_by=["key"]))
    slack.joined = {"C001"}
    chat.start()
    for envelope in (chat.command("metrics"), chat.command("metrics", "C002", "leads"), chat.command("sudo <!here>")):
        chat.send(envelope)
    chat.stop()
    (digest,), (details,) = slack.posts, slack.replies
    assert ("6 blocked" in shown(digest), details["thread_ts"]) == (True, digest["ts"])
    responses = {response["response_type"]: shown(response) for response in slack.responses}
    assert len(slack.responses) == 2
    assert "Title of t-0" in shown(details)
    assert "Title of t-0" in responses["in_channel"]
    assert responses["ephemeral"].startswith("I did not understand that.")


def test_an_error_is_answered_with_its_cause(project, chat, monkeypatch):
    project.track(issue("a"))
    agent = project.agent()
    agent.warehouse.lock_timeout_seconds = 0.05
    chat.start(agent)
    assert "No source is on for this. List one under `sources:`" in chat.ask("stats 1")
    with file_lock(agent.warehouse.folder / "warehouse.lock", timeout_seconds=1):
        assert "Another metrics-agent has held" in chat.ask("metrics")
    with monkeypatch.context() as patch:
        patch.setattr(agent, "dataset", lambda **_: 1 / 0)
        assert "unexpected ZeroDivisionError" in chat.ask("health")
    assert "*Queue depth*\n1" in chat.ask("metrics")


def test_a_failed_source_is_named_beside_the_figures(project, chat, claude):
    claude(assistant("m1"))
    project.list_source("hermes_state", project.write("state.db", "not a database"))
    chat.start()
    answer = chat.ask("stats 1")
    assert "1 model call" in answer
    assert "*Hermes: failed.*" in answer


@pytest.mark.parametrize("listed", ["#Dev-Agents", "dev-agents", "C001"])
def test_it_answers_only_in_listed_channels(project, chat, slack, listed):
    places = [("C001", "dev-agents"), ("C002", "leads"), ("G9", "privategroup"), ("D9", "directmessage")]
    chat.start(channels=[listed])
    assert "`metrics`" in chat.ask("help")
    assert "I do not answer in this channel" in chat.ask("metrics", channel="C002")
    for channel, name in places:
        chat.send(chat.command("help", channel, name))
    chat.stop()
    assert ["I do not answer" in shown(response) for response in slack.responses] == [False, True, True, True]
    assert not project.agent().warehouse.path.exists()


def test_a_name_that_cannot_be_checked_is_refused_with_the_fix(chat, slack):
    slack.scopes.remove("channels:read")
    chat.start(channels=["#dev-agents"])
    assert "(missing_scope). Give the app channels:read" in chat.ask("metrics")


def test_a_full_queue_puts_requests_off(project, chat, slack, monkeypatch, caplog):
    monkeypatch.setattr(worker, "MOST_WAITING", 1)
    project.track(issue("a"))
    agent, collections, gate = held_agent(project)
    chat.start(agent)
    chat.send(chat.mention("health"))
    wait_for(lambda: collections)
    chat.send(chat.mention("health"))
    late = chat.mention("budget")
    put_off = chat.send(late, wait=False)
    assert "Ask again" in chat.acks[chat.send(chat.command("health"))]["text"]
    assert (put_off in chat.acks, caplog.text.count("put off")) == (False, 1)
    gate.set()
    wait_for(lambda: len(slack.messages) == 2)
    chat.send(late)
    chat.stop()
    assert len(slack.messages) == 3


def test_a_failed_reply_is_logged_and_the_next_is_sent(chat, slack, caplog):
    chat.start()
    slack.faults = ["drop", (404, "expired_url", {}), (500, "", {})]
    for envelope in (chat.command("help"), chat.command("help"), chat.mention("help")):
        chat.send(envelope)
    assert "`metrics`" in chat.ask("help")
    assert caplog.text.count("could not reply in C001") == 3


def test_the_cost_of_a_task(project, chat, claude):
    project.track(closed("shop-1.2"))
    claude(assistant("m1", tokens=(0, 100_000), cwd=str(project.root), gitBranch="shop-1.2"))
    chat.start()
    assert "$1.50" in chat.ask("cost of `SHOP-1.2`?")
    assert "Shipped | $1.50" in chat.ask("ledger 30")
    assert "There is no task or epic 'shop-9'" in chat.ask("cost shop-9")


def test_agents(project, chat):
    project.track(issue("a", "blocked", assignee="gastown/polecats/nux"))
    chat.start()
    assert "gastown/polecats/nux" in chat.ask("agents")
    assert "Title of a" in chat.ask("agents gastown/polecats/nux")
    assert "There is no agent" in chat.ask("agents gastown/polecats/nux --set alerts=off")
