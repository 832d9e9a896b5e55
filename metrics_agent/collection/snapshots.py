"""Collects the sources that are read in one go, side by side and outside the warehouse's lock."""

from collections.abc import Sequence
from datetime import datetime

from collectors.base import Reading, SourceError, SourceOff
from metrics_agent.collection.failures import as_source_error, storable
from metrics_agent.collection.log import Attempt, CollectionLog
from metrics_agent.collection.sources import Cursor, Source
from metrics_agent.config.loading import Config
from metrics_agent.periods import Clock
from metrics_agent.warehouse import loading
from metrics_agent.warehouse.database import Warehouse

Result = Reading | SourceOff | SourceError


def collect(config: Config, warehouse: Warehouse, sources: Sequence[Source], clock: Clock) -> list[Attempt]:
    from concurrent.futures import ThreadPoolExecutor

    repo, cursors = config.repo.key, _cursors(config, warehouse, sources)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda source: _read(source, config, cursors[source.name]), sources))
    attempts = []
    with warehouse.write() as session:
        for source, result in zip(sources, results, strict=True):
            log = CollectionLog(session, repo, source.name)
            last, attempt = log.last_attempt(), _attempt(source, result, log.next_stamp(clock()))
            if isinstance(result, Reading):
                attempt.changes = sum(
                    loading.store(session, repo, batch, attempt.collected_at, result.problems)
                    for batch in result.batches
                )
            if not (last and last.outcome == attempt.outcome == "off" and last.message == attempt.message):
                log.add(attempt)
            attempts.append(attempt)
    return attempts


def _cursors(config: Config, warehouse: Warehouse, sources: Sequence[Source]) -> dict[str, Cursor]:
    with warehouse.write() as session:
        loading.adopt_history(session, config.repo.keys)
        successes = {
            source.name: CollectionLog(session, config.repo.key, source.name).last_success() for source in sources
        }
    return {name: success.cursor if success else {} for name, success in successes.items()}


def _read(source: Source, config: Config, cursor: Cursor) -> Result:
    try:
        with as_source_error(source.name):
            return source.read(config, cursor)
    except (SourceOff, SourceError) as error:
        return error


def _attempt(source: Source, result: Result, at: datetime) -> Attempt:
    if isinstance(result, SourceOff):
        return Attempt(source=source.name, collected_at=at, outcome="off", message=storable(str(result)) or None)
    if isinstance(result, SourceError):
        return Attempt(source=source.name, collected_at=at, outcome="failed", message=storable(str(result)))
    return Attempt(
        source=source.name,
        collected_at=at,
        outcome="ok",
        origin=result.origin,
        live=result.live,
        newest_at=result.newest_at,
        skipped=result.problems.skipped,
        merged=result.problems.merged,
        problems=result.problems.skipped_at + result.problems.merged_at,
        message=result.note and storable(result.note),
        cursor=result.cursor,
    )
