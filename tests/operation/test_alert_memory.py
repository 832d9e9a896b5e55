"""Alerts are new once, do not flap, and are never resolved by a source that cannot be read."""

from datetime import timedelta

import pytest

from metrics_agent.alerts.silences import parse_duration
from metrics_agent.errors import ConfigError
from tests.support.project import NOW, ago, closed, issue, many
from tests.support.slack_server import shown
from tests.support.telemetry import assistant


@pytest.fixture(autouse=True)
def at_the_slot(project):
    project.time = NOW.replace(hour=9)
    project.configure(beads={"stale_after_days": 999})


def blocked(count):
    return [issue("other"), *many(count, status="blocked")]


def states(project, *counts, hours=1):
    found = []
    for count in counts:
        project.advance(hours=hours)
        project.track(*blocked(count))
        found.append(" ".join(f"{alert.state} {alert.severity}" for alert in project.agent().alerts().alerts))
    return found


def test_digests_detail_an_alert_once_then_give_its_age_then_its_end(project, slack_bot):
    reports = [project.run("daily", *blocked(count), hours_later=24).report for count in (6, 7, 11, 11, 0, 0)]
    assert [[alert.state for alert in report.alerts] for report in reports] == [
        ["new"], ["ongoing"], ["escalated"], ["ongoing"], ["resolved"], [],
    ]  # fmt: skip
    assert [report.status for report in reports] == ["warning", "warning", "critical", "critical", "ok", "ok"]
    threads = [
        shown(post) + "".join(shown(reply) for reply in slack_bot.replies if reply["thread_ts"] == post["ts"])
        for post in slack_bot.posts
    ]
    assert ["Title of t-0" in thread for thread in threads] == [True, False, True, False, False, False]
    assert "11 tasks are blocked (critical above 10) · ongoing for 3 d" in threads[3]
    assert threads[3].count("tasks are blocked (") == 1
    assert "✅ Resolved: blocked tasks · after 4 d" in threads[4]


def test_a_figure_that_hovers_at_its_threshold_is_one_alert(project):
    assert states(project, 5, 6, 5, 6, 5, 4) == ["", *["new warning"] * 4, "resolved warning"]
    assert project.rows("SELECT count(DISTINCT since) FROM alert_states") == [(1,)]


def test_a_day_just_under_the_threshold_ends_it(project):
    assert states(project, 6, 5, 5, 5, hours=12)[1:] == ["new warning", "ongoing warning", "resolved warning"]


def test_a_critical_alert_is_posted_by_the_collection_that_finds_it_and_once(project, slack_bot):
    posted = []
    for count in (6, 11, 12, 10, 11, 7, 11, 0, 11):
        project.run("collect", *blocked(count), hours_later=1)
        posted.append(len(slack_bot.messages))
    assert posted == [0, 1, 1, 1, 1, 1, 1, 1, 2]
    for expected in ("11 tasks are blocked", "escalated", "Title of t-0", "alerts silence blocked_tasks"):
        assert expected in shown(slack_bot.posts[0])


def test_a_digest_that_holds_the_alert_is_its_only_message(project, slack_bot):
    project.run("daily", *blocked(11))
    project.run("collect", hours_later=1)
    assert len(slack_bot.posts) == 1


def test_plain_collect_and_health_remember_and_never_post(project, slack_bot):
    project.track(*blocked(11))
    assert [project.cli(command, now=None).code for command in ("collect", "health")] == [0, 2]
    assert (slack_bot.messages, project.rows("SELECT id FROM alert_states")) == ([], [("blocked_tasks",)])


def test_a_notice_that_an_outage_has_outdated_is_not_sent(project, slack_bot):
    slack_bot.outage = (503, "", {})
    project.run("collect", *blocked(11))
    slack_bot.outage = None
    (delivery,) = project.run("collect", *blocked(0), hours_later=1).deliveries
    assert (delivery.state, slack_bot.messages) == ("skipped", [])


def test_a_silence_holds_until_it_expires(project, slack_bot):
    project.track(*blocked(11))
    made = project.cli("alerts", "silence", "blocked_tasks", "--for", "2d", "--reason", "release", now=ago(3))
    assert made.out == "blocked_tasks is silenced until 2026-01-09 09:00 UTC.\n"
    project.run("collect", hours_later=1)
    digest = project.run("daily", hours_later=23).report
    assert (digest.status, digest.alerts[0].silenced_until) == ("critical", NOW + timedelta(hours=45))
    assert "1 alert is silenced" in shown(slack_bot.posts[0])
    assert "🔕 1 alert is silenced until 2026-01-09 09:00" in shown(slack_bot.replies[0])
    assert all("(critical above" not in shown(message) for message in slack_bot.messages)
    project.run("collect", hours_later=25)
    assert "BEADS Alert" in str(slack_bot.posts[1])


def test_the_alerts_command(project):
    project.track(*blocked(6))
    project.cli("alerts", "silence", "blocked_tasks", "--for", "1h", "--reason", "<b>soon</b>")
    listed = project.cli("alerts", "--json").json
    (alert,) = listed["alerts"]
    assert (alert["id"], alert["state"], alert["silenced_until"]) == ("blocked_tasks", "new", "2026-01-07T13:00:00Z")
    assert "<b>soon</b>" in project.cli("alerts").out
    assert project.cli("alerts", "unsilence", "blocked_tasks").code == 0
    assert project.cli("alerts", "--json").json["silences"] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("silence blocked --for 2d", "Choose from: blocked_tasks"),
        ("silence blocked_tasks", "needs an end"),
        ("silence --for 2d", "Say which alert"),
        ("unsilence queue_depth", "has no silence"),
    ],
)
def test_mistakes_in_a_silence(project, arguments, message):
    project.track(issue("a"))
    result = project.cli("alerts", *arguments.split())
    assert (result.code, message in result.err) == (2, True)


def test_lengths_of_time():
    assert [parse_duration(text) / timedelta(hours=1) for text in ("30m", "1.5H", "2 days", "1w", "1d 12h")] == [
        0.5,
        1.5,
        48,
        168,
        36,
    ]
    for text in ("2", "0d", "-1d", "2 months", "9999999w", ""):
        with pytest.raises(ConfigError, match="--for"):
            parse_duration(text)


def test_a_failing_source_resolves_nothing_and_becomes_an_alert(project, slack_bot):
    project.run("collect", *(closed(f"f{n}", 4 + n, close_reason="Failed") for n in range(5)))
    seen = []
    for hours in (1, 1, 1, 30):
        project.run("collect", "garbage", hours_later=hours)
        seen.append({alert.id: alert.severity for alert in project.report(collect=False).firing})
    held = {"task_failure_rate": "critical"}
    assert seen == [held, held, held | {"source_failing:beads": "warning"}, held | {"source_failing:beads": "critical"}]
    assert "The source beads has failed 4 times in a row" in shown(slack_bot.posts[1])
    project.run("collect", issue("a"), hours_later=1)
    assert {alert.state for alert in project.report(collect=False).alerts} == {"resolved"}


def test_a_failing_source_leaves_health_unknown(project):
    project.collect(issue("a"))
    project.track("garbage")
    assert [project.agent().health().status for _ in range(4)] == ["unknown"] * 4


def test_a_rule_that_is_turned_off_resolves(project):
    states(project, 11)
    project.configure(alerts={"blocked_tasks": {"enabled": False}})
    assert states(project, 11) == ["resolved critical"]


def test_a_daily_budget_is_posted_when_it_breaks_and_ends_with_the_day(project, claude, slack_bot):
    project.configure(budgets={"global": {"daily_usd": 1}})
    claude(assistant("m1", 5, tokens=(0, 100_000)))
    project.run("collect", issue("a"))
    project.run("collect", hours_later=16)
    assert "The daily budget has $1.50 of $1 spent" in shown(slack_bot.posts[0])
    assert [(alert.id, alert.state) for alert in project.report().alerts] == [("budget:global:daily", "resolved")]


def test_asking_about_the_past_changes_no_alert_state(project):
    states(project, 0, 6, 7)
    before = project.rows("FROM alert_states")
    assert project.agent(ago(1.5)).alerts(collect=False).alerts == []
    assert project.agent(ago(0.5)).alerts(collect=False).alerts[0].value == 6
    assert project.rows("FROM alert_states") == before


def test_doctor_suggests_thresholds_where_a_default_always_fires(project):
    for count in (30, 31, 33, 28, 3, 32, 34):
        project.run("daily", *many(count), hours_later=24)
    checks = project.cli("doctor", "--json", "--no-collect", now=project.time).json["checks"]
    (advice,) = [check["detail"] for check in checks if check["name"] == "thresholds"]
    assert "queue_depth fired on 6 of the last 7 days" in advice
    assert "{queue_depth: {warning: 35, critical: 70}}" in advice


def test_a_report_in_another_channel_does_not_replace_the_alert(project, slack_bot):
    project.write("schedules.yaml", "jobs: {weekly: {channel: '#typo'}}")
    project.run("weekly", *blocked(11))
    assert ["BEADS Alert" in str(post) for post in slack_bot.posts].count(True) == 1


def test_an_alert_that_keeps_returning_is_posted_twice_a_day_at_most(project, slack_bot):
    for count in (11, 0, 11, 0, 11):
        project.run("collect", *blocked(count), hours_later=1)
    assert len(slack_bot.posts) == 2


def test_a_delayed_notice_leaves_out_an_alert_that_has_ended(project, slack_bot):
    slack_bot.outage = (503, "", {})
    project.run("collect", *blocked(11), *many(51, "ready"))
    slack_bot.outage = None
    project.run("collect", *many(51, "ready"), hours_later=1)
    (post,) = slack_bot.posts
    assert ("are blocked" in shown(post), "51 tasks" in shown(post)) == (False, True)


def test_a_rate_over_a_weekend_is_resolved_by_the_next_digest(project):
    project.write("schedules.yaml", "jobs: {daily: {cron: 0 9 * * 1-5}}")
    project.track(*(closed(f"f{n}", -48 - n, close_reason="Failed") for n in range(5)))
    reports = [project.run(hours_later=hours).report for hours in (5 * 24, 24, 24)]
    assert [[alert.state for alert in report.alerts] for report in reports] == [["new"], ["resolved"], []]


def test_a_source_that_failed_since_the_last_slot_gives_no_zeros(project):
    project.run("daily", issue("a"))
    assert project.run("daily", "garbage", hours_later=24).report.throughput.tasks_completed is None


def test_one_source_can_be_silenced_before_its_outage(project):
    project.track(issue("a"))
    assert project.cli("alerts", "silence", "source_failing:beads", "--for", "1d").code == 0
