"""Keeps a recent copy of the warehouse's file in `backup/`, and puts it back."""

import errno
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import duckdb

from collectors.common.values import file_name, utf8
from metrics_agent.warehouse.connection import Connection
from metrics_agent.warehouse.damage import is_damage, read_every_block
from metrics_agent.warehouse.engines import attached, utf8_alias

_RENEW_SECONDS = 24 * 3600
_RETRY_SECONDS = 3600
# A copy must leave room for the collections that follow it.
_SPARE_BYTES = 50 << 20
_HISTORY_TABLES = ("collections", "issue_versions", "model_calls", "reports")


class History(NamedTuple):
    """How much history a file holds."""

    began_at: datetime | None
    rows: dict[str, int]

    def continues(self, earlier: "History") -> bool:
        """Return False if this one was begun anew, or has lost most rows of a table."""
        is_same = earlier.began_at is None or (self.began_at is not None and self.began_at <= earlier.began_at)
        return is_same and all(2 * self.rows.get(table, 0) >= rows for table, rows in earlier.rows.items())


class Backup:
    def __init__(self, original: Path) -> None:
        self.original = original
        self.folder = original.parent / "backup"
        self.path = self.folder / original.name
        self._failure_note = self.folder / "failure.txt"

    def exists(self) -> bool:
        return os.path.isfile(self.path)  # noqa: PTH113 - Path's raises if the folder cannot be read

    def is_due(self) -> bool:
        return not _is_newer(self.path, _RENEW_SECONDS) and not _is_newer(self._failure_note, _RETRY_SECONDS)

    def failure(self) -> str | None:
        """Return why the last attempt failed, or None if it did not."""
        with suppress(OSError):
            return self._failure_note.read_text(encoding="utf-8")
        return None

    def earlier_histories(self) -> list[Path]:
        """Return the backups that were kept because the warehouse no longer held their history."""
        return sorted(self.folder.glob("earlier-*.duckdb"))

    def remedy(self) -> str:
        """Say how to go on after the warehouse was damaged."""
        if self.exists():
            return f"{way_back(self.path)} It keeps the damaged file, and the next collection reads what came since."
        return (
            f"There is no backup in {self.folder}. Move the file away, with its .wal file if it has one, to start a "
            "new history. If you have an export, then run `metrics-agent restore --from DIR`."
        )

    def renew(self, lock: AbstractContextManager[object]) -> None:
        """Replace the backup with a copy of the warehouse. `lock` is held while copying. A failure only warns."""
        try:
            with self._draft() as draft:
                with lock:
                    _copy(self.original, draft)
                if self.exists():
                    self._protect_last_backup(draft)
                _move_durably(draft, self.path)
            self._failure_note.unlink(missing_ok=True)
        except (OSError, duckdb.Error) as error:
            self._note_failure(error)

    def put_back(self, file: Path, lock: AbstractContextManager[object]) -> tuple[dict[str, int], Path | None]:
        """Check a backup, and make it the warehouse. Return its tables' rows, and where the replaced file is now."""
        with self._draft() as draft:
            _copy(file, draft)
            with _opened(draft) as db:
                db.execute("FROM schema_migrations")  # any other DuckDB file lacks it
                rows = read_every_block(db)
            with lock:
                replaced = _unused_name(self.original.parent, "replaced") if self.original.exists() else None
                if replaced:
                    self.original.rename(replaced)
                # The old file's log must not be replayed on the backup.
                with suppress(FileNotFoundError):
                    _wal(self.original).rename(_wal(replaced or _unused_name(self.original.parent, "replaced")))
                _move_durably(draft, self.original)
        self._failure_note.unlink(missing_ok=True)
        return rows, replaced

    def rewrite_original(self) -> None:
        """Write the warehouse anew, since its unused blocks still hold what was erased. The caller holds the lock."""
        try:
            with self._draft() as draft:
                with utf8_alias(draft) as alias, _opened(self.original, read_only=False) as db:
                    quoted = str(alias).replace("'", "''")
                    db.execute(f"CHECKPOINT warehouse; ATTACH '{quoted}' AS fresh (TYPE duckdb)")
                    db.raw.execute("COPY FROM DATABASE warehouse TO fresh; CHECKPOINT fresh")
                _move_durably(draft, self.original)
        except (OSError, duckdb.Error) as error:
            warn(f"Erased text may remain in unused parts of {self.original}, which could not be rewritten: {error}")

    def _protect_last_backup(self, draft: Path) -> None:
        """Raise if the draft is damaged. If it lacks the last backup's history, keep that one under another name."""
        with _opened(draft) as db:
            read_every_block(db)
            new = _history(db)
        try:
            with _opened(self.path) as db:
                last = _history(db)
        except duckdb.Error as error:
            if is_damage(error):
                return
            raise
        if not new.continues(last):
            kept = self.path.rename(_unused_name(self.folder, "earlier"))
            warn(f"{self.original} lacks history that its last backup has, so that one is kept. {way_back(kept)}")

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """Yield a path for a copy, on the backup's disk. What a killed process left there is deleted first."""
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for left in self.folder.glob("draft-*"):
            if not _is_newer(left, _RETRY_SECONDS):
                shutil.rmtree(left, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix="draft-", dir=self.folder) as folder:
            yield Path(folder, self.original.name)

    def _note_failure(self, error: Exception) -> None:
        if is_damage(error):
            message = f"The warehouse {self.original} is damaged, so it was not backed up. {self.remedy()}"
        else:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            message = f"No backup could be made in {self.folder}: {cause}. Check the disk's space and permissions."
        warn(message)
        with suppress(OSError):
            self._failure_note.write_text(utf8(message), encoding="utf-8")


def way_back(file: Path) -> str:
    """Say how to return to a backup."""
    command = f"metrics-agent restore --from {_shell_word(file)}"
    return (
        f"To return to the backup of {made_at(file):%Y-%m-%d %H:%M} UTC, run `{command}`, "
        "with your usual --config or --repo."
    )


def made_at(file: Path) -> datetime:
    return datetime.fromtimestamp(file.stat().st_mtime, UTC)


def warn(message: str) -> None:
    import logging

    logging.getLogger(__name__).warning("Warning: %s", message)


def _copy(file: Path, draft: Path) -> None:
    """Copy a database that nobody is writing to. Commits that are still in its log are moved into the copy."""
    if shutil.disk_usage(draft.parent).free < file.stat().st_size + _SPARE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(draft.parent.parent))
    shutil.copyfile(file, draft)
    if _wal(file).exists():
        shutil.copyfile(_wal(file), _wal(draft))
        with _opened(draft, read_only=False) as db:
            db.execute("CHECKPOINT warehouse")


def _move_durably(draft: Path, to: Path) -> None:
    """Rename a file once it is on the disk, so that a power cut leaves the old one or the new one whole."""
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    draft.replace(to)


@contextmanager
def _opened(file: Path, *, read_only: bool = True) -> Iterator[Connection]:
    with attached(file, read_only=read_only) as db:
        db.has_changed_engine = True  # so that the idle engine stays the warehouse's
        yield db


def _history(db: Connection) -> History:
    stored = {row["name"] for row in db.rows("SHOW TABLES")}
    rows = {table: db.value(f"SELECT count(*) FROM {table}") for table in _HISTORY_TABLES if table in stored}
    return History(db.value("SELECT min(collected_at) FROM collections") if "collections" in rows else None, rows)


def _shell_word(file: Path) -> str:
    """Quote a path for the shell, with escapes if it is not UTF-8."""
    name = file_name(str(file))
    return shlex.quote(name) if name == str(file) else "$'" + name.replace("'", "\\'") + "'"


def _wal(file: Path) -> Path:
    return file.with_name(f"{file.name}.wal")


def _unused_name(folder: Path, prefix: str) -> Path:
    return folder / f"{prefix}-{datetime.now(UTC):%Y%m%d}-{os.urandom(3).hex()}.duckdb"


def _is_newer(path: Path, seconds: float) -> bool:
    """Return whether the file changed within this time. One that is dated far ahead counts as old."""
    try:
        return abs(time.time() - path.stat().st_mtime) < seconds
    except OSError:
        return False
