"""Tells when a repository's source is as it was at the last read, so that it need not be parsed or stored again."""

import time
from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from pathlib import Path

import msgspec

from collectors.common.reading import Reading
from collectors.common.source import SnapshotSource
from metrics_agent.config.loading import Config
from metrics_agent.warehouse.loading import VERSIONED_TABLES

_SECOND_NS = 10**9
# Two writes within one tick of a file system's clock get the same time. Some clocks tick only every two seconds.
_TICK_NS, _SLOW_TICK_NS = _SECOND_NS // 20, 2 * _SECOND_NS
# It changes with every upgrade, which may bring a better parser.
_INSTALLED_AT = Path(__file__).stat().st_ctime_ns


def files_hash(source: SnapshotSource, config: Config, now: datetime) -> str | None:
    """Return a hash that changes whenever a read would give something else, or None if only a read can tell."""
    settings = config.settings_of(source)
    try:
        stamps = {path: _stamp(path) for path in source.files(settings, config.repo)} if source.files else {}
    except OSError:
        return None  # the read says what is wrong
    if not stamps or None in stamps.values():
        return None
    return _hash(config, now, [ascii((settings, stamps)).encode()])


def rows_hash(reading: Reading, config: Config, now: datetime) -> str | None:
    """Return a hash of a whole snapshot's rows, or None for a service's rows, which are always stored."""
    if not reading.batches or any(batch.table not in VERSIONED_TABLES for batch in reading.batches):
        return None
    rows = (row for batch in reading.batches for row in batch.rows)
    return _hash(config, now, map(msgspec.json.encode, (reading.problems, *rows)))


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Return what changes with a file, or None if it was written so lately that another write might not show."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    # Unlike the time of modification, no program can set the time of change back.
    age_ns = time.time_ns() - status.st_ctime_ns
    if age_ns < (_TICK_NS if status.st_mtime_ns % _SECOND_NS else _SLOW_TICK_NS):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _hash(config: Config, now: datetime, parts: Iterable[bytes]) -> str | None:
    """Hash the parts with two dates, so that everything is read after an upgrade, and once a day."""
    if (config.group or config).settings.sources.fleet:
        return None  # a merge may have changed what the last read stored
    digest = sha256(f"{_INSTALLED_AT} {now:%F}".encode())
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]
