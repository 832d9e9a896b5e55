"""Tells what an id belongs to, and lists what has some words in its id or title."""

from collections.abc import Collection
from datetime import date
from typing import Any, NamedTuple

from collectors.registry import AGENT_LOGS
from metrics_agent.errors import ConfigError
from metrics_agent.metrics.agents.directory import Directory
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.multi_repo import id_prefix
from metrics_agent.metrics.paging import Paging, Rows, page_of
from metrics_agent.metrics.spend.people import HOME, session_people
from metrics_agent.periods import DAY
from metrics_agent.warehouse.connection import scripts_beside

sql = scripts_beside(__file__)

_MAX_WORDS = 30
_MAX_DAYS = 3660


class Thing(NamedTuple):
    """Something that has a page."""

    # task, epic, pull request, commit, session, agent, person or day.
    kind: str
    id: str
    # Set for a pull request, where there are several repositories.
    repository: str | None = None
    title: str | None = None


def identify(data: Dataset, texts: Collection[str]) -> dict[str, Thing]:
    """Return the task, pull request, commit or session that each text is the id of, where there is exactly one."""
    query = sql("identified").format(things=sql("things"))
    runtimes = [log.runtime for log in AGENT_LOGS]
    rows = data.db.rows(query, texts=list(texts), runtimes=runtimes, **_parameters(data)) if texts else []
    return {row["text"]: Thing(row["kind"], row["id"], row["repository"]) for row in rows}


def agents(data: Dataset) -> dict[str, Thing]:
    """Return each agent by its name, and each role that reports put agents under."""
    entries = Directory(data).entries()
    roles = {each.agent_type: Thing("agent", each.agent_type) for each in entries if each.names_of("assignee")}
    own = {
        each.name: Thing("agent", each.name, title=each.title if each.title != each.name else None) for each in entries
    }
    return roles | own


def people(data: Dataset) -> dict[str, Thing]:
    """Return each person who has run a session, with the name on their commits as the title."""
    authors = data.require(session_people)
    rows = data.db.rows("SELECT DISTINCT person FROM session_people WHERE person IS NOT NULL")
    return {row["person"]: Thing("person", row["person"], title=authors.get(row["person"])) for row in rows}


def may_be_a_person(data: Dataset, *words: str) -> bool:
    """Return False if no person's name or title has any of the words. This is far quicker than `people`."""
    settings = data.config.settings
    configured = [*settings.people, settings.export.name or ""]
    lowered = [word.lower() for word in words]
    return bool(data.db.value(sql("person_hints"), words=lowered, home=HOME, configured=configured))


def days(data: Dataset) -> dict[str, Thing]:
    """Return each day from today back to the first session's, by its date."""
    first = data.db.value("SELECT min(started_at) FROM session_facts")
    today = data.now.astimezone(data.config.zone).date()
    count = (today - first.astimezone(data.config.zone).date()).days + 1 if first else 0
    return {str(day): _day(day, today) for day in (today - back * DAY for back in range(min(count, _MAX_DAYS)))}


def matches(data: Dataset, typed: str, others: Collection[Thing], paging: Paging) -> Rows:
    """Return what has every typed word in its id or title, the closest first. `others` are agents, people and days."""
    words = {f"word_{place}": word for place, word in enumerate(typed.lower().split())}
    if len(words) > _MAX_WORDS:
        raise ConfigError(f"A search takes at most {_MAX_WORDS} words, not {len(words)}.")
    has_words = " AND ".join(f"(contains(text, ${name}) OR starts_with(lower_id, ${name}))" for name in words)
    return page_of(
        data.db,
        sql("matches").format(things=sql("things"), has_words=has_words or "false"),
        "distance, kind_rank, last_at DESC NULLS LAST, id DESC, repository, runtime",
        paging,
        typed=typed.lower(),
        other_kinds=[each.kind for each in others],
        other_ids=[each.id for each in others],
        other_titles=[each.title for each in others],
        **words,
        **_parameters(data),
    )


def _day(day: date, today: date) -> Thing:
    near = {today: ", today", today - DAY: ", yesterday"}.get(day, "")
    return Thing("day", day.isoformat(), title=f"{day:%A} {day.day} {day:%B}{near}")


def _parameters(data: Dataset) -> dict[str, Any]:
    parts = data.config.parts
    return {
        "repos": data.config.repo_keys,
        "names": [part.repo.name if part.group else None for part in parts],
        "prefixes": [id_prefix(data.db, part) for part in parts],
        "with_titles": data.config.settings.telemetry.titles,
        "now": data.now,
    }
