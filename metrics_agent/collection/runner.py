"""Collects sources side by side. One source's failure is its own."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

from collectors.base import Reading, SourceError, SourceOff
from metrics_agent.collection.log import Attempt, CollectionLog
from metrics_agent.collection.sources import Cursor, Source
from metrics_agent.config.loading import Config
from metrics_agent.periods import Clock
from metrics_agent.secrets import redact
from metrics_agent.warehouse import loading
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.locks import file_lock

logger = logging.getLogger(__name__)

_TURN_TIMEOUT_SECONDS = 900
_TICK = timedelta(microseconds=1)


def collect(config: Config, warehouse: Warehouse, sources: Sequence[Source], clock: Clock) -> list[Attempt]:
    repo = config.repo.key
    # Collections take turns, or an older read could be stored over a newer one. Readers are not held up.
    with file_lock(warehouse.folder / "collect.lock", timeout_seconds=_TURN_TIMEOUT_SECONDS):
        cursors = _cursors(config, warehouse, sources)
        with ThreadPoolExecutor() as pool:
            results = list(pool.map(lambda source: _read(source, config, cursors[source.name]), sources))
        attempts = []
        with warehouse.write() as session:
            for source, result in zip(sources, results, strict=True):
                log = CollectionLog(session, repo, source.name)
                last = log.last_attempt()
                # Versions are ordered by their stamps, so a clock that was set back must not reorder them.
                attempt = _attempt(source, result, max(clock(), last.collected_at + _TICK) if last else clock())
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


def _read(source: Source, config: Config, cursor: Cursor) -> Reading | SourceOff | SourceError:
    try:
        return source.read(config, cursor)
    except (SourceOff, SourceError) as error:
        return error
    except OSError as error:
        return SourceError(f"Cannot read {error.filename or source.name}: {error.strerror}. Check its permissions.")
    except Exception as error:
        logger.debug("%s collector crashed", source.name, exc_info=True)
        return SourceError(f"Unexpected {type(error).__name__}: {error}. Please report this as a bug.")


def _attempt(source: Source, result: Reading | SourceOff | SourceError, at: datetime) -> Attempt:
    if not isinstance(result, Reading):
        message = redact(str(result)).encode(errors="replace").decode() or None
        return Attempt(
            source=source.name,
            collected_at=at,
            outcome="off" if isinstance(result, SourceOff) else "failed",
            message=message,
        )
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
        message=result.note and redact(result.note),
        cursor=result.cursor,
    )
