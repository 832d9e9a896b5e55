"""Words each anomaly and trend as one line."""

from collections.abc import Sequence
from datetime import time
from zoneinfo import ZoneInfo

from metrics_agent.metrics.anomalies.days import Day
from metrics_agent.periods import DAY, Window
from reports.model.anomalies import Direction, Metric, Unit
from reports.render import words

TITLES: dict[Metric, str] = {
    "tasks_completed": "Tasks completed",
    "prs_merged": "PRs merged",
    "tasks_blocked": "Newly blocked tasks",
    "tasks_failed": "Task failures",
    "spend": "Agent spend",
    "product_error_rate": "Product error rate",
    "api_error_rate": "API error rate",
    "cancellations": "Cancellations",
}


def amount(value: float, unit: Unit) -> str:
    if unit == "percent":
        return f"{value:.0f}%" if value >= 10 else f"{float(f'{value:.2g}'):f}".rstrip("0").rstrip(".") + "%"
    if unit == "usd":
        return words.dollars(round(value) if value >= 10 else value)
    return words.number(round(value))


def change(metric: Metric, direction: Direction, value: float, unit: Unit, days: Sequence[Day]) -> str:
    bound = "" if all(day.is_whole for day in days) else "at least "
    text = f"{TITLES[metric]} {'rose' if direction == 'up' else 'fell'} to {bound}{amount(value, unit)}"
    if unit == "percent":
        return f"{text} ({words.number(days[0].value)} of {words.compact(days[0].base)})"
    bulk = sum(day.set_aside for day in days)
    return f"{text} (besides {words.number(bulk)} closed in bulk)" if bulk else text


def usually(expected: float, unit: Unit) -> str:
    if unit != "percent" and expected < 1:
        return f"usually under {amount(1, unit)}"
    return f"usually about {amount(expected, unit)}"


def baseline(days: Sequence[Day], unit: Unit, has_weekends: bool) -> str:
    """Name the days that the usual figure is of."""
    if len(days) > 1:
        return f"in {len(days)} such days"
    if has_weekends:
        return "on a weekend day" if days[0].is_weekend else "on a weekday"
    return "on any day" if unit == "percent" else "a day"


def when(window: Window, zone: ZoneInfo) -> str:
    """Name the window's days. Days that do not start at midnight get their hours, so that none passes for a calendar day."""
    start, end = window.start.astimezone(zone), window.end.astimezone(zone)
    if start.time() != time():
        return f"from {start:%a} {start.day} {start:%b %H:%M} to {end:%a %H:%M}"
    first, last = start, (window.end - DAY.resolution).astimezone(zone)
    if first.date() == last.date():
        return f"on {first:%a} {first.day} {first:%b}"
    return f"from {first:%a} {first.day} {first:%b} to {last:%a} {last.day} {last:%b}"
