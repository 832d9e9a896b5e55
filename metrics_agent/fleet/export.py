"""Exports the months that changed. Their files keep pending names until the manifest is written, which commits them."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import msgspec
from msgspec import Struct

from collectors.common.reading import SourceError
from collectors.common.values import utf8
from metrics_agent.config.loading import Config
from metrics_agent.fleet.download import read_manifest, sha256_of
from metrics_agent.fleet.identity import MachineIdentity, identity, new_identity, set_identity
from metrics_agent.fleet.manifest import (
    LABELS,
    NO_MONTH,
    TABLES,
    VIEWS,
    DataFile,
    ExportedRepository,
    Manifest,
    manifest_name,
    pending_folder,
    table_folder,
)
from metrics_agent.fleet.store import ExportStore
from metrics_agent.periods import Times
from metrics_agent.warehouse import schema
from metrics_agent.warehouse.connection import Connection, Row
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.locks import file_lock

_LOCK_TIMEOUT_SECONDS = 900
# A repository that another configuration of this warehouse has read within this time stays in the manifest.
_STILL_READ = timedelta(days=7)


class Exported(Struct):
    to: str
    machine: str
    files: int
    files_written: int
    bytes_written: int
    rows: dict[str, int]
    warnings: list[str]


def export(
    config: Config,
    warehouse: Warehouse,
    store: ExportStore,
    times: Times,
    failing_sources: list[str],
    label_calls: Callable[[Connection], None],
) -> Exported:
    """Export the warehouse. A failure of the store raises `SourceError`, and leaves the previous export whole.

    If the settings ask for labels, `label_calls` must create the temporary table `call_labels`.
    """
    tables = TABLES | VIEWS | (LABELS if config.settings.export.labels else {})
    with (
        file_lock(warehouse.folder / "export.lock", timeout_seconds=_LOCK_TIMEOUT_SECONDS),
        tempfile.TemporaryDirectory() as drafts,
    ):
        machine, token, earlier, warnings = _begin(warehouse, store, times)
        if earlier:
            _publish_pending(store, earlier)
        sizes = {
            name: size
            for table in TABLES | VIEWS | LABELS
            for name, size in store.sizes(table_folder(table, machine.id)).items()
        }
        intact = [file for file in (earlier.files if earlier else ()) if sizes.get(file.name(machine.id)) == file.size]
        with warehouse.read() as db:
            if config.settings.export.labels:
                label_calls(db)
            files = list(_write_changed(db, tables, intact, Path(drafts)))
            repositories = _repositories(db, config, earlier, times)
        manifest = Manifest(
            schema_version=schema.latest_version(),
            machine=machine.id,
            name=config.settings.export.name,
            token=token,
            created_at=machine.created_at,
            exported_at=times.now,
            keys=config.repo.keys,
            repositories=repositories,
            failing_sources=failing_sources,
            files=files,
        )
        unchanged = set(intact)
        written = [file for file in files if file not in unchanged]
        _commit(store, manifest, written, Path(drafts))
        for name in sizes.keys() - {file.name(machine.id) for file in files}:
            store.delete(name)
    rows = {table: sum(file.rows for file in files if file.table == table) for table in tables}
    return Exported(
        store.place(), machine.id, len(files), len(written), sum(file.size for file in written), rows, warnings
    )


def _begin(
    warehouse: Warehouse, store: ExportStore, times: Times
) -> tuple[MachineIdentity, str, Manifest | None, list[str]]:
    token = os.urandom(8).hex()
    with warehouse.write() as db:
        machine = identity(db, times.now)
        db.insert("exports", token=token, started_at=times.real)
    earlier = read_manifest(store, machine.id)
    with warehouse.read() as db:
        if earlier is None or db.value("SELECT $token IN (SELECT token FROM exports)", token=earlier.token):
            return machine, token, earlier, []
    with warehouse.write() as db:
        machine = set_identity(db, new_identity(times.now))
    warning = (
        f"A copy of this warehouse has exported as {earlier.machine} since. "
        f"So that nothing of that is overwritten, this one is now {machine.id}."
    )
    return machine, token, None, [warning]


def _write_changed(
    db: Connection, tables: dict[str, str | None], intact: list[DataFile], folder: Path
) -> Iterator[DataFile]:
    known = {(file.table, file.month, file.fingerprint): file for file in intact}
    for table, time in tables.items():
        moment = time or "NULL::TIMESTAMP"
        months = db.rows(
            f"""SELECT coalesce(strftime(min({moment}), '%Y-%m'), '{NO_MONTH}') AS month, count(*) AS rows,
                    sum(hash(stored))::VARCHAR AS fingerprint, min({moment}) AS first, max({moment}) AS last
                FROM {table} AS stored GROUP BY date_trunc('month', {moment}) ORDER BY month"""
        )
        for month in months:
            yield known.get((table, month["month"], month["fingerprint"])) or _write(db, table, moment, month, folder)


def _write(db: Connection, table: str, moment: str, month: Row, folder: Path) -> DataFile:
    draft = folder / "draft"
    rows = f"{moment} BETWEEN $first AND $last" if month["first"] else f"{moment} IS NULL"
    db.execute(
        f"COPY (FROM {table} WHERE {rows}) TO $file (FORMAT parquet, COMPRESSION zstd)", file=str(draft), **month
    )
    file = DataFile(table, month["month"], month["rows"], month["fingerprint"], draft.stat().st_size, sha256_of(draft))
    draft.replace(folder / file.sha256)
    return file


def _repositories(db: Connection, config: Config, earlier: Manifest | None, times: Times) -> list[ExportedRepository]:
    """Return the manifest's repositories: those that are collected on this machine."""
    rows = db.rows(
        """SELECT repo, max(collected_at) AS last_at,
                  arg_max(newest_at, collected_at) FILTER (source = 'beads' AND outcome = 'ok') AS newest_at
           FROM collections
           WHERE outcome <> 'off'
             AND (source IN ('beads', 'github', 'knowledge') OR source = 'git' AND repo IN (SELECT repo FROM commit_links))
           GROUP BY repo"""
    )
    read = {row["repo"]: row for row in rows}
    listed = [
        ExportedRepository(
            name=part.repo.name,
            keys=part.repo.keys,
            github=part.repo.github,
            has_pull_requests=bool(part.repo.github and part.settings.sources.github),
            newest_at=read[part.repo.key]["newest_at"],
            root=utf8(str(part.repo.root)),
            folder_in_checkout=part.repo.folder_in_checkout,
            folders=part.repo.folders,
        )
        for part in config.parts
        if not part.repo.is_elsewhere and part.repo.key in read
    ]
    others = [
        repo
        for repo in (earlier.repositories if earlier else ())
        if repo.keys[0] not in config.repo_keys
        and repo.keys[0] in read
        and times.real - read[repo.keys[0]]["last_at"] < _STILL_READ
    ]
    return listed + others


def _commit(store: ExportStore, manifest: Manifest, written: list[DataFile], folder: Path) -> None:
    try:
        for file in written:
            store.put(file.pending_name(manifest.machine), folder / file.sha256)
    except SourceError:
        with suppress(SourceError):  # a full disk must not stay full of these
            for name in store.sizes(pending_folder(manifest.machine)):
                store.delete(name)
        raise
    (folder / "manifest").write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    store.put(manifest_name(manifest.machine), folder / "manifest")
    _publish_pending(store, manifest)


def _publish_pending(store: ExportStore, manifest: Manifest) -> None:
    """Give the manifest's pending files their final names, and delete the other pending files.

    This also finishes an export that was interrupted after its commit, and cleans up one that was interrupted before.
    """
    targets = {file.pending_name(manifest.machine): file.name(manifest.machine) for file in manifest.files}
    for name in sorted(store.sizes(pending_folder(manifest.machine))):
        if name in targets:
            store.move(name, targets[name])
        else:
            store.delete(name)
