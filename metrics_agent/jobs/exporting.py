"""`export` and `restore` for every surface, and the export that follows each job."""

from pathlib import Path

from collectors.base import SourceError
from metrics_agent.agent import Agent
from metrics_agent.collection.sources import FLEET, SESSION_SOURCES
from metrics_agent.config.loading import CONFIG_NAME
from metrics_agent.errors import ConfigError, MetricsError
from metrics_agent.fleet import export as exporting
from metrics_agent.fleet import restore as restoring
from metrics_agent.fleet.store import Store, open_store
from metrics_agent.jobs.delivery import Delivery
from metrics_agent.metrics.freshness import source_statuses
from metrics_agent.secrets import redact


def export(agent: Agent, store: Store) -> exporting.Exported:
    """What is stored, without collecting."""
    config = agent.config
    with agent.warehouse.read() as session:
        statuses = source_statuses(session, config, agent.now(), agent.times(), SESSION_SOURCES)
        if not session.value("SELECT EXISTS (FROM collections WHERE outcome = 'ok')"):
            raise MetricsError(
                f"Nothing has been collected for {config.repo.name}, so there is nothing to export. `metrics-agent doctor` says why."
            )
    failing = [source.name for source in statuses if source.state in ("failed", "stale") and source.name != FLEET.name]
    try:
        return exporting.export(config, agent.warehouse, store, agent.times(), failing)
    except SourceError as error:
        raise MetricsError(str(error)) from error


def restore(agent: Agent, store: Store, machine: str | None) -> restoring.Restored:
    try:
        return restoring.restore(agent.config, agent.warehouse, store, machine)
    except SourceError as error:
        raise MetricsError(str(error)) from error


def export_after_job(agent: Agent, period: str, period_key: str) -> tuple[Delivery, list[str]]:
    """With its warnings."""
    try:
        done = export(agent, store_for(agent, None, "--to"))
    except MetricsError as error:
        return Delivery("export", "failed", redact(str(error)), period, period_key), []
    return Delivery("export", "sent", done.to, period, period_key), done.warnings


def store_for(agent: Agent, given: str | None, option: str) -> Store:
    if given:
        return open_store(given, Path.cwd())
    if given is None and (configured := agent.config.settings.export.to):
        return open_store(configured, agent.config.folder)
    raise ConfigError(f"Give {option} with a folder or s3://BUCKET/PREFIX, or set `export.to` in {CONFIG_NAME}.")
