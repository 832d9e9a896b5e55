"""Fills an empty warehouse from one machine's export, and gives it that machine's identity."""

import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from collectors.common.reading import SourceError
from metrics_agent.config.loading import Config
from metrics_agent.config.repository import CHECKOUT_KEY
from metrics_agent.config.repository_list import JOINT_KEY
from metrics_agent.errors import ConfigError
from metrics_agent.fleet.download import fetch, machines_in, read_manifest
from metrics_agent.fleet.identity import MachineIdentity, set_identity
from metrics_agent.fleet.manifest import TABLES, Manifest
from metrics_agent.fleet.repositories import share_a_key
from metrics_agent.fleet.store import ExportStore
from metrics_agent.ingest.repo_keys import change_key
from metrics_agent.warehouse import derived, schema
from metrics_agent.warehouse.archive import add_reports
from metrics_agent.warehouse.connection import Connection
from metrics_agent.warehouse.database import Warehouse


class Restored(Struct):
    warehouse: str
    machine: str
    exported_at: datetime
    rows: dict[str, int]
    warnings: list[str]


def restore(config: Config, warehouse: Warehouse, store: ExportStore, machine: str | None) -> Restored:
    """Restore the export in one transaction. A failure of the store raises `SourceError`."""
    with warehouse.read() as db:
        _require_empty(db, warehouse, store)
    with tempfile.TemporaryDirectory() as folder:
        copy = fetch(store, _choose(store, machine), Path(folder), lambda file: file.table in TABLES)
        manifest, rows = copy.manifest, {}
        with warehouse.write() as db:
            _require_empty(db, warehouse, store)
            for table in TABLES:
                rows[table] = copy.load(db, table)
                if table == "reports":
                    add_reports(db, "FROM incoming")
                else:
                    db.execute(f"INSERT INTO {table} FROM incoming")
            schema.clean_imported(db, [manifest.schema_version])
            warnings = _match_keys(db, config, manifest)
            set_identity(db, MachineIdentity(manifest.machine, manifest.created_at))
            db.insert("exports", token=manifest.token, started_at=manifest.exported_at)
            db.execute("DELETE FROM derivations")
            derived.refresh(db, config.settings.prices)
    return Restored(str(warehouse.path), manifest.machine, manifest.exported_at, rows, warnings)


def _match_keys(db: Connection, config: Config, manifest: Manifest) -> list[str]:
    """Put each repository's history under the key that it has here. Return a warning for each that is not here."""
    exported = {theirs.keys[0] for theirs in manifest.repositories}
    folders = Counter(theirs.keys[-1] for theirs in manifest.repositories)
    new, warnings = [part.repo for part in config.parts if part.repo.key not in exported], []
    for theirs in (theirs for theirs in manifest.repositories if theirs.keys[0] not in config.repo_keys):
        # The id of a checkout without a remote is lost with it, and then the folder's name is all that is left.
        is_id_lost = theirs.keys[0].startswith(CHECKOUT_KEY) and folders[theirs.keys[-1]] == 1
        key = theirs.keys[-1] if is_id_lost else theirs.keys[0]
        fitting = [ours for ours in new if key in ours.keys or share_a_key(ours.keys, theirs.keys)]
        if len(fitting) == 1:
            new.remove(fitting[0])
            key = fitting[0].key
        else:
            warnings.append(
                f"{theirs.name}, which was at {theirs.root}, matches no repository here. Its history is kept for a "
                "checkout with the same `name` or remote, or without either, the same folder name."
            )
        for joint in ("", JOINT_KEY):
            change_key(db, joint + theirs.keys[0], joint + key)
    return warnings


def _require_empty(db: Connection, warehouse: Warehouse, store: ExportStore) -> None:
    if db.value("SELECT " + " OR ".join(f"EXISTS (FROM {table})" for table in TABLES)):
        raise ConfigError(
            f"{warehouse.path} is not empty. Move it away first. Or keep it, and merge the export's history into it "
            f"by listing {store.place()} under `sources.fleet.paths`."
        )


def _choose(store: ExportStore, wanted: str | None) -> Manifest:
    machines = machines_in(store)
    if not machines:
        raise SourceError(f"There is no export at {store.place()}. Check the path.")
    every = list(filter(None, (read_manifest(store, each) for each in ([wanted] if wanted in machines else machines))))
    fitting = [manifest for manifest in every if wanted in (None, manifest.machine, manifest.name)]
    if len(fitting) != 1:
        choices = "; ".join(
            f"{each.machine} ({', '.join(filter(None, [each.name, *(repo.name for repo in each.repositories)]))}, "
            f"exported {each.exported_at:%Y-%m-%d %H:%M} UTC)"
            for each in fitting or every
        )
        unknown = "" if fitting else f"No machine there is called {wanted!r}. "
        raise ConfigError(f"{unknown}Say which machine to restore, with --machine: {choices}.")
    return fitting[0]
