"""Links sessions' calls to the commits that they led to."""

from metrics_agent.config.loading import Config
from metrics_agent.warehouse.connection import Connection


def link_sessions(db: Connection, config: Config) -> None:
    """Rewrite `commit_links` for the sessions that need it."""
