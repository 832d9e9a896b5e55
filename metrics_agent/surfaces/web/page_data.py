"""What each page shows: the replies of views, with charts. Nothing here collects or writes."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import Any

from metrics_agent.agent import Agent
from metrics_agent.errors import NotFoundError, SourceOffError
from metrics_agent.periods import DAY, parse_time
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.surfaces.web import page_charts
from metrics_agent.views.agents import AGENTS
from metrics_agent.views.alerts import ALERTS
from metrics_agent.views.budget import BUDGET, FORECAST
from metrics_agent.views.ledger import LEDGER
from metrics_agent.views.stats import EFFICIENCY, RUNTIME_USE, SKILLS, SMELLS, USAGE
from metrics_agent.views.view import View
from metrics_agent.warehouse.archive import Archive
from reports.model.report import Report
from reports.render import document
from reports.render.charts import completed_chart, spend_chart
from reports.render.renderer import Renderer

# What a page's address asks for, and the variables of its template.
Arguments = dict[str, Any]
Variables = dict[str, Any]

_TREND_DAYS = 14
_LISTED_SMELLS = 50
_LISTED_REPORTS = 30


class PageData:
    def __init__(self, agent: Agent, digest: Callable[[], Report], renderer: Renderer) -> None:
        self.agent, self.digest, self.renderer = agent, digest, renderer

    def plain(self, view: View, arguments: Arguments) -> Variables:
        """Return the view's Markdown as a title and blocks, for a view without a page of its own."""
        reply = view.ask(self.agent, arguments, collect=False)
        title, blocks = view.title, document.parse(self.renderer.fill(reply.template, **reply.variables()))
        if blocks and isinstance(first := blocks[0], document.Text) and first.kind == "heading":
            title, blocks = document.text_of(first.spans), blocks[1:]
        return {
            "title": title,
            "blocks": blocks,
            "sources": [] if reply.shows_sources else reply.sources,
            "has_profiles": any(each.name == "profile" for each in view.parameters),
        }

    def overview(self, arguments: Arguments) -> Variables:
        report = self.digest()
        shown = {"report": report, "sources": report.sources, "completed": completed_chart(report)}
        with suppress(SourceOffError):
            first = self._today - (_TREND_DAYS - 1) * DAY
            spend, known_until = self._spend_since(first, arguments)
            return shown | {
                "spend": spend_chart(spend, first, self._today, known_until),
                "smells": self._ask(SMELLS, arguments | {"limit": 1})["result"],
                "forecast": self._ask(FORECAST, arguments)["result"],
            }
        return shown | dict.fromkeys(("spend", "smells", "forecast"))

    def agents(self, arguments: Arguments) -> Variables:
        return self._ask(AGENTS, arguments)

    def one_agent(self, arguments: Arguments) -> Variables:
        if "name" not in arguments:
            raise NotFoundError("Name an agent, as in /console/agents/coder.")
        shown = self._ask(AGENTS, arguments)
        metrics, zone = shown["result"]["metrics"], self.agent.config.zone
        first, last = (shown["result"]["window"][edge].astimezone(zone).date() for edge in ("start", "end"))
        return shown | {"volume": page_charts.volume_chart(metrics, first, last)}

    def ledger(self, arguments: Arguments) -> Variables:
        return self._ask(LEDGER, arguments | {"task_id": None, "calls": None})

    def task(self, arguments: Arguments) -> Variables:
        if "task_id" not in arguments:
            raise NotFoundError("Name a task, as in /console/ledger/shop-12.")
        return self._ask(LEDGER, arguments | {"calls": None})

    def efficiency(self, arguments: Arguments) -> Variables:
        shown = self._ask(EFFICIENCY, arguments)
        return shown | {"scores": page_charts.score_chart(shown["result"])}

    def smells(self, arguments: Arguments) -> Variables:
        return self._ask(SMELLS, {"limit": _LISTED_SMELLS} | arguments)

    def budgets(self, arguments: Arguments) -> Variables:
        shown = self._ask(FORECAST, arguments)
        spend, known_until = self._spend_since(self._today.replace(day=1), arguments)
        return shown | {
            "month": page_charts.forecast_chart(shown["result"], spend, self._today, known_until),
            "limits": [row for row in self._ask(BUDGET, arguments)["result"]["budgets"] if row["enabled"]],
        }

    def skills(self, arguments: Arguments) -> Variables:
        shown = self._ask(SKILLS, arguments)
        return shown | {"matches": page_charts.match_chart(shown["result"])}

    def runtime(self, arguments: Arguments) -> Variables:
        return self._ask(RUNTIME_USE, arguments)

    def alerts(self, arguments: Arguments) -> Variables:
        return self._ask(ALERTS, arguments)

    def reports(self, arguments: Arguments) -> Variables:
        config = self.agent.config
        before = parse_time(arguments["before"], config.zone, "before") if arguments else self.agent.now() + DAY
        with self.agent.warehouse.read() as db:
            archive = Archive(db, config.repo.key)
            listed = {
                period: archive.listing(period, before, _LISTED_REPORTS)
                for period in ("weekly", "monthly", "daily", "milestone")
            }
        return {"listed": listed, "page_size": _LISTED_REPORTS}

    def stored_report(self, period: str, key: str) -> Report:
        with self.agent.warehouse.read() as db:
            report = Archive(db, self.agent.config.repo.key).get(period, key)
        if report is None:
            raise NotFoundError("No such report is stored.")
        return report

    @property
    def _today(self) -> date:
        return self.agent.now().astimezone(self.agent.config.zone).date()

    def _ask(self, view: View, arguments: Arguments) -> Variables:
        reply = view.ask(self.agent, arguments, collect=False)
        return reply.variables() | {"sources": reply.sources}

    def _spend_since(self, first: date, arguments: Arguments) -> tuple[dict[date, float | None], date]:
        """Return each day's spend, and the last day that is known. The window starts a day early, so it is never empty."""
        reply = USAGE.ask(self.agent, arguments | {"since": first - DAY}, collect=False)
        with self.agent.dataset() as data:
            end = data.known_until(SESSION_SOURCES)
        last_known = end.astimezone(self.agent.config.zone).date() if end else date.min
        return {day.date: day.cost_usd for day in reply.body.days}, last_known
