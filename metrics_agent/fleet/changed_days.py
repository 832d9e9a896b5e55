"""Finds the days that differ between a monthly file and the one that was merged before it, so that only those are merged.

Each file's days are hashed once, and the hashes are kept in the cache. Without them, a file is merged whole.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb
import msgspec
from msgspec import Struct

from metrics_agent.fleet.download import MachineFile, day_of
from metrics_agent.fleet.manifest import NO_MONTH, DataFile
from metrics_agent.warehouse.connection import Connection


class _Day(Struct, array_like=True):
    rows: int
    fingerprint: str


_Days = dict[int, _Day]


def narrow_to_changed_days(
    db: Connection, files: Sequence[MachineFile], merged: Mapping[str, Collection[DataFile]]
) -> list[MachineFile]:
    """Return one table's files, each limited to its days that differ from its machine's `merged` file of that month."""
    earlier = {
        (machine, file.month): file
        for machine in {each.machine for each in files}
        for file in merged[machine]
        if file.table == files[0].file.table
    }
    may_change = [each for each in files if (each.machine, each.file.month) in earlier or _is_latest(each)]
    # A file that cannot be read is reported when it is merged.
    with suppress(duckdb.Error):
        _save_days(db, [each for each in may_change if each.file.month != NO_MONTH])
    return [_narrowed(each, earlier.get((each.machine, each.file.month))) for each in files]


def days_name(file: DataFile) -> str:
    """Return the name under which the hashes of a file's days are cached."""
    return f"{file.sha256}.days"


def _is_latest(each: MachineFile) -> bool:
    months = (file.month for file in each.copy.files(each.file.table) if file.month != NO_MONTH)
    return each.file.month == max(months, default=None)


def _narrowed(each: MachineFile, earlier: DataFile | None) -> MachineFile:
    before, now = earlier and _saved_days(each.copy.folder, earlier), _saved_days(each.copy.folder, each.file)
    if not before or not now:
        return each
    return each._replace(rows_by_day={number: day.rows for number, day in now.items() if day != before.get(number)})


def _save_days(db: Connection, files: Sequence[MachineFile]) -> None:
    if not files:
        return
    table = files[0].file.table
    # The union gives the rows today's columns, whichever versions wrote the files.
    found = db.execute(
        f"""SELECT filename, {day_of(table)}, count(*), sum(hash(*COLUMNS(* EXCLUDE (filename))))::VARCHAR
            FROM (
                (FROM warehouse.{table} LIMIT 0)
                UNION ALL BY NAME
                FROM read_parquet($paths, hive_partitioning = false, union_by_name = true, filename = true)
            )
            GROUP BY filename, {day_of(table)}""",
        paths=sorted({str(each.path) for each in files}),
    )
    days: dict[str, _Days] = {}
    for path, number, rows, fingerprint in found.fetchall():
        days.setdefault(path, {})[number] = _Day(rows, fingerprint)
    for each in files:
        with suppress(OSError):
            (each.copy.folder / days_name(each.file)).write_bytes(msgspec.json.encode(days.get(str(each.path), {})))


def _saved_days(folder: Path, file: DataFile) -> _Days | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / days_name(file)).read_bytes(), type=_Days)
    return None
