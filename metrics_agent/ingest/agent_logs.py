"""Collects one `LogSource`. It reads only the files that changed, and commits rows together with their cursors."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from importlib import import_module
from threading import Thread
from typing import cast

from msgspec import Struct

from collectors.agent_logs.parsing.increments import FileCursor, FileReader, Stream, size_in
from collectors.agent_logs.parsing.rows import Title
from collectors.agent_logs.source import LogSource
from collectors.common.reading import MAX_LISTED_PROBLEMS, Batch, SourceError
from collectors.common.values import CLOCK_SLACK, file_name
from metrics_agent.config.loading import Config
from metrics_agent.ingest import titles
from metrics_agent.ingest.failures import as_source_error, storable
from metrics_agent.ingest.log import Attempt, CollectionLog
from metrics_agent.ingest.log_files import list_files
from metrics_agent.ingest.telemetry_loading import TelemetryLoader
from metrics_agent.periods import Clock
from metrics_agent.warehouse import derived
from metrics_agent.warehouse.connection import Connection
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.hash_key import hash_key
from metrics_agent.warehouse.planning import fitted_to_small_write

# Called with the source's name, the bytes done and the total bytes.
Progress = Callable[[str, int, int], None]

# Enough to make a transaction worth its cost, and few enough that readers never wait long.
_ROWS_PER_COMMIT = 150_000
_SMALL_WRITE_ROWS = 5_000
_LONG_READ_BYTES = 40_000_000
_NEWEST_RECORD = {
    "model_calls": "max(called_at) FROM model_calls WHERE source = $source AND called_at <= $latest",
    "skill_decisions": "max(decided_at) FROM skill_decisions WHERE decided_at <= $latest",
    "runtime_requests": "max(requested_at) FROM runtime_requests WHERE requested_at <= $latest",
}


@dataclass
class Scan:
    """A source's files, compared with their stored cursors."""

    signatures: dict[str, str] = field(default_factory=dict)
    changed: dict[str, str] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    is_up_to_date: bool = False
    # When the source had last been collected. A later collection makes the comparison out of date.
    last_collected_at: datetime | None = None


def scan(db: Connection, config: Config, source: LogSource, now: datetime) -> Scan:
    found = Scan()
    stored = dict(
        db.execute("SELECT path, signature FROM file_cursors WHERE source = $source", source=source.name).fetchall()
    )
    last = CollectionLog(db, config.repo.key, source.name).last_attempt()
    found.signatures, found.failures = list_files(config, source, was_read=bool(last and last.outcome == "ok"))
    changed = sorted(path for path, current in found.signatures.items() if stored.pop(file_name(path), None) != current)
    found.changed = {path: found.signatures[path] for path in changed}
    found.gone = [] if found.failures else sorted(stored)
    found.last_collected_at = last.collected_at if last else None
    is_recorded = last is not None and last.is_recent_success(now)
    has_news = found.changed or found.gone or found.failures or titles.has_setting_changed(db, config)
    found.is_up_to_date = is_recorded and not has_news
    return found


def _reader(config: Config, source: LogSource) -> FileReader:
    return source.reader(config.settings_of(source), config.zone)


class LogImport:
    """One collection of one source. It is the `Sink` that the reader hands its rows to."""

    def __init__(
        self, config: Config, warehouse: Warehouse, source: LogSource, clock: Clock, progress: Progress | None
    ) -> None:
        self.config, self.warehouse, self.source, self.clock, self.progress = config, warehouse, source, clock, progress
        self.rows: dict[str, list[Struct]] = defaultdict(list)
        self.cursors: dict[str, FileCursor] = {}
        self.failures: list[str] = []
        self.has_stored = False
        self.changes = self.done_bytes = self.total_bytes = 0

    def run(self, found: Scan | None = None) -> Attempt:
        """Collect the source. `found` is a scan that the caller has just made."""
        with self.warehouse.read() as db:
            last = self._log(db).last_attempt()
            if found is None or found.last_collected_at != (last and last.collected_at):
                found = scan(db, self.config, self.source, self.clock())
            if last and found.is_up_to_date and derived.is_current(db, self.config.settings.prices):
                last.changes = 0
                return last
            earlier = self._stored_cursors(db, list(found.changed))
            self.has_stored = self._log(db).last_success() is not None or db.value(
                "SELECT count(*) > 0 FROM file_cursors WHERE source = $source", source=self.source.name
            )
        self.failures, self.total_bytes = found.failures, sum(map(size_in, found.changed.values()))
        if found.changed:
            self._read(_reader(self.config, self.source), found, earlier)
        with self._write() as db, fitted_to_small_write(db) if self._is_small_write(db) else nullcontext():
            if found.gone:
                self._loader(db).delete_cursors(found.gone)
                self._loader(db).delete_undated_decisions(found.gone)
            self._flush(db)
            derived.refresh(db, self.config.settings.prices)
            return self._record(db, len(found.signatures))

    def add(self, batches: Sequence[Batch], cursor: FileCursor) -> None:
        for batch in batches:
            self.rows[batch.table] += batch.rows
        self.cursors[cursor.path] = cursor
        if self._unstored_rows() >= _ROWS_PER_COMMIT:
            with self._write() as db:
                self._flush(db)

    def add_stream(self, stream: Stream, cursor: Callable[[list[int]], FileCursor]) -> None:
        with self._write() as db:
            loader = self._loader(db)
            added, skipped = loader.store_stream(stream)
            loader.store_cursors([cursor(skipped)])
            self.changes += added
        self.has_stored = True

    def is_empty(self) -> bool:
        return not self.has_stored

    def fail(self, message: str) -> None:
        self.failures.append(storable(message))

    def advance(self, done_bytes: int) -> None:
        self.done_bytes += done_bytes
        if self.progress:
            self.progress(self.source.name, min(self.done_bytes, self.total_bytes), self.total_bytes)

    def _read(self, reader: FileReader, found: Scan, earlier: dict[str, FileCursor]) -> None:
        self.advance(0)
        try:
            with as_source_error(self.source.name), self._loading_prices():
                reader.read(found.changed, earlier, self)
        except SourceError as error:
            self.fail(str(error))

    @contextmanager
    def _loading_prices(self) -> Iterator[None]:
        """During a long first read, import the price list on another thread. It is slow to load, and needed next."""
        if self.has_stored or self.total_bytes < _LONG_READ_BYTES:
            yield
            return
        thread = Thread(target=import_module, args=["genai_prices.data"])
        thread.start()
        try:
            yield
        finally:
            thread.join()  # two threads that import one package can each see it half made

    @contextmanager
    def _write(self) -> Iterator[Connection]:
        """Open a transaction.

        Every commit of a large import counts as a large write, however few rows it has itself.
        """
        with self.warehouse.write() as db:
            yield db
            db.note_rows_written(self.changes)

    def _unstored_rows(self) -> int:
        return sum(map(len, self.rows.values()))

    def _is_small_write(self, db: Connection) -> bool:
        """Return whether few rows are left to store, and only their sessions' facts to derive."""
        return 0 < self._unstored_rows() < _SMALL_WRITE_ROWS and derived.is_current(db, self.config.settings.prices)

    def _flush(self, db: Connection) -> None:
        loader = self._loader(db)
        if self.source.has_undated_rows:
            loader.delete_undated_decisions(list(map(file_name, self.cursors)))
        if edits := self.rows.pop("edits", None):
            loader.store_edits(edits, hash_key(db, self.warehouse.folder))
        if (named := self.rows.pop("titles", None)) and self.config.settings.telemetry.titles:
            titles.store_titles(db, self.source.runtime, cast("list[Title]", named))
        # Events go last, because storing a tool call deletes its earlier task events.
        for table, rows in sorted(self.rows.items(), key=lambda item: item[0] == "session_events"):
            loader.store(Batch(table, rows))
            self.changes += len(rows)
        loader.store_cursors(list(self.cursors.values()))
        self.rows.clear()
        self.cursors.clear()

    def _stored_cursors(self, db: Connection, paths: list[str]) -> dict[str, FileCursor]:
        """Return the files' cursors, leaving out those of an older parser, so that the new one reads their files again."""
        by_name = {file_name(path): path for path in paths}
        rows = db.rows(
            """SELECT * EXCLUDE (source) FROM file_cursors
               WHERE source = $source AND starts_with(signature, $version) AND path IN (SELECT unnest($paths::VARCHAR[]))""",
            source=self.source.name,
            version=f"{_reader(self.config, self.source).PARSER_VERSION}:",
            paths=list(by_name),
        )
        for row in rows:
            row["path"] = by_name[row["path"]]
        return {row["path"]: FileCursor(**row) for row in rows}

    def _record(self, db: Connection, files: int) -> Attempt:
        totals = db.totals(
            f"""SELECT coalesce(sum(skipped), 0) AS skipped,
                       coalesce(flatten(list(problems ORDER BY path) FILTER (skipped > 0)), []) AS problems,
                       (SELECT {_NEWEST_RECORD[self.source.table]}) AS newest_at
                FROM file_cursors WHERE source = $source""",
            source=self.source.name,
            latest=self.clock() + CLOCK_SLACK,
        )
        log = self._log(db)
        attempt = Attempt(
            source=self.source.name,
            collected_at=log.next_stamp(self.clock()),
            outcome="ok",
            origin=f"{files} file{'s' * (files != 1)}",
            live=True,
            newest_at=totals["newest_at"],
            changes=self.changes,
            skipped=totals["skipped"],
            problems=totals["problems"][:MAX_LISTED_PROBLEMS],
        )
        # If only some files failed, a success is logged too, so that the rest counts as collected now.
        if self.changes or not self.failures:
            log.add(attempt)
        if self.failures:
            log.add_failed(attempt, self.failures, self.clock(), others="more files")
        return attempt

    def _log(self, db: Connection) -> CollectionLog:
        return CollectionLog(db, self.config.repo.key, self.source.name)

    def _loader(self, db: Connection) -> TelemetryLoader:
        version = _reader(self.config, self.source).PARSER_VERSION
        return TelemetryLoader(db, self.source.name, self.source.runtime, self.clock(), version)
