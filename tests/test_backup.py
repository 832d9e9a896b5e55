import os
import re
import shlex
import shutil
import time
from types import SimpleNamespace

import pytest

from metrics_agent import MetricsError
from metrics_agent.warehouse import schema
from metrics_agent.warehouse.database import Warehouse
from tests.support.project import issue

HEADER_BYTES = 12288


def flip(path, *offsets):
    data = bytearray(path.read_bytes())
    for offset in offsets:
        data[offset] ^= 255
    path.write_bytes(data)


def leave_a_log(warehouse):
    """Commit a row that stays in the .wal file, as after a kill."""
    with warehouse.write() as db:
        db.configure("PRAGMA disable_checkpoint_on_shutdown")
        db.insert("exports", token="in the log", started_at="2026-01-01")
    return warehouse.folder / "warehouse.duckdb.wal"


def damage_one_table(warehouse):
    """Damage a block that only a query of `wide` reads."""
    with warehouse.write() as db:
        db.execute("CREATE TABLE wide AS SELECT hash(range) AS x FROM range(100000)")
    with warehouse.read() as db:
        block = db.value("SELECT block_id FROM pragma_storage_info('wide') WHERE block_id >= 0 ORDER BY count DESC")
    flip(warehouse.path, HEADER_BYTES + block * (256 << 10) + 100)


def age(path, hours=25):
    os.utime(path, (time.time() - hours * 3600,) * 2)


def test_each_damage_names_the_file_and_a_command_that_brings_the_history_back(project):
    project.configure(state_dir="my state", sources={"fleet": {"paths": ["exports"]}})
    project.collect(issue("a"))
    warehouse = project.agent().warehouse
    path = warehouse.path
    for damage in (
        lambda: flip(path, 100),
        lambda: flip(path, *range(HEADER_BYTES + 100, path.stat().st_size, 4096)),
        lambda: os.truncate(path, path.stat().st_size // 8),
        lambda: os.truncate(path, 0),
        lambda: flip(leave_a_log(warehouse), -1),
    ):
        damage()
        damaged, said = path.read_bytes(), project.cli("report")
        assert (said.code, f"{path}: it is damaged" in said.err) == (1, True)
        restored = project.cli(*shlex.split(re.search(r"`metrics-agent (.*?)`", said.err)[1]))
        assert (restored.code, project.rows("SELECT id FROM issues")) == (0, [("a",)])
        assert damaged in [file.read_bytes() for file in path.parent.glob("replaced-*.duckdb")]


def test_damage_in_one_table_is_found_and_never_reaches_the_backup(project):
    project.collect(issue("a"))
    warehouse = project.agent().warehouse
    good = warehouse.backup.path.read_bytes()
    damage_one_table(warehouse)
    assert "restore --from" in project.cli("sql", "SELECT sum(x) FROM wide", "--no-collect").err
    assert re.search(r"FAIL +warehouse .* is damaged .*restore --from", project.cli("doctor").out)
    age(warehouse.backup.path)
    assert project.collect()["beads"].outcome == "ok"
    assert (warehouse.backup.path.read_bytes(), "is damaged" in warehouse.backup.failure()) == (good, True)

    damaged = shutil.copy(warehouse.path, project.root / "copy.duckdb")
    with pytest.raises(MetricsError, match="Nothing was changed"):
        warehouse.return_to(damaged)
    assert list(warehouse.folder.glob("replaced-*")) == []


def test_the_backup_is_renewed_daily_with_the_log_and_a_full_disk_only_warns(project, monkeypatch, caplog):
    project.collect(issue("a"))
    warehouse = project.agent().warehouse
    backup, first = warehouse.backup, warehouse.backup.path.read_bytes()
    for hours, is_due in ((23, False), (-100, True), (25, True)):
        age(backup.path, hours)
        assert backup.is_due() == is_due
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
        assert project.collect(issue("b"))["beads"].outcome == "ok"
    assert (backup.path.read_bytes(), backup.is_due(), "No space left" in caplog.text) == (first, False, True)

    leave_a_log(warehouse)
    warehouse.back_up()
    assert [file.name for file in backup.folder.iterdir()] == ["warehouse.duckdb"]
    with Warehouse(backup.folder).read() as db:
        assert (db.value("SELECT id FROM issues"), db.value("SELECT token FROM exports")) == ("b", "in the log")


@pytest.mark.parametrize("loss", ["deleted", "emptied"])
def test_a_warehouse_that_lost_its_history_does_not_replace_the_backup(project, loss, caplog):
    project.collect(issue("a"), issue("b"), issue("c"))
    warehouse = project.agent().warehouse
    good = warehouse.backup.path.read_bytes()
    if loss == "deleted":
        warehouse.path.unlink()
        project.collect(hours_later=1)
        assert "was missing" in caplog.text
    else:
        with warehouse.write() as db:
            db.execute("DELETE FROM issue_versions")
    warehouse.back_up()
    assert [file.read_bytes() for file in warehouse.backup.earlier_histories()] == [good]


def test_a_backup_is_made_before_a_migration(project, monkeypatch):
    project.collect(issue("a"))
    project.collect(issue("b"))
    with monkeypatch.context() as newer:
        script = project.write("900_faulty.sql", "DELETE FROM issue_versions")
        newer.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, script])
        assert project.rows("FROM issues") == []
    warehouse = project.agent().warehouse
    warehouse.return_to(warehouse.backup.path)
    assert project.rows("SELECT id FROM issues") == [("b",)]
