"""Tells a damaged DuckDB file from other failures, and looks for damage in a whole file."""

import re

import duckdb

from metrics_agent.warehouse.connection import Connection

STORAGE_ERRORS = (duckdb.IOException, duckdb.FatalException, duckdb.SerializationException, duckdb.TransactionException)
_SIGNS = re.compile(
    r"Corrupt (?:database|WAL) file: |Failure while replaying WAL file |Could not read enough bytes from file "
    r"|is not a valid DuckDB database file|^Serialization Error: |: Input/output error$"
)


def is_damage(error: BaseException | None) -> bool:
    """Return whether DuckDB raised the error because a file is damaged, cut short or empty."""
    # A wrong checksum has no class of its own.
    is_of_storage = type(error) is duckdb.Error or isinstance(error, STORAGE_ERRORS)
    return is_of_storage and bool(_SIGNS.search(str(error).partition("\n")[0]))


def read_every_block(db: Connection) -> dict[str, int]:
    """Read all stored values, and return each table's number of rows. DuckDB checks a block only when it reads it."""
    tables = db.rows("SELECT table_name FROM duckdb_tables() WHERE database_name = 'warehouse' ORDER BY table_name")
    return {
        name: db.value(f'SELECT count(*), bit_xor(hash(*COLUMNS(*))) FROM warehouse."{name}"')
        for name in (table["table_name"] for table in tables)
    }
