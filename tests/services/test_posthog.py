"""PostHog, over HTTP against a stand-in that runs the SQL."""

from datetime import UTC, datetime, timedelta

import httpx
import pytest

from collectors import remote
from collectors.base import SourceError
from collectors.posthog import collector
from collectors.posthog.settings import PostHogSettings
from collectors.remote import Request
from metrics_agent.collection.plan import Need
from metrics_agent.config.loading import load_config
from metrics_agent.demo import posthog as demo
from metrics_agent.errors import ConfigError
from metrics_agent.periods import DAY, WEEK, Window
from reports.rendering import Renderer
from tests.support.posthog_server import PostHogServer, refusal
from tests.support.project import NOW, ago, issue

KEY = PostHogServer.key
TODAY, A_WEEK_AGO = (NOW - DAY, NOW), (NOW - DAY - WEEK, NOW - WEEK)
TOTALS = ["users", "events", "errors", "agent_sessions", "agent_tasks"]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("POSTHOG_PERSONAL_API_KEY", KEY)
    with PostHogServer() as server:
        yield server


@pytest.fixture
def shop(server):
    """Today 4 people send 10 events, 3 of them errors that 2 people met. The same day a week ago had 5 people."""
    for event, people in {
        "$pageview": ["ann", "ann", "bob"],
        "$exception": ["ann", "ann", "cy"],
        "agent_session_started": ["bot", "bot"],
        "agent_task_completed": ["bot"],
    }.items():
        for person in people:
            server.capture(event, person, ago(2))
    use_flag(server, "new-cart", "bob")
    for person in "abcde":
        server.capture("$pageview", person, ago(2, days=7))
    return server


@pytest.fixture
def listed(project, server):
    def configure(**settings):
        project.configure(sources={"posthog": {"host": server.url, "project_id": server.project_id} | settings})

    project.track(issue("t-1", updated_at=ago(1)))
    configure()
    return configure


def use_flag(server, flag, *people):
    for person in people:
        server.capture("$feature_flag_called", person, ago(2), {"$feature_flag": flag})


def read(server, *windows, **settings):
    settings = PostHogSettings(**{"host": server.url, "project_id": server.project_id} | settings)
    return collector.read(settings, Request({}, NOW, windows or (TODAY,)))


def row(server, *windows, **settings):
    (only,) = read(server, *windows, **settings).batches[0].rows
    return only


def failure(server, **settings):
    with pytest.raises(SourceError) as caught:
        read(server, **settings)
    return str(caught.value)


def shown(report):
    return Renderer(UTC).markdown(report)


def test_the_daily_report(project, shop, listed):
    result = project.cli("report", "daily", "--format", "json")
    business = result.json["business"]
    assert (result.code, business["activeUsers"], business["errorRate"]) == (0, 4, 30)
    assert business["product"] == {
        "activeUsers": 4,
        "activeUsersBefore": 5,
        "activeUsersChange": -20,
        "comparedWith": "week",
        "events": 10,
        "errors": 3,
        "errorRate": 30,
        "errorCount": 3,
        "errorBase": 10,
        "errorDenominator": "events",
        "agentSessionsStarted": 2,
        "agentTasksCompleted": 1,
        "featureFlags": [{"flag": "new-cart", "users": 1}],
        "featureFlagsPartial": False,
    }
    line = "\n- 4 active users (−20% on 5 the week before); error rate 30% (3 of 10 events)\n"
    assert line in shown(project.report(collect=False))


def test_the_weekly_report(project, shop, listed):
    listed(error_denominator="users", max_flags=6)
    for flag in ("a", "b", "c", "d", "e|<b>", "f"):
        use_flag(shop, flag, "ann", "bob")
    assert (
        "\n- 4 active users (−20% on 5 the week before)\n"
        "- Error rate: 50% (2 of 4 users)\n"
        "- Agent events: 2 sessions started, 1 task completed\n"
        "- Feature flags, by users: `a` 2, `b` 2, `c` 2, `d` 2, e\\|&lt;b&gt; 2 and 1 more (a partial list)\n"
    ) in shown(project.report(period="weekly"))


def test_a_long_window_is_compared_with_the_period_before(project, shop, listed):
    shop.capture("$pageview", "old", ago(days=50))
    assert "9 active users (+800% on 1 the period before)" in shown(project.report(days=30))


def test_events_sent_by_the_posthog_package(server):
    from posthog import Posthog

    server.flags = {"new-cart": True}
    start = datetime.now(UTC) - timedelta(minutes=1)
    client = Posthog(server.project_key, host=server.url, sync_mode=True)
    client.capture("$pageview", distinct_id="ann")
    client.capture("$pageview", distinct_id="ann-phone")
    client.alias("ann", "ann-phone")
    client.capture_exception(ValueError("no stock"), distinct_id="bob")
    client.capture("agent_session_started", distinct_id="bot")
    client.capture("agent_task_completed", distinct_id="bot", timestamp=start - DAY)
    assert client.evaluate_flags("bob").is_enabled("new-cart")
    client.shutdown()
    found = row(server, (start, datetime.now(UTC)))
    # Ann's two ids are one person. The alias and the flag's use are events too.
    assert (found.active_users, found.events, found.errors) == (3, 6, 1)
    assert (found.agent_sessions_started, found.agent_tasks_completed) == (1, 0)
    assert [(flag.flag, flag.users) for flag in found.flags] == [("new-cart", 1)]


def test_a_weeks_users_are_not_the_sum_of_its_days(project, server, listed):
    for days, people in enumerate((["ann"], ["ann", "bob"], ["bob"])):
        for person in people:
            server.capture("$pageview", person, ago(2, days=days))
    project.agent().collect_for(Need([Window.before(NOW - days * DAY, DAY) for days in range(3)]))
    stored = project.rows("SELECT active_users FROM posthog_windows ORDER BY window_end DESC LIMIT 3")
    assert stored == [(1,), (2,), (1,)]
    assert project.report(period="weekly", collect=False).business.active_users is None
    assert project.report(period="weekly").business.active_users == 2


def test_a_window_includes_its_start_and_not_its_end_in_any_project_zone(server):
    # Each moment has its own power of two, so that the total says which of them were counted.
    for count, at in {1: ago(24, seconds=1), 2: ago(24), 4: ago(seconds=1), 8: ago()}.items():
        for _ in range(count):
            server.capture("$pageview", "ann", at)
    assert row(server).events == 2 + 4


def test_late_events_are_not_hidden_by_the_cache_and_replace_the_row(project, shop, listed):
    assert project.report(now=NOW).business.active_users == 4
    shop.capture("$pageview", "dee", ago(1))
    assert project.report(now=NOW).business.active_users == 5
    assert project.rows("SELECT count(*) FROM posthog_windows WHERE window_end = '2026-01-07 12:00'") == [(1,)]


@pytest.mark.parametrize(
    ("limit", "count", "is_partial"), [({}, 150, False), ({"max_flags": 150}, 150, True), ({"max_flags": 20}, 20, True)]
)
def test_flags_pass_the_default_100_rows_and_a_full_page_is_partial(server, limit, count, is_partial):
    for number in range(149):
        use_flag(server, f"flag-{number}", "ann", "ann")
    use_flag(server, "popular", "ann", "bob")
    reading = read(server, **limit)
    (found,) = reading.batches[0].rows
    assert (len(found.flags), found.flags_partial, "max_flags" in (reading.note or "")) == (count, *[is_partial] * 2)
    assert [(flag.flag, flag.users) for flag in found.flags[:2]] == [("popular", 2), ("flag-0", 1)]


def test_the_stand_in_cuts_a_query_without_a_limit(server):
    for number in range(101):
        server.capture("$pageview", str(number), ago(1))
    body = {"query": {"kind": "HogQLQuery", "query": "SELECT person_id FROM events"}}
    reply = httpx.post(f"{server.url}/api/projects/7/query/", json=body, headers={"Authorization": f"Bearer {KEY}"})
    assert len(reply.json()["results"]) == 100


def test_a_short_page_that_has_more_is_partial_and_a_nameless_flag_is_left_out(shop):
    shop.faults = [None, (200, {"results": [["a", 3], [None, 2]], "hasMore": True})]
    found = row(shop)
    assert ([flag.flag for flag in found.flags], found.flags_partial) == (["a"], True)


@pytest.mark.parametrize(
    ("settings", "users", "errors"),
    [
        ({"active_events": ("$pageview",)}, 2, (3, 10)),
        ({"active_events": ("$pageview", "$exception")}, 3, (3, 10)),
        ({"passive_events": ("agent_session_started", "agent_task_completed")}, 3, (3, 10)),
        ({"error_events": ("$exception", "agent_task_completed")}, 4, (4, 10)),
        ({"error_denominator": "users"}, 4, (2, 4)),
        # Cy met an error without a page view, and joins Ann and Bob in the base.
        ({"error_denominator": "users", "active_events": ("$pageview",)}, 2, (2, 3)),
    ],
)
def test_who_is_active_and_what_is_an_error(shop, settings, users, errors):
    found = row(shop, **settings)
    assert (found.active_users, (found.error_count, found.error_base)) == (users, errors)


def test_event_names_are_values_not_sql(shop):
    name = "agent's {until} ✓"
    shop.capture(name, "bot", ago(1))
    found = row(shop, agent_session_events=(name,), agent_task_events=("$pageview", name))
    assert (found.agent_sessions_started, found.agent_tasks_completed) == (1, 4)
    assert not any("agent's" in body["query"]["query"] for body in shop.queries)


def test_columns_are_read_by_name_or_else_in_order(server):
    by_name = {"columns": TOTALS[::-1], "results": [[None, 2, "3", 40, 5]]}
    server.faults = [(200, by_name), None, (200, {"results": [[5, 40, 3, 2, None]]})]
    for found in (row(server), row(server)):
        assert (found.active_users, found.events, found.errors, found.agent_tasks_completed) == (5, 40, 3, 0)


def test_no_events_are_no_users_and_an_unknown_rate(project, server, listed):
    report = project.report()
    assert (report.business.active_users, report.business.error_rate) == (0, None)
    assert "- 0 active users (none the week before); error rate unknown (no events)\n" in shown(report)


@pytest.mark.parametrize(
    ("errors", "rate", "words"),
    [(3, 0.00015, "under 0.1% (3 of"), (50_000, 2.5, "2.5% (50,000 of"), (0, 0, "0% (0 of")],
)
def test_small_error_rates_keep_their_size(project, server, listed, errors, rate, words):
    server.faults = [(200, {"results": [[9, 2_000_000, errors, 0, 0]]})]
    report = project.report()
    assert report.business.error_rate == rate
    assert f"error rate {words} 2,000,000 events)" in shown(report)


def test_windows_stored_under_other_settings_are_asked_for_again(project, shop, listed):
    agent = project.agent(NOW)
    agent.collect_for(Need([Window(*TODAY)]))
    listed(active_events="agent_session_started")
    agent = project.agent(NOW)
    agent.collect_for(Need([Window(*TODAY)]))
    product = agent.report(collect=False).business.product
    assert (product.active_users, product.active_users_before) == (1, 0)


def test_a_window_that_was_never_asked_for_says_so(project, shop, listed):
    project.collect()
    assert "error rate: not collected for this window" in shown(project.report(collect=False))


TRANSIENT = {
    "429": (refusal(429, "Throttled.", {"Retry-After": "0"}), "rate limit"),
    "500": (refusal(500, f"Failed for {KEY}"), "HTTP 500"),
    "502": ((502, "<html>Bad gateway</html>"), "HTTP 502"),
    "timeout": ("hang", "timeout_seconds"),
    "dropped": ("drop", "connection"),
    "cut": ("cut", "connection"),
    "html": ((200, "<html>Log in</html>"), "malformed"),
    "not text": ((200, b'{"results": [["\xff"]]}'), "malformed"),
    "unfinished": ((202, {"query_status": {"complete": False}}), "malformed"),
    "no row": ((200, {"columns": TOTALS, "results": []}), "0 rows"),
    "short row": ((200, {"columns": TOTALS, "results": [[4, 10]]}), "does not match"),
    "no column": ((200, {"columns": ["users"], "results": [[4]]}), "`events`"),
    "no number": ((200, {"results": [["many", 1, 1, 1, 1]]}), "whole number"),
    "negative": ((200, {"results": [[-1, 1, 1, 1, 1]]}), "whole number"),
    "error": ((200, {"results": [[0, 0, 0, 0, 0]], "error": "Out of memory"}), "query failed"),
}


@pytest.mark.parametrize(("fault", "cause"), TRANSIENT.values(), ids=TRANSIENT)
def test_a_passing_fault_is_retried_and_a_lasting_one_fails(shop, fault, cause):
    shop.faults = [fault]
    assert row(shop, timeout_seconds=0.5 if fault == "hang" else 20).active_users == 4
    shop.calls.clear()
    shop.outage = fault
    message = failure(shop, timeout_seconds=0.2 if fault == "hang" else 20)
    assert cause in message
    assert KEY not in message
    assert len(shop.calls) == 3


def test_retry_after_is_obeyed_unless_it_is_long(shop, monkeypatch):
    pauses = []
    monkeypatch.setattr(remote.time, "sleep", pauses.append)
    shop.faults = [refusal(429, "Throttled.", {"Retry-After": seconds}) for seconds in (7, 3600)]
    assert "rate limit" in failure(shop)
    assert (pauses, len(shop.calls)) == ([7], 2)


@pytest.mark.parametrize(
    ("key", "settings", "fault", "words", "calls"),
    [
        ("", {}, None, "POSTHOG_PERSONAL_API_KEY is not set.*query:read", 0),
        ("phx_expired", {}, None, "rejected POSTHOG_PERSONAL_API_KEY: HTTP 401.*expired.*query:read", 1),
        (PostHogServer.project_key, {}, None, "holds a project key.*phx_", 1),
        ("phx_no_scope", {}, None, "POSTHOG_PERSONAL_API_KEY: HTTP 403.*scope query:read", 1),
        ("phx_elsewhere", {}, None, "HTTP 403.*access to project 7", 1),
        (KEY, {"project_id": 8}, None, "no project 8.*project_id", 1),
        (KEY, {}, (302, "", {"Location": "/login"}), "HTTP 302.*set `host`", 1),
        (KEY, {}, refusal(400, "Unknown field."), r"refused the query: HTTP 400 \(Unknown field\)", 1),
    ],
)
def test_a_refusal_names_its_fix_and_is_not_retried(server, monkeypatch, key, settings, fault, words, calls):
    server.keys |= {"phx_no_scope": ({"insight:read"}, {7}), "phx_elsewhere": ({"query:read"}, {8})}
    server.outage = fault
    monkeypatch.setenv("POSTHOG_PERSONAL_API_KEY", key)
    with pytest.raises(SourceError, match=words):
        read(server, **settings)
    assert len(server.calls) == calls


def test_an_echoed_key_is_hidden_even_where_the_message_is_cut(server):
    server.outage = refusal(401, "x" * 140 + KEY)
    assert KEY[:10] not in failure(server)


def test_whole_windows_are_kept_when_a_later_one_fails(shop):
    shop.faults, shop.outage = [None] * 3, "drop"
    reading = read(shop, TODAY, A_WEEK_AGO)
    assert [found.window_end for found in reading.batches[0].rows] == [NOW]
    assert "connection" in reading.failure


@pytest.mark.parametrize(
    "fault",
    [
        None,
        *(refusal(status, f"Bearer {KEY}") for status in (401, 403, 429, 503)),
        *("hang", "drop", "cut", (200, KEY)),
    ],
    ids=["no key", "401", "403", "429", "503", "timeout", "dropped", "cut", "malformed"],
)
def test_the_report_goes_out_without_posthog(project, shop, listed, monkeypatch, fault):
    listed(timeout_seconds=0.1 if fault == "hang" else 20)
    shop.outage = fault
    if fault is None:
        monkeypatch.delenv("POSTHOG_PERSONAL_API_KEY")
    result = project.cli("report", "daily", "--format", "json")
    business, states = result.json["business"], {source["name"]: source["state"] for source in result.json["sources"]}
    assert (result.code, states["posthog"], states["beads"]) == (3, "failed", "ok")
    assert (business["activeUsers"], business["errorRate"], business["product"]["featureFlags"]) == (None, None, None)
    assert KEY not in result.out + result.err + str(project.rows("SELECT message FROM collections"))


def test_doctor_names_the_missing_scope(project, server, listed):
    server.keys[KEY] = (set(), {7})
    result = project.cli("doctor")
    assert result.code != 0
    assert "query:read" in result.out


def test_after_a_failure_stored_windows_stand_and_later_ones_are_unknown(project, shop, listed):
    project.report(now=NOW)
    project.advance(hours=3)
    shop.outage = "drop"
    later, stored = project.report(period="weekly"), project.report(now=NOW)
    assert (later.business.active_users, stored.business.active_users) == (None, 4)
    assert (stored.source("posthog").state, stored.source("posthog").as_of.hour) == ("failed", 12)
    assert "\n- Active users and error rate: unknown\n" in shown(later)


def test_an_hourly_collection_asks_only_for_new_windows(project, shop, listed):
    project.collect()
    # The daily and the weekly slot, each with its week before, at two queries a window.
    assert len(shop.calls) == 8
    project.collect(hours_later=1)
    assert len(shop.calls) == 8
    project.collect(hours_later=23)
    assert len(shop.calls) == 12


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"error_events": []}, "no event in `error_events`. Name one"),
        ({"active_events": "a", "passive_events": ["a"]}, "'a' in both"),
        ({"host": "https://me:word@posthog.example.com"}, "login in `host`. Remove it"),
        ({"max_flags": 50_001}, "at most 50000"),
        ({"error_denominator": "visits"}, "one of events, users"),
    ],
)
def test_mistakes_in_the_settings(project, listed, settings, words):
    listed(**settings)
    with pytest.raises(ConfigError, match=words):
        load_config(repo=project.root)


def test_the_demo_is_repeatable_and_its_users_do_not_add_up():
    request = Request({}, NOW, (TODAY, A_WEEK_AGO, (NOW - WEEK, NOW)))
    day, before, week = demo.read(request).batches[0].rows
    assert demo.read(request).batches[0].rows == [day, before, week]
    assert 0 < before.active_users < day.active_users < week.active_users < 7 * before.active_users
    assert 0 < day.errors < day.events / 100
    assert len(week.flags) == 3
