"""Spend against its limits, the month's forecast, and what spent one budget."""

from datetime import date
from itertools import accumulate

from msgspec import structs

from metrics_agent.alerts.budgets import budget_name
from metrics_agent.config.budgets import BudgetWindow
from metrics_agent.errors import NotFoundError
from metrics_agent.metrics.spend.budgets import SCOPES, WINDOWS, Budgets, Forecast, budget_key, daily_spend, next_month
from metrics_agent.metrics.spend.calls import Scope
from metrics_agent.metrics.spend.selection import Selection
from metrics_agent.periods import DAY, Window, midnight
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.surfaces.web.console.spending import spend_list, spend_sources, spend_summary
from metrics_agent.views.budget import use_of
from reports.render.charts import Band, Chart, Series, Values, day_label, each_day

_LEVELS = ("hard", "soft", "ok", None)
_COLUMNS = (
    Column("budget", "Budget", value=budget_key),
    Column("spent_pct", "Used", "number"),
    Column("spent_so_far_usd", "Spent", "number", is_minor=True),
    Column("projected_total_usd", "Heading for", "number"),
    Column("limit_usd", "Limit", "number", is_minor=True),
    Column("spent_status"),
    Column("status"),
    Column("breach_date", kind="time"),
)


def _budgets(pages: PageData, arguments: Arguments) -> Variables:
    profile = arguments.get("profile")
    with pages.agent.dataset(needs=SESSION_SOURCES) as data:
        budgets = Budgets(data)
        month = budgets.forecast("profile" if profile else "global", profile)
        limited = [budgets.forecast("profile", profile, each) for each in WINDOWS] if profile else budgets.limited()
        # Those that are broken or on course to break come first, however little of them is used so far.
        limited = sorted(
            (each for each in limited if each.enabled),
            key=lambda each: (_LEVELS.index(each.status), -(each.projected_pct or 0)),
        )
        return {
            "result": structs.asdict(month),
            "month": _month_chart(budgets, month, pages.today),
            "budgets": Listing(_COLUMNS, limited),
            "breaking": [each for each in limited if each.status == "hard" and each != month],
            # For users' copies of 0.1.0's template.
            "limits": [use_of(each) for each in limited],
            "sources": spend_sources(data, budgets.spend_window),
        }


def _budget(pages: PageData, arguments: Arguments) -> Variables:
    scope, owner, period = _parse_key(arguments.get("key", ""))
    first = pages.today.replace(day=1) if period == "monthly" else pages.today
    with pages.agent.dataset(needs=SESSION_SOURCES) as data:
        budgets = Budgets(data)
        forecast = budgets.forecast(scope, owner, period)
        selection = Selection(Window(midnight(first, data.config.zone), data.now), owner, scope)
        return spend_summary(data, selection, "model") | {
            "name": budget_name(forecast.for_report()),
            "result": forecast,
            # The budget says whose spend it is, so there is no profile to pick.
            "profiles": [],
            "month": _month_chart(budgets, forecast, pages.today) if period == "monthly" else None,
            "people": spend_list(pages, data, selection, "person"),
            "models": spend_list(pages, data, selection, "model"),
            "sessions": spend_list(pages, data, selection, "session"),
            "within": {"since": first, "profile": owner if scope == "profile" else None},
            "sources": spend_sources(data, selection.window),
        }


def _parse_key(key: str) -> tuple[Scope, str | None, BudgetWindow]:
    """Return the scope, id and window in a `budget_key`, or in an alert's id. The id may have colons of its own."""
    rest, _, window = key.removeprefix("budget:").rpartition(":")
    scope, _, owner = rest.partition(":")
    if scope not in SCOPES or window not in WINDOWS or (scope == "global") == bool(owner):
        raise NotFoundError(f"{key!r} is not a budget. Write it like global:monthly or profile:coder:daily.")
    return scope, owner or None, window


def _month_chart(budgets: Budgets, forecast: Forecast, today: date) -> Chart:
    spend = daily_spend(budgets.data, budgets.spend_window, forecast.scope, forecast.scope_id)[forecast.scope_id]
    return _forecast_chart(structs.asdict(forecast), spend.dollars, today, budgets.today)


def _forecast_chart(forecast: Variables, spend: dict[date, float], today: date, known_until: date) -> Chart:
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
        days=known,
    )


PAGES = (
    Page("/console/budgets", "budgets", _budgets, takes=("profile",)),
    Page("/console/budgets/{key:text}", "budget", _budget),
)
