"""The schema's version, and the numbered migrations that lead to it. A released migration is never edited."""

from pathlib import Path

import duckdb

from metrics_agent.warehouse.session import Session

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("[0-9]*.sql"))


def latest_version() -> int:
    return len(MIGRATIONS)


def stored_version(session: Session) -> int:
    try:
        return int(session.value("SELECT coalesce(max(version), 0) FROM schema_migrations"))
    except duckdb.CatalogException:
        return 0


def migrate(session: Session, from_version: int) -> None:
    for version, script in enumerate(MIGRATIONS[from_version:], start=from_version + 1):
        session.execute("BEGIN")
        session.connection.execute(script.read_text())
        session.execute("INSERT INTO schema_migrations VALUES ($version, $name)", version=version, name=script.stem)
        session.execute("COMMIT")
