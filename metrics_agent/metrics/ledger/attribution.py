"""Gives each model call of a window to at most one commit and one task. Nothing is stored, so it improves as data arrives."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from metrics_agent.config.loading import Config
from metrics_agent.metrics.agents.names import configured_name
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger.places import place_folders
from metrics_agent.metrics.ledger.sharing import VISITS, attribute_across
from metrics_agent.metrics.ledger.task_sessions import task_sessions
from metrics_agent.metrics.ledger.tickets import tickets_in
from metrics_agent.metrics.multi_repo import id_prefix
from metrics_agent.metrics.spend.session_ids import is_among
from metrics_agent.metrics.tasks.tracker import github_names, pull_mentions
from metrics_agent.periods import DAY, HOUR, Window
from metrics_agent.warehouse.connection import Connection, scripts_beside
from reports.model.ledger import Outcome

sql = scripts_beside(__file__)

# If no transcript shows the command that closed a task, its agent may still be working on it for this long.
UNSEEN_CLOSE_GRACE = HOUR
# Work that has not landed is abandoned once its branch has not moved for this long.
IDLE_BRANCH = 14 * DAY
_FOLDERS = """SELECT cwd AS folder FROM visits UNION SELECT cwd FROM ledger_sessions
              UNION SELECT folder FROM spawns UNION SELECT folder FROM commands"""


@dataclass(frozen=True)
class TaskRef:
    """A task's repository, and its id there."""

    repository: Config
    id: str


@dataclass(frozen=True)
class Attribution:
    """The model calls of a window, each with its commit, its task and its outcome as of `data.now`."""

    data: Dataset
    window: Window
    profile: str | None = None
    # If set, only the calls for this task and its descendants.
    task: TaskRef | None = None
    # If set, lists show only this outcome. Totals still cover all.
    outcome: Outcome | None = None
    # If set, a query for the only sessions whose calls are needed. Those of their parents may be attributed too.
    among: str | None = None

    @property
    def config(self) -> Config:
        return self.task.repository if self.task else self.data.config

    @property
    def id_prefix(self) -> str:
        """What goes before the task ids of `db`, to write them as a report on several repositories does."""
        return id_prefix(self.data.db, self.config)

    @property
    def db(self) -> Connection:
        """A connection on which `entries`, and the tables that it is made from, hold this attribution.

        The view `listed` has the entries of `outcome`.
        """
        db = self.db_of(self.config)
        self.data.for_repository(self.config).require(_list_only, self.outcome)
        return db

    def db_of(self, repository: Config) -> Connection:
        """Return a connection like `db` for one repository's share, with that repository's own ids."""
        self.data.require(_attribute, self.window, self.profile, self.task, self.among, self.data.now)
        return self.data.for_repository(repository).db


def _list_only(data: Dataset, outcome: str | None) -> None:
    data.db.execute("SET VARIABLE listed_outcome = $outcome::VARCHAR", outcome=outcome)
    data.db.execute(
        "CREATE OR REPLACE TEMP VIEW listed AS FROM entries WHERE coalesce(outcome = getvariable('listed_outcome'), true)"
    )


def _attribute(
    data: Dataset, window: Window, profile: str | None, task: TaskRef | None, among: str | None, now: datetime
) -> None:
    values = {
        "start": window.start,
        "end": window.end,
        "now": now,
        "profile": profile,
        "unseen_close_grace": UNSEEN_CLOSE_GRACE,
    }
    if task and not among:
        own = data.for_repository(task.repository)
        own.require(tasks_and_pulls, now)
        among = task_sessions(own.db, task.id, now)
    visits = f"{VISITS} AND {is_among(among)}" if among else VISITS
    if data.config.members:
        attribute_across(data, window, visits, partial(_attribute_visits, values=values))
    else:
        _attribute_visits(data, visits, values)
    if task:
        data.for_repository(task.repository).db.execute(sql("keep_one_family"), id=task.id)


def _attribute_visits(data: Dataset, visits: str, values: dict[str, Any]) -> None:
    """Create one repository's `entries` for the sessions and folders that the query `visits` selects."""
    db, config = data.db, data.config
    values = values | {
        "repo": config.repo.key,
        "github_repo": config.repo.github_key,
        "github_names": github_names(data),
        # A branch may have moved since git was last read.
        "idle_before": (data.known_until("git") or values["now"]) - IDLE_BRANCH,
    }
    # These tables are too small for DuckDB to use several cores, so those from the logs and those from the tracker are
    # built side by side. On 30,000 sessions that saves up to a seventh of the time.
    with ThreadPoolExecutor(1) as pool:
        finding = pool.submit(_find_sessions, db.fork(), config, visits, values)
        data.require(tasks_and_pulls, values["now"])
        # An earlier attribution may have added its tickets.
        db.execute("DELETE FROM ledger_tasks WHERE is_ticket")
        db.execute("SET VARIABLE unseen_close_grace = $unseen_close_grace", **values)
        finding.result()
    for step in ("spellings", "claims", "turns", "assignees"):
        db.run(sql(step), **values)
    values["has_assignees"] = db.value("SELECT EXISTS (FROM folder_assignees)")
    for step in ("pieces", "evidence", "inheritance", "labels"):
        db.run(sql(step), **values)
    db.run(sql("entries"), tickets=_tickets(db, config), **values)
    _name_agents(db, config)


def tasks_and_pulls(data: Dataset, now: datetime) -> None:
    """Create one repository's `ledger_tasks`, `ledger_pulls` and `pull_tasks`, which serve every window."""
    repo = data.config.repo
    data.require(pull_mentions)
    data.db.run(sql("tasks"), now=now)
    data.db.run(sql("pulls"), now=now, repo=repo.key, github_repo=repo.github_key, github_names=github_names(data))


def _find_sessions(db: Connection, config: Config, visits: str, values: dict[str, Any]) -> None:
    """Create the tables that come from the agents' logs. They are in `scratch`, which all connections share."""
    db.execute(f"CREATE OR REPLACE TABLE scratch.visits AS {visits}", **values)
    db.run(sql("sessions"), **values)
    place_folders(db, config, _FOLDERS)
    db.run(sql("commits"), **values)


def _tickets(db: Connection, config: Config) -> str:
    """Return as JSON the ticket of each subject and branch whose work has no task."""
    texts = db.totals(
        """SELECT list(DISTINCT subject) FILTER (subject ~ '.*[-#][0-9].*') AS subjects,
               list(DISTINCT work_branch) FILTER (work_branch ~ '.*[0-9].*') AS branches
           FROM labelled WHERE task_id IS NULL AND evidence <> 'outside'"""
    )
    if not texts["subjects"] and not texts["branches"]:
        return "[]"
    taken = db.value(
        """SELECT list(name) FROM (
               SELECT upper(prefix) AS name FROM (SELECT DISTINCT split_part(id, '-', -2) AS prefix FROM spellings)
               UNION SELECT '#' || number FROM ledger_pulls)"""
    )
    found = tickets_in(texts["subjects"] or (), texts["branches"] or (), set(taken or ()))
    # Any repository may have a #45, so each of several puts its name first, as it does for an id that they share.
    prefix = f"{config.repo.name}:" if config.group and not id_prefix(db, config) else ""
    return json.dumps(
        [{"name": name, "is_branch": is_branch, "ticket": prefix + key} for (name, is_branch), key in found.items()]
    )


def _name_agents(db: Connection, config: Config) -> None:
    """Apply the configured aliases to `entries`. Profiles, cron jobs and runtimes may have them, as assignees do."""
    agents = config.settings.agents
    for row in db.rows("SELECT DISTINCT agent FROM entries") if agents else ():
        if (name := configured_name(row["agent"], agents)) not in (None, row["agent"]):
            db.execute("UPDATE entries SET agent = $name WHERE agent = $agent", name=name, **row)
