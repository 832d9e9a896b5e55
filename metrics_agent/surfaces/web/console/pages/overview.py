"""The first page: what needs a person, and how the last day went."""

from contextlib import suppress

from metrics_agent.alerts import runaways
from metrics_agent.digest.builder import build_report
from metrics_agent.digest.needs_you import session_to_look_at
from metrics_agent.errors import SourceOffError
from metrics_agent.metrics.agents.toggles import DIGEST, left_out
from metrics_agent.periods import DAY, last_24_hours
from metrics_agent.surfaces.web.console.daily_spend import spend_since
from metrics_agent.surfaces.web.console.lists import Column, Listing
from metrics_agent.surfaces.web.console.page import Arguments, Page, PageData, Variables
from metrics_agent.views.budget import FORECAST
from metrics_agent.views.stats import SMELLS
from reports.model.report import Report
from reports.render.charts import spend_chart

_TREND_DAYS = 14
_NEEDS_ON_A_PAGE = 10
_NEED_COLUMNS = (
    Column("kind"),
    Column("id"),
    Column("title", "What"),
    Column("figure"),
    Column("next_step", "Next step", is_minor=True),
    Column("holds_up", "Holds up", "number", is_minor=True),
    Column("at_stake_usd", "At stake", "number", is_minor=True),
)
_REPOSITORY_COLUMNS = (
    Column("name", "Repository"),
    Column("status", "Status"),
    Column("completed", "Completed", "number", value=lambda row: row.throughput.tasks_completed),
    Column("active", "Active", "number", is_minor=True, value=lambda row: row.swarm.active_tasks),
    Column("ready", "Ready", "number", is_minor=True, value=lambda row: row.swarm.pending_tasks),
    Column("blocked", "Blocked", "number", value=lambda row: row.swarm.blocked_tasks),
    Column("waiting", "Waiting", "number", is_minor=True, value=lambda row: row.swarm.waiting_for_human),
    Column("cost_usd", "Spend", "number", value=lambda row: row.spend.cost_usd if row.spend else None),
)


def _overview(pages: PageData, arguments: Arguments) -> Variables:
    digest, completed = pages.last_day()
    report = _whole_digest(pages, digest)
    shown = {
        "report": report,
        "sources": report.sources,
        "completed": completed,
        "needs": _needs(report),
        "session_to_look_at": session_to_look_at,
        "repositories": Listing(_REPOSITORY_COLUMNS, report.repositories),
    }
    with suppress(SourceOffError):
        first = pages.today - (_TREND_DAYS - 1) * DAY
        spend, known_until = spend_since(pages, first, arguments.get("profile"))
        return shown | {
            "spend": spend_chart(spend, first, pages.today, known_until),
            "smells": pages.ask(SMELLS, arguments | {"limit": 1})["result"],
            "forecast": pages.ask(FORECAST, arguments)["result"],
        }
    return shown | dict.fromkeys(("spend", "smells", "forecast"))


def _whole_digest(pages: PageData, report: Report) -> Report:
    """Return the report on the last 24 hours, with nothing left out: the `digest` toggle is only about what is posted."""
    with pages.agent.dataset() as data:
        period = last_24_hours(data.now, data.config.zone)
        return build_report(data, period, names_all=True) if left_out(data, DIGEST, period.window).names else report


def _needs(report: Report) -> Listing:
    """List all that needs a person. Runaway sessions, which the digest tells as alerts, come first."""
    sessions = [
        {
            "kind": "runaway",
            "id": runaways.session_of(alert),
            "title": runaways.runaway_title(alert),
            "figure": runaways.runaway_figure(alert),
            "next_step": runaways.HOW_TO_STOP,
            "holds_up": None,
            "at_stake_usd": alert.value,
        }
        for alert in report.firing
        if alert.rule == runaways.RULE and not alert.silenced_until
    ]
    return Listing(_NEED_COLUMNS, [*sessions, *report.needs_you, *report.more_needs], _NEEDS_ON_A_PAGE)


PAGES = (Page("/", "overview", _overview, takes=("profile",)),)
