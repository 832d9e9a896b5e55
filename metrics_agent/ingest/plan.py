"""Decides what each source is asked for, so that no metered or rate-limited call is wasted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256
from typing import TYPE_CHECKING

from collectors.common.remote import SourceRequest
from collectors.common.source import SnapshotSource
from metrics_agent.config.loading import Config
from metrics_agent.ingest.log import CollectionLog
from metrics_agent.ingest.windows import stored_rows, week_before
from metrics_agent.periods import HOUR, Window
from metrics_agent.warehouse.connection import Connection

if TYPE_CHECKING:
    from metrics_agent.ingest.agent_logs import Scan

# An hourly job that starts a little early must not put a daily source off for another hour.
_EARLY = timedelta(minutes=5)


@dataclass(frozen=True)
class CollectRequest:
    """What a caller wants from a collection: the windows of the reports to be made, and how fresh the data must be."""

    windows: Sequence[Window] = ()
    # Ask a service even if its `every_hours` have not passed.
    is_fresh: bool = False
    # Skip windows that are over and stored, since they cannot change.
    reuses_windows: bool = True
    # The logs whose files the caller has just listed, by the source's name.
    scans: Mapping[str, Scan] = field(default_factory=dict)
    # What `--now` says, if it is given.
    fixed_now: datetime | None = None


def request_for(
    db: Connection, config: Config, source: SnapshotSource, request: CollectRequest, now: datetime
) -> SourceRequest | None:
    """Return what to ask the source for, or None if it is not due."""
    log = CollectionLog(db, config.repo.key, source.name)
    last = log.last_attempt()
    last_succeeded = last is not None and last.outcome == "ok"
    if source.window_table:
        wanted = [
            *request.windows,
            *(week_before(window, config.zone) for window in request.windows if source.compares_with_week_before),
        ]
        if request.reuses_windows and last_succeeded:
            wanted = [
                window
                for window in wanted
                if not _is_final(log, source.window_table, window, settings_hash(source, config))
            ]
        windows = tuple(dict.fromkeys((window.start, window.end) for window in wanted))
        return SourceRequest(log.cursor(), now, windows) if windows else None
    every = getattr(config.settings_of(source), "every_hours", 0) * HOUR
    if last and last_succeeded and not request.is_fresh and timedelta(0) <= now - last.collected_at < every - _EARLY:
        return None
    return SourceRequest(log.cursor(), now, tuple((window.start, window.end) for window in request.windows))


def settings_hash(source: SnapshotSource, config: Config) -> dict[str, str]:
    """Return a hash of the settings, for the cursor of a source that is asked by window.

    Other settings would give other figures.
    """
    return (
        {"settings": sha256(repr(config.settings_of(source)).encode()).hexdigest()[:16]} if source.window_table else {}
    )


def _is_final(log: CollectionLog, table: str, window: Window, settings: dict[str, str]) -> bool:
    """Return True if the window was stored after it ended, under the current settings, by a successful read."""
    reads = [
        log.success_at(stamp) for stamp in {row["collected_at"] for row in stored_rows(log.db, table, log.repo, window)}
    ]
    return bool(reads) and all(
        read and read.collected_at >= window.end and settings.items() <= read.cursor.items() for read in reads
    )
