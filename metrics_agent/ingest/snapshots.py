"""Collects each `SnapshotSource`. They are read in parallel, outside the warehouse's lock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec import structs

from collectors.common.reading import Reading, SourceError, SourceOff
from collectors.common.remote import SourceRequest
from collectors.common.source import SnapshotSource
from collectors.registry import REPOSITORY_FILES
from metrics_agent.config.loading import Config
from metrics_agent.ingest import unchanged
from metrics_agent.ingest.failures import as_source_error, storable
from metrics_agent.ingest.log import Attempt, CollectionLog
from metrics_agent.ingest.plan import CollectRequest, request_for, settings_hash
from metrics_agent.ingest.repo_keys import are_keys_current, update_repo_keys
from metrics_agent.periods import Clock
from metrics_agent.warehouse import loading
from metrics_agent.warehouse.connection import Connection
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.planning import fitted_to_size

# An `Attempt` is the last one, which a read would only repeat.
Result = Reading | Attempt | SourceOff | SourceError

# Each read may start a process, and there may be dozens of repositories.
_MOST_AT_ONCE = 12


@dataclass(frozen=True)
class _Job:
    """One read that is due."""

    source: SnapshotSource
    config: Config
    request: SourceRequest
    last: Attempt | None

    def repeats(self, key: str, value: str | None) -> bool:
        """Return whether the last attempt succeeded, under a clock that was not ahead, and left this hash in its cursor."""
        last = self.last
        is_sound = last is not None and last.outcome == "ok" and last.collected_at <= self.request.now
        return bool(value and last and is_sound and last.cursor.get(key) == value)


def collect(
    config: Config, warehouse: Warehouse, sources: Sequence[SnapshotSource], wanted: CollectRequest, clock: Clock
) -> list[Attempt]:
    """Read and store the sources that are due. Return an attempt for each of those."""
    from concurrent.futures import ThreadPoolExecutor

    with warehouse.read() as db, fitted_to_size(db):
        due = _due(db, config, sources, wanted, clock()) if are_keys_current(db, config) else None
    if due is None:
        with warehouse.write() as db:
            update_repo_keys(db, config, clock())
            due = _due(db, config, sources, wanted, clock())
    with ThreadPoolExecutor(min(len(due), _MOST_AT_ONCE) or 1) as pool:
        results = list(pool.map(_read, due))
    with warehouse.write() as db:
        return [_store(db, job, result, clock()) for job, result in zip(due, results, strict=True)]


def _due(
    db: Connection, config: Config, sources: Sequence[SnapshotSource], wanted: CollectRequest, now: datetime
) -> list[_Job]:
    return [
        _Job(source, scope, request, CollectionLog(db, scope.repo.key, source.name).last_attempt())
        for source in sources
        for scope in _scopes(config, source)
        if (request := request_for(db, scope, source, wanted, now))
    ]


def _scopes(config: Config, source: SnapshotSource) -> list[Config]:
    """Return the Config of each read: one for each local repository, or one for them all."""
    if not source.of_repository:
        return [config]
    return [part for part in config.parts if part.is_on(source) and not part.repo.is_elsewhere]


def _store(db: Connection, job: _Job, result: Result, now: datetime) -> Attempt:
    source, config, last = job.source, job.config, job.last
    log, attempt = CollectionLog(db, config.repo.key, source.name), _attempt(source, result, now)
    attempt.repository = config.repo.name if config.group else None
    if last and last.outcome == attempt.outcome == "off" and last.message == attempt.message:
        return attempt
    attempt.collected_at = log.next_stamp(now)
    if isinstance(result, Reading):
        attempt.cursor |= settings_hash(source, config)
        attempt.changes = sum(
            loading.store(db, log.repo, batch, attempt.collected_at, result.problems) for batch in result.batches
        )
    log.add(attempt)
    return attempt


def _read(job: _Job) -> Result:
    """Read the source unless its files are as they were. Leave out the rows if they are those that are stored."""
    source, config, now = job.source, job.config, job.request.now
    if config.repo.is_missing and source in REPOSITORY_FILES:
        return SourceError(
            f"The folder {config.repo.root} is missing or empty. Bring it back, or correct `repos:` in {config.file}."
        )
    # Hashed before the read, so that a write during the read shows next time.
    files = unchanged.files_hash(source, config, now)
    if job.last and job.repeats("files", files):
        return job.last
    try:
        with as_source_error(source.name):
            reading = source.read(config.settings_of(source), config.repo, job.request)
            rows = unchanged.rows_hash(reading, config, now)
    except (SourceOff, SourceError) as error:
        return error
    hashes = {"files": None if reading.changes_with_time else files, "rows": rows}
    reading.cursor |= {key: value for key, value in hashes.items() if value}
    return structs.replace(reading, batches=[]) if job.repeats("rows", rows) else reading


def _attempt(source: SnapshotSource, result: Result, at: datetime) -> Attempt:
    if isinstance(result, Attempt):
        return structs.replace(result, collected_at=at, changes=0)
    if isinstance(result, SourceOff):
        return Attempt(source=source.name, collected_at=at, outcome="off", message=storable(str(result)) or None)
    if isinstance(result, SourceError):
        return Attempt(source=source.name, collected_at=at, outcome="failed", message=storable(str(result)))
    return Attempt(
        source=source.name,
        collected_at=at,
        outcome="failed" if result.failure else "ok",
        origin=result.origin,
        live=result.live,
        newest_at=result.newest_at,
        skipped=result.problems.skipped,
        merged=result.problems.merged,
        problems=result.problems.skipped_at + result.problems.merged_at,
        message=storable(result.failure or result.note or "") or None,
        cursor=result.cursor,
    )
