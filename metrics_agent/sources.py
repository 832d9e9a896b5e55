"""The list of all sources, and the functions that take any kind: select, collect and report on their state.

There are three kinds: `SnapshotSource` and `LogSource`, which `ingest` collects, and the `Fleet`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from collectors import git
from collectors.agent_logs.source import AgentLog, LogSource
from collectors.common.source import SnapshotSource, Source
from collectors.registry import AGENT_LOGS, OF_A_REPOSITORY, REPOSITORY_FILES, RUNTIME, SERVICES, SKILL_LOG
from metrics_agent.config.loading import Config, remember_repositories
from metrics_agent.errors import ConfigError
from metrics_agent.fleet.source import FLEET, Fleet
from metrics_agent.ingest.freshness import source_status
from metrics_agent.ingest.wrong_clock import require_set
from metrics_agent.periods import Clock, Times, Window
from metrics_agent.warehouse.connection import Connection
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.locks import file_lock
from reports.model.report import SourceStatus

if TYPE_CHECKING:
    from metrics_agent.ingest.agent_logs import Progress, Scan
    from metrics_agent.ingest.log import Attempt
    from metrics_agent.ingest.plan import CollectRequest

__all__ = [
    "AGENT_LOGS",
    "OF_A_REPOSITORY",
    "RUNTIME",
    "SESSION_SOURCES",
    "SKILL_LOG",
    "SOURCES",
    "Source",
    "collect",
    "collect_logs",
    "load_readers",
    "needing_collection",
    "select",
    "source_statuses",
    "with_telemetry",
]

# The sources of agents' sessions and spend.
SESSION_SOURCES: tuple[AgentLog | Fleet, ...] = (*AGENT_LOGS, FLEET)
# In the order that reports list them.
SOURCES: tuple[Source, ...] = (*REPOSITORY_FILES, *SESSION_SOURCES, SKILL_LOG, RUNTIME, *SERVICES)

_LOCK_TIMEOUT_SECONDS = 900


def select(names: Iterable[str], config: Config, among: Sequence[Source] = SOURCES) -> list[Source]:
    """Return the named sources, or all that are on if none is named."""
    wanted = set(names)
    known = {source.name: source for source in among}
    for name in sorted(wanted):
        if name not in known:
            raise ConfigError(f"There is no source named {name!r}. The sources are: {', '.join(known)}.")
        if not config.is_on(known[name]):
            raise ConfigError(f"The source {name} is off. List it under `sources:` in metrics-agent.yaml.")
    return [source for source in among if source.name in wanted or (not wanted and config.is_on(source))]


def with_telemetry(db: Connection, config: Config, sources: Iterable[Source]) -> list[Source]:
    """Return the sources that are on, leaving out a fleet whose machines export no telemetry."""
    return [
        source
        for source in sources
        if config.is_on(source) and not (isinstance(source, Fleet) and source.has_trackers_only(db))
    ]


def load_readers(config: Config, sources: Iterable[Source]) -> None:
    """Import the readers of the logs among the sources."""
    for source in sources:
        if isinstance(source, LogSource):
            source.reader(config.settings_of(source), config.zone)


def needing_collection(
    db: Connection, config: Config, sources: Iterable[Source], now: datetime
) -> tuple[list[Source], dict[str, Scan]]:
    """Return the sources that are on and may have something new, and the scan of each log, for `collect` to reuse."""
    from metrics_agent.ingest.agent_logs import scan

    on = [source for source in sources if config.is_on(source)]
    scans = {source.name: scan(db, config, source, now) for source in on if isinstance(source, LogSource)}
    return [source for source in on if source.name not in scans or not scans[source.name].is_up_to_date], scans


def collect(
    config: Config,
    warehouse: Warehouse,
    sources: Sequence[Source],
    request: CollectRequest,
    clock: Clock,
    progress: Progress | None = None,
) -> list[Attempt]:
    """Collect the sources. A failing one stops no other. Pass the configuration without the fleet's repositories."""
    from metrics_agent.fleet.repositories import with_fleet
    from metrics_agent.ingest import snapshots

    require_set(clock())
    # One collection at a time, or an older read could be stored over a newer one. Readers do not wait for this lock.
    with file_lock(warehouse.folder / "collect.lock", timeout_seconds=_LOCK_TIMEOUT_SECONDS):
        remember_repositories(config)
        # The fleet goes first, so that a new warehouse continues the history of the one that it replaces.
        attempts = [
            source.collect(config, warehouse, clock, request.fixed_now)
            for source in sources
            if isinstance(source, Fleet)
        ]
        config = with_fleet(config, warehouse)
        if read_at_once := [source for source in sources if isinstance(source, SnapshotSource)]:
            attempts += snapshots.collect(config, warehouse, read_at_once, request, clock)
        logs = [source for source in sources if isinstance(source, LogSource)]
        attempts += collect_logs(config, warehouse, logs, request.scans, clock, progress)
        # Commits go last, because the sessions decide how far back they are read.
        if any(source.name == git.SOURCE.name for source in sources):
            from metrics_agent.commits import collection

            failed = {each.title: each for each in collection.collect(config, warehouse, request.windows, clock)}
            attempts = [failed.get(each.title, each) for each in attempts]
        if warehouse.backup.is_due():
            warehouse.back_up()
        return attempts


def collect_logs(
    config: Config,
    warehouse: Warehouse,
    logs: Sequence[LogSource],
    scans: Mapping[str, Scan],
    clock: Clock,
    progress: Progress | None = None,
) -> list[Attempt]:
    """Collect local logs. They have a lock of their own, so that `watch` does not wait for a slow service or for git."""
    from metrics_agent.ingest import titles
    from metrics_agent.ingest.agent_logs import LogImport

    with file_lock(warehouse.folder / "logs.lock", timeout_seconds=_LOCK_TIMEOUT_SECONDS):
        scans = {} if titles.follow_setting(warehouse, config) else scans
        return [LogImport(config, warehouse, log, clock, progress).run(scans.get(log.name)) for log in logs]


def source_statuses(
    db: Connection,
    config: Config,
    instant: datetime,
    times: Times,
    sources: Sequence[Source] = SOURCES,
    window: Window | None = None,
) -> list[SourceStatus]:
    """Return each source's status at `instant`. With several repositories, `window` decides whose figures count."""
    return [
        source.status(db, config, instant, times)
        if isinstance(source, Fleet)
        else source_status(db, config, source, instant, times, window)
        for source in sources
    ]
