"""One task or epic: what happened to it, which sessions worked on it, and how that is known."""

import re
from dataclasses import replace
from datetime import datetime

from msgspec import Struct, structs

from metrics_agent.config.loading import Config
from metrics_agent.errors import ConfigError, NotFoundError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.attribution import Attribution, TaskRef
from metrics_agent.metrics.ledger.costs import EVIDENCE, SUMS, cost, with_evidence
from metrics_agent.metrics.ledger.summary import summarise
from metrics_agent.metrics.spend.session_names import name_sessions
from metrics_agent.metrics.spend.sessions import FinishedSessions, limit_clause
from metrics_agent.metrics.spend.smells import Finding, SmellSearch
from metrics_agent.metrics.tasks.tracker import task_versions
from metrics_agent.periods import BEGINNING, DAY, Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import Connection, Row, scripts_beside
from reports.model.ledger import Cost, EpicCost, Ledger, Outcome, TaskCost

sql = scripts_beside(__file__)


class Moment(Struct):
    at: datetime
    event: str
    detail: str | None


class EvidenceCost(Cost, kw_only=True):
    evidence: str


class SessionCost(Cost, kw_only=True):
    """The cost of one session's calls for one task, commit or pull request."""

    session_id: str
    runtime: str
    first_at: datetime
    last_at: datetime
    models: list[str]
    evidence: list[str]
    short_id: str | None = None
    name: str | None = None


class Story(Struct, kw_only=True):
    id: str
    title: str
    is_epic: bool
    status: str | None
    agent: str | None
    outcome: Outcome
    is_closed_unlanded: bool
    # The tasks directly below it, and how many of them are closed. Null if it has none.
    children: int | None
    children_done: int | None
    timeline: list[Moment]
    evidence: list[EvidenceCost]
    session_count: int | None
    sessions: list[SessionCost]
    smells: list[Finding]
    # The findings that are believed, and those that are not, of which `smells` may list only some.
    finding_count: int | None
    doubtful_count: int | None


def narrow_to_task(attribution: Attribution, typed_id: str, *, is_whole: bool) -> Attribution:
    """Return the attribution of one task, epic or ticket. With `is_whole`, its window begins when the task did."""
    task, start = _find_task(attribution.data, typed_id)
    end = attribution.window.end
    return replace(attribution, task=task, window=Window(min(start, end), end) if is_whole else attribution.window)


def ledger_of_task(attribution: Attribution, task: TaskRef, limit: int) -> tuple[Ledger, Story]:
    """Return the ledger and the story of the task to which the attribution is narrowed."""
    ledger = structs.replace(
        summarise(attribution, limit), attributed_percent=None, attributed_percent_in_repository=None, outside_usd=None
    )
    story = _story(attribution, task, limit)
    name_sessions(attribution.data, story.sessions)
    if task.repository.group:
        _prefix_ids(ledger, story, attribution.id_prefix, task.repository.repo.name)
    return ledger, story


def _find_task(data: Dataset, typed: str) -> tuple[TaskRef, datetime]:
    """Return the task that a user typed, and a time before all work on it and on its descendants."""
    config, now, typed, found = data.config, data.now, typed.strip(), []
    for part in config.parts:
        own, named = data.for_repository(part), f"{part.repo.name}:"
        own.require(task_versions)
        own_id = typed[len(named) :] if typed.lower().startswith(named.lower()) else typed
        if (row := own.db.totals(sql("find_task"), typed=own_id, now=now))["id"]:
            found.append((part, row))
    found = found or _find_ticket(data, typed)
    if not found:
        raise NotFoundError(
            f"There is no task or epic {typed!r} in {config.repo.name}. `metrics-agent ledger` lists those with spend."
        )
    if len(found) > 1:
        choices = " or ".join(f"{part.repo.name}:{row['id'].removeprefix(f'{part.repo.name}:')}" for part, row in found)
        raise ConfigError(f"Several repositories have a task {typed!r}. Write {choices}.")
    part, row = found[0]
    # A day's margin, since trackers and transcripts are written by different clocks.
    return TaskRef(part, row["id"]), min(row["created_at"], now) - DAY if row["created_at"] else BEGINNING


def _find_ticket(data: Dataset, typed: str) -> list[tuple[Config, Row]]:
    """Return each repository with spend on that ticket, with the ticket's id and the time of its first call."""
    if not re.search(r"[-#]\d+$", typed):
        return []
    everything = Attribution(data, Window(BEGINNING, data.now))
    query = """SELECT id, min(first_at) AS created_at FROM entries JOIN ledger_tasks ON id = task_id
               WHERE is_ticket AND lower($typed) IN (lowered_id, lower($named || id), lower(replace(id, $named, ''))) GROUP BY id"""
    return [
        (part, row)
        for part in data.config.parts
        for row in everything.db_of(part).rows(query, typed=typed, named=f"{part.repo.name}:")
    ]


def _story(attribution: Attribution, ref: TaskRef, limit: int) -> Story:
    data, db, task_id, now = attribution.data, attribution.db, ref.id, attribution.data.now
    task = db.row(sql("story"), id=task_id)
    if task is None:
        raise NotFoundError(f"No call in this window was for {task_id}. Leave the window out to see all of its cost.")
    if not (is_known := data.known(SESSION_SOURCES, attribution.window)):
        task["session_count"] = None
    by_evidence = db.rows(f"SELECT evidence, {SUMS} FROM entries GROUP BY evidence")
    own = "SELECT runtime, session_id FROM ledger_sessions SEMI JOIN entries USING (session)"
    # Running sessions are included, since one that is still looping matters most.
    checked = FinishedSessions(
        data.for_repository(ref.repository), Window(BEGINNING, now), among=own, include_running=True
    )
    found = SmellSearch(checked).summary(limit)
    return Story(
        **task,
        timeline=[Moment(**row) for row in db.rows(sql("timeline"), id=task_id, now=now)],
        evidence=[
            EvidenceCost(**row | cost(row))
            for row in sorted(by_evidence, key=lambda row: EVIDENCE.index(row["evidence"]))
        ],
        sessions=session_costs(db, "entries", limit),
        smells=found.findings,
        finding_count=found.finding_count if is_known else None,
        doubtful_count=found.doubtful_count if is_known else None,
    )


def session_costs(db: Connection, entries: str, limit: int) -> list[SessionCost]:
    """Return the costliest sessions of a table of entries. A `limit` of 0 lists all."""
    sessions = db.rows(
        f"""SELECT session_id, runtime, min(first_at) AS first_at, max(last_at) AS last_at, list(DISTINCT evidence) AS evidence,
                list_sort(list(DISTINCT coalesce(model, 'unknown'))) AS models, {SUMS}
            FROM {entries} JOIN ledger_sessions USING (session)
            GROUP BY session_id, runtime ORDER BY sum(cost_usd) DESC NULLS LAST, session_id {limit_clause(limit)}"""
    )
    return [SessionCost(**with_evidence(row)) for row in sessions]


def _prefix_ids(ledger: Ledger, story: Story, prefix: str, repository: str) -> None:
    """Write one repository's ids as a report on several repositories does."""
    named: list[Story | TaskCost | EpicCost] = [story, *ledger.tasks, *ledger.epics]
    for each in named:
        each.id = prefix + each.id
    for commit in ledger.commits:
        commit.tasks = [prefix + task for task in commit.tasks]
    for pull in ledger.prs:
        pull.repository, pull.tasks = repository, [prefix + task for task in pull.tasks]
