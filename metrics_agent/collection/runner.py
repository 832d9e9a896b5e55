"""Collects the given sources. One source's failure is its own."""

from collections.abc import Sequence

from metrics_agent.collection import snapshots
from metrics_agent.collection.log import Attempt
from metrics_agent.collection.plan import Need
from metrics_agent.collection.sources import Source, TelemetrySource
from metrics_agent.collection.telemetry import Progress, TelemetryImport
from metrics_agent.config.loading import Config
from metrics_agent.periods import Clock
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.locks import file_lock

_TURN_TIMEOUT_SECONDS = 900


def collect(
    config: Config,
    warehouse: Warehouse,
    sources: Sequence[Source | TelemetrySource],
    need: Need,
    clock: Clock,
    progress: Progress | None = None,
) -> list[Attempt]:
    whole = [source for source in sources if isinstance(source, Source)]
    # Collections take turns, or an older read could be stored over a newer one. Readers are not held up.
    with file_lock(warehouse.folder / "collect.lock", timeout_seconds=_TURN_TIMEOUT_SECONDS):
        attempts = snapshots.collect(config, warehouse, whole, need, clock) if whole else []
        for source in sources:
            if isinstance(source, TelemetrySource):
                attempts.append(TelemetryImport(config, warehouse, source, clock, progress).run())
    return attempts
