"""The fleet as a kind of source: other machines' exports, which are merged and not parsed."""

from datetime import datetime

from collectors.common.source import Source
from metrics_agent.config.loading import Config
from metrics_agent.config.model import FleetSettings
from metrics_agent.fleet.machines import describe_stale, machines, merged_manifests
from metrics_agent.ingest.freshness import FRESH_ENOUGH, source_status
from metrics_agent.ingest.log import Attempt
from metrics_agent.periods import Clock, Times
from metrics_agent.warehouse.connection import Connection
from metrics_agent.warehouse.database import Warehouse
from reports.model.report import SourceStatus


class Fleet(Source, frozen=True, kw_only=True, eq=False):
    """Other machines' exports. They hold those machines' telemetry, trackers, services and reports."""

    def holds(self, runtime: str) -> bool:
        """Return True: other machines may run any agent program."""
        return True

    def collect(self, config: Config, warehouse: Warehouse, clock: Clock, fixed_now: datetime | None = None) -> Attempt:
        """Merge what has changed in the exports. Pass the configuration without the fleet's repositories."""
        from metrics_agent.fleet.merge import FleetImport

        return FleetImport(config, warehouse, self.name, clock, fixed_now).run()

    def has_trackers_only(self, db: Connection) -> bool:
        """Return True if machines have exported, but none any telemetry. Their spend is then unknown, not zero."""
        manifests = merged_manifests(db)
        return bool(manifests) and not any(manifest.has_telemetry for manifest in manifests)

    def status(self, db: Connection, config: Config, instant: datetime, times: Times) -> SourceStatus:
        """Return its status, judged also by when each machine last exported.

        Figures continue while any machine exports. One stale machine makes them a lower bound, and the fleet stale.
        """
        status = source_status(db, config, self, instant, times)
        if not status.collected_at:
            return status
        active = [machine for machine in machines(db, config, instant, times.now) if machine.state != "retired"]
        with_telemetry = [machine for machine in active if machine.has_telemetry]
        newest = max((machine.exported_at for machine in with_telemetry or active), default=None)
        if newest and instant - newest > FRESH_ENOUGH:
            status.as_of = min(newest, status.as_of or newest)
        if stale := [machine for machine in active if machine.state == "stale"]:
            if status.state == "ok":
                status.state, status.detail = "stale", describe_stale(stale, times.now)
            else:
                status.detail = f"{status.detail} {describe_stale(stale, times.now)}"
        return status


FLEET = Fleet(name="fleet", title="The fleet", settings=FleetSettings)
