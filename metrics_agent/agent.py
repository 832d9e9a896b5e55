"""`Agent`, the entry point of the Python API. Every surface goes through it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime
from typing import TYPE_CHECKING

from metrics_agent.config.loading import Config
from metrics_agent.errors import ConfigError, DamagedWarehouseError, MetricsError, SourceOffError
from metrics_agent.periods import (
    DAY,
    KINDS,
    WEEK,
    Clock,
    Period,
    PeriodKind,
    Times,
    Window,
    parse_time,
    parse_week,
    period_ending,
    requested_window,
    system_clock,
)
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.locks import file_lock
from metrics_agent.warehouse.planning import fitted_to_size

# Each command loads only what it uses, to start fast.
if TYPE_CHECKING:
    import pandas

    from metrics_agent.alerts.status import AlertStatus
    from metrics_agent.digest.health import Health
    from metrics_agent.ingest.agent_logs import Progress, Scan
    from metrics_agent.ingest.log import Attempt
    from metrics_agent.ingest.plan import CollectRequest
    from metrics_agent.metrics.dataset import Dataset
    from metrics_agent.slots import Slots
    from metrics_agent.sources import Source
    from metrics_agent.warehouse.connection import Connection
    from reports.model.report import Report


class Agent:
    """The product's functions for one configuration. Get one from `metrics_agent.open`.

    It holds no connection, so it may be kept for as long as you like.
    """

    def __init__(
        self,
        config: Config,
        *,
        now: datetime | str | None = None,
        clock: Clock = system_clock,
        sources: Sequence[Source] | None = None,
    ) -> None:
        """Open nothing yet. `sources`, if given, are collected in place of the built-in ones."""
        self._loaded = self.config = config
        self.clock = clock
        self.progress: Progress | None = None
        self.sources = sources
        self.warehouse = Warehouse(config.state_dir)
        self._fixed_now = None if now is None else parse_time(now, config.zone, "--now")
        # `doctor` and `restore` must still start. Any other use of the warehouse raises again.
        with suppress(DamagedWarehouseError):
            self._add_fleet_repos()

    def use(self, config: Config) -> None:
        """Go on with another configuration that has the same state folder."""
        self._loaded = config
        if config.settings.sources.fleet:
            self._add_fleet_repos()
        else:
            self.config = config

    def now(self) -> datetime:
        return self._fixed_now or self.clock()

    @property
    def has_fixed_now(self) -> bool:
        return self._fixed_now is not None

    def times(self) -> Times:
        real = self.clock()
        return Times(self._fixed_now or real, real)

    def collect(self, *sources: str) -> list[Attempt]:
        """Update the warehouse from every source that is due, or at once from those named. A failure does not raise."""
        from metrics_agent.ingest.plan import CollectRequest

        if sources:
            return self._collect_now(sources, {})
        jobs = self.config.schedule.jobs
        slots = {kind: self.slots(kind) for kind in KINDS if getattr(jobs, kind).enabled}
        return self.collect_for(
            CollectRequest([slot.period(kind, slot.at_or_before(self.now())).window for kind, slot in slots.items()])
        )

    def collect_for(self, request: CollectRequest, *sources: str) -> list[Attempt]:
        """Collect what the request asks for, from the named sources or from all that are on."""
        from metrics_agent.sources import SESSION_SOURCES, SOURCES, collect, select

        chosen = select(sources, self.config, self.sources or SOURCES)
        request = replace(request, fixed_now=self._fixed_now)
        attempts = collect(self._loaded, self.warehouse, chosen, request, self.clock, self.progress)
        self._add_fleet_repos()
        if any(source in SESSION_SOURCES for source in chosen):
            self.update_guard()
        return attempts

    def update_guard(self) -> None:
        """Give the hook the warehouse's dollars, if it has any cap. Call it after collecting sessions."""
        if self.config.settings.guard.has_caps:
            from metrics_agent.guard import snapshot

            with self.dataset() as data:
                snapshot.after_collection(data)

    def collect_those_on(self, sources: Iterable[Source]) -> None:
        """Collect those of the sources that are on, if any is."""
        if names := [source.name for source in sources if self.config.is_on(source)]:
            self.collect(*names)

    def report(
        self,
        period: PeriodKind = "daily",
        *,
        week: str | None = None,
        month: str | None = None,
        days: float | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        collect: bool = True,
    ) -> Report:
        """Return a report on the last 24 hours or 7 days, an ISO `week` such as 2026-W02, or another window.

        The monthly report covers the last whole month, or a `month` such as 2026-01. It stores and sends nothing.
        """
        from metrics_agent.digest.builder import build_report, require_data
        from metrics_agent.ingest.plan import CollectRequest

        window = self._period(period, week, month, days, since, until).window
        if collect:
            self.collect_for(CollectRequest([window], is_fresh=True, reuses_windows=False))
        # The clock is read after collecting, so that the report holds what that collection saw.
        with self.dataset() as data:
            report = build_report(data, self._period(period, week, month, days, since, until))
        require_data(report, self.config, accepts_git=True)
        return report

    def health(self, *, collect: bool = True, remember: bool = True) -> Health:
        """Return the verdict for a swarm coordinator. With `remember`, changes of alerts are recorded."""
        from metrics_agent.digest.health import health

        if collect:
            self.collect()
        if remember:
            self.alerts(collect=False)
        with self.dataset() as data:
            return health(data)

    def alerts(self, *, collect: bool = True, turns_only: bool = False) -> AlertStatus:
        """Return the alerts with their states, and record those that have changed.

        With `turns_only`, a change of an alert's figure alone is not recorded.
        """
        from metrics_agent.alerts.status import alert_status, remember

        if collect:
            self.collect()
        # The lock keeps two processes from both recording an alert as new.
        with file_lock(self.warehouse.folder / "alerts.lock", timeout_seconds=self.warehouse.lock_timeout_seconds):
            with self.dataset() as data:
                found, changed = alert_status(data, turns_only=turns_only)
            remember(self.warehouse, self.config, changed, found.timestamp)
        return found

    def query(self, sql: str, *, collect: bool = True) -> pandas.DataFrame:
        """Run one read-only SELECT on the warehouse and return its result."""
        from metrics_agent.warehouse.user_sql import run_select

        if collect:
            self.collect()
        with run_select(self.warehouse, sql) as result:
            return result.df()

    @contextmanager
    def dataset(self, *, collect: Sequence[Source] = (), needs: Sequence[Source] = ()) -> Iterator[Dataset]:
        """Open one read of the warehouse, for computing metrics.

        Those of the sources in `collect` that are on are brought up to date first. `needs` names agent logs without
        which the caller has no answer: it raises unless one of them is on and has been read, and it reprices the
        stored calls if the prices have changed.
        """
        from metrics_agent.metrics.dataset import Dataset

        if needs and not any(self.config.is_on(source) for source in needs):
            names = ", ".join(source.name for source in needs)
            raise SourceOffError(
                f"No source is on for this. List one under `sources:` ({names}); `metrics-agent init` finds them."
            )
        on = [source for source in collect if self.config.is_on(source)]
        with self._read_up_to_date(on, needs) as db, fitted_to_size(db):
            data = Dataset(db, self.config, self.times())
            if needs:
                _check_was_read(data, needs)
            yield data

    @contextmanager
    def _read_up_to_date(self, collect: Sequence[Source], needs: Sequence[Source]) -> Iterator[Connection]:
        """Open the warehouse for reading, after collecting what is new and applying any change of prices."""
        from metrics_agent.sources import SESSION_SOURCES, load_readers, needing_collection
        from metrics_agent.warehouse import derived

        prices = self.config.settings.prices
        uses_prices = bool(needs) or any(source in SESSION_SOURCES for source in collect)
        load_readers(self.config, collect)  # now, while a command's engine is still starting on another thread
        # Usually nothing is new, and one connection serves both for finding that out and for the answer.
        with self.warehouse.read() as db:
            due, scans = needing_collection(db, self.config, collect, self.clock()) if collect else ([], {})
            is_priced = not uses_prices or derived.is_current(db, prices)
            if is_priced and not due:
                yield db
                return
        if due:
            self._collect_now([source.name for source in due], scans)
        if not is_priced:
            derived.refresh_in_steps(self.warehouse, prices)
        with self.warehouse.read() as db:
            yield db

    def slots(self, kind: PeriodKind) -> Slots:
        from metrics_agent.slots import Slots

        return Slots(getattr(self.config.schedule.jobs, kind).cron, self.config.zone)

    def month(self, name: str) -> Period:
        """Return the period of a month such as 2026-01, `last` or `this`. Its work is judged as it stands now."""
        from metrics_agent.metrics.spend.breakdown_periods import parse_month, window_so_far

        now, zone = self.now(), self.config.zone
        if not (key := parse_month(name, now.astimezone(zone).date())):
            raise ConfigError(f"--month: {name!r} is not a month. Write it like 2026-01, or `last` or `this`.")
        return Period("monthly", key, window_so_far(key, now, zone), now)

    def _collect_now(self, names: Sequence[str], scans: dict[str, Scan]) -> list[Attempt]:
        from metrics_agent.ingest.plan import CollectRequest

        windows = [Window.before(self.now(), length) for length in (DAY, WEEK)]
        return self.collect_for(CollectRequest(windows, is_fresh=True, reuses_windows=False, scans=scans), *names)

    def _add_fleet_repos(self) -> None:
        """Add to the configuration the repositories that only other machines have."""
        if self._loaded.settings.sources.fleet:
            from metrics_agent.fleet.repositories import with_fleet

            self.config = with_fleet(self._loaded, self.warehouse)

    def _period(
        self,
        kind: PeriodKind,
        week: str | None,
        month: str | None,
        days: float | None,
        since: str | date | None,
        until: str | date | None,
    ) -> Period:
        now, zone = self.now(), self.config.zone
        if kind not in KINDS:
            raise ConfigError(f"The period is daily, weekly or monthly, not {kind!r}.")
        if kind == "monthly" or month is not None:
            if (week, days, since, until) != (None, None, None, None):
                raise ConfigError("A monthly report covers one calendar month. Choose it with --month alone.")
            return self.month(month or "last")
        if week is None:
            usual = DAY if kind == "daily" else WEEK
            window = requested_window(now, zone, usual, days, since, until)
            is_range = since is not None or until is not None or window.length != usual
            return replace(period_ending(kind, window, zone), is_range=is_range)
        if (days, since, until) != (None, None, None):
            raise ConfigError("--week sets the whole window. Leave out --days, --since and --until.")
        period = self.slots("weekly").week(parse_week(week), now)
        if period.window.start >= now:
            raise ConfigError(f"--week: {period.key} has not begun. Give an earlier week.")
        return period


def _check_was_read(data: Dataset, sources: Sequence[Source]) -> None:
    """Raise, with the reason, if none of the sources has ever been read."""
    statuses = data.statuses(sources)
    if not statuses:
        raise SourceOffError(
            "No machine of the fleet has exported any telemetry. List its agents' records under `sources:` there; "
            "`metrics-agent init` finds them."
        )
    if data.known_until(sources) is None:
        failures = " ".join(f"{status.name} failed. {status.detail}" for status in statuses if status.state == "failed")
        raise MetricsError(
            failures or "Nothing has been collected yet. Run `metrics-agent collect`, or leave out --no-collect."
        )
