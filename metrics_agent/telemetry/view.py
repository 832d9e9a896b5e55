"""Every telemetry analysis, on one read of the warehouse. The commands and the reports call these."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from metrics_agent.collection.sources import FLEET, TelemetrySource
from metrics_agent.config.loading import Config
from metrics_agent.errors import MetricsError, SourceOffError
from metrics_agent.fleet.machines import has_trackers_only
from metrics_agent.metrics.freshness import covers, source_statuses
from metrics_agent.periods import BEGINNING, Times, Window
from metrics_agent.telemetry.budgets import LOOKBACK_DAYS, Budgets, daily_spend
from metrics_agent.telemetry.calls import Scope
from metrics_agent.telemetry.runtime import runtime_record
from metrics_agent.telemetry.sessions import FinishedSessions
from metrics_agent.telemetry.usage import Amounts, Usage, usage
from metrics_agent.warehouse.session import Session
from reports.runtime_model import RuntimeRecord

if TYPE_CHECKING:
    from metrics_agent.telemetry.backtest import Backtest


class TelemetryView:
    def __init__(self, session: Session, config: Config, times: Times, sources: Sequence[TelemetrySource]) -> None:
        self.session, self.config, self.now = session, config, times.now
        listed = [source for source in sources if source.is_on(config)]
        if FLEET in listed and has_trackers_only(session):
            listed.remove(FLEET)
        self.sources = source_statuses(session, config, times.now, times, listed)

    def with_data(self) -> TelemetryView:
        """Raises where no source has ever been read."""
        if not self.sources:
            raise SourceOffError(
                "No machine of the fleet has exported any telemetry. List its agents' records under `sources:` there; "
                "`metrics-agent init` finds them."
            )
        if not any(source.collected_at for source in self.sources):
            failures = " ".join(
                f"{source.name} failed. {source.detail}" for source in self.sources if source.state == "failed"
            )
            raise MetricsError(
                failures or "Nothing has been collected yet. Run `metrics-agent collect`, or leave out --no-collect."
            )
        return self

    def covers(self, window: Window) -> bool:
        return any(covers(source, window) for source in self.sources)

    def finished(self, window: Window, profile: str | None = None) -> FinishedSessions:
        return FinishedSessions(self.session, self.config.settings.telemetry, window, self.now, profile)

    def usage(self, window: Window, profile: str | None = None) -> Usage:
        return (
            usage(self.session, window, self.config.zone, profile) if self.covers(window) else Usage(Amounts(), [], [])
        )

    def runtime(self, window: Window) -> RuntimeRecord:
        return runtime_record(self.session, window) if self.covers(window) else RuntimeRecord()

    def budgets(self, lookback_days: int = LOOKBACK_DAYS) -> Budgets:
        """With every source down they stand as they last did: days that nobody could read are not days without spend."""
        known_until = max(
            (source.as_of or self.now for source in self.sources if source.collected_at), default=self.now
        )
        return Budgets(self.session, self.config, min(self.now, known_until), lookback_days)

    def backtest(self, scope: Scope, scope_id: str | None, lookback_days: int) -> Backtest:
        from metrics_agent.telemetry.backtest import backtest

        spend = daily_spend(self.session, self.config, Window(BEGINNING, self.now), scope, scope_id)[scope_id]
        return backtest(spend.dollars, self.budgets().today, lookback_days)
