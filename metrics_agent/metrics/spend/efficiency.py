"""Sessions by efficiency score. The score itself is defined with the session's facts, in `session_facts.sql`."""

from datetime import datetime

from msgspec import Struct, field

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.paging import Paging, Rows
from metrics_agent.metrics.spend.session_names import name_sessions
from metrics_agent.metrics.spend.sessions import FinishedSessions, limit_clause
from metrics_agent.periods import Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import scripts_beside

sql = scripts_beside(__file__)

_SCORED = f"FROM ({sql('scored_sessions')})"
_BEST_FIRST = "efficiency_score DESC, started_at DESC, session_id"
# Many long sessions share the lowest score, so the costliest come first.
_WORST_FIRST = "efficiency_score, cost_usd DESC NULLS LAST, session_id"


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
    # Scores have one decimal, so there are few groups however many sessions there are.
    groups = finished.rows(
        """SELECT efficiency_score AS score, count(*) AS sessions, count_if(output_is_lower_bound) AS lower_bounds
           FROM finished GROUP BY efficiency_score"""
    )
    sessions = [] if limit is None else _listed(finished, _BEST_FIRST, limit)
    best = {(session.runtime, session.session_id) for session in sessions}
    worst = _listed(finished, _WORST_FIRST, limit) if limit and len(sessions) == limit else []
    worst = [session for session in worst if (session.runtime, session.session_id) not in best]
    name_sessions(data, sessions + worst)
    tenths, histogram = 0, [0] * 10
    for group in groups:
        tenths += round(group["score"] * 10) * group["sessions"]
        histogram[min(int(group["score"] // 10), 9)] += group["sessions"]
    count = sum(histogram)
    mean = round(tenths / 10 / count, 2) if count else None
    return Efficiency(count, mean, sum(group["lower_bounds"] for group in groups), sessions, histogram, worst)


def best_sessions(data: Dataset, window: Window, profile: str | None, limit: int) -> list[ScoredSession]:
    """Return the window's best sessions, without their names."""
    return _listed(FinishedSessions(data, window, profile), _BEST_FIRST, limit)


def scored_page(data: Dataset, window: Window, profile: str | None, paging: Paging) -> Rows:
    """Return some of the window's finished sessions, worst first unless they are sorted otherwise."""
    rows, total = FinishedSessions(data, window, profile).page(_SCORED, f"{_WORST_FIRST}, runtime", paging)
    sessions = [ScoredSession(**row) for row in rows]
    name_sessions(data, sessions)
    return Rows(sessions, total)


def _listed(finished: FinishedSessions, order: str, limit: int) -> list[ScoredSession]:
    return [ScoredSession(**row) for row in finished.rows(f"{_SCORED} ORDER BY {order} {limit_clause(limit)}")]
