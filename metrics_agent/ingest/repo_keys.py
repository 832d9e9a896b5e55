"""Keeps history under the right key when a repository gains a name or a remote, or is joined by others."""

from collections.abc import Sequence
from datetime import datetime

from collectors.registry import OF_A_REPOSITORY
from metrics_agent.config.loading import SHARED_MARK, Config
from metrics_agent.config.repository_list import JOINT_KEY
from metrics_agent.ingest.log import Attempt, CollectionLog
from metrics_agent.warehouse.connection import Connection

# In `collections`, the row that says when several repositories were first reported on together.
_JOINING = "repos"
# The tables copied to the group's key when others join a repository. Its alerts start again, under ids that name it.
_COPIED_TO_GROUP = (
    "posthog_windows",
    "aws_windows",
    "stripe_snapshots",
    "stripe_mrr",
    "stripe_subscriptions",
    "report_rows",
    "outbox",
    "job_runs",
    "silences",
    "agent_toggles",
)


def are_keys_current(db: Connection, config: Config) -> bool:
    """Return whether `update_repo_keys` has nothing to do."""
    if config.repo.key.startswith(JOINT_KEY) and config.repo.key not in _keys_in_use(db, _JOINING):
        return False
    known = _keys_in_use(db, "beads")
    return all(part.repo.key in known or known.isdisjoint(part.repo.keys) for part in config.parts)


def update_repo_keys(db: Connection, config: Config, now: datetime) -> None:
    """Bring the stored history under the keys that the repositories have now."""
    for part in config.parts:
        _move_to_preferred_key(db, part.repo.keys, "beads")
    if config.repo.key.startswith(JOINT_KEY) and not _move_to_preferred_key(db, config.repo.keys, _JOINING):
        _copy_to_group(db, config)
        CollectionLog(db, config.repo.key, _JOINING).add(Attempt(source=_JOINING, collected_at=now, outcome="ok"))
        (config.state_dir / SHARED_MARK).touch()


def _keys_in_use(db: Connection, source: str) -> set[str]:
    return set(db.value("SELECT list(DISTINCT repo) FROM collections WHERE source = $source", source=source) or ())


def _move_to_preferred_key(db: Connection, keys: Sequence[str], source: str) -> bool:
    """Move rows stored under a former key to the preferred one. Return True if any of the keys has rows."""
    known = _keys_in_use(db, source)
    former = next((key for key in keys if key in known), None)
    if former and former != keys[0]:
        change_key(db, former, keys[0])
    return former is not None


def _copy_to_group(db: Connection, config: Config) -> None:
    """Copy the oldest repository's history to the group's key.

    It is not moved, since `--repo` can still report on that one alone.
    """
    oldest = db.value(
        "SELECT arg_min(repo, collected_at) FROM collections WHERE repo IN $repos", repos=config.repo_keys
    )
    conditions = dict.fromkeys(_COPIED_TO_GROUP, "true") | {"collections": "source NOT IN $own"}
    for table, condition in conditions.items():
        db.execute(
            f"INSERT INTO {table} SELECT * REPLACE ($new AS repo) FROM {table} WHERE repo = $old AND {condition}",
            new=config.repo.key,
            old=oldest,
            own=OF_A_REPOSITORY,
        )


def change_key(db: Connection, old: str, new: str) -> None:
    """Move a repository's rows, in every table, to another key."""
    tables = db.rows(
        """SELECT table_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
           WHERE database_name = 'warehouse' AND column_name = 'repo'"""
    )
    for table in tables:
        db.execute(f"UPDATE {table['table_name']} SET repo = $new WHERE repo = $old", new=new, old=old)
