"""Writes collectors' batches into their tables."""

import tempfile
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import get_args

import msgspec

from collectors.common import jsonl
from collectors.common.reading import Batch, Problems
from metrics_agent.warehouse.connection import Connection

# Tables whose batch is a whole snapshot of the source, with the column that identifies a record.
VERSIONED_TABLES = {"issue_versions": "id", "fact_versions": "id", "worktree_versions": "path"}
_BOOKKEEPING = ("repo", "seen_from", "seen_until")
_ROWS_PER_WRITE = 10_000
_SQL_TYPES: dict[object, str] = {
    str: "VARCHAR",
    int: "BIGINT",
    float: "DOUBLE",
    bool: "BOOLEAN",
    datetime: "TIMESTAMP",
    date: "DATE",
    list[str]: "VARCHAR[]",
    list[int]: "BIGINT[]",
}


def store(db: Connection, repo: str, batch: Batch, seen_at: datetime, problems: Problems) -> int:
    """Store a batch. Return how many records appeared, changed or vanished."""
    if batch.table not in VERSIONED_TABLES:
        return _replace_rows(db, repo, batch, seen_at)
    table, key = batch.table, VERSIONED_TABLES[batch.table]
    columns = column_types(db, table, leave_out=_BOOKKEEPING)
    stage(db, "staged", batch.rows, columns)
    names = ", ".join(f'"{name}"' for name in columns)
    current = f"SELECT {names} FROM {table} WHERE repo = $repo AND seen_until IS NULL"
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE changed AS
            SELECT {key} FROM (FROM staged EXCEPT {current})
            UNION SELECT {key} FROM ({current}) ANTI JOIN staged USING ({key})
                  WHERE NOT $is_cut_short AND {key} NOT IN (SELECT unnest($damaged::VARCHAR[]))""",
        repo=repo,
        is_cut_short=problems.is_cut_short,
        damaged=problems.damaged_ids,
    )
    db.execute(
        f"UPDATE {table} SET seen_until = $at WHERE repo = $repo AND seen_until IS NULL AND {key} IN (FROM changed)",
        repo=repo,
        at=seen_at,
    )
    db.execute(
        f"INSERT INTO {table} BY NAME SELECT $repo AS repo, $at AS seen_from, * FROM staged SEMI JOIN changed USING ({key})",
        repo=repo,
        at=seen_at,
    )
    return int(db.value("SELECT count(*) FROM changed"))


def _replace_rows(db: Connection, repo: str, batch: Batch, collected_at: datetime) -> int:
    """Store a service's rows, replacing those with the same key. Nothing else is deleted."""
    if not batch.rows:
        return 0
    columns = column_types(db, batch.table, leave_out=("repo", "collected_at"))
    stage(db, "staged", batch.rows, columns)
    names = ", ".join(f'"{name}"' for name in columns)
    changes = db.value(
        f"SELECT count(*) FROM (FROM staged EXCEPT SELECT {names} FROM {batch.table} WHERE repo = $repo)", repo=repo
    )
    if batch.key:
        key = ", ".join(f'"{name}"' for name in batch.key)
        db.execute(f"DELETE FROM {batch.table} WHERE repo = $repo AND ({key}) IN (SELECT {key} FROM staged)", repo=repo)
    insert = f"INSERT INTO {batch.table} BY NAME SELECT $repo AS repo, $at AS collected_at, * FROM staged"
    db.execute(insert, repo=repo, at=collected_at)
    return int(changes)


def stage(db: Connection, name: str, rows: Sequence[msgspec.Struct], columns: dict[str, str] | None = None) -> None:
    """Put rows into a temporary table, by way of a JSON file: binding them one by one is a hundred times slower."""
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        for start in range(0, len(rows), _ROWS_PER_WRITE):
            file.write(_json_lines(rows[start : start + _ROWS_PER_WRITE]))
        file.flush()
        db.execute(
            f"""CREATE OR REPLACE TEMP TABLE {name} AS SELECT * {_restoring_defaults(type(rows[0])) if rows else ""}
                FROM read_json($file, format = 'newline_delimited', columns = $columns)""",
            file=file.name,
            columns=columns or _field_types(type(rows[0])),
        )


def _json_lines(rows: Sequence[msgspec.Struct]) -> bytes:
    try:
        return msgspec.json.Encoder().encode_lines(rows)
    except UnicodeEncodeError:
        return b"".join(jsonl.encode(row) + b"\n" for row in rows)


def column_types(db: Connection, table: str, leave_out: Iterable[str] = ()) -> dict[str, str]:
    described = db.rows(f"DESCRIBE {table}")
    return {row["column_name"]: row["column_type"] for row in described if row["column_name"] not in leave_out}


def _restoring_defaults(row_type: type[msgspec.Struct]) -> str:
    """Return the REPLACE clause that fills in the numbers and flags which a row type leaves out of its JSON."""
    fields = msgspec.structs.fields(row_type) if row_type.__struct_config__.omit_defaults else ()
    filled = [
        f"coalesce({each.name}, {each.default}) AS {each.name}" for each in fields if isinstance(each.default, int)
    ]
    return f"REPLACE ({', '.join(filled)})" if filled else ""


def _field_types(row_type: type[msgspec.Struct]) -> dict[str, str]:
    types = {field.name: field.type for field in msgspec.structs.fields(row_type)}
    return {name: _SQL_TYPES.get(kind) or _SQL_TYPES[get_args(kind)[0]] for name, kind in types.items()}
