"""Fetches an export's manifests and files, and checks that they belong together."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from collectors.common.reading import SourceError
from metrics_agent.fleet.manifest import MANIFESTS, TABLES, DataFile, Manifest, manifest_name, parse_manifest
from metrics_agent.fleet.store import ExportStore
from metrics_agent.warehouse.connection import Connection

_TRIES = 3


@dataclass(frozen=True)
class LocalCopy:
    """A local copy of some of an export's files, each named by its hash."""

    manifest: Manifest
    folder: Path

    def files(self, table: str) -> list[DataFile]:
        return [file for file in self.manifest.files if file.table == table]

    def load(
        self,
        db: Connection,
        table: str,
        files: Iterable[DataFile] | None = None,
        where: str = "true",
        **values: object,
    ) -> int:
        """Load files into the temporary table `incoming`, and return the row count.

        It has today's columns, whichever version wrote them.
        """
        db.execute(f"CREATE OR REPLACE TEMP TABLE incoming AS FROM warehouse.{table} LIMIT 0")
        paths = [str(self.folder / file.sha256) for file in (self.files(table) if files is None else files)]
        read = "read_parquet($paths, hive_partitioning = false, union_by_name = true)"
        return (
            db.value(f"INSERT INTO incoming BY NAME FROM {read} WHERE {where}", paths=paths, **values) if paths else 0
        )


class MachineFile(NamedTuple):
    """One file of one machine's export."""

    copy: LocalCopy
    file: DataFile
    # If only some days of its month are wanted: their numbers, with their rows.
    rows_by_day: Mapping[int, int] | None = None
    # Once its calls without a copy are stored: how many others it has.
    rows_to_compare: int | None = None

    @property
    def machine(self) -> str:
        return self.copy.manifest.machine

    @property
    def path(self) -> Path:
        return self.copy.folder / self.file.sha256

    @property
    def rows(self) -> int:
        """Return how many of its rows are to be merged."""
        if self.rows_to_compare is not None:
            return self.rows_to_compare
        return self.file.rows if self.rows_by_day is None else sum(self.rows_by_day.values())


def files_of(copies: Iterable[LocalCopy], table: str) -> list[MachineFile]:
    return [MachineFile(copy, file) for copy in copies for file in copy.files(table)]


def load_together(
    db: Connection, table: str, files: Sequence[MachineFile], where: str = "true", **values: object
) -> None:
    """Load several machines' files into the temporary table `incoming`, with today's columns and their `machine`."""
    db.execute(f"CREATE OR REPLACE TEMP TABLE incoming AS SELECT *, '' AS machine FROM warehouse.{table} LIMIT 0")
    if files:
        rows, parameters = exported_rows(table, files)
        insert = f"INSERT INTO incoming BY NAME SELECT * EXCLUDE (place) FROM ({rows}) WHERE {where}"
        db.execute(insert, **parameters, **values)


def exported_rows(table: str, files: Sequence[MachineFile]) -> tuple[str, dict[str, object]]:
    """Return a query for the rows of the files' wanted days, and its parameters.

    It adds each row's `machine`, and the `place` of its file in the list.
    """
    paths, days = [str(each.path) for each in files], [list(each.rows_by_day or ()) for each in files]
    day, is_wanted = day_of(table), "true"
    if any(days):
        is_wanted = f"len(wanted_days) = 0 OR list_contains(wanted_days, {day})"
    if all(days):
        # This much can be decided while reading, which spares unpacking the other rows.
        is_wanted = f"({is_wanted}) AND {day} >= {min(map(min, days))}"
    query = f"""SELECT * EXCLUDE (filename, wanted_days)
                FROM read_parquet($distinct_paths, hive_partitioning = false, union_by_name = true, filename = true)
                JOIN (
                    SELECT unnest($paths::VARCHAR[]) AS filename, unnest($machines::VARCHAR[]) AS machine,
                        unnest($days::BIGINT[][]) AS wanted_days, unnest(range(len($paths::VARCHAR[]))) AS place
                ) USING (filename)
                WHERE {is_wanted}"""
    # Equal files of two machines are one file here.
    distinct_paths, machines = list(dict.fromkeys(paths)), [each.machine for each in files]
    return query, {"distinct_paths": distinct_paths, "paths": paths, "machines": machines, "days": days}


def day_of(table: str) -> str:
    """Return SQL for the day of the month of a table's row. It is 0 for a row without a time."""
    return f"coalesce(day({TABLES[table]}), 0)"


def machines_in(store: ExportStore) -> list[str]:
    names = [Path(name) for name in store.sizes(MANIFESTS)]
    return sorted(name.stem for name in names if name.suffix == ".json" and not name.stem.startswith("."))


def read_manifest(store: ExportStore, machine: str) -> Manifest | None:
    with tempfile.NamedTemporaryFile() as file:
        if not store.get(manifest_name(machine), Path(file.name)):
            return None
        return parse_manifest(Path(file.name).read_bytes(), store.place(manifest_name(machine)))


def fetch(store: ExportStore, manifest: Manifest, folder: Path, is_wanted: Callable[[DataFile], bool]) -> LocalCopy:
    """Download the wanted files. If that machine exports again meanwhile, its newer export is fetched."""
    folder.mkdir(parents=True, exist_ok=True)
    for _ in range(_TRIES):
        wanted = (file for file in manifest.files if is_wanted(file))
        missing = next((file for file in wanted if not _fetch_file(store, manifest.machine, file, folder)), None)
        if missing is None:
            return LocalCopy(manifest, folder)
        manifest = read_manifest(store, manifest.machine) or manifest
    assert missing
    raise SourceError(
        f"{store.place(missing.name(manifest.machine))} is missing or damaged. "
        f"If it is still being copied, wait. Otherwise delete it, and export again on {manifest.title}."
    )


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fetch_file(store: ExportStore, machine: str, file: DataFile, folder: Path) -> bool:
    target, draft = folder / file.sha256, folder / "draft"
    if target.exists():
        return True
    for name in (file.name(machine), file.pending_name(machine)):
        if store.get(name, draft) and sha256_of(draft) == file.sha256:
            draft.replace(target)
            return True
    return False
