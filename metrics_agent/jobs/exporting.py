"""Runs `export` and `restore` for every surface, and the export that follows each job."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from collectors.common.reading import SourceError
from collectors.common.secrets import redact
from metrics_agent.agent import Agent
from metrics_agent.config.loading import CONFIG_NAME
from metrics_agent.errors import ConfigError, MetricsError
from metrics_agent.fleet import export as exporting
from metrics_agent.fleet import restore as restoring
from metrics_agent.fleet.download import machines_in, read_manifest
from metrics_agent.fleet.identity import stored_identity
from metrics_agent.fleet.store import ExportStore, open_store
from metrics_agent.jobs.clock_check import check_clock
from metrics_agent.jobs.results import Delivery
from metrics_agent.sources import AGENT_LOGS, source_statuses
from metrics_agent.warehouse.backup import made_at
from metrics_agent.warehouse.connection import Connection


def export(agent: Agent, store: ExportStore) -> exporting.Exported:
    """Export what the warehouse holds, without collecting first."""
    config = agent.config
    check_clock(agent)
    with agent.warehouse.read() as db:
        statuses = source_statuses(db, config, agent.now(), agent.times(), AGENT_LOGS)
        if not db.value("SELECT EXISTS (FROM collections WHERE outcome = 'ok')"):
            raise MetricsError(
                f"Nothing has been collected for {config.repo.name}, so there is nothing to export. `metrics-agent doctor` says why."
            )
    failing = [source.name for source in statuses if source.state in ("failed", "stale")]
    with _as_metrics_error():
        return exporting.export(config, agent.warehouse, store, agent.times(), failing, partial(_label_calls, agent))


def _label_calls(agent: Agent, db: Connection) -> None:
    from metrics_agent.metrics.dataset import Dataset
    from metrics_agent.metrics.ledger.call_labels import label_calls

    label_calls(Dataset(db, agent.config, agent.times()))


def restore(agent: Agent, store: ExportStore, machine: str | None) -> restoring.Restored:
    with _as_metrics_error():
        return restoring.restore(agent.config, agent.warehouse, store, machine)


def restore_backup(agent: Agent, file: Path) -> restoring.Restored:
    """Replace the warehouse with a backup of its file. The replaced file is kept."""
    backed_up_at = made_at(file)
    rows, replaced = agent.warehouse.return_to(file)
    with agent.warehouse.read() as db:
        own = stored_identity(db)
    warnings = [f"The replaced warehouse is kept as {replaced}. Delete it when all is well."] if replaced else []
    return restoring.Restored(str(agent.warehouse.path), own.id if own else "", backed_up_at, rows, warnings)


def last_export(agent: Agent, store: ExportStore) -> datetime | None:
    """Return when this machine last exported to the store, or None if it never has."""
    with agent.warehouse.read() as db:
        own = stored_identity(db)
    with _as_metrics_error():
        listed = machines_in(store)
        manifest = read_manifest(store, own.id) if own and own.id in listed else None
    return manifest.exported_at if manifest else None


def export_after_job(agent: Agent, period: str, period_key: str) -> tuple[Delivery, list[str]]:
    """Export the warehouse to `export.to`. Return the delivery's result and any warnings."""
    try:
        done = export(agent, store_for(agent, None, "--to"))
    except MetricsError as error:
        return Delivery("export", "failed", redact(str(error)), period, period_key), []
    return Delivery("export", "sent", done.to, period, period_key), done.warnings


def store_for(agent: Agent, given: str | None, option: str) -> ExportStore:
    """Open the store that the user gave, or else `export.to`. `option` names the flag in the error."""
    if given:
        return open_store(given, Path.cwd())
    if given is None and (configured := agent.config.settings.export.to):
        return open_store(configured, agent.config.folder)
    raise ConfigError(f"Give {option} with a folder or s3://BUCKET/PREFIX, or set `export.to` in {CONFIG_NAME}.")


@contextmanager
def _as_metrics_error() -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise MetricsError(str(error)) from error
