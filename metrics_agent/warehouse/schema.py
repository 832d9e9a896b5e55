"""The schema's version, and the numbered migrations that lead to it. A released migration is never edited."""

from collections.abc import Iterable
from pathlib import Path

import duckdb

from metrics_agent.warehouse.connection import Connection

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("[0-9]*.sql"))
_ERASE_TEXT = next(script for script in MIGRATIONS if script.stem.endswith("_erase_text"))


def latest_version() -> int:
    return len(MIGRATIONS)


def stored_version(db: Connection) -> int:
    try:
        return int(db.value("SELECT coalesce(max(version), 0) FROM schema_migrations"))
    except duckdb.CatalogException:
        return 0


def migrate(db: Connection, from_version: int) -> bool:
    """Run the migrations after that version. Return whether they erased text that must not be kept."""
    erased_rows = 0
    later = list(enumerate(MIGRATIONS, start=1))[from_version:]
    # A new file gets them all in one transaction, which is faster.
    for transaction in [[each] for each in later] if from_version else [later]:
        db.execute("BEGIN")
        for version, script in transaction:
            if script == _ERASE_TEXT:
                erased_rows = _count_changes(db, script.read_text()) if from_version else 0
            else:
                db.raw.execute(script.read_text())
            db.execute("INSERT INTO schema_migrations VALUES ($version, $name)", version=version, name=script.stem)
        db.execute("COMMIT")
    return erased_rows > 0


def clean_imported(db: Connection, schema_versions: Iterable[int]) -> None:
    """Erase what must not be kept, if any of the exports that were just loaded is old enough to hold it."""
    if any(version <= MIGRATIONS.index(_ERASE_TEXT) for version in schema_versions):
        # `reports` has since become a view of this table.
        _count_changes(db, _ERASE_TEXT.read_text().replace("UPDATE reports ", "UPDATE report_rows "))


def _count_changes(db: Connection, script: str) -> int:
    """Run a script, and return how many rows it changed or deleted."""
    statements = db.raw.extract_statements(script)
    return sum(count for statement in statements for (count,) in db.raw.execute(statement).fetchall())
