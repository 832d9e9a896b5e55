"""Stores the calls of a large merge that have no copy anywhere, without comparing them.

Comparing a batch reads every stored id, so a first merge would take time in proportion to the square of its size. Here the
ids are read once. Those that come twice are left to the usual merge, and the caller must keep other writers of calls out.
"""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from metrics_agent.fleet.download import MachineFile, exported_rows, load_together
from metrics_agent.fleet.telemetry_merge import IS_MERGED_BY_ID, REPORTED_COST_ONLY, merge_incoming
from metrics_agent.warehouse.connection import Connection

_ID_COLUMNS = {"model_calls": "call_id", "tool_calls": "tool_call_id"}
# With fewer rows than this, comparing them all is as fast.
_WORTH_IT_FROM_ROWS = 200_000


def is_worth_it(table: str, files: Sequence[MachineFile]) -> bool:
    return table in _ID_COLUMNS and sum(each.rows for each in files) >= _WORTH_IT_FROM_ROWS


def find_copies(db: Connection, files: Sequence[MachineFile], listing: Path) -> list[MachineFile]:
    """List the hashes of the ids that need comparing in a Parquet file. Return the files that hold any, with how many.

    Two ids with one hash are only compared needlessly.
    """
    table = files[0].file.table
    rows, parameters = exported_rows(table, files)
    db.run(
        f"""CREATE OR REPLACE TEMP TABLE offered AS
            SELECT hash({_ID_COLUMNS[table]}) AS id, place, coalesce({IS_MERGED_BY_ID[table]}, false) AS is_plain FROM ({rows});
            CREATE OR REPLACE TEMP TABLE copied AS
            SELECT id FROM offered GROUP BY id HAVING count(*) > 1 OR NOT bool_and(is_plain)
            UNION SELECT hash({_ID_COLUMNS[table]}) AS id FROM {table} WHERE id IN (SELECT id FROM offered);
            COPY copied TO $listing (FORMAT parquet)""",
        listing=str(listing),
        **parameters,
    )
    counts = db.rows(
        "SELECT place, count(*) AS rows FROM offered SEMI JOIN copied USING (id) GROUP BY place ORDER BY place"
    )
    return [files[row["place"]]._replace(rows_to_compare=row["rows"]) for row in counts]


def store_lone(db: Connection, files: Sequence[MachineFile], listing: Path) -> None:
    """Store the files' calls whose ids are not in the listing."""
    table = files[0].file.table
    rows, parameters = exported_rows(table, files)
    lone = f"({rows}) WHERE NOT {_is_listed(table)}"
    unpriced = REPORTED_COST_ONLY if table == "model_calls" else ""
    # In order of time, so that a query on a window can skip most rows.
    order = "ORDER BY called_at" if table == "model_calls" else ""
    db.run(
        f"""INSERT INTO {table} BY NAME SELECT * EXCLUDE (machine, place) {unpriced} FROM {lone} {order};
            INSERT INTO changed_sessions SELECT DISTINCT runtime, session_id FROM {lone}""",
        listing=str(listing),
        **parameters,
    )


def merge_copies(db: Connection, files: Sequence[MachineFile], listing: Path, now: datetime) -> None:
    """Merge the files' calls whose ids are in the listing."""
    table = files[0].file.table
    load_together(db, table, files, _is_listed(table), listing=str(listing))
    merge_incoming(db, table, now)


def _is_listed(table: str) -> str:
    return f"hash({_ID_COLUMNS[table]}) IN (SELECT id FROM read_parquet($listing, hive_partitioning = false))"
