"""Spend against its limits, and the month's forecast."""

from datetime import date
from itertools import accumulate

from metrics_agent.metrics.spend.budgets import next_month
from metrics_agent.periods import DAY
from metrics_agent.surfaces.web.console.daily_spend import spend_since
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.views.budget import BUDGET, FORECAST
from reports.render.charts import Band, Chart, Series, Values, day_label, each_day


def _budgets(pages: PageData, arguments: Arguments) -> Variables:
    shown = pages.ask(FORECAST, arguments)
    spend, known_until = spend_since(pages, pages.today.replace(day=1), arguments.get("profile"))
    return shown | {
        "month": _forecast_chart(shown["result"], spend, pages.today, known_until),
        "limits": [row for row in pages.ask(BUDGET, arguments)["result"]["budgets"] if row["enabled"]],
    }


def _forecast_chart(forecast: Variables, spend: dict[date, float | None], today: date, known_until: date) -> Chart:
    """Chart the month's spend up to its last known day, and the forecast from there.

    The range is known only for the month's end, so it is drawn as opening evenly.
    """
    days = each_day(today.replace(day=1), next_month(today) - DAY)
    title, labels = "Spend this month, and where it is heading", [day_label(day) for day in days]
    known = [day for day in days if day <= min(today, known_until)]
    if not known or forecast["unpriced_calls"] is None:
        return Chart(
            title=title, labels=labels, series=[Series("Spent", [None] * len(days))], unit="usd", unknown_from=0
        )
    so_far: Values = list(accumulate(spend.get(day) or 0 for day in known))
    spent, left = forecast["spent_so_far_usd"] or 0, len(days) - len(known)

    def towards(key: str) -> Values:
        end = forecast[key] or 0
        ahead: Values = [spent + (end - spent) * (step / left if left else 1) for step in range(left + 1)]
        return [None] * (len(known) - 1) + ahead

    return Chart(
        title=title,
        labels=labels,
        series=[
            Series("Spent", so_far + [None] * left, "line"),
            Series("Forecast", towards("projected_total_usd"), "dashed"),
        ],
        unit="usd",
        band=Band("80% range", towards("projected_low_usd"), towards("projected_high_usd")),
        limit=forecast["limit_usd"],
    )


PAGES = (Page("/console/budgets", "budgets", _budgets, takes=("profile",)),)
