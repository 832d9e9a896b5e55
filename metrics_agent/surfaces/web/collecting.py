"""Collects for the console and the gauges where no scheduler does."""

import threading
from datetime import datetime

from metrics_agent.agent import Agent
from metrics_agent.periods import HOUR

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
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._lock = threading.Lock()
        self._last_collection: datetime | None = None

    def collect_if_overdue(self) -> None:
        """Collect if neither this process nor another has for over an hour."""
        with self._lock:
            if self._is_overdue():
                with self._agent.warehouse.read() as db:
                    self._last_collection = db.value(_LAST_COLLECTION)
            if self._is_overdue():
                # Noted here, since a collection that fails or finds every source off may log nothing.
                self._last_collection = self._agent.clock()
                self._agent.collect()
                if not self._agent.has_fixed_now:
                    # As the scheduler would, so that an alert's start is kept.
                    self._agent.alerts(collect=False)

    def _is_overdue(self) -> bool:
        return self._last_collection is None or self._agent.clock() - self._last_collection > COLLECT_AFTER
