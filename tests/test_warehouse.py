import subprocess
import sys
import threading
from pathlib import Path
from subprocess import PIPE

import duckdb
import pytest

from metrics_agent import MetricsError
from metrics_agent.warehouse import engines, schema, user_sql
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.planning import fitted_to_small_write
from tests.support.project import closed, issue


def test_collecting_twice_changes_nothing_and_each_change_is_kept(project):
    project.collect(issue("a"), issue("b"))
    first = project.rows("FROM issue_versions ORDER BY id")
    assert (project.collect()["beads"].changes, project.rows("FROM issue_versions ORDER BY id")) == (0, first)
    assert project.collect(issue("a", labels=["x"]), hours_later=-5)["beads"].changes == 2
    versions = project.rows("SELECT id, labels, seen_until IS NULL FROM issue_versions ORDER BY id, seen_from")
    assert versions == [("a", [], False), ("a", ["x"], True), ("b", [], False)]


def test_a_failed_write_leaves_nothing(project):
    project.collect(issue("a"))
    with pytest.raises(ZeroDivisionError), project.agent().warehouse.write() as db:
        db.execute("DELETE FROM issue_versions")
        raise ZeroDivisionError
    assert project.rows("SELECT id FROM issues") == [("a",)]


def test_a_migration_runs_once_and_wholly_or_not_at_all(project, monkeypatch):
    project.collect(issue("a"))
    script = project.write("900_more.sql", "CREATE TABLE more (x INTEGER); SELECT error('stop')")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, script])
    with pytest.raises(duckdb.Error, match="stop"):
        project.rows("FROM issues")
    script.write_text("CREATE TABLE more AS SELECT id FROM issues")
    assert project.rows("FROM more") == project.rows("FROM more") == [("a",)]


def test_a_newer_warehouse_is_refused_by_name_and_left_alone(project):
    project.collect(issue("a"))
    warehouse = project.agent().warehouse
    with warehouse.write() as db:
        db.execute("INSERT INTO schema_migrations VALUES (999, 'future')")
    before = warehouse.path.read_bytes()
    result = project.cli("report")
    assert (result.code, warehouse.path.read_bytes()) == (1, before)
    assert f"{warehouse.path} has schema version 999" in result.err


# Folder names that hold words, and even whole phrases, of the errors that are told apart.
MISLEADING = ["state", "workspace", "clockwork", "Could not set lock on file", 'a": No space left on device']


@pytest.mark.parametrize("folder", MISLEADING)
def test_a_damaged_warehouse_is_named_whatever_its_path_holds(project, folder):
    project.track(issue("a"))
    project.configure(state_dir=folder)
    project.write(f"{folder}/warehouse.duckdb", b"not a database" * 1000)
    result = project.cli("report")
    assert (result.code, "Cannot use the warehouse" in result.err, "safe" in result.err) == (1, True, False)


@pytest.mark.parametrize("folder", ["workspace", 'a": No space left on device'])
def test_a_warehouse_that_another_program_has_open_is_called_so(tmp_path, folder):
    warehouse = Warehouse(tmp_path / folder)
    with warehouse.write():
        pass
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", hold, warehouse.path], stdin=PIPE, stdout=PIPE) as other:
        other.stdout.readline()
        with pytest.raises(MetricsError, match=r"^Another program has"), warehouse.read():
            pass


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("write", ["commit", "copy"])
def test_a_full_disk_is_called_so(tmp_path, write):
    warehouse = Warehouse(tmp_path / "clockwork")
    with warehouse.write():
        pass
    with pytest.raises(MetricsError, match="is full"), warehouse.write() as db:
        if write == "copy":
            db.execute("COPY (SELECT 1) TO '/dev/full' (FORMAT csv, USE_TMP_FILE false)")
        Path(f"{warehouse.path}.wal").symlink_to("/dev/full")
        db.insert("derivations", name="a", fingerprint="b")


def test_a_writer_waits_for_readers_and_gives_up_in_time(project):
    project.collect(issue("a"))
    impatient = Warehouse(project.agent().config.state_dir, lock_timeout_seconds=0.05)
    with (
        impatient.read(),
        impatient.read(),
        pytest.raises(MetricsError, match="Another metrics-agent"),
        impatient.write(),
    ):
        pass


def test_threads_share_the_file(project):
    project.track(issue("a"))
    agent, counts = project.agent(), []
    threads = [threading.Thread(target=lambda: counts.append(agent.report().swarm.pending_tasks)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (counts, project.rows("SELECT count(*) FROM issue_versions")) == ([1] * 4, [(1,)])


def test_sql_prints_each_format(project):
    project.track(closed("a", title="=1+1"), issue("b", title="[red]x\x1b[0m"))
    query = "SELECT title, closed_at FROM issues ORDER BY id"
    assert project.cli("sql", query, "--json").json[0] == {"title": "=1+1", "closed_at": "2026-01-07T10:00:00Z"}
    assert project.cli("sql", query, "--format", "csv").out.startswith(
        "title,closed_at\n'=1+1,2026-01-07T10:00:00+00:00\n"
    )
    assert "[red]x [0m" in project.cli("sql", query).out
    cut = project.cli("sql", "FROM range(5)", "--limit", "2", "--json")
    assert (len(cut.json), "first 2 rows" in cut.err) == (2, True)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM issue_versions",
        "SELECT 1; SELECT 2",
        "COPY issues TO '{folder}/out.csv'",
        "FROM read_text('{folder}/.beads/issues.jsonl')",
        "SET enable_external_access = true",
        "SELECT nonsense",
        "",
    ],
)
def test_sql_is_one_read_only_select(project, query):
    project.collect(issue("a"))
    result = project.cli("sql", query.format(folder=project.root), "--no-collect")
    assert (result.code, result.out, project.rows("SELECT id FROM issues")) == (2, "", [("a",)])


def test_sql_has_a_time_limit(project, monkeypatch):
    monkeypatch.setattr(user_sql, "TIME_LIMIT_SECONDS", 0.2)
    result = project.cli("sql", "SELECT sum(hash(range)) FROM range(10000000000)", "--no-collect")
    assert result.code == 1
    assert "ran for more than 0.2 s" in result.err


def test_small_writes_do_not_each_keep_a_block(project):
    warehouse = project.agent().warehouse
    for number in range(40):
        with warehouse.write() as db:
            db.insert("derivations", name=str(number), fingerprint="x")
    assert warehouse.path.stat().st_size < 4 * 2**20


def test_work_on_another_core_has_scratch_tables_of_its_own_and_its_error_is_raised(project):
    def note(data, text):
        data.db.execute("CREATE OR REPLACE TABLE scratch.notes AS SELECT $text AS text", text=text)
        return data.db.fork().value("FROM notes")

    with project.agent().dataset() as data:
        note(data, "mine")
        with data.meanwhile(note, "theirs") as other:
            assert (other.result(), data.db.value("FROM notes")) == ("theirs", "mine")
        with data.meanwhile(lambda apart: apart.db.value("FROM nowhere")) as other, pytest.raises(duckdb.Error):
            other.result()


_ENGINE_SETTINGS = "SELECT name, value FROM duckdb_settings() ORDER BY name"


def test_a_write_leaves_its_engine_for_reuse_with_the_settings_that_it_had(project):
    warehouse = project.agent().warehouse
    with warehouse.write() as db:
        before = db.rows(_ENGINE_SETTINGS)
    engine = engines._idle[warehouse.path]
    with warehouse.write() as db:
        db.note_rows_written(1_000_000)
        db.tune(preserve_insertion_order=False, write_buffer_row_group_count=1)
        with fitted_to_small_write(db):
            assert len([row for row in db.rows(_ENGINE_SETTINGS) if row not in before]) >= 5
    with warehouse.write() as db:
        assert db.rows(_ENGINE_SETTINGS) == before
    assert engines._idle[warehouse.path] is engine


def test_an_engine_that_was_started_early_spills_into_the_state_folder(project, monkeypatch):
    monkeypatch.setattr(engines, "_idle", {})
    engines.start_early()
    (started,) = engines._started_early
    warehouse = project.agent().warehouse
    with warehouse.read() as db:
        assert db.value("SELECT current_setting('temp_directory')") == str(warehouse.folder / "spill")
    assert engines._idle == {warehouse.path: started.result()}
