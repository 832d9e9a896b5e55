"""Fits DuckDB's planning to the size of the warehouse. On small tables, planning a query takes longer than running it."""

from collections.abc import Iterator
from contextlib import contextmanager

from metrics_agent.warehouse.connection import Connection

# A warehouse is small while its largest table has fewer rows than this.
_SMALL_ROWS = 50_000
# The optimisers that spare a query whole joins and scans. Each of the others saves less than it costs on small tables.
_ESSENTIAL = [
    "build_side_probe_side",
    "cte_filter_pusher",
    "cte_inlining",
    "deliminator",
    "empty_result_pullup",
    "expression_rewriter",
    "filter_pushdown",
    "in_clause",
    "join_order",
    "top_n",
    "unused_columns",
]
INESSENTIAL = f"SELECT string_agg(name, ',') FROM duckdb_optimizers() WHERE NOT list_contains({_ESSENTIAL}, name)"
# A few rows merged into large tables also need these, to skip most row groups and to carry few columns.
_FOR_SMALL_WRITES = [*_ESSENTIAL, "column_lifetime", "join_filter_pushdown"]
_SMALL_WRITE_FACTS = f"""
    SELECT string_agg(name, ',') AS others, current_setting('disabled_optimizers') AS disabled
    FROM duckdb_optimizers() WHERE NOT list_contains({_FOR_SMALL_WRITES}, name)
"""
_FACTS = f"""
    SELECT
        (SELECT max(estimated_size) FROM duckdb_tables()) AS most_rows,
        ({INESSENTIAL}) AS others,
        current_setting('threads') AS threads,
        current_setting('disabled_optimizers') AS disabled
"""


@contextmanager
def fitted_to_size(db: Connection) -> Iterator[None]:
    """Inside the block, read a small warehouse on one thread and with few optimisers."""
    facts = db.totals(_FACTS)
    if facts["most_rows"] >= _SMALL_ROWS:
        yield
        return
    db.execute(f"SET threads = 1; SET disabled_optimizers = '{facts['others']}'")
    # After an error the engine is closed, so nothing needs setting back.
    yield
    db.execute(f"SET threads = {facts['threads']}; SET disabled_optimizers = '{facts['disabled']}'")


@contextmanager
def fitted_to_small_write(db: Connection) -> Iterator[None]:
    """Inside the block, plan with few optimisers. It is for statements that touch few rows, however large their tables."""
    facts = db.totals(_SMALL_WRITE_FACTS)
    db.execute(f"SET disabled_optimizers = '{facts['others']}'")
    yield
    db.execute(f"SET disabled_optimizers = '{facts['disabled']}'")
