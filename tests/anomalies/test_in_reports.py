"""From the sources to the report. The day under test ends at noon on Wednesday 7 January."""

from dataclasses import replace
from datetime import timedelta

import pytest

from metrics_agent.digest.builder import build_report
from metrics_agent.periods import DAY, HOUR, Period, Window
from metrics_agent.rendering import new_renderer
from reports.model.report import Report
from tests.services.stripe_helpers import cancelled
from tests.support.github_server import GitHubServer, pull
from tests.support.project import NOW, ago, closed, issue
from tests.support.stripe_server import StripeServer
from tests.support.telemetry import assistant

OPUS = "claude-opus-4-6"  # $25 for a million tokens out, where Sonnet takes $15


def done(count, days_ago, prefix="t", **fields):
    """Five minutes apart, back from 11:00."""
    fields = {"created_at": ago(days=70), "assignee": "coder"} | fields
    return [closed(f"{prefix}-{days_ago}-{n}", 24 * days_ago + 1 + n / 12, **fields) for n in range(count)]


def steady(count, days=range(1, 29)):
    return [task for day in days for task in done(count, day)]


def messages(report):
    return [anomaly.message for anomaly in report.trends.anomalies]


def drivers(anomaly):
    return [(driver.kind, driver.name, driver.value, driver.expected) for driver in anomaly.drivers]


def build(project, period):
    with project.agent().dataset() as data:
        return build_report(data, period)


def insert(project, table, rows):
    with project.agent().warehouse.write() as db:
        for row in rows:
            row = {"repo": project.agent().config.repo.key} | row
            db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join(f'${k}' for k in row)})", **row)


def test_a_normal_day_shows_nothing(project):
    report = project.report(*steady(3, range(29)))
    assert report.trends.anomalies == []
    assert "nomal" not in new_renderer(project.agent().config.zone).markdown(report)


def test_a_collapse_names_who_stopped_and_leaves_the_status(project):
    report = project.report(*steady(20), *(task for day in range(29) for task in done(1, day, "r", assignee="tester")))
    (anomaly,) = report.trends.anomalies
    assert (anomaly.metric, anomaly.direction, anomaly.value) == ("tasks_completed", "down", 1)
    assert (anomaly.window.start, anomaly.window.end) == (report.window.start, report.window.end)
    assert drivers(anomaly) == [("agent", "coder", 0, pytest.approx(20, abs=0.1))]
    assert report.status == "ok"
    renderer, line = new_renderer(project.agent().config.zone), "📉 Tasks completed fell to 1; usually about 21 a day"
    assert line in renderer.slack_digest(report)
    assert "usually 20" not in renderer.slack_digest(report)
    assert "- Agent `coder`: 0 (usually 20)" in renderer.slack_details(report)
    assert renderer.markdown(report).count(line) == 1
    assert Report.from_json(report.to_json()) == report
    assert messages(build(project, Period("milestone", "m", Window.before(NOW, DAY), NOW))) == []


def test_a_bulk_close_is_neither_spike_nor_drop(project):
    assert messages(project.report(*steady(20), *(closed(f"b-{n}") for n in range(200)))) == []


def test_days_that_were_not_collected_are_no_drop(project):
    project.time = NOW - 20 * HOUR
    project.collect(*steady(20))
    project.time = NOW
    assert messages(build(project, Period("daily", "d", Window.before(NOW, DAY), NOW))) == []
    assert messages(project.report()) == ["Tasks completed fell to 0; usually about 20 a day"]


def test_time_before_the_first_close_is_not_history(project):
    old = issue("old", created_at=ago(days=300))
    assert messages(project.report(old, *steady(2, range(1, 10)), *done(40, 0))) == []


def test_failures_name_their_agent_and_tasks(project):
    failed = done(6, 0, "f", assignee="tester", close_reason="failed: timeout")
    (anomaly,) = project.report(*steady(2, range(29)), *failed).trends.anomalies
    assert anomaly.message == "Task failures rose to 6; usually under 1 a day"
    assert [driver.name for driver in anomaly.drivers] == ["tester", "f-0-0", "f-0-1", "f-0-2"]


def test_old_failure_labels_that_the_first_collection_finds_are_no_spike(project):
    project.time = NOW - HOUR
    project.collect(*steady(2, range(29)), *(issue(f"f-{n}", labels=["agent:failed"]) for n in range(9)))
    project.time = NOW
    report = project.report()
    assert (report.throughput.tasks_failed, messages(report)) == (9, [])


def test_newly_blocked_tasks_name_their_blocker(project):
    waiting = [issue(f"w-{n}", blocked_by=["old"], created_at=ago(days=30)) for n in range(9)]
    common = [issue("old", created_at=ago(days=30)), issue("db", created_at=ago(days=30))]
    project.time = NOW - 19 * DAY - HOUR
    for _ in range(7):
        project.collect(*common, *waiting)
        project.advance(days=3)
    project.time = NOW - HOUR
    touched = [task | {"updated_at": ago(3), "priority": 1} for task in waiting]
    stuck = [issue(f"s-{n}", blocked_by=["db"], created_at=ago(3)) for n in range(6)]
    project.collect(*common, *touched, *stuck, issue("m", "blocked", created_at=ago(3)))
    project.time = NOW
    report = project.report()
    assert messages(report) == ["Newly blocked tasks rose to 7; usually under 1 a day"]
    assert drivers(report.trends.anomalies[0])[0] == ("blocker", "db", 6, None)
    assert "6 behind `db` Title of db" in new_renderer(project.agent().config.zone).markdown(report)


def test_a_monday_digest_covers_three_days(project):
    project.collect(*steady(10, range(40)))
    monday = Period("daily", "d", Window.before(NOW - 2 * DAY, 3 * DAY), NOW - 2 * DAY, is_slot=True)
    assert messages(build(project, monday)) == []
    project.collect(*steady(10, range(40)), *done(40, 4, "x"))
    assert messages(build(project, monday)) == [
        "Tasks completed rose to 50 from Fri 2 Jan 12:00 to Sat 12:00; usually about 10 a day"
    ]
    project.collect(*steady(10, range(40)), *(task for day in (2, 3, 4) for task in done(40, day, "x")))
    assert messages(build(project, monday)) == ["Tasks completed rose to 150; usually about 30 in 3 such days"]


def test_the_weekly_report_lists_its_days_and_labels_its_trends(project):
    failed = done(8, 6, "f", close_reason="failed")
    report = project.report(*steady(2, range(40)), *done(30, 8, "x"), *failed, period="weekly", week="2026-W01")
    assert messages(report) == [
        "Task failures rose to 8 on Thu 1 Jan; usually under 1 a day",
        "Tasks completed rose to 32 on Tue 30 Dec; usually about 2 a day",
    ]
    text = new_renderer(project.agent().config.zone).markdown(report)
    assert "- Task failures: rising (8, against 0 the week before)" in text


def spend(claude, days=range(29)):
    claude(*(assistant(f"m{day}", 24 * day + 5, tokens=(0, 1_000_000)) for day in days))


def test_spend_names_its_model_and_session_and_is_private(project, claude):
    spend(claude)
    claude(assistant("big", 3, session="s2", tokens=(0, 4_000_000), model=OPUS), name="s2")
    report = project.report()
    assert messages(report) == ["Agent spend rose to $115; usually about $15 a day"]
    assert drivers(report.trends.anomalies[0]) == [
        ("model", OPUS, 100, 0),
        ("agent", "claude_code", 115, 15.02),
        ("session", "s2", 100, None),
        ("session", "s1", 15, None),
    ]
    assert "Session s2 Claude Code · 2026-01-07 09:00: $100" in project.cli("report", "--full", "--no-collect").out
    weekly = project.report(period="weekly")
    assert [(trend.label, trend.value, trend.before) for trend in weekly.trends.week_on_week] == [("rising", 205, 105)]
    for each in (report.without_money(), weekly.without_money()):
        assert (each.trends.anomalies, each.trends.week_on_week) == ([], [])


def test_a_runtime_without_history_is_no_rise_in_spend(project, claude):
    spend(claude)
    project.list_source("codex", "codex")
    project.write("codex/sessions/none.jsonl", "")
    project.collect()
    with project.agent().warehouse.write() as db:
        db.execute(
            """INSERT INTO model_calls SELECT * REPLACE ('codex' AS runtime, 'codex' AS source, 500 AS cost_usd)
               FROM model_calls ORDER BY called_at DESC LIMIT 1"""
        )
    period = Period("daily", "d", Window.before(NOW, DAY), NOW)
    report = build(project, period)
    assert (report.telemetry.spend_all.cost_usd, messages(report)) == (515, [])


def test_merges_are_known_only_as_far_back_as_github_was_read(project, monkeypatch):
    with GitHubServer() as server:
        monkeypatch.setenv("GITHUB_TOKEN", server.token)
        server.pulls = [pull(day, 24 * day + 9, merged=24 * day + 5) for day in range(1, 29)]
        server.pulls += [pull(100 + n, 9, merged=5) for n in range(12)]
        for days, expected in ((8, []), (30, ["PRs merged rose to 12; usually about 1 a day"])):
            github = {"base_url": server.url, "history_days": days}
            project.configure(repos=[{"path": ".", "github": "acme/shop"}], sources={"github": github})
            assert messages(project.report()) == expected


def test_cancellations_name_their_reason_and_are_private(project, monkeypatch):
    with StripeServer() as server:
        monkeypatch.setenv("STRIPE_API_KEY", server.key)
        server.subscriptions = [cancelled(day + 0.5) for day in range(29)]
        server.subscriptions += [cancelled(0.2, "payment_failed") for _ in range(9)]
        project.configure(sources={"stripe": {"base_url": server.url}})
        report = project.report()
    assert messages(report) == ["Cancellations rose to 10; usually about 1 a day"]
    assert drivers(report.trends.anomalies[0]) == [("reason", "payment failed", 9, 0)]
    assert messages(report.without_money()) == []


def stored(days_ago, length=DAY):
    end = NOW - timedelta(days=days_ago)
    return {"collected_at": end, "window_start": end - length, "window_end": end}


def test_api_errors_are_judged_as_a_rate(project):
    project.configure(sources={"aws": {"apis": [{"name": "shop"}, {"name": "pay"}]}})
    apis = {api.name: api._asdict() for api in project.agent().config.settings.sources.aws.api_resources()}
    # Yesterday had ten times the traffic, and so ten times the errors.
    counts = {(1, "shop"): (100_000, 1000), (0, "pay"): (10_000, 900)}
    rows = [
        stored(day) | api | dict(zip(("requests", "errors"), counts.get((day, name), (10_000, 100)), strict=True))
        for day in range(17)
        for name, api in apis.items()
    ]
    insert(project, "aws_windows", rows)
    today = Period("daily", "d", Window.before(NOW, DAY), NOW)
    (anomaly,) = build(project, today).trends.anomalies
    assert anomaly.message == "API error rate rose to 5% (1,000 of 20k); usually about 1% on any day"
    assert drivers(anomaly) == [("api", "pay", 900, 100)]
    assert messages(build(project, replace(today, window=Window.before(NOW - DAY, DAY)))) == []
    week = build(project, Period("weekly", "w", Window.before(NOW, 7 * DAY), NOW))
    assert [each.window for each in week.trends.anomalies] == [anomaly.window]


@pytest.mark.parametrize(
    ("days_ago", "definition", "expected"),
    [
        (range(1, 17), "a", ["Product error rate rose to 0.09% (90 of 100k); usually about 0.01% on any day"]),
        (range(1, 17), "another project", []),
        ([1 + hour / 24 for hour in range(30)], "a", []),
    ],
)
def test_product_errors_need_days_of_like_history(project, days_ago, definition, expected):
    project.configure(sources={"posthog": {"host": "http://127.0.0.1:1", "project_id": 1}})
    row = dict.fromkeys(("active_users", "events", "errors", "agent_sessions_started", "agent_tasks_completed"), 1)
    row |= {"error_denominator": "events", "error_base": 100_000, "flags": [], "flags_partial": False}
    past = [row | stored(day) | {"active_definition": definition, "error_count": 10} for day in days_ago]
    insert(project, "posthog_windows", [*past, row | stored(0) | {"active_definition": "a", "error_count": 90}])
    assert messages(build(project, Period("daily", "d", Window.before(NOW, DAY), NOW))) == expected


def test_a_weekend_is_compared_with_weekends(project):
    days = [number for number in range(5, 45) if (NOW - number * DAY).weekday() < 5]
    report = project.report(*steady(20, days), *done(60, 3.1, "x"), period="weekly")
    (rise,) = (anomaly.message for anomaly in report.trends.anomalies if anomaly.direction == "up")
    assert rise.startswith("Tasks completed rose to 60 from Sat 3 Jan 12:00 to Sun 12:00; usually ")
    assert rise.endswith(" on a weekend day")
