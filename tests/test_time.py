"""Trends, past state, stale data and slots."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metrics_agent.slots import Slots
from tests.support.project import NOW, ago, closed, issue, many

BERLIN = ZoneInfo("Europe/Berlin")


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def test_the_first_run_has_trends_but_no_past_state(project):
    old = [closed(f"old-{number}", 24 * 8 + number, created_at=ago(days=10)) for number in range(4)]
    trends = project.report(*old, *many(6, status="closed"), period="weekly").trends
    assert (trends.tasks_completed_change, trends.completed_history[-3:]) == (50, [0, 4, 6])
    assert (trends.blocker_trend, trends.throughput_change) == (None, None)


def test_change_from_a_base_of_zero_is_null(project):
    assert project.report(closed("a"), period="weekly").trends.tasks_completed_change is None


@pytest.mark.parametrize(("blocked", "trend"), [(6, "stable"), (7, "increasing")])
def test_blockers_increase_above_one_and_a_half_times(project, blocked, trend):
    project.collect(*many(4, status="blocked"))
    project.advance(days=7, hours=1)
    assert project.report(*many(blocked, status="blocked", updated_at=ago(days=-6))).trends.blocker_trend == trend


def test_past_state_is_what_had_been_collected_by_then(project):
    project.collect(*many(2))
    project.collect(*many(5), hours_later=2)
    assert project.report(now=NOW + timedelta(hours=1)).swarm.pending_tasks == 2


def test_a_later_collection_stands_for_the_past_only_if_nothing_changed_since(project):
    project.track(issue("a", updated_at=ago(5)), closed("b", 20))
    assert project.report(now=ago(4)).swarm.pending_tasks == 1
    unknown = project.report(now=ago(6))
    assert (unknown.swarm.pending_tasks, unknown.status, unknown.throughput.tasks_completed) == (None, "unknown", 1)


def test_a_later_collection_that_proves_the_earlier_one_outdated_wins(project):
    project.collect(issue("a"))
    project.collect(issue("a"), issue("b", created_at=ago(-5)), hours_later=24)
    assert project.report(now=ago(-23)).swarm.pending_tasks == 2


def test_a_stale_file_keeps_its_state_and_earlier_windows(project):
    project.track(closed("a", 24 * 20, created_at=ago(days=21)), issue("b", created_at=ago(days=21)))
    result = project.cli("report", "weekly", "--json")
    report = result.json
    assert (result.code, report["status"], report["sources"][0]["state"]) == (0, "unknown", "stale")
    assert (report["throughput"]["tasksCompleted"], report["swarm"]["pendingTasks"]) == (None, 1)
    text = project.cli("report", "weekly").out
    assert "bd export -o" in text
    assert "--week 2025-W51" in text
    assert "All systems healthy" not in text
    assert project.cli("report", "weekly", "--week", "2025-W51", "--json").json["throughput"]["tasksCompleted"] == 1


def test_a_failed_source_keeps_its_alerts_and_gives_null_for_later_windows(project):
    project.collect(*many(6, status="blocked"))
    project.advance(days=2)
    report = project.report("garbage")
    assert (report.status, report.swarm.blocked_tasks, report.swarm.tasks_completed_last_24h) == ("warning", 6, None)


def test_stored_data_that_nobody_has_refreshed_is_no_quiet_day(project):
    project.collect(issue("a"))
    project.advance(days=3)
    report = project.report(collect=False)
    assert (report.source("beads").state, report.throughput.tasks_completed) == ("stale", None)


def test_weeks_are_cut_in_the_configured_zone(project):
    project.configure(timezone="Asia/Tokyo")
    report = project.report(
        closed("a", closed_at="2026-01-04T16:00:00Z", created_at=ago(days=9)), period="weekly", week="2026-W01"
    )
    assert (report.window.start, report.window.end) == (utc("2025-12-28T15:00"), utc("2026-01-04T15:00"))
    assert (report.throughput.tasks_completed, str(report.date)) == (0, "2025-12-29")


@pytest.mark.parametrize(
    ("cron", "kind", "now", "key", "start", "end"),
    [
        ("0 9 * * *", "daily", "2026-01-07T08:00", "2026-01-07", "2026-01-06T08:00", "2026-01-07T08:00"),
        ("0 9 * * *", "daily", "2026-01-07T07:59:59", "2026-01-06", "2026-01-05T08:00", "2026-01-06T08:00"),
        ("0 9 * * *", "daily", "2026-03-29T12:00", "2026-03-29", "2026-03-28T08:00", "2026-03-29T07:00"),
        ("0 9 * * *", "daily", "2026-10-25T12:00", "2026-10-25", "2026-10-24T07:00", "2026-10-25T08:00"),
        ("0 9 * * 1-5", "daily", "2026-01-05T12:00", "2026-01-05", "2026-01-02T08:00", "2026-01-05T08:00"),
        ("0 9 * * 1", "weekly", "2026-01-12T08:00", "2026-W02", "2026-01-04T23:00", "2026-01-11T23:00"),
        ("0 9 * * mon", "weekly", "2026-01-12T07:00", "2026-W01", "2025-12-28T23:00", "2026-01-04T23:00"),
        ("0 9 * * mon", "weekly", "2027-01-04T12:00", "2026-W53", "2026-12-27T23:00", "2027-01-03T23:00"),
    ],
)
def test_the_period_of_the_latest_slot(cron, kind, now, key, start, end):
    slots = Slots(cron, BERLIN)
    period = slots.period(kind, slots.at_or_before(utc(now)))
    assert (period.key, period.window.start, period.window.end) == (key, utc(start), utc(end))


@given(
    st.sampled_from(["0 9 * * *", "30 2 * * *", "0 0 * * *", "0 9 * * mon-fri"]),
    st.sampled_from(["2026-03-26", "2026-10-22"]),
    st.integers(0, 2000),
)
def test_daily_windows_tile_across_clock_changes(cron, day, minutes):
    slots, since = Slots(cron, BERLIN), utc(day) + timedelta(minutes=minutes)
    periods = list(slots.periods("daily", since, since + timedelta(days=8)))
    assert [period.window.start for period in periods[1:]] == [period.window.end for period in periods[:-1]]
    assert all(
        slots.at_or_before(period.instant + timedelta(minutes=minutes % 600)) == period.instant for period in periods
    )


def test_a_week_in_which_the_file_ends_is_not_called_a_collapse(project):
    project.track(*(closed(f"t{day}", 24 * day, created_at=ago(days=40)) for day in (22, 25, 26, 27)))
    report = project.report(period="weekly", week="2025-W51")
    assert report.summary.startswith("The swarm completed 1 task before its data ends on 2025-12-16.")
