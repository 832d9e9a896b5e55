"""Shares one collection among the questions of a burst."""

import time
from enum import IntEnum

from metrics_agent.agent import Agent
from metrics_agent.errors import MetricsError
from metrics_agent.ingest.plan import CollectRequest
from metrics_agent.jobs.relisting import FolderWatch
from metrics_agent.periods import DAY, WEEK, Window
from metrics_agent.views import all_views


class Reads(IntEnum):
    """What must be collected for an answer. Each includes those before it."""

    NOTHING = 0
    LOGS = 1
    # Every source, with the web services' figures for the last day, or the last day and week.
    DAY = 2
    WEEK = 3


class SharedCollection:
    """Lets a question use a collection that ended after it was asked, or its failure. Not thread-safe."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._folders = agent, FolderWatch(agent)
        self._last: dict[Reads, tuple[float, str | None]] = {}

    def covers(self, reads: Reads, asked_at: float) -> bool:
        return reads is Reads.NOTHING or (reads in self._last and asked_at <= self._last[reads][0])

    def failure(self, reads: Reads) -> str | None:
        return self._last.get(reads, (0, None))[1]

    def collect(self, reads: Reads) -> None:
        failure = None
        try:
            self._collect(reads)
        except MetricsError as error:
            failure = str(error)
        self._last |= {each: (time.monotonic(), failure) for each in Reads if Reads.NOTHING < each <= reads}

    def _collect(self, reads: Reads) -> None:
        agent = self._agent
        if self._folders.has_news():
            self._folders.follow()
        if reads >= Reads.DAY:
            windows = [Window.before(agent.now(), length) for length in ([DAY, WEEK] if reads is Reads.WEEK else [DAY])]
            agent.collect_for(CollectRequest(windows, is_fresh=True, reuses_windows=False))
        else:
            agent.collect_those_on(source for view in all_views().values() for source in view.needs)
