"""Figures computed from the stored requests: the policy's starting values, and the health score."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from metrics_agent_runtime.database import Row
from metrics_agent_runtime.policy import Signals

RECENT_REQUESTS = 1000
WEIGHTS = {"tools": 0.30, "savings": 0.25, "reliability": 0.20, "cache": 0.15, "routing": 0.10}
_SLOW_MS = 100
# Saving this fraction of the cost scores 100. Most of a real bill is for tokens that no safe change removes.
_FULL_SAVING = 0.1
# The defaults count as this many requests, so that a few cannot swing the policy.
_PRIOR_REQUESTS = 20


def tuning(rows: Sequence[Row]) -> dict[str, Signals]:
    """Return the starting signals for each intent that occurs in `rows`."""
    by_intent: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row["intent"]:
            by_intent[row["intent"]].append(row)
    usual = Signals()
    return {
        intent: Signals(
            tool_accuracy=_smoothed_mean((row["tool_accuracy"] for row in own), usual.tool_accuracy),
            pressure=_smoothed_mean((row["was_over_budget"] for row in own), usual.pressure),
            stability=round(1 - _smoothed_mean((row["intent_changed"] for row in own), 1 - usual.stability), 4),
        )
        for intent, own in sorted(by_intent.items())
    }


def health(rows: Sequence[Row]) -> dict[str, Any]:
    """Return the health score and its dimensions, from 0 to 100.

    A dimension without data is None, and the others share its weight.
    """
    before, after = (sum(row[name] or 0 for row in rows) for name in ("usd_before", "usd_after"))
    shares = {
        "tools": _mean(row["tool_accuracy"] for row in rows),
        "savings": min(max((1 - after / before) / _FULL_SAVING, 0), 1) if before else None,
        "reliability": _mean(row["failure"] is None and row["added_ms"] <= _SLOW_MS for row in rows),
        "cache": _mean(row["kept_prefix"] for row in rows),
        "routing": _mean(row["confidence"] for row in rows if row["method"]),
    }
    known = {name: share for name, share in shares.items() if share is not None}
    score = (
        sum(WEIGHTS[name] * share for name, share in known.items()) / sum(WEIGHTS[name] for name in known)
        if known
        else None
    )
    return {
        "score": _percent(score),
        "requests": len(rows),
        "dimensions": {name: _percent(share) for name, share in shares.items()},
    }


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _smoothed_mean(values: Iterable[float | None], usual: float) -> float:
    """Return the mean of `values`, pulled towards `usual` when there are few of them."""
    known = [value for value in values if value is not None]
    return round((sum(known) + _PRIOR_REQUESTS * usual) / (len(known) + _PRIOR_REQUESTS), 4)
