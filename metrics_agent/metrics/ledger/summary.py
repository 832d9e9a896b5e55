"""The ledger of a window: its spend by outcome, commit, task, epic, pull request, agent and model."""

from typing import NamedTuple, get_args

from metrics_agent.metrics.arithmetic import percentage, usd
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.costs import COSTLIEST, SUMS, cost, split_pull, unit_cost, with_evidence
from metrics_agent.metrics.ledger.epics import costliest_epics
from metrics_agent.metrics.ledger.gaps import gaps
from metrics_agent.metrics.ledger.survival import survival
from metrics_agent.metrics.ledger.workers import workers
from metrics_agent.metrics.spend.sessions import limit_clause
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import Connection
from reports.model.ledger import (
    ByOutcome,
    CommitCost,
    Cost,
    Gap,
    Ledger,
    Outcome,
    PullCost,
    TaskCost,
    TokensByOutcome,
    UnitCost,
)

_OUTCOMES = get_args(Outcome)
# A task is listed whole, by its own outcome. Some of its commits may have another.
_LISTED_TASKS = "(FROM entries WHERE coalesce(task_outcome = getvariable('listed_outcome'), true))"
# Spend with these reasons is known to have shipped nothing.
_WITHOUT_COMMIT = {"no_edits", "coordination", "uncommitted"}


class RepositorySpend(NamedTuple):
    cost: Cost
    by_outcome: ByOutcome


def summarise(attribution: Attribution, limit: int) -> Ledger:
    """Sum the attributed spend by outcome, task, epic, pull request, agent and model.

    `limit` cuts only the lists, and 0 lists all.
    """
    if not attribution.data.known(SESSION_SOURCES, attribution.window):
        return Ledger(outcomes_known=False)
    db = attribution.db
    rows = db.rows(f"SELECT outcome, bool_or(is_estimate) AS is_estimate, {SUMS} FROM entries GROUP BY outcome")
    total, unattributed = cost(*rows), gaps(attribution)
    by_outcome = {outcome: cost(*(row for row in rows if row["outcome"] == outcome)) for outcome in _OUTCOMES}
    dollars = {outcome: spent["cost_usd"] or 0.0 for outcome, spent in by_outcome.items()}
    outside = next((gap for gap in unattributed if gap.reason == "outside"), None)
    # Without any price, shares are of tokens.
    unit = "cost_usd" if total["cost_usd"] else "tokens"
    attributed = total[unit] - (by_outcome["unattributed"][unit] or 0)
    (agents, of_agents), (models, of_models) = workers(attribution, "agent"), workers(attribution, "model")
    is_known = total["calls"] > by_outcome["unattributed"]["calls"] or _shipped_nothing(unattributed)
    for worker in () if is_known else (*agents, *models):
        worker.shipped_usd = worker.abandoned_usd = None
    is_priced = total["cost_usd"] is not None
    return Ledger(
        total_usd=usd(sum(dollars.values())) if is_priced else None,
        total_tokens=total["tokens"],
        unpriced_calls=total["unpriced_calls"],
        is_estimate=any(row["is_estimate"] for row in rows),
        outcomes_known=is_known,
        by_outcome=ByOutcome(**dollars) if is_priced else ByOutcome(),
        tokens_by_outcome=TokensByOutcome(**{outcome: spent["tokens"] for outcome, spent in by_outcome.items()}),
        outside_usd=outside.cost_usd if outside else 0.0,
        attributed_percent=percentage(attributed, total[unit]),
        attributed_percent_in_repository=percentage(
            attributed, round(total[unit] - (getattr(outside, unit, 0) or 0), 6)
        ),
        per_shipped_task=_per_shipped(
            db, "task_outcome IN ('shipped', 'abandoned')", "task_id", "task_outcome = 'shipped'"
        ),
        per_landed_commit=_per_shipped(db, "commit_outcome <> 'in_flight'", "sha", "commit_outcome = 'shipped'"),
        per_merged_pr=_per_shipped(
            db, "pr_state IN ('merged', 'closed') OR outcome = 'abandoned'", "pr_number", "pr_state = 'merged'"
        ),
        commit_count=db.value("SELECT count(DISTINCT sha) FROM listed"),
        commits=costliest_commits(db, "listed", limit),
        survival=None if attribution.task else survival(attribution.data, attribution.window, attribution.profile),
        task_count=db.value(f"SELECT count(DISTINCT task_id) FROM {_LISTED_TASKS}"),
        tasks=_tasks(db, limit),
        epics=costliest_epics(db, limit),
        prs=_pulls(db, limit),
        agents=agents[: limit or None],
        models=models[: limit or None],
        comparisons=[found for found in (of_agents, of_models) if found],
        unattributed=unattributed if attribution.outcome in (None, "unattributed") else [],
    )


def _shipped_nothing(unattributed: list[Gap]) -> bool:
    """Tell whether a window with no attributed spend truly shipped nothing, or whether nobody can know."""
    reasons = {gap.reason for gap in unattributed}
    return not reasons or (reasons != {"outside"} and reasons <= {*_WITHOUT_COMMIT, "outside"})


def by_repository(attribution: Attribution, *, outcomes_known: bool) -> dict[str, RepositorySpend]:
    """Return the spend of each of several repositories, by key.

    It is empty, meaning unknown, if no call records its folder or names a task of any of them.
    """
    rows = attribution.db.rows(
        f"SELECT repo, outcome, count(folder) AS placed, {SUMS} FROM entries GROUP BY repo, outcome"
    )
    if rows and not any(row["placed"] or row["repo"] for row in rows):
        return {}
    found = {}
    for repo in attribution.config.repo_keys:
        own = [row for row in rows if row["repo"] == repo]
        total = Cost(**cost(*own))
        dollars = {row["outcome"]: usd(row["cost_usd"] or 0) for row in own}
        zeros = dict.fromkeys(_OUTCOMES if outcomes_known else ["unattributed"], 0.0)
        by_outcome = ByOutcome() if total.cost_usd is None else ByOutcome(**zeros | dollars)
        found[repo] = RepositorySpend(total, by_outcome)
    return found


def _per_shipped(db: Connection, is_finished: str, unit: str, has_shipped: str) -> UnitCost:
    """Return the spend on finished work divided by the number of `unit`s that shipped."""
    row = db.totals(
        f"SELECT count(DISTINCT {unit}) FILTER ({has_shipped}) AS n, {SUMS} FROM entries WHERE {is_finished}"
    )
    return unit_cost(row, row["n"])


def _top(entries: str, key: str, limit: int) -> str:
    """Return SQL for the costliest values of the key, so that details are gathered only for the rows that are shown."""
    return (
        f"(SELECT {key} FROM {entries} WHERE {key} IS NOT NULL GROUP BY {key} {COSTLIEST}, {key} {limit_clause(limit)})"
    )


def costliest_commits(db: Connection, entries: str, limit: int) -> list[CommitCost]:
    """Return the commits of a table of entries. A `limit` of 0 lists all."""
    rows = db.rows(
        f"""SELECT sha, min(subject) AS subject, bool_or(commit_outcome = 'shipped') AS landed, max(pr_number) AS pr,
                arg_max(outcome, (outcome = 'shipped', outcome = 'in_flight', outcome = 'abandoned')) AS outcome,
                list(DISTINCT commit_evidence) AS evidence, count(DISTINCT session) AS sessions,
                list_sort(coalesce(list(DISTINCT task_id) FILTER (task_id IS NOT NULL), [])) AS tasks, {SUMS}
            FROM {entries} SEMI JOIN {_top(entries, "sha", limit)} USING (sha)
            GROUP BY sha {COSTLIEST}, sha"""
    )
    return [CommitCost(**with_evidence(row) | {"pr": row["pr"] and split_pull(row["pr"])["number"]}) for row in rows]


def _tasks(db: Connection, limit: int) -> list[TaskCost]:
    rows = db.rows(
        f"""SELECT id, title, task_outcome AS outcome, task.agent, list(DISTINCT evidence) AS evidence, count(DISTINCT session) AS sessions,
                ending IS NOT DISTINCT FROM 'completed' AND task_outcome <> 'shipped' AS is_closed_unlanded, {SUMS}
            FROM entries SEMI JOIN {_top(_LISTED_TASKS, "task_id", limit)} USING (task_id) JOIN ledger_tasks AS task ON id = task_id
            GROUP BY id, title, task_outcome, ending, task.agent {COSTLIEST}, id"""
    )
    return [TaskCost(**with_evidence(row)) for row in rows]


def _pulls(db: Connection, limit: int) -> list[PullCost]:
    """Return the costliest pull requests. Where nothing else names one's tasks, they are those of its commits."""
    rows = db.rows(
        f"""SELECT spent.* EXCLUDE (committed), title,
                list_sort(coalesce((SELECT list(task_id) FROM pull_tasks WHERE number = spent.number), committed, [])) AS tasks
            FROM (SELECT pr_number AS number, pr_state AS state, {SUMS},
                      list(DISTINCT task_id) FILTER (task_id IS NOT NULL AND sha IS NOT NULL) AS committed
                  FROM listed WHERE pr_number IS NOT NULL
                  GROUP BY pr_number, pr_state {COSTLIEST}, number {limit_clause(limit)}) AS spent
            LEFT JOIN ledger_pulls USING (number)
            ORDER BY cost_usd DESC NULLS LAST, tokens DESC, number"""
    )
    return [PullCost(**row | cost(row) | split_pull(row["number"])) for row in rows]
