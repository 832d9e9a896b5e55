"""Agents and models: what each spent, and what a shipped task costs with it."""

import math
from statistics import NormalDist
from typing import Literal

from metrics_agent.metrics.arithmetic import usd
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.costs import cost, unit_cost
from metrics_agent.warehouse.connection import Row, scripts_beside
from reports.model.ledger import Comparison, Worker

sql = scripts_beside(__file__)

Kind = Literal["agent", "model"]

MIN_SHIPPED_TO_COMPARE = 10
# The accepted chance of reporting a difference where there is none, over all pairs.
_FALSE_VERDICT_RISK = 0.05
_SMALLEST_RATIO = 1.2


def workers(attribution: Attribution, kind: Kind) -> tuple[list[Worker], Comparison | None]:
    rows = attribution.db.rows(sql("workers").format(name="agent" if kind == "agent" else "coalesce(model, 'unknown')"))
    listed = [
        Worker(
            name=row["name"],
            tasks_abandoned=row["finished"] - row["shipped"],
            shipped_usd=None if row["cost_usd"] is None else usd(row["spent_shipped_usd"] or 0),
            abandoned_usd=None if row["cost_usd"] is None else usd(row["spent_abandoned_usd"] or 0),
            per_shipped_task=unit_cost(_led(row), row["shipped"]),
            **cost(row),
        )
        for row in rows
    ]
    return listed, _compare(kind, rows)


def _led(row: Row) -> Row:
    """Return the sums over the finished tasks on which this agent or model spent the most."""
    return {name: row[f"led_{name}"] for name in ("cost_usd", "tokens", "calls", "unpriced_calls")}


def _compare(kind: Kind, rows: list[Row]) -> Comparison | None:
    """Return the pair with the widest gap in cost per shipped task that chance does not explain, if there is one."""
    comparable = [
        row
        for row in rows
        if row["shipped"] >= MIN_SHIPPED_TO_COMPARE and row["led_cost_usd"] and not row["led_unpriced_calls"]
    ]
    if len(comparable) < 2:
        return None
    normal = NormalDist().inv_cdf(1 - _FALSE_VERDICT_RISK / (len(comparable) * (len(comparable) - 1)))
    ranked = sorted(((_per_shipped(row), _log_variance(row), row) for row in comparable), key=lambda each: each[0])
    widest, least = None, _SMALLEST_RATIO
    for low, low_variance, cheaper in ranked:
        for high, high_variance, dearer in reversed(ranked):
            if (ratio := high / low) < least:
                break
            # Student's correction, to first order: the variances come from the same few tasks.
            needed = normal + (normal**3 + normal) / (4 * (min(cheaper["shipped"], dearer["shipped"]) - 1))
            if math.log(ratio) > needed * math.sqrt(low_variance + high_variance):
                widest = Comparison(kind=kind, cheaper=cheaper["name"], dearer=dearer["name"], ratio=round(ratio, 2))
                least = math.nextafter(ratio, math.inf)
    return widest


def _per_shipped(row: Row) -> float:
    return float(row["led_cost_usd"] / row["shipped"])


def _log_variance(row: Row) -> float:
    """Return the variance of the log of the cost per shipped task.

    That is a ratio of two sums over the same tasks, so this uses the delta method.
    """
    ratio, count = _per_shipped(row), row["finished"]
    residuals = row["squared_usd"] - 2 * ratio * row["shipped_usd"] + ratio**2 * row["shipped"]
    return float(max(residuals, 0) * count / (count - 1) / float(row["led_cost_usd"]) ** 2)
