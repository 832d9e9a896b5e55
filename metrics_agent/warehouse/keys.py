"""Moves a repository's rows to another key."""

from metrics_agent.warehouse.session import Session


def change_key(session: Session, old: str, new: str) -> None:
    tables = session.rows(
        """SELECT table_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
           WHERE database_name = 'warehouse' AND column_name = 'repo'"""
    )
    for table in tables:
        session.execute(f"UPDATE {table['table_name']} SET repo = $new WHERE repo = $old", new=new, old=old)
