"""What is asked of PostHog, over HTTP against a stand-in that runs the SQL."""

from datetime import UTC, datetime, timedelta

import httpx
import pytest

from metrics_agent.periods import DAY
from tests.services.posthog_helpers import KEY, TOTALS, read, row, use_flag
from tests.support.project import ago


def test_events_sent_by_the_posthog_package(posthog):
    from posthog import Posthog

    posthog.flags = {"new-cart": True}
    start = datetime.now(UTC) - timedelta(minutes=1)
    client = Posthog(posthog.project_key, host=posthog.url, sync_mode=True)
    client.capture("$pageview", distinct_id="ann")
    client.capture("$pageview", distinct_id="ann-phone")
    client.alias("ann", "ann-phone")
    client.capture_exception(ValueError("no stock"), distinct_id="bob")
    client.capture("agent_session_started", distinct_id="bot")
    client.capture("agent_task_completed", distinct_id="bot", timestamp=start - DAY)
    assert client.evaluate_flags("bob").is_enabled("new-cart")
    client.shutdown()
    found = row(posthog, (start, datetime.now(UTC)))
    # Ann's two ids are one person. The alias and the flag's use are events too.
    assert (found.active_users, found.events, found.errors) == (3, 6, 1)
    assert (found.agent_sessions_started, found.agent_tasks_completed) == (1, 0)
    assert [(flag.flag, flag.users) for flag in found.flags] == [("new-cart", 1)]


def test_a_window_includes_its_start_and_not_its_end_in_any_project_zone(posthog):
    # Each moment has its own power of two, so that the total says which of them were counted.
    for count, at in {1: ago(24, seconds=1), 2: ago(24), 4: ago(seconds=1), 8: ago()}.items():
        for _ in range(count):
            posthog.capture("$pageview", "ann", at)
    assert row(posthog).events == 2 + 4


@pytest.mark.parametrize(
    ("limit", "count", "is_partial"), [({}, 150, False), ({"max_flags": 150}, 150, True), ({"max_flags": 20}, 20, True)]
)
def test_flags_pass_the_default_100_rows_and_a_full_page_is_partial(posthog, limit, count, is_partial):
    for number in range(149):
        use_flag(posthog, f"flag-{number}", "ann", "ann")
    use_flag(posthog, "popular", "ann", "bob")
    reading = read(posthog, **limit)
    (found,) = reading.batches[0].rows
    assert (len(found.flags), found.flags_partial, "max_flags" in (reading.note or "")) == (count, *[is_partial] * 2)
    assert [(flag.flag, flag.users) for flag in found.flags[:2]] == [("popular", 2), ("flag-0", 1)]


def test_the_stand_in_cuts_a_query_without_a_limit(posthog):
    for number in range(101):
        posthog.capture("$pageview", str(number), ago(1))
    body = {"query": {"kind": "HogQLQuery", "query": "SELECT person_id FROM events"}}
    reply = httpx.post(f"{posthog.url}/api/projects/7/query/", json=body, headers={"Authorization": f"Bearer {KEY}"})
    assert len(reply.json()["results"]) == 100


def test_a_short_page_that_has_more_is_partial_and_a_nameless_flag_is_left_out(posthog_shop):
    posthog_shop.faults = [None, (200, {"results": [["a", 3], [None, 2]], "hasMore": True})]
    found = row(posthog_shop)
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
def test_who_is_active_and_what_is_an_error(posthog_shop, settings, users, errors):
    found = row(posthog_shop, **settings)
    assert (found.active_users, (found.error_count, found.error_base)) == (users, errors)


def test_event_names_are_values_not_sql(posthog_shop):
    name = "agent's {until} ✓"
    posthog_shop.capture(name, "bot", ago(1))
    found = row(posthog_shop, agent_session_events=(name,), agent_task_events=("$pageview", name))
    assert (found.agent_sessions_started, found.agent_tasks_completed) == (1, 4)
    assert not any("agent's" in body["query"]["query"] for body in posthog_shop.queries)


def test_columns_are_read_by_name_or_else_in_order(posthog):
    by_name = {"columns": TOTALS[::-1], "results": [[None, 2, "3", 40, 5]]}
    posthog.faults = [(200, by_name), None, (200, {"results": [[5, 40, 3, 2, None]]})]
    for found in (row(posthog), row(posthog)):
        assert (found.active_users, found.events, found.errors, found.agent_tasks_completed) == (5, 40, 3, 0)
