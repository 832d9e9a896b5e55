"""Both Hermes databases, alone and together."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from collectors.agent_logs import hermes_telemetry
from collectors.agent_logs.parsing import sqlite
from tests.support.project import ago
from tests.support.telemetry import HermesTelemetry, assistant


def days(project, name="input_tokens"):
    return {day["date"]: day[name] for day in project.stats("usage")["days"]}


def test_calls_without_a_run_get_a_session(project, hermes):
    hermes.calls("cron_night_report_20260107_020000", (900, 100), cost=2)
    (session,) = project.sessions().values()
    assert (session["tokens_in"], session["cost_usd"], session["status"]) == (900, 2, "stale")
    assert project.rows("SELECT cron_job_id FROM session_facts") == [("night_report",)]


def test_a_finished_run_that_changes_is_read_again(project, hermes):
    hermes.run("a")
    project.totals()
    hermes.execute("UPDATE runs SET status = 'error'")
    assert project.sessions()["a"]["status"] == "error"


def test_the_first_schema_version_and_times_with_an_offset(project):
    schema = """CREATE TABLE runs (session_id, started_at, status);
                CREATE TABLE llm_calls (id INTEGER PRIMARY KEY, session_id, ts, model, tokens_in, tokens_out, cost_usd)"""
    old = HermesTelemetry(project.root / "profiles/coder/telemetry/telemetry.db", schema)
    old.insert("runs", {"session_id": "a", "started_at": ago(30), "status": "ok"})
    old.calls("a", (7, 1), ts="2026-01-05T23:00:00-05:00")
    project.list_source("hermes_telemetry", old.path)
    assert (days(project), list(project.sessions("--profile", "coder"))) == ({"2026-01-06": 7}, ["a"])


def test_a_cost_of_zero_is_missing_unless_the_model_is_listed_as_free(project, hermes):
    hermes.insert("known_free_models", {"model": "owl"})
    for model in ("claude-sonnet-4-6", "acme-1", "owl"):
        hermes.calls(model, (100_000, 0), cost=0, model=model)
    assert {name: session["cost_usd"] for name, session in project.sessions().items()} == {
        "claude-sonnet-4-6": 0.3,
        "acme-1": None,
        "owl": 0,
    }


@pytest.mark.parametrize("good_rows", [3, 20_000])
@pytest.mark.parametrize(
    "bad", [{"tokens_in": "many"}, {"tokens_in": b"\x00\xff"}, {"tokens_in": -5}, {"ts": "yesterday"}]
)
def test_a_bad_value_skips_its_row_and_no_other(project, hermes, good_rows, bad):
    hermes.calls("a", *[(1, 1)] * good_rows)
    hermes.insert("llm_calls", {"session_id": "a", "ts": ago(5), "tokens_in": 1, "tokens_out": 1} | bad)
    hermes.calls("a", (1, 1))
    reply = project.stats("usage")
    assert (reply["totals"]["input_tokens"], reply["sources"][0]["skipped"]) == (good_rows + 1, 1)


def test_odd_values_that_are_no_counts_lose_nothing(project, hermes):
    hermes.calls("a", *[(1, 1)] * 10_000, model=None)
    hermes.calls("a", (2.0, 1), cost="free")
    hermes.execute(
        "INSERT INTO llm_calls (session_id, ts, model, tokens_in) VALUES ('a', ?, CAST(x'ff61' AS TEXT), 4)", [ago(5)]
    )
    assert project.totals("input_tokens") == (10_006,)


def test_each_call_is_read_once_wherever_slices_and_their_halves_end(project, hermes, monkeypatch):
    monkeypatch.setattr(hermes_telemetry, "_ROWS_PER_SLICE", 5)
    # The slices end at 5, 40 and 41. So one has its odd value in the first half, and two have an empty half.
    for row_id, tokens in {1: 1, 2: "many", 3: 2, 5: 4, 40: 8, 41: 16}.items():
        hermes.insert("llm_calls", {"id": row_id, "session_id": "a", "ts": ago(5), "tokens_in": tokens})
    assert project.totals("calls", "input_tokens") == (5, 31)


def test_a_pruned_recreated_moved_or_copied_file_loses_and_doubles_nothing(project, hermes, monkeypatch):
    monkeypatch.setattr(hermes_telemetry, "_ROWS_PER_SLICE", 2)
    hermes.run("old", [(1, 1)] * 3, [("patch", 1)] * 3)
    hermes.run("kept", [(10, 1)] * 3, [("patch", 1)] * 3)
    assert project.totals("input_tokens") == (33,)
    hermes.path.unlink()
    anew = HermesTelemetry(hermes.path)
    anew.run("kept", [(10, 1)] * 4, [("patch", 1)] * 4)
    anew.run("new", [(100, 1)] * 5)
    assert project.totals("input_tokens") == (543,)
    copy = hermes.path.with_name("copy.db")
    project.list_source("hermes_telemetry", "hermes/*.db")
    for added, expected in (((), 543), ([(1000, 1)], 1543)):
        anew.calls("new", *added)
        shutil.copyfile(hermes.path, copy)
        assert project.totals("input_tokens") == (expected,)
    hermes.path.unlink()
    assert (project.totals("input_tokens"), project.rows("SELECT count(*) FROM tool_calls")) == ((1543,), [(7,)])


@pytest.mark.parametrize("source", ["hermes", "hermes_state"])
def test_commits_in_the_wal_are_seen_and_the_writer_is_left_alone(project, request, source):
    database = request.getfixturevalue(source)
    with closing(sqlite3.connect(database.path, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        writer.execute("SELECT count(*) FROM sqlite_master")
        assert project.totals("calls") == (0,)
        before = database.path.read_bytes()
        database.run("a") if source == "hermes" else database.session("a")
        writer.execute("BEGIN IMMEDIATE")
        assert project.totals("calls") == (1,)
        assert (
            database.path.read_bytes(),
            database.path.with_name(database.path.name + "-wal").stat().st_size > 0,
        ) == (before, True)


@pytest.mark.parametrize("source", ["hermes", "hermes_state"])
@pytest.mark.parametrize(
    ("fault", "told"), [("locked", "is locked"), ("corrupt", "not a SQLite database"), ("foreign", "it has no")]
)
def test_a_bad_database_fails_that_source_alone_by_name(project, claude, request, monkeypatch, source, fault, told):
    monkeypatch.setattr(sqlite, "BUSY_TIMEOUT_SECONDS", 0.05)
    path = request.getfixturevalue(source).path
    claude(assistant("m"))
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        if fault == "locked":
            other.execute("BEGIN EXCLUSIVE")
        elif fault == "corrupt":
            path.write_bytes(b"junk" * 2000)
        else:
            other.executescript("DROP TABLE IF EXISTS runs; DROP TABLE IF EXISTS sessions")
        outcome = project.cli("stats", "usage", "--json")
    assert (outcome.code, outcome.json["totals"]["calls"]) == (3, 1)
    assert str(path) in outcome.err
    assert told in outcome.err


@pytest.mark.parametrize("name", ["locked", "busy", "not a database"])
@pytest.mark.parametrize("source", ["hermes", "hermes_state"])
def test_a_name_in_sqlites_error_is_not_taken_for_its_cause(project, request, source, name):
    path = request.getfixturevalue(source).path
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("PRAGMA writable_schema = ON")
        other.execute("INSERT INTO sqlite_master VALUES ('table', ?, ?, 0, 'CREATE TABLE (')", [name, name])
    message = project.collect()["hermes_telemetry" if source == "hermes" else source].message
    assert message.startswith(f"Cannot read {path}: malformed database schema ({name})")


def test_lifetime_counters_are_booked_by_their_increase(project, hermes_state):
    hermes_state.session("a", 1, (1000, 100), 1, hours=(50, 50), ended=False)
    project.totals()
    hermes_state.session("a", 3, (4000, 300), 5, hours=(50, 2), ended=False)
    assert (days(project), days(project, "cost_usd")) == (
        {"2026-01-05": 1000, "2026-01-07": 3000},
        {"2026-01-05": 1, "2026-01-07": 4},
    )
    assert project.totals("approximate_calls") == (0,)


def test_totals_first_seen_are_spread_over_their_days_and_marked(project, hermes_state):
    hermes_state.session("a", 30, (3001, 300), 1, hours=(50, 2))
    assert days(project) == {"2026-01-05": 1000, "2026-01-06": 1000, "2026-01-07": 1001}
    assert project.totals("cost_usd", "approximate_calls") == (1, 30)


def test_state_prices_a_zero_from_tokens_and_adds_auxiliary_and_unsplit_usage(project, hermes_state):
    hermes_state.session("a", 1, (100_000, 0), 0.0)
    hermes_state.usage("a", "compression", 1, (7, 0), 0.5)
    hermes_state.execute("UPDATE sessions SET input_tokens = 110000, api_call_count = 2")
    assert project.totals("calls", "input_tokens", "cost_usd") == (3, 110_007, 0.83)


def test_the_providers_bill_replaces_an_estimate(project, hermes_state):
    hermes_state.session("a", cost=2)
    project.totals()
    hermes_state.execute("UPDATE session_model_usage SET actual_cost_usd = 1.5")
    assert project.totals("calls", "cost_usd") == (1, 1.5)


def test_a_session_that_never_ends_is_stale_and_scored_once_idle(project, hermes_state):
    hermes_state.session("idle", hours=(5, 0.6), ended=False)
    hermes_state.session("busy", hours=(5, 0.4), ended=False)
    assert {name: (session["status"], session["efficiency_score"]) for name, session in project.sessions().items()} == {
        "idle": ("stale", 42.5)
    }
    project.configure(telemetry={"idle_minutes": 10})
    assert len(project.sessions()) == 2


def test_text_in_a_state_counter_is_skipped_and_caught_up_once_mended(project, hermes_state):
    hermes_state.session("a")
    hermes_state.session("b")
    hermes_state.execute("UPDATE session_model_usage SET input_tokens = 'x' WHERE session_id = 'b'")
    reply = project.stats("usage")
    assert (reply["totals"]["input_tokens"], reply["sources"][0]["skipped"]) == (1000, 1)
    hermes_state.session("b")
    assert project.totals("input_tokens") == (2000,)


def test_tool_calls_stored_again_by_a_compaction_count_once(project, hermes_state):
    hermes_state.session("a")
    for hours in (5, 4):
        hermes_state.tool(
            "a", "c1", "terminal", {"command": "bd update s-1 --claim"}, '{"exit_code": 0, "error": null}', hours
        )
        hermes_state.tool("a", "c2", "patch", {}, '\0json:{"success": false} and a hint', hours)
        project.totals()
    assert project.rows("SELECT tool, outcome FROM tool_calls ORDER BY tool") == [
        ("patch", "failed"),
        ("terminal", "ok"),
    ]
    assert project.rows("SELECT task_id FROM session_events") == [("s-1",)]


@pytest.mark.parametrize("first", ["hermes_state", "hermes_telemetry"])
def test_the_two_databases_are_merged_never_added(project, hermes, hermes_state, first):
    hermes.run("same", [(500, 50)] * 2, [("terminal", 0)] * 21, cost=1, status="interrupted")
    hermes_state.session("same", 2, (1000, 100), 2)
    hermes_state.usage("same", "vision", 1, (30, 3), 0.25)
    for number in range(21):
        hermes_state.tool("same", f"c{number}", "terminal", {"command": str(number)}, '{"exit_code": 0, "error": null}')
    hermes.run("joined-late", [(100, 10)], cost=1)
    hermes_state.session("joined-late", 3, (300, 30), 3)
    project.cli("collect", first)
    found = {
        name: (item["api_calls"], item["tokens_in"], item["cost_usd"], item["status"])
        for name, item in project.sessions().items()
    }
    assert found == {"same": (3, 1030, 2.25, "interrupted"), "joined-late": (3, 300, 3, "ok")}
    assert project.smells() == [("loop_trap", "same")]


def test_counters_that_are_later_split_by_model_are_not_doubled(project, hermes_state):
    hermes_state.session("a", 2, (1000, 100), 3)
    hermes_state.execute("DELETE FROM session_model_usage")
    project.totals()
    hermes_state.session("a", 2, (1000, 100), 3)
    assert project.totals("calls", "input_tokens", "cost_usd") == (2, 1000, 3)


def test_a_cost_that_comes_later_replaces_our_estimate(project, hermes_state):
    hermes_state.session("a", cost=0)
    project.totals()
    hermes_state.execute("UPDATE session_model_usage SET actual_cost_usd = 5")
    assert project.totals("calls", "cost_usd") == (1, 5)


def test_spend_after_the_plugin_stopped_is_booked_on_its_own_days(project, hermes, hermes_state):
    hermes.run("a", [(100, 10)], hours=50)
    for calls, hours in ((1, 50), (3, 26), (6, 2)):
        hermes_state.session("a", calls, (100 * calls, 10), calls, hours=(50, hours))
        project.totals()
    assert days(project) == {"2026-01-05": 100, "2026-01-06": 200, "2026-01-07": 300}
