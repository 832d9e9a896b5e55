"""Finds a report's anomalies, and labels its week."""

from collections.abc import Iterator, Sequence
from typing import get_args

from msgspec import structs

from metrics_agent.metrics.anomalies import wording
from metrics_agent.metrics.anomalies.days import Calendar, Day, total
from metrics_agent.metrics.anomalies.detector import (
    DOLLARS,
    EVENTS,
    THROUGHPUT,
    DailySeries,
    DetectionRule,
    Deviation,
    judge,
)
from metrics_agent.metrics.anomalies.events import event_series
from metrics_agent.metrics.anomalies.rates import rate_series
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.multi_repo import only
from metrics_agent.metrics.services.github_figures import counted_repos
from metrics_agent.metrics.trends import BLOCKER_GROWTH_FACTOR
from metrics_agent.periods import Window
from reports.model.anomalies import Anomaly, AnomalyWindow, Label, Metric, Unit, WeekOnWeek
from reports.model.report import Trends

_RULES: dict[Metric, DetectionRule] = {"tasks_completed": THROUGHPUT, "prs_merged": THROUGHPUT, "spend": DOLLARS}
_UNITS: dict[Metric, Unit] = {"spend": "usd", "product_error_rate": "percent", "api_error_rate": "percent"}
# The weekly report compares these with the week before already.
_LABELLED_ELSEWHERE = ("tasks_completed", "prs_merged", "tasks_blocked")
_MOST_DAYS_AS_ONE = 4


def with_anomalies(trends: Trends, figures: Figures) -> Trends:
    """Return the trends with the period's anomalies and, for a week, its week-on-week labels."""
    data, period = figures.data, figures.period
    if period.kind not in ("daily", "weekly"):
        return trends
    trackers = tuple(figures.repos_known("beads", period.window)) or data.config.repo_keys
    pull_repos = counted_repos(figures)
    calendar = Calendar(period.window, data.config.zone)
    with only(data.db, trackers=trackers, pulls=[repo.key for repo in pull_repos]):
        every = [*event_series(data, calendar, trackers, pull_repos), *rate_series(data, period, calendar)]
        every.sort(key=lambda series: get_args(Metric).index(series.metric))
        is_digest = period.kind == "daily" and len(calendar.tested) <= _MOST_DAYS_AS_ONE
        found = [
            _anomaly(series, days, finding, calendar)
            for series in every
            for days, finding in _findings(series, as_one=is_digest)
        ]
    labels = [label for series in every if period.kind == "weekly" and (label := _label(series))]
    return structs.replace(trends, anomalies=sorted(found, key=_is_good_news), week_on_week=labels)


def _findings(series: DailySeries, *, as_one: bool) -> Iterator[tuple[Sequence[Day], Deviation]]:
    """Yield the days that stand out, with their deviation.

    A digest of several days is tested whole, and then day by day, since a quiet weekend can hide a bad Friday.
    """
    rule, tested = _RULES.get(series.metric, EVENTS), series.tested
    if as_one and len(tested) > 1 and (finding := judge(tested, series.days, rule)):
        yield tested, finding
    else:
        yield from (([day], finding) for day in tested if (finding := judge([day], series.days, rule)))


def _anomaly(series: DailySeries, days: Sequence[Day], finding: Deviation, calendar: Calendar) -> Anomaly:
    window = Window(series.windows[days[0].number].start, series.windows[days[-1].number].end)
    unit = _UNITS.get(series.metric, "count")
    value, expected = (_figure(days[0]._replace(value=each), unit) for each in (total(days), finding.expected))
    parts = [
        wording.change(series.metric, finding.direction, value, unit, days),
        "" if window == calendar.window else wording.when(window, calendar.zone),
        f"(without {', '.join(series.left_out)})" if series.left_out else "",
    ]
    return Anomaly(
        metric=series.metric,
        direction=finding.direction,
        window=AnomalyWindow(start=window.start, end=window.end),
        unit=unit,
        value=value,
        expected=expected,
        message=f"{' '.join(filter(None, parts))}; {wording.usually(expected, unit)} {wording.baseline(days, unit, finding.has_weekends)}",
        drivers=series.drivers(window, finding),
    )


def _label(series: DailySeries) -> WeekOnWeek | None:
    """Return whether the week is rising, steady or falling against the one before, if both are known."""
    if series.weeks is None or series.metric in _LABELLED_ELSEWHERE:
        return None
    (now, before), unit = series.weeks, _UNITS.get(series.metric, "count")
    low, high = sorted((now.value, before.value / before.base * now.base))
    # Two failures after one is no trend.
    has_moved = high > BLOCKER_GROWTH_FACTOR * low and high - low >= _RULES.get(series.metric, EVENTS).floor
    value, earlier = _figure(now, unit), _figure(before, unit)
    label: Label = "steady" if not has_moved else "rising" if value > earlier else "falling"
    figures = f"{wording.amount(value, unit)}, against {wording.amount(earlier, unit)} the week before"
    message = f"{wording.TITLES[series.metric]}: {label} ({figures})"
    return WeekOnWeek(metric=series.metric, label=label, unit=unit, value=value, before=earlier, message=message)


def _figure(day: Day, unit: Unit) -> float:
    """Return the day's value in its unit. A rate keeps four digits, so that a few errors in millions are not zero."""
    return float(f"{100 * day.value / day.base:.4g}") if unit == "percent" else round(day.value, 2)


def _is_good_news(anomaly: Anomaly) -> bool:
    return anomaly.direction == "up" and _RULES.get(anomaly.metric) is THROUGHPUT
