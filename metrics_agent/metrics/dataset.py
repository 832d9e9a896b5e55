"""What every metric is computed from: one read of the warehouse, with its configuration and time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any, TypeVar, TypeVarTuple, cast

from metrics_agent.config.loading import Config
from metrics_agent.ingest.freshness import covers, covers_all
from metrics_agent.periods import Period, Times, Window, days_in
from metrics_agent.sources import SOURCES, Source, source_statuses, with_telemetry
from metrics_agent.warehouse.connection import Connection
from reports.model.report import SourceStatus, known_until

# One source by its name, or several that record the same kind of thing.
Sources = str | Sequence[Source]
_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")


@dataclass(frozen=True, eq=False)
class Dataset:
    """One read of the warehouse. Open it with `Agent.dataset`.

    A metric asks `known` whether its window has data, `require` for the derived tables that it reads, and then
    queries `db`. Metrics may be called in any order.
    """

    db: Connection
    config: Config
    times: Times
    # The period of the report that is being built, if any.
    period: Period | None = None
    # Whether the assignees `rig/role/name` count as one agent for each role.
    groups_by_role: bool = True
    # For one of several repositories: the dataset of them all, if its connection and tables are shared.
    _shared: Dataset | None = None
    _built: dict[object, tuple[object, Any]] = field(default_factory=dict)
    _statuses: dict[str, SourceStatus] = field(default_factory=dict, init=False)

    @property
    def now(self) -> datetime:
        """The time that the metrics describe."""
        return self.period.instant if self.period else self.times.now

    def known(self, sources: Sources, window: Window) -> bool:
        """Return whether any of the sources has data for the window. If not, its figures must be None, never zero."""
        return any(covers(status, window) for status in self.statuses(sources))

    def fully_known(self, sources: Sources, window: Window) -> bool:
        """Return whether the sources have data for the whole window, as a comparison with another window needs.

        A source that has never been read is in neither window, so it is ignored.
        """
        read = [status for status in self.statuses(sources) if status.collected_at]
        return bool(read) and all(covers_all(status, window) for status in read)

    def known_until(self, sources: Sources) -> datetime | None:
        """Return the time at which the sources' data ends: `now` if any is up to date, None if none was ever read."""
        return known_until(self.statuses(sources), self.now)

    def unknown_days(self, sources: Sources, window: Window) -> list[date]:
        """Return the window's calendar days for which none of the sources has data, oldest first."""
        statuses = self.statuses(sources)
        days = days_in(window, self.config.zone)
        return [day for day, part in days.items() if not any(covers(status, part) for status in statuses)]

    def status(self, name: str) -> SourceStatus:
        """Return how fresh one source is, whether it is on or off."""
        if name not in self._statuses:
            source = [source for source in SOURCES if source.name == name]
            window = self.period.window if self.period else None
            (self._statuses[name],) = source_statuses(self.db, self.config, self.now, self.times, source, window)
        return self._statuses[name]

    def statuses(self, sources: Sources) -> list[SourceStatus]:
        """Return how fresh the sources are. Of several, those that the configuration does not list are left out."""
        if isinstance(sources, str):
            return [self.status(sources)]
        return [self.status(source.name) for source in with_telemetry(self.db, self.config, sources)]

    def require(self, build: Callable[[Dataset, *_Arguments], _Result], *arguments: *_Arguments) -> _Result:
        """Return `build(self, *arguments)`, which usually creates temporary tables.

        It runs on first use, and again only when it is asked for with other arguments.
        """
        key, inputs = (self.db, build), (self.groups_by_role, *arguments)
        if key not in self._built or self._built[key][0] != inputs:
            self._built.pop(key, None)  # a build that fails halfway must not pass for the earlier one
            self._built[key] = inputs, build(self._shared or self, *arguments)
        return cast(_Result, self._built[key][1])

    @contextmanager
    def meanwhile(
        self, compute: Callable[[Dataset, *_Arguments], _Result], *arguments: *_Arguments
    ) -> Iterator[Future[_Result]]:
        """Run `compute(data, *arguments)` in another thread during the block, with derived tables of its own.

        DuckDB plans a query on one core, and runs it on one unless its tables are very large.
        """
        apart = replace(self, db=self.db.named_fork("meanwhile", shares_scratch=False))
        with ThreadPoolExecutor(1) as pool:
            yield pool.submit(compute, apart, *arguments)

    def for_period(self, period: Period) -> Dataset:
        """Return the same data as a report on that period sees it."""
        return replace(self, period=period)

    def for_repository(self, repository: Config) -> Dataset:
        """Return the dataset of one of `config.parts`. It has its own derived tables, with that repository's own ids."""
        if repository is self.config:
            return self
        return replace(self, db=self.db.named_fork(repository.repo.key), config=repository)

    def with_config_of(self, repository: Config) -> Dataset:
        """Return a dataset with one repository's settings and sources, but the derived tables of all repositories.

        `multi_repo.only` narrows those tables to its rows.
        """
        return replace(self, config=repository, _shared=self)
