"""Sessions by efficiency score. The score itself is defined with the session's facts, in `session_facts.sql`."""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct, field

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.session_names import name_sessions
from metrics_agent.metrics.spend.sessions import FinishedSessions, limit_clause
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES

_BEST_FIRST = "ORDER BY efficiency_score DESC, started_at DESC, session_id"
# Many long sessions share the lowest score, so the costliest come first.
_WORST_FIRST = "ORDER BY efficiency_score, cost_usd DESC NULLS LAST, session_id"


class ScoredSession(Struct, gc=False):
    session_id: str
    runtime: str
    model: str | None
    profile: str | None
    started_at: datetime
    status: str
    efficiency_score: float
    is_lower_bound: bool
    tokens_in: int
    tokens_out: int
    api_calls: int
    cost_usd: float | None
    unpriced_calls: int
    cache_hit_rate: float | None
    percentile: float | None = None
    like_sessions: int = 0
    short_id: str | None = None
    name: str | None = None


class Efficiency(Struct):
    """The scores of a window's sessions. The defaults mean that the window is unknown."""

    count: int | None = None
    mean_score: float | None = None
    lower_bound_count: int | None = None
    sessions: list[ScoredSession] = field(default_factory=list)
    # Sessions in each tenth of the scale.
    histogram: list[int] | None = None
    # The lowest scores that `sessions` has no room for, worst first.
    worst: list[ScoredSession] = field(default_factory=list)


def efficiency(data: Dataset, window: Window, profile: str | None, limit: int | None) -> Efficiency:
    """Score the window's finished sessions. `limit` cuts only the lists of the best and worst: 0 lists all, and None lists none."""
    if not data.known(SESSION_SOURCES, window):
        return Efficiency()
    finished = FinishedSessions(data, window, profile)
    # Scores have one decimal, so their histogram is small however many sessions there are.
    histograms = finished.rows(
        """SELECT runtime, model, list(efficiency_score ORDER BY efficiency_score) AS scores,
               list(sessions ORDER BY efficiency_score) AS counts, sum(lower_bounds) AS lower_bounds
           FROM (SELECT runtime, model, efficiency_score, count(*) AS sessions, count_if(output_is_lower_bound) AS lower_bounds
                 FROM finished GROUP BY runtime, model, efficiency_score)
           GROUP BY runtime, model"""
    )
    sessions = [] if limit is None else _listed(finished, _BEST_FIRST, limit)
    best = {(session.runtime, session.session_id) for session in sessions}
    worst = _listed(finished, _WORST_FIRST, limit) if limit and len(sessions) == limit else []
    worst = [session for session in worst if (session.runtime, session.session_id) not in best]
    name_sessions(data, sessions + worst)
    like: dict[tuple[str, str | None], list[ScoredSession]] = defaultdict(list)
    for session in sessions + worst:
        like[session.runtime, session.model].append(session)
    tenths, histogram = 0, [0] * 10
    for group in histograms:
        _rank(like[group["runtime"], group["model"]], group["scores"], group["counts"])
        for score, scored in zip(group["scores"], group["counts"], strict=True):
            tenths += round(score * 10) * scored
            histogram[min(int(score // 10), 9)] += scored
    count = sum(histogram)
    mean = round(tenths / 10 / count, 2) if count else None
    return Efficiency(count, mean, sum(group["lower_bounds"] for group in histograms), sessions, histogram, worst)


def _listed(finished: FinishedSessions, order: str, limit: int) -> list[ScoredSession]:
    rows = finished.rows(
        f"""SELECT session_id, runtime, model, profile, started_at, status, efficiency_score,
                output_is_lower_bound AS is_lower_bound, tokens_in, tokens_out, api_calls,
                round(cost_usd, 6) AS cost_usd, unpriced_calls,
                round(cache_read_tokens / nullif(tokens_in + cache_read_tokens + cache_write_tokens, 0), 4) AS cache_hit_rate
            FROM finished {order} {limit_clause(limit)}"""
    )
    for row in rows:
        row["status"] = "stale" if row["status"] in ("running", "open") else row["status"]
    return [ScoredSession(**row) for row in rows]


def _rank(sessions: list[ScoredSession], scores: list[float], counts: list[int]) -> None:
    """Set each session's percentile among those of the same runtime and model. Equal scores count half."""
    if not sessions:
        return
    total, below, percentiles = sum(counts), 0, {}
    for score, count in zip(scores, counts, strict=True):
        percentiles[score] = round(100 * (below + count / 2) / total, 1)
        below += count
    for session in sessions:
        session.like_sessions = total
        session.percentile = percentiles[session.efficiency_score] if total > 1 else None
