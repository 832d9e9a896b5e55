"""Runs a user's own query, which may neither write nor reach other files."""

import gzip
import pickle
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, NamedTuple

import duckdb

from metrics_agent.errors import ConfigError, MetricsError
from metrics_agent.warehouse.connection import aware
from metrics_agent.warehouse.database import Warehouse

# A query holds the read lock, so this stays below the time for which a collection waits for it.
TIME_LIMIT_SECONDS = 60
MEMORY_LIMIT = "1GB"
_BATCH_ROWS = 1000
# A result that compresses to less than this never reaches the disk.
_SPOOL_BYTES = 10_000_000

Batch = list[tuple[Any, ...]]


class Selected(NamedTuple):
    names: list[str]
    # None of them is empty.
    batches: Iterator[Batch]
    has_more: bool


@contextmanager
def run_select(warehouse: Warehouse, sql: str, seconds: float | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """Run one SELECT and yield its result, which must be fetched inside the block."""
    seconds = seconds or TIME_LIMIT_SECONDS
    with warehouse.read() as db:
        connection = db.raw
        db.configure(
            f"SET memory_limit = '{MEMORY_LIMIT}'; SET max_execution_time = {int(seconds * 1000)}; "
            "SET max_temp_directory_size = '0B'; SET enable_external_access = false; SET lock_configuration = true"
        )
        try:
            statements = connection.extract_statements(sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise ConfigError("Give exactly one SELECT statement. The warehouse is read-only here.")
            yield connection.execute(statements[0])
        except duckdb.PermissionException as error:
            raise ConfigError("A query may read the warehouse's tables only, not files.") from error
        except duckdb.OutOfMemoryException as error:
            raise MetricsError(f"The query needs more than {MEMORY_LIMIT} of memory. Narrow it.") from error
        except duckdb.InterruptException as error:
            raise MetricsError(f"The query ran for more than {seconds:g} s. Narrow it.") from error
        except duckdb.Error as error:
            raise ConfigError(
                f"{error}\n`SHOW TABLES` lists the tables, and `DESCRIBE issues` the columns of one."
            ) from error


@contextmanager
def select_in_batches(warehouse: Warehouse, sql: str, limit: int) -> Iterator[Selected]:
    """Run one SELECT and yield its first `limit` rows, or with 0 all, holding one batch in memory at a time.

    The rows wait in a nameless temporary file. So a slow reader, such as a pager, neither keeps the warehouse locked
    nor uses up the query's time, and a query that fails halfway gives no rows.
    """
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=str(warehouse.folder)) as spool:
        with run_select(warehouse, sql) as result, gzip.open(spool, "wb", compresslevel=1) as packed:
            names, count = [column[0] for column in result.description], 0
            for batch in _batches(result, limit):
                pickle.dump(batch, packed)
                count += 1
            has_more = result.fetchone() is not None
        spool.seek(0)
        with gzip.open(spool) as unpacked:
            yield Selected(names, (pickle.load(unpacked) for _ in range(count)), has_more)


def _batches(result: duckdb.DuckDBPyConnection, limit: int) -> Iterator[Batch]:
    fetched, deadline = 0, time.monotonic() + TIME_LIMIT_SECONDS
    while batch := result.fetchmany(min(_BATCH_ROWS, limit - fetched) if limit else _BATCH_ROWS):
        if time.monotonic() > deadline:
            raise duckdb.InterruptException
        fetched += len(batch)
        yield batch


def as_records(names: list[str], rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    """Turn rows into dicts for JSON. A repeated column name gets its index appended."""
    keys = [name if name not in names[:index] else f"{name}_{index}" for index, name in enumerate(names)]
    return [
        {
            key: float(value) if isinstance(value, Decimal) else aware(value)
            for key, value in zip(keys, row, strict=True)
        }
        for row in rows
    ]
