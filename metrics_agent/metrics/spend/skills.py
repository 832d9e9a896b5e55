"""How skill injection is doing, and what another threshold would do."""

import math
from collections import Counter

from msgspec import Struct, field

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.skill_threshold import BIN, NEAR_MISS_MARGIN, THRESHOLDS, between, recommend
from metrics_agent.periods import Window

DOMINANT_SHARE = 0.6
CLOSE_MARGIN = 0.05
FALLBACK_TOKENS = 200
FALLBACK_SECONDS = 1
# Rows without a time are in every window.
_DECISIONS = "(FROM skill_decisions WHERE decided_at IS NULL OR decided_at >= $start AND decided_at < $end)"


class Bin(Struct):
    low: float
    high: float
    messages: int


class TopSkill(Struct):
    skill: str | None
    count: int
    share: float


class RunnerUp(Struct):
    skill: str | None
    runner_up: str | None
    count: int


class WhatIf(Struct):
    threshold: float
    matches: int
    match_rate: float | None
    fallback_searches: int
    fallback_tokens: int
    fallback_seconds: int


class Skills(Struct, kw_only=True):
    """The skill injector's decisions in a window. The defaults mean that the window is unknown."""

    threshold: float
    messages: int | None = None
    undated_messages: int | None = None
    injected: int | None = None
    injection_rate: float | None = None
    # If every injected skill was needed, and so spared a search. The log does not say how many were.
    most_tokens_saved: int | None = None
    near_misses: int | None = None
    cached_duplicates: int | None = None
    skip_reasons: dict[str, int] | None = None
    histogram: list[Bin] | None = None
    top_skills: list[TopSkill] = field(default_factory=list)
    dominant_skill: str | None = None
    close_runner_up_count: int | None = None
    close_runners_up: list[RunnerUp] = field(default_factory=list)
    what_if: list[WhatIf] = field(default_factory=list)
    recommended_threshold: float | None = None
    recommendation: str = "No threshold can be recommended: the log could not be read for this window."


def skills(data: Dataset, window: Window, limit: int) -> Skills:
    """Summarise the window's decisions. `limit` cuts only the lists of skills, and 0 lists all."""
    assert data.config.settings.sources.skill_log
    threshold = data.config.settings.sources.skill_log.threshold
    groups = data.db.rows(
        f"""SELECT round(top_score, 6) AS score, top_skill, injected, skip_reason, decided_at IS NULL AS is_undated,
                round(top_score - runner_up_score, 6) < $close AS is_close, CASE WHEN is_close THEN runner_up_skill END AS runner_up,
                count(*) AS messages
            FROM {_DECISIONS} GROUP BY ALL ORDER BY top_skill, runner_up, skip_reason""",
        start=window.start,
        end=window.end,
        close=CLOSE_MARGIN,
    )
    # A log without timestamps has no windows, so its last state stands.
    if not data.known("skill_log", window) and not any(group["is_undated"] for group in groups):
        return Skills(threshold=threshold)
    scores: Counter[float] = Counter()
    injections: Counter[str | None] = Counter()
    reasons: Counter[str] = Counter()
    close: Counter[tuple[str | None, str | None]] = Counter()
    floor, near_misses = round(threshold - NEAR_MISS_MARGIN, 6), 0
    for group in groups:
        count, score = group["messages"], group["score"]
        if score is not None:
            scores[score] += count
        if group["injected"]:
            injections[group["top_skill"]] += count
            close[group["top_skill"], group["runner_up"]] += count * bool(group["is_close"])
        else:
            reasons[group["skip_reason"] or "unknown"] += count
            near_misses += count * (
                score is not None and floor <= score < threshold and group["skip_reason"] != "cached_duplicate"
            )
    injected, messages = injections.total(), injections.total() + reasons.total()
    top = [TopSkill(skill, count, round(count / injected, 4)) for skill, count in injections.most_common(limit or None)]
    recommended, why = recommend(scores, threshold)
    return Skills(
        threshold=threshold,
        messages=messages,
        undated_messages=sum(group["messages"] for group in groups if group["is_undated"]),
        injected=injected,
        injection_rate=round(injected / messages, 6) if messages else None,
        most_tokens_saved=injected * FALLBACK_TOKENS,
        near_misses=near_misses,
        cached_duplicates=reasons["cached_duplicate"],
        skip_reasons=dict(reasons.most_common()),
        histogram=_histogram(scores),
        top_skills=top,
        dominant_skill=top[0].skill if top and top[0].count / injected >= DOMINANT_SHARE else None,
        close_runner_up_count=close.total(),
        close_runners_up=[RunnerUp(*pair, count) for pair, count in (+close).most_common(limit or None)],
        what_if=[_what_if(scores, other, floor, messages) for other in sorted({*THRESHOLDS, threshold})],
        recommended_threshold=recommended,
        recommendation=why,
    )


def _histogram(scores: Counter[float]) -> list[Bin]:
    bins: Counter[int] = Counter()
    for score, count in scores.items():
        bins[min(math.floor(round(score / BIN, 6)), round(1 / BIN) - 1)] += count
    return [
        Bin(round(index * BIN, 2), round((index + 1) * BIN, 2), bins[index])
        for index in range(min(bins, default=0), max(bins, default=-1) + 1)
    ]


def _what_if(scores: Counter[float], threshold: float, floor: float, messages: int) -> WhatIf:
    """Estimate what another threshold would do.

    A message that scored at least a near miss is assumed to need its skill, and to search for it if it is not injected.
    """
    matches, searches = between(scores, threshold, 2), between(scores, floor, threshold)
    rate = round(matches / messages, 4) if messages else None
    return WhatIf(threshold, matches, rate, searches, searches * FALLBACK_TOKENS, searches * FALLBACK_SECONDS)
