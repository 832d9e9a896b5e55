"""Delivery through the real SDK, to a server that enforces Slack's limits."""

import json
import subprocess

import pytest

from tests.support.project import COMMAND, NOW, ago, closed, issue, many
from tests.support.slack_server import shown, texts, violation


@pytest.fixture(autouse=True)
def swarm(project):
    last_week = [closed(f"w{day}", 24 * day, created_at=ago(days=20)) for day in (4, 5, 6, 11, 12)]
    project.track(closed("done", 5), issue("key"), *many(6, blocked_by=["key"]), *last_week)


def test_a_bot_posts_a_short_digest_with_the_details_in_its_thread(project, slack_bot):
    assert project.cli("run", "daily").code == 0
    (digest,), (details,) = slack_bot.posts, slack_bot.replies
    assert digest["blocks"][0]["text"]["text"] == "BEADS Daily Metrics - 2026-01-07"
    for expected in (
        "6 blocked",
        "1 queued",
        "Shipped 1 task",
        "6 tasks are blocked",
        "Finish key first",
        "holds up 6",
    ):
        assert expected in shown(digest)
    assert len(digest["blocks"]) <= 8
    assert len(shown(digest)) < 700
    assert details["thread_ts"] == digest["ts"]
    assert "Title of t-0" in shown(details)


def test_a_webhook_names_the_command_or_the_link_for_the_rest(project, slack_webhook):
    project.cli("run", "daily")
    project.configure(public_url="https://metrics.example.com/")
    project.cli("run", "daily", "--resend")
    inline, linked = map(shown, slack_webhook.messages)
    assert ("Title of t-0" in inline, inline.endswith("`report --full`")) == (False, True)
    assert "Title of t-0" not in linked
    assert "<https://metrics.example.com/console/reports/daily/2026-01-07|Full report>" in linked


def test_the_weekly_message_goes_to_its_own_channel(project, slack_bot):
    project.write("schedules.yaml", 'jobs: {weekly: {channel: "#leads"}}')
    project.write(".beads/knowledge/facts.jsonl", '{"fact": "x", "createdAt": "2026-01-02"}')
    project.track(*(closed(f"w{day}", 24 * day, created_at=ago(days=day + 1)) for day in (4, 5, 6, 11, 12)))
    project.cli("run", "weekly")
    (message,) = slack_bot.posts
    assert message["channel"] == "C002"
    for expected in (
        "BEADS Weekly Metrics",
        "Tasks completed: 3, against 2",
        "Median cycle time: 24 h",
        "Facts captured: 1",
        "All systems healthy",
    ):
        assert expected in shown(message)


def test_a_slot_is_posted_once_unless_resent(project, slack_bot):
    project.cli("run", "daily")
    assert "already sent" in project.cli("run", "daily", now=ago(-5)).out
    assert len(slack_bot.messages) == 2
    project.cli("run", "daily", "--resend")
    project.cli("run", "daily", now=ago(-24))
    assert len(slack_bot.posts) == 3


def test_processes_that_run_together_post_once(project, slack_bot):
    command = [*COMMAND, "run", "daily", "--repo", project.root, "--now", NOW.isoformat()]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert ([process.wait(120) for process in processes], len(slack_bot.posts)) == ([0, 0, 0], 1)


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ((200, {"ok": False, "error": "not_in_channel"}, {}), "Invite the bot"),
        ((500, "<html>oops</html>", {}), "HTTP 500"),
        ((200, "", {}), "not Slack's"),
        ((429, {"ok": False, "error": "ratelimited"}, {"Retry-After": 3600}), "ratelimited"),
    ],
)
def test_a_failed_post_is_told_and_still_owed(project, slack_bot, fault, told):
    slack_bot.faults = [fault]
    result = project.cli("run", "daily")
    assert (result.code, slack_bot.messages, (project.history / "daily/2026-01-07.json").exists()) == (3, [], True)
    assert told in result.err
    assert (project.cli("run", "daily").code, len(slack_bot.posts)) == (0, 1)


def test_a_failed_reply_is_sent_later_without_repeating_the_digest(project, slack_bot):
    slack_bot.faults = [None, (503, "", {})]
    assert [project.cli("run", "daily").code for _ in range(2)] == [3, 0]
    assert (len(slack_bot.posts), len(slack_bot.replies)) == (1, 1)


@pytest.mark.parametrize("way", ["slack_bot", "slack_webhook"])
def test_a_short_rate_limit_is_waited_out(project, request, way):
    slack = request.getfixturevalue(way)
    slack.faults = [(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": 0})]
    assert (project.cli("run", "daily").code, len(slack.posts)) == (0, 1)


@pytest.mark.parametrize("way", ["slack_bot", "slack_webhook"])
def test_a_dropped_connection_is_not_resent_behind_our_back(project, request, way):
    slack = request.getfixturevalue(way)
    slack.faults = ["drop"]
    assert (project.cli("run", "daily").code, len(slack.posts)) == (3, 1)


@pytest.mark.parametrize("address", ["{url}-revoked", "hooks/dummy-webhook-secret", "{url} x"])
def test_a_bad_webhook_fails_without_showing_its_address(project, slack, monkeypatch, caplog, address):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", address.format(url=slack.webhook_url))
    result = project.cli("run", "daily")
    assert result.code == 3
    assert "dummy-webhook-secret" not in result.out + result.err + caplog.text + str(project.rows("FROM outbox"))


def test_outside_text_stays_text(project, slack_bot):
    project.track(
        issue("<!here>"),
        *many(6, blocked_by=["<!here>"], title="<!channel> & <https://x.example|y> *b* `c` _d_ e_f", assignee="<@U1>"),
    )
    project.cli("run", "daily")
    assert "&lt;!channel&gt; &amp; &lt;https://x.example|y&gt; ∗b∗ ˋcˋ ˍd_ e_f" in shown(slack_bot.replies[0])
    assert "<" not in json.dumps(slack_bot.messages)
    assert all(
        text["verbatim"] for message in slack_bot.messages for text in texts(message) if text["type"] == "mrkdwn"
    )


@pytest.mark.parametrize("way", ["slack_bot", "slack_webhook"])
def test_the_worst_report_stays_inside_slacks_limits(project, request, way):
    slack = request.getfixturevalue(way)
    noisy = {"title": "&" * 500, "created_at": ago(days=30), "priority": 0, "labels": ["human", "security"]}
    wide = "<" * 900
    project.track(
        *many(60, wide, **noisy),
        *many(60, "b" + wide, blocked_by=[f"{wide}-0"], **noisy),
        *(closed(f"c{number}", 96 + number / 10, assignee=f"{number}{wide}", **noisy) for number in range(80)),
    )
    assert [project.cli("run", period).code for period in ("daily", "weekly")] == [0, 0]
    assert len(slack.posts) == 2


def test_the_stand_in_refuses_what_slack_would():
    section = {"type": "section", "text": {"type": "mrkdwn", "text": "x" * 3000}}
    too_long = {"type": "section", "text": {"type": "mrkdwn", "text": "x" * 3001}}
    attempts = ([section], [too_long], [section] * 5, [{"type": "divider"}] * 51)
    assert [violation({"text": "t", "blocks": blocks}) for blocks in attempts] == [
        None,
        "invalid_blocks",
        "msg_blocks_too_long",
        "invalid_blocks",
    ]


def test_a_webhook_answer_that_is_not_slacks_is_a_failure(project, slack_webhook):
    slack_webhook.faults = [(200, "<html>Sign in</html>", {})]
    assert [project.cli("run", "daily").code for _ in range(2)] == [3, 0]


def test_no_section_is_folded_behind_see_more(project, slack_bot):
    project.track(issue("key"), *many(6, blocked_by=["key"]))
    project.cli("run", "daily")
    blocks = [block for message in slack_bot.messages for block in message["blocks"]]
    assert {block.get("expand") for block in blocks if block["type"] == "section" and "text" in block} == {True}


@pytest.mark.parametrize(
    ("way", "code", "fix"),
    [
        ("slack_bot", "restricted_action", "Ask a Slack admin"),
        ("slack_bot", "restricted_action_read_only_channel", "Ask a Slack admin"),
        ("slack_bot", "msg_blocks_too_long", "Shorten your Slack templates"),
        ("slack_bot", "channel_not_found", "invite the bot"),
        ("slack_webhook", "channel_not_found", "Create a new webhook"),
        ("slack_webhook", "posting_to_general_channel_denied", "Create a new webhook"),
    ],
)
def test_a_lasting_refusal_names_its_fix(project, request, way, code, fix):
    slack = request.getfixturevalue(way)
    slack.outage = (200, {"ok": False, "error": code}) if way == "slack_bot" else (404, code)
    result = project.cli("run", "daily")
    assert (result.code, fix in result.err, "tries again" in result.err) == (3, True, False)
