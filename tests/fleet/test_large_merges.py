"""What makes a large merge cheap changes no result. The sizes from which it applies are lowered to a few rows."""

import pytest

from metrics_agent.fleet import lone_calls, telemetry_merge
from metrics_agent.warehouse import derived
from tests.fleet.test_machines import write_agents_records, write_other_columns
from tests.support.project import issue
from tests.support.stored_rows import call, session, store, total

TABLES = ("model_calls", "tool_calls", "session_events", "session_facts")


def stored(site):
    return [site.rows(f"FROM {table} ORDER BY ALL") for table in TABLES]


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(lone_calls, "_WORTH_IT_FROM_ROWS", 1)
    monkeypatch.setattr(telemetry_merge, "BATCH_ROWS", 10)
    monkeypatch.setattr(derived, "_CALLS_PER_STEP", 8)
    monkeypatch.setattr(derived, "_CALLS_PRICED_PER_STEP", 5)


def test_small_steps_store_what_one_machine_would(machine, hub, bucket, small_steps):
    one, two, both = machine("one"), machine("two"), machine("both")
    for site, name, holders in ((one, "a", [both]), (two, "b", [both]), (one, "shared", [two, both])):
        transcript = site.session(name, "bd update t-1 --claim", "make", None)
        for holder in holders:
            holder.list_source("claude_code", "../claude")
            holder.write(f"../claude/projects/p/{transcript.name}", transcript.read_text())
    for site in (one, both):
        write_agents_records(site, 3)
    both.collect()
    for site in (one, two):
        site.export(bucket)
    hub.collect()
    assert stored(hub) == stored(both)
    assert hub.rows("SELECT sum(api_calls) FROM session_facts") == [(3 * 3 + 4 * 3,)]


def test_a_copy_of_a_stored_call_counts_once(machine, hub, bucket, small_steps):
    for name, calls in (("one", "ab"), ("two", "bc")):
        site = machine(name)
        site.track(issue("t-1"))
        store(site, session(), *(call(each, 1) for each in calls))
        site.export(bucket)
        hub.collect()
    assert hub.rows("SELECT call_id FROM model_calls ORDER BY ALL") == [("a",), ("b",), ("c",)]


def test_a_bad_file_stops_no_other_machine(machine, hub, bucket, small_steps):
    for name in ("one", "two"):
        site = machine(name)
        site.track(issue("t-1"))
        store(site, session(), call(name, 1))
        exported = site.export(bucket).machine
    write_other_columns(bucket / f"_machines/{exported}.json", next(bucket.glob(f"model_calls/machine={exported}/*/*")))
    assert (hub.collect()["fleet"].outcome, hub.rows("SELECT call_id FROM model_calls")) == ("failed", [("one",)])


def test_only_the_days_that_changed_are_merged(machine, hub, bucket, monkeypatch):
    site, merged = machine("one"), []
    site.track(issue("t-1"))
    merge_incoming = telemetry_merge.merge_incoming

    def note_calls(db, table, now):
        if table == "model_calls":
            merged.append(db.value("SELECT string_agg(call_id, '' ORDER BY call_id) FROM incoming"))
        merge_incoming(db, table, now)

    def merge(*rows):
        store(site, *rows)
        site.export(bucket)
        hub.collect()
        assert stored(hub) == stored(site)

    monkeypatch.setattr(telemetry_merge, "merge_incoming", note_calls)
    merge(session(), call("a", -48), call("b", -24))
    merge(call("c", 0), call("a", -48, service_tier="flex"))
    for hashes in hub.warehouse.parent.glob("fleet/*.days"):
        hashes.write_text('{"1')
    merge(call("d", 0))
    assert merged == ["ab", "ac", "abcd"]


def test_a_refresh_that_dies_between_steps_is_finished_by_the_next_merge(machine, hub, bucket, monkeypatch):
    site = machine("one")
    site.session("first", None)
    store(site, session(), call("a", 1), total(2, (1500, 100)))
    site.export(bucket)
    hub.collect()
    for each in (site, hub):
        each.configure(prices={"unit": {"input": 3, "output": 0}})
    site.collect()

    monkeypatch.setattr(derived, "_CALLS_PER_STEP", 1)
    monkeypatch.setattr(derived, "_CALLS_PRICED_PER_STEP", 1)
    steps = iter([derived.refresh, lambda *_: 1 / 0])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(derived, "refresh", lambda *given: next(steps)(*given))
        hub.collect()
    assert hub.rows("SELECT count(DISTINCT session_id) FROM changed_sessions") == [(1,)]
    hub.collect()
    assert stored(hub) == stored(site)
    assert hub.rows("SELECT cost_usd FROM session_facts WHERE session_id = 'first'") == [(3,)]
