"""Collects for the console and the gauges where no scheduler does."""

from contextlib import suppress
from datetime import datetime

from metrics_agent.agent import Agent
from metrics_agent.jobs.relisting import FolderWatch
from metrics_agent.periods import HOUR
from metrics_agent.surfaces.work_queue import BusyError, WorkQueue

# Just over the default schedule's hour, so that pages never collect beside a scheduler.
COLLECT_AFTER = 1.1 * HOUR
# The tracker is read by every full collection, whereas commands such as `stats` collect agents' logs alone.
# Without a tracker, any source's time has to serve: a source that is off is logged only once.
_LAST_COLLECTION = """
    SELECT CASE WHEN arg_max(outcome, collected_at) FILTER (source = 'beads') <> 'off'
                THEN max(collected_at) FILTER (source = 'beads')
                ELSE max(collected_at) END
    FROM collections"""


class FallbackCollector:
    def __init__(self, agent: Agent, queue: WorkQueue) -> None:
        self._agent, self._queue = agent, queue
        self._last_collection: datetime | None = None
        self._folders, self._listed = FolderWatch(agent), agent.config.listed

    def follow_repositories(self) -> None:
        """Take in repositories that have come or gone, and collect so that they show as they are."""
        if self._folders.has_news() or self._listed != self._agent.config.listed:
            with suppress(BusyError):
                self._queue.share(self._folders, self._relist)

    def _relist(self) -> None:
        self._folders.follow()
        if self._listed != (listed := self._agent.config.listed):
            self._listed = listed
            self._agent.collect()

    def collect_if_overdue(self) -> None:
        """Collect if neither this process nor another has for over an hour. With a full queue, a later view does."""
        self.follow_repositories()
        if self._is_overdue():
            with suppress(BusyError):
                self._queue.share(self, self._collect)

    def _collect(self) -> None:
        with self._agent.warehouse.read() as db:
            last = db.value(_LAST_COLLECTION)
        try:
            if self._is_old(last):
                # Noted here, since a collection that fails or finds every source off may log nothing.
                last = self._agent.clock()
                self._agent.collect()
                if not self._agent.has_fixed_now:
                    # As the scheduler would, so that an alert's start is kept.
                    self._agent.alerts(collect=False)
        finally:
            self._last_collection = last

    def _is_overdue(self) -> bool:
        return self._is_old(self._last_collection)

    def _is_old(self, collected_at: datetime | None) -> bool:
        # A time far ahead was noted under a wrong clock.
        return collected_at is None or abs(self._agent.clock() - collected_at) > COLLECT_AFTER
