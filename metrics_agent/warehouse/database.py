"""Opens the warehouse for one operation at a time. Nobody keeps it open, so many processes can share it."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import duckdb

from metrics_agent.errors import DamagedWarehouseError, MetricsError
from metrics_agent.warehouse import schema
from metrics_agent.warehouse.backup import Backup, warn, way_back
from metrics_agent.warehouse.connection import Connection
from metrics_agent.warehouse.damage import STORAGE_ERRORS, is_damage, read_every_block
from metrics_agent.warehouse.engines import attached
from metrics_agent.warehouse.locks import gated_lock

FILE_NAME = "warehouse.duckdb"
LOCK_TIMEOUT_SECONDS = 120
# DuckDB's messages quote paths and stored text, so only its own phrases count, each in its place.
_LOCKED = "IO Error: Could not set lock on file"
_DISK_FULL = rf'": {re.escape(os.strerror(errno.ENOSPC))}\\?(?:"|$)'


class Warehouse:
    def __init__(self, folder: Path, lock_timeout_seconds: float = LOCK_TIMEOUT_SECONDS) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self.backup = Backup(self.path)
        self.lock_timeout_seconds = lock_timeout_seconds

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Open a read-only connection, creating or migrating the file first if needed. Temporary tables are allowed."""
        if self.path.exists():
            with self._connect(read_only=True) as db:
                if self._version(db) == schema.latest_version():
                    yield db
                    return
        with self.write():
            pass  # creates or migrates
        with self._connect(read_only=True) as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Open one transaction. It commits when the block ends, and leaves nothing behind if the block fails."""
        with self._lock(shared=False):
            if not self.path.exists() and self.backup.exists():
                warn(f"{self.path} was missing, so a new history begins. {way_back(self.backup.path)}")
            with self._attach(read_only=False) as db:
                version = self._version(db)
                if version in (0, schema.latest_version()):
                    schema.migrate(db, version)
                    yield from _transaction(db)
                    return
            self._upgrade(version)
            with self._attach(read_only=False) as db:
                yield from _transaction(db)

    def check(self) -> None:
        """Read the whole file, and raise if any part of it is damaged."""
        with self.read() as db:
            read_every_block(db)

    def back_up(self) -> None:
        """Renew the backup. A failure only warns."""
        self.backup.renew(self._lock(shared=False))

    def return_to(self, file: Path) -> tuple[dict[str, int], Path | None]:
        """Replace the warehouse with a backup. Return its tables' rows, and where the replaced file is now."""
        try:
            return self.backup.put_back(file, self._lock(shared=False))
        except duckdb.Error as error:
            raise MetricsError(
                f"{file} is damaged, or is no backup of a warehouse ({_first_line(error)}). Nothing was changed. "
                f"Give another copy or an export, or move {self.path} away to start a new history."
            ) from error

    def _upgrade(self, version: int) -> None:
        """Back up the file, and migrate it. The caller holds the lock."""
        self.backup.renew(nullcontext())
        with self._attach(read_only=False) as db:
            has_erased_text = schema.migrate(db, version)
        if has_erased_text:
            self.backup.rewrite_original()
            self.backup.renew(nullcontext())

    @contextmanager
    def _connect(self, *, read_only: bool) -> Iterator[Connection]:
        with self._lock(shared=read_only), self._attach(read_only=read_only) as db:
            yield db

    def _lock(self, *, shared: bool) -> AbstractContextManager[None]:
        return gated_lock(self.folder, timeout_seconds=self.lock_timeout_seconds, shared=shared)

    @contextmanager
    def _attach(self, *, read_only: bool) -> Iterator[Connection]:
        """Open the file, and explain its failures. The caller holds the lock."""
        try:
            with attached(self.path, read_only=read_only) as db:
                yield db
        except Exception as error:
            # Whoever ran the query may have taken the damage for a fault of that query.
            if damage := next(filter(is_damage, (error, error.__cause__)), None):
                raise DamagedWarehouseError(
                    f"Cannot use the warehouse {self.path}: it is damaged ({_first_line(damage)}). "
                    f"{self.backup.remedy()}"
                ) from error
            if isinstance(error, STORAGE_ERRORS):
                raise MetricsError(self._explain(error)) from error
            raise

    def _version(self, db: Connection) -> int:
        version = schema.stored_version(db)
        if version > schema.latest_version():
            raise MetricsError(
                f"{self.path} has schema version {version}, from a newer metrics-agent; this one knows up to "
                f"{schema.latest_version()}. Upgrade metrics-agent. The file was not changed."
            )
        return version

    def _explain(self, error: Exception) -> str:
        cause = _first_line(error)
        if cause.startswith(_LOCKED):
            return f"Another program has {self.path} open. Close it, and query with `metrics-agent sql` instead."
        if re.search(_DISK_FULL, str(error), re.MULTILINE):
            return f"The disk that holds {self.path} is full. Free some space; what was stored is safe."
        return (
            f"Cannot use the warehouse {self.path} ({cause}). Check its permissions. "
            f"If they are right, it may be damaged. {self.backup.remedy()}"
        )


def _transaction(db: Connection) -> Iterator[Connection]:
    db.execute("BEGIN")
    yield db
    db.execute("COMMIT")


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]
