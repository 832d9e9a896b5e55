"""Collects the sources that are read in one go, side by side and outside the warehouse's lock."""

from collections.abc import Sequence
from datetime import datetime

from collectors.base import Reading, SourceError, SourceOff
from collectors.remote import Request
from metrics_agent.collection.failures import as_source_error, storable
from metrics_agent.collection.log import Attempt, CollectionLog
from metrics_agent.collection.plan import Need, request_for, settings_stamp
from metrics_agent.collection.sources import Source
from metrics_agent.config.loading import Config
from metrics_agent.periods import Clock
from metrics_agent.warehouse import loading
from metrics_agent.warehouse.database import Warehouse

Result = Reading | SourceOff | SourceError


def collect(config: Config, warehouse: Warehouse, sources: Sequence[Source], need: Need, clock: Clock) -> list[Attempt]:
    """Sources that are not due are left out of the result."""
    from concurrent.futures import ThreadPoolExecutor

    repo = config.repo.key
    with warehouse.write() as session:
        loading.adopt_history(session, config.repo.keys)
        due = [
            (source, request) for source in sources if (request := request_for(session, config, source, need, clock()))
        ]
    with ThreadPoolExecutor(len(due) or 1) as pool:
        results = list(pool.map(lambda job: _read(job[0], config, job[1]), due))
    attempts = []
    with warehouse.write() as session:
        for (source, _), result in zip(due, results, strict=True):
            log = CollectionLog(session, repo, source.name)
            last, attempt = log.last_attempt(), _attempt(source, result, log.next_stamp(clock()))
            if isinstance(result, Reading):
                attempt.cursor |= settings_stamp(source, config)
                attempt.changes = sum(
                    loading.store(session, repo, batch, attempt.collected_at, result.problems)
                    for batch in result.batches
                )
            if not (last and last.outcome == attempt.outcome == "off" and last.message == attempt.message):
                log.add(attempt)
            attempts.append(attempt)
    return attempts


def _read(source: Source, config: Config, request: Request) -> Result:
    try:
        with as_source_error(source.name):
            return source.read(config, request)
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
