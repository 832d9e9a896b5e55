"""A chart's data and scale. A template draws it for pages, and `chart_image` for Slack."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date, timedelta
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Struct, structs

from reports.model.report import Report, known_until
from reports.render import words

Values = list[float | None]
_DAY = timedelta(days=1)
# In percent of the plot's height, so that the smallest value still shows.
_LOWEST_BAR = 0.8


class Series(Struct):
    """A value for each of the chart's labels. None is drawn as a gap, not as zero."""

    name: str
    values: Values
    style: Literal["bar", "line", "dashed"] = "bar"


class Band(Struct):
    """A shaded range, such as a forecast's."""

    name: str
    low: Values
    high: Values


class Bar(NamedTuple):
    """One bar. Its place and size are in percent of the plot, from the top left."""

    label: str
    value: float
    x: float
    y: float
    width: float
    height: float


class Chart(Struct, kw_only=True):
    """A chart's data. The outbox stores it, so its fields keep their names, and a new one needs a default."""

    title: str
    labels: list[str]
    series: list[Series]
    unit: Literal["count", "usd"] = "count"
    band: Band | None = None
    limit: float | None = None
    # The index of the first label for which no source could be read. From there on the chart is marked as unknown.
    unknown_from: int | None = None
    # The day that each label stands for, in a chart by day.
    days: list[date] = []
    # Where each label leads. Only the console sets them: a downloaded report has nowhere to lead.
    addresses: list[str] = []
    # Then each series' bars stand on those of the series before it.
    is_stacked: bool = False

    def linked(self, address_of: Callable[[date], str]) -> "Chart":
        """Return the chart with each of its days leading to that day's address."""
        return structs.replace(self, addresses=[address_of(day) for day in self.days]) if self.days else self

    @property
    def totals(self) -> Values:
        """Return the height of each label's column: that of the whole stack, or else of the first series."""
        columns = zip(*(series.values for series in self.series[: None if self.is_stacked else 1]), strict=True)
        return [None if set(column) == {None} else sum(value or 0 for value in column) for column in columns]

    def is_unknown(self, index: int) -> bool:
        return self.unknown_from is not None and index >= self.unknown_from

    @property
    def unknown_width(self) -> float:
        """Return how much of the plot, at its right, is unknown, in percent."""
        if self.unknown_from is None or not self.labels:
            return 0
        return round(100 - 100 * self.unknown_from / len(self.labels), 2)

    @property
    def is_empty(self) -> bool:
        return not any(value for series in self.series for value in series.values)

    @property
    def ticks(self) -> list[float]:
        """Return the values of the grid lines: round steps from zero to just above the highest value."""
        drawn = [self.totals] if self.is_stacked else [series.values for series in self.series]
        drawn += [self.band.high if self.band else [], [self.limit]]
        highest = max((value for values in drawn for value in values if value), default=1)
        magnitude = 10.0 ** math.floor(math.log10(highest / 4))
        step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude * 4 >= highest)
        step = max(step, 1 if self.unit == "count" else 0.01)
        return [round(step * number, 2) for number in range(math.ceil(highest / step - 1e-9) + 1)]

    def labelled(self, most: int) -> range:
        """Return the indexes of the labels to print: evenly spaced, and no more than `most`."""
        step = math.ceil(len(self.labels) / most)
        return range((len(self.labels) - 1) % step // 2, len(self.labels), step)

    def say(self, value: float | None) -> str:
        """Format a value in the chart's unit."""
        return words.dollars(value) if self.unit == "usd" else words.compact(value)

    @property
    def column_width(self) -> float:
        return round(100 / len(self.labels), 2)

    def x(self, index: int) -> float:
        """Return the middle of a label's column, in percent from the left."""
        return round(100 * (index + 0.5) / len(self.labels), 2)

    def points(self, values: Values) -> list[tuple[float, float]]:
        """Return (x, y) for each known value, in percent from the top left."""
        top = self.ticks[-1]
        return [
            (self.x(index), round(100 - 100 * value / top, 2))
            for index, value in enumerate(values)
            if value is not None
        ]

    def level(self, value: float) -> float:
        """Return a value's height, in percent from the bottom."""
        return round(100 * value / self.ticks[-1], 2)

    def bars(self, values: Values) -> list[Bar]:
        """Return a bar for each value above zero."""
        top, slot = self.ticks[-1], 100 / len(self.labels)
        bars = []
        for index, value in enumerate(values):
            if value:
                left, height = self.x(index) - 0.35 * slot, max(100 * value / top, _LOWEST_BAR)
                place = (round(each, 2) for each in (left, 100 - height, 0.7 * slot, height))
                bars.append(Bar(self.labels[index], value, *place))
        return bars

    def layers(self) -> list[list[Bar]]:
        """Return the bars of each series of a stack, from the bottom up."""
        top, slot, below = self.ticks[-1], 100 / len(self.labels), [0.0] * len(self.labels)
        layers: list[list[Bar]] = [[] for _ in self.series]
        for layer, series in zip(layers, self.series, strict=True):
            for index, value in enumerate(series.values):
                if value:
                    height = 100 * value / top
                    below[index] += height
                    place = (self.x(index) - 0.35 * slot, 100 - below[index], 0.7 * slot, height)
                    layer.append(Bar(self.labels[index], value, *(round(each, 2) for each in place)))
        return layers

    def outline(self, band: Band) -> list[tuple[float, float]]:
        """Return the points around a band: along its top, and back along its bottom."""
        return self.points(band.high) + self.points(band.low)[::-1]


def bar_widths(rows: Iterable[tuple[str, float | None, str]], full: float | None) -> list[tuple[str, float, str]]:
    """Replace the value in each (label, value, text) by its width in percent of `full`, or else of the highest value."""
    listed = list(rows)
    top = full or max((value for _, value, _ in listed if value), default=1)
    return [(label, round(100 * (value or 0) / top, 1), text) for label, value, text in listed]


def meter_width(fraction: float | None) -> float:
    """Return how much of a meter to fill, in percent. It stops at 100."""
    return round(min(100 * (fraction or 0), 100), 1)


def in_percent(fraction: float) -> float:
    return round(100 * fraction, 3)


def completed_chart(report: Report) -> Chart:
    """Chart the tasks completed in the report's period and in those before it."""
    history, window = report.trends.completed_history, report.window
    length = window.end - window.start
    is_weekly = report.period == "weekly"
    days = [report.date - round(length.total_seconds() / 86400 * back) * _DAY for back in reversed(range(len(history)))]
    known = max((index + 1 for index, count in enumerate(history) if count is not None), default=0)
    return Chart(
        title="Tasks completed, by week" if is_weekly else "Tasks completed, per 24 hours",
        labels=[day_label(day) for day in days],
        series=[Series("Tasks completed", list(history))],
        unknown_from=known if known < len(history) else None,
        days=days if round(length / _DAY) == 1 else [],
    )


def daily_chart(
    title: str, values: Mapping[date, float | None], first: date, last: date, known_until: date = date.max
) -> Chart:
    """Chart a count for each day. A day without a value is zero up to `known_until`, and unknown after it."""
    days, known_until = each_day(first, last), max([known_until, *(day for day in values if values[day])])
    return Chart(
        title=title,
        labels=[day_label(day) for day in days],
        series=[Series(title, [values.get(day, 0) if day <= known_until else None for day in days])],
        unknown_from=next((index for index, day in enumerate(days) if day > known_until), None),
        days=days,
    )


def spend_chart(days: Mapping[date, float | None], first: date, last: date, known_until: date = date.max) -> Chart:
    """Chart dollars for each day, as `daily_chart` does counts. None is a day whose calls have no price."""
    return structs.replace(daily_chart("Spend", days, first, last, known_until), title="Spend, by day", unit="usd")


def report_charts(report: Report, spend_sources: Collection[str]) -> list[Chart]:
    """Return a weekly report's charts, without the empty ones. `spend_sources` names the sources of model calls."""
    if report.period != "weekly":
        return []
    charts = [completed_chart(report)]
    if report.telemetry and (days := {day.date: day.cost_usd for day in report.telemetry.days}):
        zone = ZoneInfo(report.window.timezone)
        final_day = (report.window.end - timedelta.resolution).astimezone(zone).date()
        # A fleet that exports only its trackers knows nothing of spend.
        has_fleet_spend = any(machine.has_telemetry for machine in report.machines)
        sources = [report.source(name) for name in spend_sources if name != "fleet" or has_fleet_spend]
        end = known_until(sources, report.window.end)
        last_known = end.astimezone(zone).date() if end else date.min
        # The chart ends with the last spend, unless it has unknown days to show.
        charts.append(spend_chart(days, report.date, final_day if last_known < final_day else max(days), last_known))
    return [chart for chart in charts if not chart.is_empty]


def each_day(first: date, last: date) -> list[date]:
    """Return the days from `first` to `last`, both included."""
    return [first + number * _DAY for number in range((last - first).days + 1)]


def day_label(day: date) -> str:
    return f"{day:%b} {day.day}"
