"""Names sessions as every surface shows them, and finds the session that a user typed."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Protocol
from zoneinfo import ZoneInfo

from msgspec import Struct

from collectors.registry import AGENT_LOGS
from metrics_agent.errors import ConfigError, NotFoundError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.people import session_people
from metrics_agent.metrics.spend.projects import session_projects
from metrics_agent.metrics.spend.session_ids import SessionKey, sessions_matching, short_ids
from metrics_agent.warehouse.connection import Row, scripts_beside
from reports.render import words

sql = scripts_beside(__file__)

_AGENT_TITLES = {log.runtime: log.title for log in AGENT_LOGS}
_LISTED_CANDIDATES = 10
# For more, finding their families takes as long as working out every session's project and person.
_FEW_SESSIONS = 1000


class SessionName(Struct, kw_only=True, gc=False):
    """A session's short id, which opens it, and its name, with the parts of that name."""

    short_id: str
    name: str
    title: str | None = None
    project: str | None = None
    branch: str | None = None
    person: str | None = None

    def __str__(self) -> str:
        return f"{self.short_id} ({self.name})"


class AboutSession(Protocol):
    """A row that can carry its session's name."""

    session_id: str
    runtime: str
    short_id: str | None
    name: str | None


def session_names(data: Dataset, keys: Iterable[SessionKey]) -> dict[SessionKey, SessionName]:
    """Return the name of each session, by its runtime and id. One that is not stored is named after its agent.

    A report has no titles, since what is stored and sent could not be removed when titles are turned off.
    """
    wanted = list(dict.fromkeys(keys))
    known = data.require(_named_so_far, data.now, data.period is None)
    if missing := [key for key in wanted if key not in known]:
        known |= _read_names(data, missing)
    return {key: known[key] for key in wanted}


def _named_so_far(data: Dataset, now: datetime, may_have_titles: bool) -> dict[SessionKey, SessionName]:
    """Return an empty cache, which `require` keeps for as long as the arguments are the same."""
    return {}


def _read_names(data: Dataset, wanted: list[SessionKey]) -> dict[SessionKey, SessionName]:
    own, among = data.require(_on_own_connection), wanted if len(wanted) <= _FEW_SESSIONS else []
    own.require(session_projects, *among)
    own.require(session_people, *among)
    short = short_ids(data.db, wanted)
    names = {key: SessionName(short_id=short[key], name=_AGENT_TITLES.get(key[0], key[0])) for key in wanted}
    for row in own.db.rows(
        sql("name_parts"),
        runtimes=[runtime for runtime, _ in wanted],
        ids=[session_id for _, session_id in wanted],
        now=data.now,
        with_titles=data.config.settings.telemetry.titles and data.period is None,
    ):
        key = row["runtime"], row["session_id"]
        parts = {part: row[part] for part in ("title", "project", "branch", "person")}
        names[key] = SessionName(short_id=short[key], name=_name(row, data.config.zone), **parts)
    return names


def name_sessions(data: Dataset, rows: Iterable[AboutSession]) -> None:
    """Set each row's `short_id` and `name`."""
    rows = list(rows)
    names = session_names(data, ((row.runtime, row.session_id) for row in rows))
    for row in rows:
        found = names[row.runtime, row.session_id]
        row.short_id, row.name = found.short_id, found.name


def find_session(data: Dataset, typed: str) -> SessionKey:
    """Return the session that a whole id or a unique prefix means. Raise if there is none, or if there are several."""
    found = sessions_matching(data.db, typed)
    if not found:
        raise NotFoundError(f"No session's id begins with {typed!r}. `metrics-agent session` lists the latest.")
    if len(found) > 1:
        listed = [f"\n  {name}" for name in session_names(data, found[:_LISTED_CANDIDATES]).values()]
        which = "one of these" if len(found) == len(listed) else f"more of it, or one of the latest {len(listed)}"
        raise ConfigError(f"The ids of {len(found):,} sessions begin with {typed!r}. Give {which}:{''.join(listed)}")
    return found[0]


def _on_own_connection(data: Dataset) -> Dataset:
    """Return the dataset with temporary tables of its own, so that those for a few sessions replace none for all."""
    return replace(data, db=data.db.named_fork("session names"))


def _name(row: Row, zone: ZoneInfo) -> str:
    """Join the known parts, as in "shop · fix-totals · shop-12 · ana · 2026-01-07 14:05"."""
    title = row["title"] and f"“{words.shorten(row['title'], 60)}”"
    # A branch that is named after its task says it already.
    task = None if row["tasks"] == 1 and row["task_id"] in (row["branch"] or "") else row["task_id"]
    if task and row["tasks"] > 1:
        task += f" +{row['tasks'] - 1}"
    place = row["project"] or _AGENT_TITLES.get(row["runtime"], row["runtime"])
    labels = [words.shorten(part, 40) for part in (place, row["job"], row["branch"], task, row["person"]) if part]
    began = f"{row['started_at'].astimezone(zone):%Y-%m-%d %H:%M}"
    parts = [title, "subagent" if row["is_subagent"] else None, *dict.fromkeys(labels), began]
    return words.plain(" · ".join(filter(None, parts)))
