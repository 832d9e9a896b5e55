"""The daily digest and the weekly report, on demand."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from metrics_agent.agent import Agent
from metrics_agent.errors import ConfigError
from metrics_agent.periods import KINDS, PeriodKind
from metrics_agent.views.parameters import WINDOW, Parameter
from metrics_agent.views.replies import Reply
from metrics_agent.views.view import Values, View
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
        if as_table:
            raise self._not_a_table()
        return self.answer(agent, collect=collect, **self.checked(arguments, agent))


def _report(agent: Agent, period: PeriodKind | None, **options: Any) -> Reply:
    report = agent.report(period or "daily", **options)
    return ReportReply(report, f"{report.period}.md.j2", sources=report.sources)


def _check(values: Values) -> None:
    if values["week"] and values["period"] == "daily":
        raise ConfigError("--week belongs to the weekly report. Ask for the period weekly, or leave out --week.")


REPORT = ReportView(
    name="report",
    command="report",
    title="Report",
    summary="The last 24 hours or 7 days",
    description="Show the report on the last 24 hours or 7 days, or on an ISO week. Stores and sends nothing.",
    parameters=(
        Parameter("period", "The last 24 hours, or the last 7 days.", choices=KINDS, is_positional=True),
        Parameter("week", "One ISO week, as its scheduled report covers it.", metavar="2026-W02"),
        *WINDOW,
    ),
    check=_check,
    answer=_report,
    reply_types=(Report,),
    template="daily.md.j2",
    examples={
        "The last 24 hours": "report daily",
        "The last 7 days, for a program": "report weekly --json",
        "One past week, as Markdown": "report weekly --week 2026-W02 --format markdown",
    },
)
VIEWS = (REPORT,)
