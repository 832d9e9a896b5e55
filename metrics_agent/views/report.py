"""The daily digest and the weekly and monthly reports, on demand."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from metrics_agent.agent import Agent
from metrics_agent.errors import ConfigError
from metrics_agent.periods import KINDS, PeriodKind
from metrics_agent.views.parameters import WINDOW, Parameter
from metrics_agent.views.replies import Reply
from metrics_agent.views.tables import Table, table_with
from metrics_agent.views.view import Values, View
from reports.model.parts import by_field_name
from reports.model.report import Report


@dataclass(frozen=True)
class ReportReply(Reply):
    """The report as it is stored and published, with camelCase keys."""

    shows_sources: ClassVar[bool] = True

    def to_json(self) -> dict[str, Any]:
        return dict(self.body.to_dict())

    def variables(self) -> dict[str, Any]:
        return {"report": self.body.as_shown()}


class ReportView(View):
    """Leaves collecting to `Agent.report`, which asks the web services about the report's own window."""

    def ask(
        self, agent: Agent, arguments: Mapping[str, object], *, collect: bool = True, as_table: bool = False
    ) -> Reply:
        values = self.checked(arguments, agent)
        if as_table and values["period"] != "monthly":
            raise ConfigError("This report is not a table, so it has no CSV. Ask for the period monthly, or for JSON.")
        reply = self.answer(agent, collect=collect, **values)
        return replace(reply, table=_statement_table(reply.body)) if as_table else reply


def _statement_table(report: Report) -> Table:
    """Return a row for each project, person and model. The rows add up to the month's total."""
    paid = ["paid_usd"] if report.telemetry and report.telemetry.plans else []
    columns = ["month", "project", "person", "model", "cost_usd", *paid, "tokens", "calls", "unpriced_calls"]
    lines = report.statement.lines if report.statement else []
    return table_with(columns, [by_field_name(line) | {"month": report.period_key} for line in lines])


def _report(agent: Agent, period: PeriodKind | None, **options: Any) -> Reply:
    report = agent.report(period or "daily", **options)
    return ReportReply(report, f"{report.period}.md.j2", sources=report.sources)


def _check(values: Values) -> None:
    if values["week"] and values["period"] == "daily":
        raise ConfigError("--week belongs to the weekly report. Ask for the period weekly, or leave out --week.")
    if values["month"]:
        if values["period"] not in (None, "monthly"):
            raise ConfigError(
                "--month belongs to the monthly report. Ask for the period monthly, or leave out --month."
            )
        values["period"] = "monthly"


REPORT = ReportView(
    name="report",
    command="report",
    title="Report",
    summary="The last 24 hours, 7 days or month",
    description="Show the report on the last 24 hours or 7 days, on an ISO week, or on a month's spend. Stores and sends nothing.",
    parameters=(
        Parameter(
            "period", "The last 24 hours, the last 7 days, or the last whole month.", choices=KINDS, is_positional=True
        ),
        Parameter("week", "One ISO week, as its scheduled report covers it.", metavar="2026-W02"),
        Parameter("month", "The month of the monthly report: 2026-01, `last` or `this`.", metavar="MONTH"),
        *WINDOW,
    ),
    check=_check,
    answer=_report,
    reply_types=(Report,),
    template="daily.md.j2",
    table="lines",
    examples={
        "The last 24 hours": "report daily",
        "The last 7 days, for a program": "report weekly --json",
        "One past week, as Markdown": "report weekly --week 2026-W02 --format markdown",
        "Last month's spend, for a spreadsheet": "report monthly --format csv",
    },
)
VIEWS = (REPORT,)
