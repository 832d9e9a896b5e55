"""The ledger's spend split in ways that only the console shows."""

from collections import defaultdict

from metrics_agent.metrics.agents.names import configured_name
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.costs import COSTLIEST, SUMS, cost
from metrics_agent.metrics.ledger.story import SessionCost, session_costs
from metrics_agent.metrics.ledger.workers import Kind
from metrics_agent.metrics.spend.session_names import name_sessions
from metrics_agent.warehouse.connection import Row
from reports.model.ledger import Cost, Outcome


class Flow(Cost, kw_only=True):
    """The spend of one agent or model that had one outcome."""

    name: str
    outcome: Outcome


def flows(attribution: Attribution, kind: Kind) -> list[Flow]:
    """Return the flows, which add up to the ledger's total."""
    rows = attribution.db.rows(
        f"SELECT coalesce({kind}, 'unknown') AS name, outcome, {SUMS} FROM entries GROUP BY ALL ORDER BY name, outcome"
    )
    return [Flow(**row | cost(row)) for row in rows]


def agent_totals(attribution: Attribution) -> dict[str, Cost]:
    """Return each agent's cost as its own page counts it.

    The ledger gives a call to one agent. Here it counts for its assignee, profile, cron job and runtime alike.
    """
    rows = attribution.db.rows(
        f"""SELECT [task_agent, profile, cron_job_id, runtime] AS names, {SUMS}
            FROM entries JOIN ledger_sessions USING (session) GROUP BY names"""
    )
    configured = attribution.config.settings.agents
    shares: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        for agent in {configured_name(name, configured) or name for name in row["names"] if name}:
            shares[agent].append(row)
    return {agent: Cost(**cost(*own)) for agent, own in shares.items()}


def listed_sessions(attribution: Attribution) -> list[SessionCost]:
    """Return the sessions behind the attribution's outcome. The evidence of unattributed spend is its reason."""
    entries = "(SELECT * REPLACE (coalesce(reason, commit_evidence, evidence) AS evidence) FROM listed)"
    sessions = session_costs(attribution.db, entries, 0)
    name_sessions(attribution.data, sessions)
    return sessions


def by_profile(attribution: Attribution) -> dict[str | None, Cost]:
    """Return the cost of each profile, costliest first. None stands for the sessions that have no profile."""
    rows = attribution.db.rows(
        f"SELECT profile, {SUMS} FROM entries JOIN ledger_sessions USING (session) GROUP BY profile {COSTLIEST}, profile"
    )
    return {row["profile"]: Cost(**cost(row)) for row in rows}
