"""The report on the last 24 hours, which the overview and the gauges share."""

from datetime import date
from typing import NamedTuple

from metrics_agent.agent import Agent
from metrics_agent.digest.builder import build_report, require_data
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.breakdown_periods import calendar_window
from metrics_agent.metrics.tasks.outcomes import completed_counts
from metrics_agent.periods import WEEK, last_24_hours
from reports.model.report import Report
from reports.render.charts import Chart, daily_chart, each_day


class LastDay(NamedTuple):
    report: Report
    # It is made with the report, since both need the tracker's tables, which are slow to build.
    completed: Chart


def read_last_day(agent: Agent) -> LastDay:
    with agent.dataset() as data:
        report = build_report(data, last_24_hours(data.now, data.config.zone))
        require_data(report, data.config, accepts_git=True)
        return LastDay(report, _completed_in_a_week(data))


def _completed_in_a_week(data: Dataset) -> Chart:
    """Chart the tasks completed on each calendar day, as that day's page counts them."""
    zone = data.config.zone
    today = data.now.astimezone(zone).date()
    days = list(each_day(today - WEEK, today))
    completed = completed_counts(data, [calendar_window(str(day), zone) for day in days])
    counts = {day: count for day, count in zip(days, completed, strict=True) if count is not None}
    return daily_chart("Tasks completed, by day", counts, days[0], today, max(counts, default=date.min))
