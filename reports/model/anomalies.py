"""Anomalies: figures that are unusual against the team's own history."""

from datetime import datetime
from typing import Literal

from msgspec import field

from reports.model.parts import Part

# In the order in which a report lists them.
Metric = Literal[
    "tasks_failed",
    "spend",
    "api_error_rate",
    "product_error_rate",
    "tasks_completed",
    "prs_merged",
    "tasks_blocked",
    "cancellations",
]
Direction = Literal["up", "down"]
Label = Literal["rising", "falling", "steady"]
Unit = Literal["count", "usd", "percent"]
DriverKind = Literal["agent", "model", "session", "task", "blocker", "pull_request", "api", "reason"]

MONEY_METRICS: tuple[Metric, ...] = ("spend", "cancellations")


class AnomalyWindow(Part, kw_only=True):
    """The time in which an anomaly occurred. It includes its start and excludes its end."""

    start: datetime
    end: datetime


class Driver(Part, kw_only=True):
    """Something that contributed to an anomaly, such as an agent or a task. Its figures are dollars for spend, and counts otherwise."""

    kind: DriverKind
    name: str
    title: str | None = None
    value: float | None = None
    expected: float | None = None
    # For a session, whose `name` is its whole id and whose `title` is its name.
    short_id: str | None = None


class Anomaly(Part, kw_only=True):
    metric: Metric
    direction: Direction
    window: AnomalyWindow
    unit: Unit
    value: float
    expected: float
    message: str
    drivers: list[Driver] = field(default_factory=list)


class WeekOnWeek(Part, kw_only=True):
    """A metric against the week before. It is a label and never an alert, since chance alone can make it rise or fall."""

    metric: Metric
    label: Label
    unit: Unit
    value: float
    before: float
    message: str
