"""Reuses DuckDB engines. Starting one takes longer than most queries, so an idle one is kept, with no file attached."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from collectors.common.values import utf8
from metrics_agent.warehouse.connection import CONNECTION_SETTINGS, Connection

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
_idle: dict[Path, duckdb.DuckDBPyConnection] = {}
_started_early: list[Future[duckdb.DuckDBPyConnection]] = []


def start_early() -> None:
    """Start an engine on another thread, for a command that has other work to do before it opens the warehouse."""
    if not (_idle or _started_early):
        pool = ThreadPoolExecutor(1)
        _started_early.append(pool.submit(duckdb.connect, config=_SETTINGS))
        pool.shutdown(wait=False)


@contextmanager
def attached(path: Path, *, read_only: bool) -> Iterator[Connection]:
    """Attach the file to an engine, and detach it when the block ends. An engine that had an error is not reused."""
    with utf8_alias(path) as alias, _attached(alias, read_only=read_only) as db:
        db.has_changed_engine |= alias != path  # its folder for spills goes with the alias
        yield db


@contextmanager
def utf8_alias(path: Path) -> Iterator[Path]:
    """Yield a path to the file that DuckDB can take. If the folder's name is not UTF-8, it leads through a link."""
    if utf8(str(path)) == str(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        (link := Path(folder, "state")).symlink_to(path.parent.absolute())
        yield link / path.name


@contextmanager
def _attached(path: Path, *, read_only: bool) -> Iterator[Connection]:
    engine = _idle.pop(path, None) or _new_engine(path.parent / "spill")
    is_reusable = False
    try:
        with engine.cursor() as connection:
            quoted = str(path).replace("'", "''")
            connection.execute(
                f"ATTACH '{quoted}' AS warehouse (TYPE duckdb, READ_ONLY {read_only}); "
                f"ATTACH ':memory:' AS scratch; SET GLOBAL TimeZone = 'UTC'; {CONNECTION_SETTINGS}"
            )
            db = Connection(connection, is_read_only=read_only)
            yield db
            db.close_forks()
        # What was committed is safe in the log, even if it cannot be moved into the file now.
        with suppress(duckdb.Error):
            if not db.has_changed_engine:
                resets = "".join(f"; RESET {name}" for name in db.tuned_settings)
                engine.execute(f"DETACH warehouse; DETACH scratch{resets}")
                is_reusable = True
    finally:
        if is_reusable:
            _idle.clear()
            _idle[path] = engine
        else:
            engine.close()


def _new_engine(spill_folder: Path) -> duckdb.DuckDBPyConnection:
    try:
        engine = _started_early.pop().result()
    except IndexError:
        # An in-memory database, because connect(path) shares one instance within a process.
        engine = duckdb.connect(config=_SETTINGS)
    return engine.execute("SET temp_directory = ?", [str(spill_folder)])
