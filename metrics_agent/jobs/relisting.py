"""Lets a process that runs for long notice listed repositories that have come or gone."""

import logging
import math
import time

from metrics_agent.agent import Agent
from metrics_agent.config.loading import has_other_folders, relisted, remember_repositories
from metrics_agent.errors import MetricsError
from metrics_agent.ingest.repo_keys import update_repo_keys
from metrics_agent.jobs.records import job_lock

logger = logging.getLogger(__name__)

# Where looking at the folders takes longer than this, as with `**` in a glob, not every request does it.
_SLOW_SECONDS = 0.1
_PAUSE_IF_SLOW_SECONDS = 30


def follow_repositories(agent: Agent) -> None:
    """Bring the agent's repositories up to date with the disk. Hold `job_lock`: a job's key must not change under it."""
    if not has_other_folders(agent.config):
        return
    config = relisted(agent.config)
    with agent.warehouse.write() as db:
        update_repo_keys(db, config, agent.clock())
        remember_repositories(config)
    agent.use(config)
    logger.info("the listed folders have changed: now reporting on %s", agent.config.repo.name)


class FolderWatch:
    """Follows the repositories between jobs, for whatever answers requests."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._next_look = -math.inf

    def has_news(self) -> bool:
        if (started := time.monotonic()) < self._next_look:
            return False
        has_news = has_other_folders(self._agent.config)
        if time.monotonic() - started > _SLOW_SECONDS and not has_news:
            self._next_look = time.monotonic() + _PAUSE_IF_SLOW_SECONDS
        return has_news

    def follow(self) -> None:
        """Follow the repositories, unless a job is running. If the new list is wrong, the next job logs why."""
        try:
            with job_lock(self._agent, timeout_seconds=0):
                follow_repositories(self._agent)
        except MetricsError as error:
            logger.debug("the repositories stay as they were: %s", error)
