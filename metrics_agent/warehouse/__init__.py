"""The DuckDB file that keeps what the sources forget."""
