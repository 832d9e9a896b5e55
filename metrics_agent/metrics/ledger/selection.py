"""The spend on one commit or pull request: its total, and its sessions, commits and tasks."""

from metrics_agent.config.loading import Config
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.costs import COSTLIEST, SUMS, cost
from metrics_agent.metrics.ledger.story import SessionCost, session_costs
from metrics_agent.metrics.ledger.summary import costliest_commits
from metrics_agent.metrics.multi_repo import id_prefix
from metrics_agent.metrics.spend.session_names import name_sessions
from metrics_agent.warehouse.connection import Connection
from reports.model.ledger import CommitCost, Cost


class TaskShare(Cost, kw_only=True):
    """The part of the selected spend that was for one task."""

    id: str
    title: str


class SelectedSpend(Cost, kw_only=True):
    is_estimate: bool
    sessions: list[SessionCost]
    commits: list[CommitCost]
    tasks: list[TaskShare]


def selected_spend(attribution: Attribution, repository: Config, condition: str, **values: object) -> SelectedSpend:
    """Return the spend of those of one repository's entries that meet an SQL condition."""
    db, prefix = attribution.db_of(repository), id_prefix(attribution.data.db, repository)
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE selected AS
            SELECT * REPLACE (coalesce(commit_evidence, evidence, reason) AS evidence) FROM entries WHERE {condition}""",
        **values,
    )
    total = db.totals(f"SELECT coalesce(bool_or(is_estimate), false) AS is_estimate, {SUMS} FROM selected")
    tasks = db.rows(
        f"""SELECT $prefix || id AS id, title, {SUMS} FROM selected JOIN ledger_tasks ON id = task_id
            GROUP BY ALL {COSTLIEST}, id""",
        prefix=prefix,
    )
    sessions = session_costs(db, "selected", 0)
    name_sessions(attribution.data, sessions)
    return SelectedSpend(
        **total | cost(total),
        sessions=sessions,
        commits=commit_costs(db, "selected", prefix),
        tasks=[TaskShare(**row | cost(row)) for row in tasks],
    )


def commit_costs(db: Connection, entries: str, prefix: str) -> list[CommitCost]:
    """Return all commits of one repository's table of entries, with the prefix before their tasks' ids."""
    commits = costliest_commits(db, entries, 0)
    for commit in commits:
        commit.tasks = [prefix + task for task in commit.tasks]
    return commits
