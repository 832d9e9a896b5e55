"""Sums over the ledger's `entries`, the same for every grouping."""

from typing import Any

from metrics_agent.metrics.arithmetic import usd
from metrics_agent.warehouse.connection import Row
from reports.model.ledger import UnitCost

SUMS = "sum(cost_usd) AS cost_usd, sum(tokens) AS tokens, sum(calls) AS calls, sum(unpriced_calls) AS unpriced_calls"
COSTLIEST = "ORDER BY sum(cost_usd) DESC NULLS LAST, sum(tokens) DESC"
# Strongest first.
EVIDENCE = ("claim", "turn", "assignment", "branch", "worktree", "pr", "parent", "subject")
COMMIT_EVIDENCE = ("commit_hash", "commit_subject", "commit_time", "lines", "files", "plan")


def cost(*rows: Row) -> dict[str, Any]:
    """Add up rows of sums into the fields of a `Cost`. If no call has a price, the cost is unknown."""
    sums = {name: sum(row[name] or 0 for row in rows) for name in ("cost_usd", "tokens", "calls", "unpriced_calls")}
    return sums | {"cost_usd": None if sums["unpriced_calls"] and not sums["cost_usd"] else usd(sums["cost_usd"])}


def unit_cost(row: Row, count: int) -> UnitCost:
    """Divide a row of sums by the count."""
    spent = cost(row)
    if not count:
        return UnitCost(n=0)
    dollars = None if spent["cost_usd"] is None else usd(spent["cost_usd"] / count)
    return UnitCost(cost_usd=dollars, tokens=round(spent["tokens"] / count), n=count)


def with_evidence(row: Row) -> Row:
    """Return a row of sums with its cost, and its list of `evidence` sorted strongest first."""
    return row | cost(row) | {"evidence": sorted(row["evidence"], key=_strength)}


def _strength(evidence: str) -> tuple[int, str]:
    """Sort key: strongest first. A kind that only a newer machine of the fleet knows comes last."""
    known = (*EVIDENCE, *COMMIT_EVIDENCE)
    return known.index(evidence) if evidence in known else len(known), evidence


def split_pull(number: int | str) -> Row:
    """Split a pull request's number from its repository. With several repositories it is written `name#7`."""
    repository, _, digits = str(number).rpartition("#")
    return {"repository": repository or None, "number": int(digits)}
