"""Brings commits up to date: reads git's history, decides what landed, links sessions, and counts surviving lines."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from tempfile import NamedTemporaryFile
from typing import IO

from collectors.common.reading import SourceError
from collectors.common.subprocesses import CommandFailed
from collectors.git import SOURCE
from collectors.git.plumbing import Git
from collectors.git.refs import Refs, read_refs
from metrics_agent.commits import linking, survival
from metrics_agent.config.loading import Config
from metrics_agent.ingest.failures import as_source_error, storable
from metrics_agent.ingest.log import Attempt, CollectionLog
from metrics_agent.periods import Clock, Window
from metrics_agent.warehouse.connection import Connection, scripts_beside
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.hash_key import hash_key

sql = scripts_beside(__file__)

# Raise it when commits are read or judged better, and those that still exist are read again.
VERSION = "1"
# It covers the branch that the first session continues.
_MARGIN = timedelta(days=14)
# An older session has a broken clock, and must not make us read all of history.
_FIRST_AGENTS = datetime(2021, 1, 1, tzinfo=UTC)


@dataclass
class _Due:
    """A repository that may have something new."""

    config: Config
    git: Git
    refs: Refs
    since: datetime
    cursor: str


def collect(config: Config, warehouse: Warehouse, windows: Sequence[Window], clock: Clock) -> list[Attempt]:
    """Update commits and all that follows from them. Return an attempt for each repository that failed.

    With nothing new, it runs git once for each repository and writes nothing.
    """
    repos = [(part, git) for part in config.parts if part.repo.is_here and (git := Git.at(part.repo.root))]
    with warehouse.read() as db:
        since = _needed_since(db, [window.previous(config.zone) for window in windows], clock())
        stored = {part.repo.key: (_cursor(db, part), _pulls_fingerprint(db, part)) for part, _ in repos}
        has_work = linking.needs_linking(db) or survival.is_due(db, clock())
    due, failures = [], []
    for part, git in repos:
        try:
            with as_source_error(SOURCE.name):
                due += _if_changed(part, git, since, *stored[part.repo.key])
        except SourceError as error:
            failures.append((part, error))
    return _update(config, warehouse, due, failures, clock) if due or failures or has_work else []


def _update(
    config: Config, warehouse: Warehouse, due: list[_Due], failures: list[tuple[Config, SourceError]], clock: Clock
) -> list[Attempt]:
    """Read the repositories outside the warehouse's lock, and then store everything in one transaction."""
    from metrics_agent.commits import outcomes
    from metrics_agent.commits.reading import read_new, store

    key, known = _key_and_known_commits(warehouse, due) if due else ("", {})
    with ExitStack() as files:
        read = []
        for each in due:
            changes: IO[bytes] = files.enter_context(NamedTemporaryFile(suffix=".jsonl"))
            try:
                with as_source_error(SOURCE.name):
                    read.append((each, read_new(each.git, each.refs, each.since, known[each.config.repo.key], changes)))
            except SourceError as error:
                failures.append((each.config, error))
        with warehouse.write() as db:
            for each, reading in read:
                store(db, each.config.repo.key, reading, key, clock())
                outcomes.refresh(db, each.config.repo, reading.history)
                _set_cursor(db, each.config, each.cursor)
            attempts = [_fail(db, part, error, clock()) for part, error in failures]
            linking.link_sessions(db, config)
            survival.refresh(db, clock())
    return attempts


def _needed_since(db: Connection, windows: Sequence[Window], now: datetime) -> datetime:
    first_session = db.value("SELECT min(started_at) FROM session_facts WHERE started_at >= $at", at=_FIRST_AGENTS)
    starts = [first_session or now, *(max(window.start, _FIRST_AGENTS) for window in windows)]
    return (min(starts) - _MARGIN).astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def _if_changed(config: Config, git: Git, since: datetime, stored: str | None, pulls: str) -> list[_Due]:
    """Return the repository if its refs, its pull requests or the dates needed have changed since the stored cursor."""
    refs = read_refs(git)
    if stored:
        since = min(since, _date_in(stored))
    cursor = f"{VERSION} {since.isoformat()} {sha256((refs.fingerprint + pulls).encode()).hexdigest()[:16]}"
    return [] if cursor == stored else [_Due(config, git, refs, since, cursor)]


def _pulls_fingerprint(db: Connection, config: Config) -> str:
    return str(db.value(sql("pulls_fingerprint"), repo=config.repo.key))


def _key_and_known_commits(warehouse: Warehouse, due: list[_Due]) -> tuple[str, dict[str, dict[str, bool]]]:
    """Return the hash key, and for each repository its commits that were read under it and whether with their diffs."""
    with warehouse.write() as db:
        key = hash_key(db, warehouse.folder)  # a lost key deletes the cursors
        known: dict[str, dict[str, bool]] = {}
        for each in due:
            repo, is_valid = each.config.repo.key, (_cursor(db, each.config) or "").startswith(f"{VERSION} ")
            rows = db.execute("SELECT sha, has_diff FROM local_commits WHERE repo = $repo", repo=repo).fetchall()
            known[repo] = dict(rows) if is_valid else {}
    return key, known


def _cursor(db: Connection, config: Config) -> str | None:
    """Return the version, the date and the fingerprint of the last read, with spaces between them."""
    cursor: str | None = db.value("SELECT fingerprint FROM derivations WHERE name = $name", name=_name(config))
    return cursor


def read_since(db: Connection, config: Config) -> datetime | None:
    """Return the date from which the repository's history has been read on this machine, if it has been."""
    return _date_in(cursor) if (cursor := _cursor(db, config)) else None


def _date_in(cursor: str) -> datetime:
    return datetime.fromisoformat(cursor.split()[1])


def _set_cursor(db: Connection, config: Config, cursor: str) -> None:
    db.execute("DELETE FROM derivations WHERE name = $name", name=_name(config))
    db.insert("derivations", name=_name(config), fingerprint=cursor)


def _name(config: Config) -> str:
    return f"git:{config.repo.key}"


def _fail(db: Connection, config: Config, error: SourceError, now: datetime) -> Attempt:
    """Log a failure of the source. What had not landed may have by now, so it is unknown until a read succeeds."""
    db.execute(
        "UPDATE commit_outcomes SET is_decidable = false WHERE repo = $repo AND landed_at IS NULL", repo=config.repo.key
    )
    if cursor := _cursor(db, config):
        _set_cursor(db, config, f"{cursor.rpartition(' ')[0]} failed")
    log = CollectionLog(db, config.repo.key, SOURCE.name)
    advice = " Check the repository with `git fsck`." if isinstance(error, CommandFailed) else ""
    attempt = Attempt(
        source=SOURCE.name,
        repository=config.repo.name if config.group else None,
        collected_at=log.next_stamp(now),
        outcome="failed",
        message=storable(f"Cannot read the commits: {str(error).rstrip('.')}.{advice}"),
    )
    log.add(attempt)
    return attempt
