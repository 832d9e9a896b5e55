"""Decides whether days stand out against those before them. `benchmarks/anomalies.py` measures these settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from heapq import nlargest, nsmallest

from metrics_agent.metrics.anomalies import tails
from metrics_agent.metrics.anomalies.baseline import Baseline
from metrics_agent.metrics.anomalies.days import HISTORY_DAYS, Day, total
from metrics_agent.periods import Window
from reports.model.anomalies import Direction, Driver, Metric

LEAST_HISTORY_DAYS = 14
# Besides being unlikely, a change must be at least this large to be worth acting on.
LEAST_FACTOR = 3.0
# How far a value must go beyond what has happened twice lately.
NEWS_FACTOR = 1.5
_MOST_OUTLIERS = 2


@dataclass(frozen=True)
class DetectionRule:
    floor: float = 5  # the least value of a rise, and the least expectation behind a drop
    least_excess: float = 0
    # Real noise has longer tails than the model, so 0.005 would give up to twice the acceptable number of false alarms.
    chance: float = 0.0015
    grain: float = 1
    at_least: Callable[[float, float, float], float] = tails.count_at_least
    finds_drops: bool = False
    # Days without failures are normal. A series of work or spend that is mostly zero has no history to compare with
    # yet.
    least_active_days: int = 0


EVENTS = DetectionRule()
THROUGHPUT = DetectionRule(finds_drops=True, least_active_days=5)
DOLLARS = DetectionRule(
    floor=10, least_excess=10, chance=0.003, grain=0, at_least=tails.amount_at_least, least_active_days=7
)


@dataclass(frozen=True)
class Deviation:
    direction: Direction
    expected: float
    # Whether the baseline expects other figures of weekends than of weekdays.
    has_weekends: bool = False


@dataclass(frozen=True)
class DailySeries:
    """One metric's days."""

    metric: Metric
    days: list[Day]  # oldest first
    windows: dict[int, Window]  # by the number of each day
    tested: list[Day]  # those of the report's own window
    drivers: Callable[[Window, Deviation], list[Driver]]
    # This week and the one before, where both are known in full.
    weeks: tuple[Day, Day] | None = None
    left_out: Sequence[str] = ()


def judge(tested: Sequence[Day], series: Sequence[Day], rule: DetectionRule) -> Deviation | None:
    """Return how the sum of `tested` deviates from the whole days of `series` before it, or None if it is normal.

    Both are oldest first.
    """
    first = tested[0].number
    past = [day for day in series if first - HISTORY_DAYS <= day.number < first and day.is_whole]
    if len(past) < LEAST_HISTORY_DAYS or sum(day.value > 0 for day in past) < rule.least_active_days:
        return None
    value = total(tested)
    weekdays = [_same_weekdays(day, past) for day in tested]
    may_rise = value >= rule.floor and value > NEWS_FACTOR * sum(_second(nlargest, each) for each in weekdays)
    may_drop = (
        rule.finds_drops
        and all(day.is_whole and not day.set_aside for day in tested)
        and value * NEWS_FACTOR < sum(_second(nsmallest, each) for each in weekdays)
    )
    if not (may_rise or may_drop):
        return None
    baseline = _without_outliers(past, rule)
    mean, variance = baseline.moments(tested)
    lately = [day for day in past if day.number >= first - 7]
    if may_rise and _is_high(value, mean, variance, rule) and _is_new_high(tested, lately, baseline, rule):
        return Deviation("up", mean, baseline.weekend != 1)
    lows = sum(baseline.mean(day) >= max(rule.floor, LEAST_FACTOR * day.value) for day in lately)
    if may_drop and lows < 2 and _is_low(value, mean, variance, rule):
        return Deviation("down", mean, baseline.weekend != 1)
    return None


def _is_new_high(tested: Sequence[Day], lately: Sequence[Day], baseline: Baseline, rule: DetectionRule) -> bool:
    """Return whether the rise is new.

    A lasting shift is reported for two days, and then only if it rises as far again.
    """
    ratios = {day: day.value / baseline.mean(day) for day in lately if day.value >= rule.floor}
    shifted = [day.value / day.base for day, ratio in ratios.items() if ratio >= LEAST_FACTOR]
    if len(shifted) > 1:
        return total(tested) >= LEAST_FACTOR * _second(nlargest, shifted) * sum(day.base for day in tested)
    return total(tested) >= NEWS_FACTOR * _second(nlargest, list(ratios.values())) * sum(map(baseline.mean, tested))


def _is_low(value: float, mean: float, variance: float, rule: DetectionRule) -> bool:
    return mean >= max(rule.floor, LEAST_FACTOR * value) and tails.count_at_most(value, mean, variance) < rule.chance


def _is_high(value: float, mean: float, variance: float, rule: DetectionRule) -> bool:
    is_large = value >= max(rule.floor, LEAST_FACTOR * mean, mean + rule.least_excess)
    return is_large and rule.at_least(value, mean, variance) < rule.chance


def _same_weekdays(day: Day, past: Sequence[Day]) -> list[float]:
    """Return the values of the last four days with this weekday, since what happens every Monday is routine."""
    return [each.value / each.base * day.base for each in past if (day.number - each.number) % 7 == 0][-4:]


def _second(pick: Callable[[int, list[float]], list[float]], values: list[float]) -> float:
    """Return the second most extreme value, since one occurrence does not make a pattern."""
    return pick(2, values)[1] if len(values) > 1 else 0


def _without_outliers(past: list[Day], rule: DetectionRule) -> Baseline:
    """Return a baseline without the largest spikes, which would widen the spread until it hid the next one."""
    baseline = Baseline(past, rule.grain)
    for _ in range(_MOST_OUTLIERS):
        top = max(past, key=lambda day: (day.value - baseline.mean(day)) / baseline.mean(day) ** 0.5)
        past = [day for day in past if day is not top]
        rest = Baseline(past, rule.grain)
        if not _is_high(top.value, *rest.moments([top]), rule):
            break
        baseline = rest
    return baseline
