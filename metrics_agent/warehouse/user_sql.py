"""Runs a user's own query, which may neither write nor reach other files."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from metrics_agent.errors import ConfigError, MetricsError
from metrics_agent.warehouse.database import Warehouse

# A query holds the read lock, so this stays below the time for which a collection waits for it.
TIME_LIMIT_SECONDS = 60
MEMORY_LIMIT = "1GB"


@contextmanager
def run_select(warehouse: Warehouse, sql: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """The result of one SELECT, to be fetched inside the block."""
    with warehouse.read() as session:
        connection = session.connection
        session.configure(
            f"SET memory_limit = '{MEMORY_LIMIT}'; SET max_execution_time = {int(TIME_LIMIT_SECONDS * 1000)}; "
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
            raise MetricsError(f"The query ran for more than {TIME_LIMIT_SECONDS:g} s. Narrow it.") from error
        except duckdb.Error as error:
            raise ConfigError(
                f"{error}\n`SHOW TABLES` lists the tables, and `DESCRIBE issues` the columns of one."
            ) from error
