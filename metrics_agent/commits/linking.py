"""Stores which of a session's calls led to which commit. `linking_rules` decides; this finds the candidates."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from pathlib import Path

from msgspec import Struct

from metrics_agent.commits import linking_rules
from metrics_agent.commits.linking_anchors import CLOCK_ERROR, LONGEST_WAIT, SHORT_WAIT
from metrics_agent.commits.linking_model import Command, Commit, Edit, Family, Member
from metrics_agent.config.loading import Config
from metrics_agent.warehouse.connection import Connection, scripts_beside
from metrics_agent.warehouse.loading import stage

sql = scripts_beside(__file__)

# The edits of this many families of sessions are in memory at once.
_FAMILIES_PER_PASS = 400


class _Link(Struct):
    runtime: str
    session_id: str
    started_at: datetime
    from_at: datetime | None
    until_at: datetime | None
    repo: str | None
    sha: str | None
    evidence: str


def needs_linking(db: Connection) -> bool:
    """Return whether sessions, commits or the rules have changed since the links were stored."""
    return bool(db.value("SELECT EXISTS (FROM local_sessions WHERE needs_linking)")) or _linked(db) != _current(db)


def link_sessions(db: Connection, config: Config) -> None:
    """Link the sessions that changed, and those that a newly read commit may belong to. `db` must be open for writing."""
    if not needs_linking(db):
        return
    rules, _, read_until = _linked(db).partition(" ")
    for families in outdated_families(db, config, read_until if rules == _rules_fingerprint() else None):
        if links := [link for family in families for link in _links(family)]:
            stage(db, "staged", links)
            db.execute("INSERT INTO commit_links BY NAME FROM staged")
    db.run(
        """UPDATE local_sessions SET needs_linking = false WHERE needs_linking;
           DELETE FROM derivations WHERE name = 'links';
           INSERT INTO derivations VALUES ('links', $fingerprint)""",
        fingerprint=_current(db),
    )


def outdated_families(db: Connection, config: Config, read_until: str | None) -> Iterator[list[Family]]:
    """Delete the links that may have changed, and yield the families that need new ones, a pass at a time.

    `read_until` is when the commits were read that the links rest on, or empty if there were none. None outdates all.
    """
    db.run(
        sql("linking_sessions"),
        has_new_rules=read_until is None,
        read_until=read_until or None,
        longest_wait=LONGEST_WAIT,
    )
    for first in range(1, db.value("SELECT count(*) FROM linking_families") + 1, _FAMILIES_PER_PASS):
        yield _load_families(db, config, first)


def _load_families(db: Connection, config: Config, first: int) -> list[Family]:
    """Return the families of one pass, each with the commits that may be its own."""
    db.run(
        sql("linking_candidates"),
        first=first,
        last=first + _FAMILIES_PER_PASS - 1,
        longest_wait=LONGEST_WAIT,
        short_wait=SHORT_WAIT,
        clock_error=CLOCK_ERROR,
    )
    families: dict[int, Family] = defaultdict(Family)
    for family, *fields in db.execute("SELECT * EXCLUDE (cwd) FROM linking_members").fetchall():
        families[family].members.append(Member(*fields))
    for family, *fields in db.execute("FROM linking_edits ORDER BY edited_at").fetchall():
        families[family].edits.append(Edit(*fields))
    for family, *fields in db.execute("FROM linking_commands ORDER BY asked_at, command").fetchall():
        families[family].commands.append(Command(*fields))
    for family, *fields in db.execute("FROM linking_commits").fetchall():
        families[family].commits.append(Commit(*fields))
    for family, turns, opened_pulls_at in db.execute(sql("linking_turns")).fetchall():
        families[family].turns, families[family].opened_pulls_at = turns or [], opened_pulls_at or []
    for repo in (part.repo for part in config.parts):
        folders = {"repo": repo.key, "root": str(repo.root), "globs": repo.folders, "remote": repo.remote}
        homes = db.execute(sql("linking_homes"), name=repo.name, folder=repo.folder_in_checkout, **folders)
        for family, is_in_folder in homes.fetchall():
            families[family].home_repos[repo.key] = bool(is_in_folder)
    return list(families.values())


def _links(family: Family) -> list[_Link]:
    return [
        _Link(member.runtime, member.session_id, member.started_at, *span)
        for member, spans in linking_rules.link(family)
        for span in spans
    ]


def _linked(db: Connection) -> str:
    return str(db.value("SELECT fingerprint FROM derivations WHERE name = 'links'") or f"{_rules_fingerprint()} ")


def _current(db: Connection) -> str:
    # Another machine's commits have the times of its clock.
    read_until = db.value(
        "SELECT max(collected_at)::VARCHAR FROM git_commits SEMI JOIN local_commits USING (repo, sha)"
    )
    return f"{_rules_fingerprint()} {read_until or ''}"


@cache
def _rules_fingerprint() -> str:
    here = Path(__file__).parent
    files = sorted([*here.glob("linking*.py"), *here.glob("sql/linking_*.sql")])
    return str(zlib.crc32(b"".join(file.read_bytes() for file in files)))
