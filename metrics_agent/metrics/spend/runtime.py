"""The runtime middleware's health, savings, rule hits and tuning, from the requests that it recorded."""

from metrics_agent.metrics.arithmetic import percentage, rounded
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Row, scripts_beside
from reports.model.runtime import Dimension, Hits, RuntimeRecord, Savings, Tuning

sql = scripts_beside(__file__)

# A copy of the weights in metrics_agent_runtime.record, which may not be imported here. A test keeps them equal.
_DIMENSIONS = {
    "tools": (0.30, "avg(tool_accuracy)"),
    "savings": (
        0.25,
        "CASE WHEN sum(usd_before) > 0 THEN least(greatest(10 * (1 - sum(usd_after) / sum(usd_before)), 0), 1) END",
    ),
    "reliability": (0.20, "avg((failure IS NULL AND added_ms <= 100)::INTEGER)"),
    "cache": (0.15, "avg(kept_prefix::INTEGER)"),
    "routing": (0.10, "avg(confidence) FILTER (method IS NOT NULL)"),
}
_REQUESTS = "(FROM runtime_requests WHERE requested_at >= $start AND requested_at < $end)"


def runtime_record(data: Dataset, window: Window) -> RuntimeRecord:
    if not data.known("runtime", window):
        return RuntimeRecord()

    def rows(query: str) -> list[Row]:
        return data.db.rows(query, start=window.start, end=window.end)

    shares = ", ".join(f"{formula} AS {name}" for name, (_, formula) in _DIMENSIONS.items())
    (total,) = rows(
        f"""SELECT count(*) AS requests, count(failure) AS failures, count(*) FILTER (matcher = 'lexical') AS lexical,
                count(method) AS routed, quantile_disc(added_ms, 0.95) AS p95, {shares},
                count(*) FILTER (NOT has_usage AND failure IS NULL AND usd_after IS NOT NULL) AS without_usage
            FROM {_REQUESTS}"""
    )
    saved = {row.pop("is_shadow"): _savings(row) for row in rows(sql("runtime_savings"))}

    def hits(names: str, among: int) -> list[Hits]:
        counted = rows(
            f"""SELECT name, count(*) AS count FROM (SELECT {names} AS name FROM {_REQUESTS})
                WHERE name <> '' GROUP BY name ORDER BY count DESC, name"""
        )
        return [Hits(**row, percent=percentage(row["count"], among)) for row in counted]

    known = [(weight, total[name]) for name, (weight, _) in _DIMENSIONS.items() if total[name] is not None]
    return RuntimeRecord(
        requests=total["requests"],
        failures=total["failures"],
        lexical_requests=total["lexical"],
        requests_without_usage=total["without_usage"],
        added_ms_p95=rounded(total["p95"]),
        health_score=_score(
            sum(weight * share for weight, share in known) / sum(weight for weight, _ in known) if known else None
        ),
        dimensions=[
            Dimension(name=name, weight=weight, score=_score(total[name])) for name, (weight, _) in _DIMENSIONS.items()
        ],
        savings=saved.get(False),
        shadow_savings=saved.get(True),
        unchanged=hits("unchanged_reason", total["requests"]),
        methods=hits("method", total["routed"]),
        rules=hits("unnest(string_split(rules, ','))", total["routed"]),
        tuning=[Tuning(**row) for row in rows(sql("runtime_intents"))],
    )


def _score(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)


def _savings(row: Row) -> Savings:
    before, after = round(row["usd_before"], 6), round(row["usd_after"], 6)
    return Savings(
        requests=row["requests"],
        tokens_before=row["tokens_before"],
        tokens_after=row["tokens_after"],
        tokens_saved_percent=percentage(row["tokens_before"] - row["tokens_after"], row["tokens_before"]),
        usd_before=before,
        usd_after=after,
        usd_saved=round(before - after, 6),
        usd_saved_percent=percentage(before - after, before),
        overstated_requests=row["overstated_requests"],
    )
