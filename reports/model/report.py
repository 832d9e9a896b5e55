"""The report, as it is stored and as every surface shows it. Unknown values are None; rates are percentages."""

import re
from collections.abc import Iterable
from datetime import date, datetime
from typing import Any, Literal

import msgspec
from msgspec import field, structs

from reports.model.anomalies import MONEY_METRICS, Anomaly, WeekOnWeek
from reports.model.digest import Digest
from reports.model.ledger import ByOutcome, Cost, Ledger
from reports.model.parts import Duration, Part, Task
from reports.model.runtime import RuntimeRecord
from reports.model.services import Infrastructure, ProductUsage, PullRequests, Revenue
from reports.model.shipped import Shipped
from reports.model.statement import Statement
from reports.model.telemetry import Telemetry

SCHEMA_VERSION = 1
MAX_NEEDS = 5

Status = Literal["ok", "warning", "critical", "unknown"]
Severity = Literal["warning", "critical"]
AlertState = Literal["new", "ongoing", "escalated", "resolved"]
PeriodName = Literal["daily", "weekly", "monthly", "milestone"]

# The sentences that end a source's detail. In that of several repositories, the next one's name follows them.
_BAD_LINES = re.compile(
    r" (?:Skipped \S+ bad lines?|Merged \S+ repeated ids?, keeping the newest) \(first: .*?\)\.(?= |$)"
)


class ReportWindow(Part, kw_only=True):
    """The time that a report covers. It includes its start and excludes its end."""

    start: datetime
    end: datetime
    timezone: str


class SourceStatus(Part, kw_only=True):
    """Where the data came from and how far it can be trusted."""

    name: str
    state: Literal["ok", "stale", "failed", "off"]
    origin: str | None = None
    newest_at: datetime | None = None
    collected_at: datetime | None = None
    as_of: datetime | None = None
    skipped: int = 0
    merged: int = 0
    problems: list[str] = field(default_factory=list)
    detail: str | None = None
    # Sentences on usage in an unknown shape, and on totals that differ from the agent's own.
    gaps: list[str] = field(default_factory=list)

    def without_bad_lines(self) -> "SourceStatus":
        """Return a copy whose `detail` leaves out the skipped and merged lines, which are warned of only once."""
        return structs.replace(self, detail=self.detail and _BAD_LINES.sub("", self.detail))

    @property
    def has_remark(self) -> bool:
        """Tell whether `detail` says more than where the data came from.

        A collector's note is stored nowhere else: it stands in brackets, as do the places of skipped lines.
        """
        return "(" in (self.detail or "")


def known_until(sources: Iterable[SourceStatus], now: datetime) -> datetime | None:
    """Return the time at which the sources' data ends: `now` if any is up to date, None if none was ever read."""
    ends = [source.as_of or now for source in sources if source.collected_at]
    return min(max(ends), now) if ends else None


class Blocker(Task, kw_only=True):
    """A task that blocks others. `holds_up` counts all that wait for it, and `frees` those that closing it would unblock."""

    frees: int
    holds_up: int


class Swarm(Part, kw_only=True):
    """Counts of tasks, agents and worktrees at the report's timestamp."""

    as_of: datetime | None = None
    active_epics: int | None = None
    active_tasks: int | None = None
    active_agents: int | None = None
    pending_tasks: int | None = None
    blocked_tasks: int | None = None
    blocked_by_status: int | None = None
    blocked_by_dependency: int | None = None
    waiting_for_human: int | None = None
    epics_waiting_for_human: int | None = None
    stalled_tasks: int | None = None
    worktrees_busy: int | None = None
    worktrees_total: int | None = None
    worktrees_busy_definition: str | None = None
    tasks_completed_last_24h: int | None = field(default=None, name="tasksCompletedLast24h")
    prs_created_last_24h: int | None = field(default=None, name="prsCreatedLast24h")
    prs_merged_last_24h: int | None = field(default=None, name="prsMergedLast24h")

    @property
    def waiting_with_epics(self) -> int | None:
        """Count the tasks and epics that wait for a human."""
        return None if self.waiting_for_human is None else self.waiting_for_human + (self.epics_waiting_for_human or 0)


class NamedTasks(Part, kw_only=True):
    """Some of the tasks behind each count, the most important first."""

    completed: list[Task] = field(default_factory=list)
    failed: list[Task] = field(default_factory=list)
    waiting_for_human: list[Task] = field(default_factory=list)
    stalled: list[Task] = field(default_factory=list)
    active_epics: list[Task] = field(default_factory=list)
    blockers: list[Blocker] = field(default_factory=list)


class AgentMetrics(Part, kw_only=True):
    agent_type: str
    period: PeriodName
    tasks_assigned: int
    tasks_completed: int
    tasks_failed: int
    tasks_dropped: int
    success_rate: float | None
    effectiveness_score: float | None
    average_task_duration_minutes: float | None
    review_pass_rate: float | None
    tasks_reviewed: int
    work_time: Duration
    lead_time: Duration


class FactRef(Part, kw_only=True):
    id: str
    type: str
    file: str
    line: int
    outdated_reports: int


class Knowledge(Part, kw_only=True):
    total_facts: int | None = None
    facts_by_type: dict[str, int] | None = None
    facts_added_this_week: int | None = None
    facts_added_by_type: dict[str, int] | None = None
    facts_used_this_week: int | None = None
    average_confidence: float | None = None
    outdated_reports: int | None = None
    outdated_fact_count: int | None = None
    outdated_facts: list[FactRef] = field(default_factory=list)
    unused_fact_count: int | None = None
    unused_facts: list[FactRef] = field(default_factory=list)


class Throughput(Part, kw_only=True):
    tasks_created: int | None = None
    tasks_closed: int | None = None
    tasks_completed: int | None = None
    tasks_dropped: int | None = None
    tasks_failed: int | None = None
    tasks_bulk_closed: int | None = None
    closed_before_created: int | None = None
    closed_without_date: int | None = None
    success_rate: float | None = None
    work_time: Duration = field(default_factory=Duration)
    lead_time: Duration = field(default_factory=Duration)
    issues_closed: int | None = None
    prs_created: int | None = None
    prs_merged: int | None = None
    # From git, where GitHub is off. `time_to_land` runs from the first model call to the default branch.
    merges: int | None = None
    reverts: int | None = None
    time_to_land: Duration = field(default_factory=Duration)
    cycle_time: Duration = field(default_factory=Duration)
    cycle_time_basis: str | None = None
    avg_cycle_time_days: float | None = None


class Quality(Part, kw_only=True):
    first_pass_review_rate: float | None = None
    avg_review_iterations: float | None = None
    reviewed: int | None = None
    passed_first_review: int | None = None
    security_issues_found: int | None = None


class Business(Part, kw_only=True):
    active_users: int | None = None
    error_rate: float | None = None
    active_subscriptions: int | None = None
    recent_cancellations: int | None = None
    mrr: dict[str, float] | None = None
    # None while their source is off.
    product: ProductUsage | None = None
    revenue: Revenue | None = None


class Trends(Part, kw_only=True):
    """Comparisons with earlier periods. A change is a percentage of the period before, and None if that was zero."""

    throughput_change: float | None = None
    tasks_completed_change: float | None = None
    blocker_trend: Literal["increasing", "stable"] | None = None
    blocked_week_before: int | None = None
    knowledge_growth: float | None = None
    knowledge_rate: float | None = None
    anomalies: list[Anomaly] = field(default_factory=list)
    week_on_week: list[WeekOnWeek] = field(default_factory=list)
    previous: Throughput = field(default_factory=Throughput)
    completed_history: list[int | None] = field(default_factory=list)
    last_active_week: str | None = None

    @property
    def rising_or_falling(self) -> list[WeekOnWeek]:
        return [trend for trend in self.week_on_week if trend.label != "steady"]

    def without_money(self) -> "Trends":
        return msgspec.structs.replace(
            self,
            anomalies=[anomaly for anomaly in self.anomalies if anomaly.metric not in MONEY_METRICS],
            week_on_week=[trend for trend in self.week_on_week if trend.metric not in MONEY_METRICS],
        )


_CAUSES = {
    "budget": re.compile(r"(.*?)\. (Top sessions: .*)", re.DOTALL),
    "runaway_session": re.compile(r"(.* an hour[^:]*): (.*)", re.DOTALL),
}


class Alert(Part, kw_only=True):
    id: str
    rule: str
    severity: Severity
    state: AlertState = "new"
    value: float
    threshold: float
    message: str
    items: list[Task] = field(default_factory=list)
    blockers: list[Blocker] = field(default_factory=list)
    since: datetime | None = None
    critical_since: datetime | None = None
    # Set while the figure is just under its threshold.
    easing_since: datetime | None = None
    resolved_at: datetime | None = None
    silenced_until: datetime | None = None
    # Set if the source cannot be read: the alert is as it was at this time.
    as_of: datetime | None = None

    @property
    def is_news(self) -> bool:
        return self.state in ("new", "escalated")

    @property
    def headline(self) -> str:
        """Return the message without its `cause`."""
        return self._parts()[0]

    @property
    def cause(self) -> str:
        """Return what the message says of a budget's top sessions, or of a runaway's evidence. Others have none."""
        return self._parts()[1]

    def _parts(self) -> tuple[str, str]:
        found = _CAUSES[self.rule].fullmatch(self.message) if self.rule in _CAUSES else None
        return (found[1], found[2]) if found else (self.message, "")

    @property
    def item_count(self) -> float:
        """Count the tasks concerned. `items` may be cut, but for some rules `value` is their full count."""
        counts_tasks = self.rule in ("blocked_tasks", "waiting_for_human", "queue_depth", "stalled_tasks")
        return self.value if self.items and counts_tasks else len(self.items)

    def hours_on(self, now: datetime) -> float:
        """Return how long it has been on, or was on until it resolved."""
        return ((self.resolved_at or now) - (self.since or now)).total_seconds() / 3600


class Milestone(Part, kw_only=True):
    """Why a milestone report was made."""

    prs_merged: int | None = None
    epics_closed: list[Task] = field(default_factory=list)


class Recommendation(Part, kw_only=True):
    """A recommended action, with the figure that is its reason and the tasks concerned."""

    id: str
    action: str
    reason: str
    items: list[Task] = field(default_factory=list)


class Need(Part, kw_only=True):
    """Something that needs a person today. `id` is that of a task, a pull request or a budget alert."""

    kind: Literal["budget", "spend_without_progress", "waiting_for_human", "idle_claim", "review"]
    id: str
    title: str
    figure: str
    next_step: str
    # What it is ranked by: the tasks that wait behind it, and the dollars at stake.
    holds_up: int | None = None
    at_stake_usd: float | None = None


class RepositoryRow(Part, kw_only=True):
    """One of several repositories, with the figures that its own report would have."""

    name: str
    status: Status
    sources: list[SourceStatus]
    swarm: Swarm
    throughput: Throughput
    spend: Cost | None = None
    by_outcome: ByOutcome | None = None

    def is_off(self, source_name: str) -> bool:
        return any(source.name == source_name and source.state == "off" for source in self.sources)


class Machine(Part, kw_only=True):
    """Another machine, known from its export."""

    id: str
    name: str
    state: Literal["ok", "stale", "retired"]
    exported_at: datetime
    has_telemetry: bool
    repositories: list[str]
    failing_sources: list[str]


class StateWhenRun(Part, kw_only=True):
    """The swarm's state when a late job ran. It is kept if the state at the scheduled time is unknown or long out of date."""

    timestamp: datetime
    status: Status
    summary: str
    swarm: Swarm
    tasks: NamedTasks
    recommendations: list[Recommendation]
    alerts: list[Alert]
    needs_you: list[Need] = field(default_factory=list)
    more_needs: list[Need] = field(default_factory=list)
    repositories: list[RepositoryRow] = field(default_factory=list)


class Report(Part, kw_only=True):
    """A daily digest, a weekly or monthly report, or a milestone report."""

    schema_version: int = SCHEMA_VERSION
    timestamp: datetime
    period: PeriodName
    period_key: str
    date: date
    origin: Literal["request", "live", "backfill"] = "request"
    repository: str
    window: ReportWindow
    # Whether the window was asked for by its ends or its length.
    is_range: bool = False
    status: Status
    summary: str
    sources: list[SourceStatus]
    # Empty for a single repository, and without the fleet source.
    repositories: list[RepositoryRow] = field(default_factory=list)
    machines: list[Machine] = field(default_factory=list)
    swarm: Swarm
    tasks: NamedTasks
    agents: list[AgentMetrics]
    knowledge: Knowledge
    throughput: Throughput
    quality: Quality
    pull_requests: PullRequests | None = None
    business: Business = field(default_factory=Business)
    infrastructure: Infrastructure = field(default_factory=Infrastructure)
    trends: Trends
    telemetry: Telemetry | None = None
    runtime: RuntimeRecord | None = None
    ledger: Ledger | None = None
    # Only in a weekly report, and only in a monthly one.
    shipped: Shipped | None = None
    statement: Statement | None = None
    needs_you: list[Need] = field(default_factory=list)
    # All that rank below the five of `needs_you`.
    more_needs: list[Need] = field(default_factory=list)
    recommendations: list[Recommendation]
    alerts: list[Alert]
    state_when_run: StateWhenRun | None = None
    milestone: Milestone | None = None
    # Only a daily report has it.
    digest: Digest | None = None

    @property
    def all_needs(self) -> list[Need]:
        """Return everything that needs a person, in order of rank."""
        return [*self.needs_you, *self.more_needs]

    @property
    def has_beads(self) -> bool:
        return self.source("beads").state != "off"

    @property
    def is_one_page(self) -> bool:
        """Tell whether its short form is a page, as for the weekly and the monthly report, and not a digest."""
        return self.period in ("weekly", "monthly")

    @property
    def full_command(self) -> str:
        """Return the command that prints all of this weekly or monthly report."""
        option = "--month" if self.period == "monthly" else "--week" if "-W" in self.period_key else None
        if option:
            return f"metrics-agent report {self.period} {option} {self.period_key} --full"
        return "--full" if self.is_range else "metrics-agent report weekly --full"

    @property
    def firing(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.state != "resolved"]

    @property
    def unsilenced_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts if not alert.silenced_until]

    @property
    def rules_with_news(self) -> list[str]:
        """Return the rules of the alerts that are new or escalated, and not silenced."""
        return [alert.rule for alert in self.unsilenced_alerts if alert.is_news]

    @property
    def first_silence_ends(self) -> datetime | None:
        """Return when the first of the firing alerts stops being silenced."""
        return min((alert.silenced_until for alert in self.firing if alert.silenced_until), default=None)

    def ends_early(self, source_name: str) -> bool:
        """Tell whether the source's figures stop before the window does, so that they cannot be compared."""
        as_of = self.source(source_name).as_of
        return as_of is not None and as_of < self.window.end

    def as_shown(self) -> "Report":
        """Return the report to show to people: with `state_when_run` applied, since a later state is better than none."""
        later = self.state_when_run
        return msgspec.structs.replace(self, **msgspec.structs.asdict(later)) if later else self

    def without_money(self) -> "Report":
        """Return a copy without spend or revenue, for places that more people can read than the team's own channel."""
        shown = self.as_shown()
        alerts = [alert for alert in shown.alerts if alert.rule not in ("budget", "runaway_session")]
        business = Business(
            active_users=shown.business.active_users,
            error_rate=shown.business.error_rate,
            product=shown.business.product,
        )
        needs = [need for need in shown.all_needs if need.kind not in ("budget", "spend_without_progress")]
        rows = [msgspec.structs.replace(row, spend=None, by_outcome=None) for row in shown.repositories]
        shown = msgspec.structs.replace(shown, needs_you=needs[:MAX_NEEDS], more_needs=needs[MAX_NEEDS:])
        shown = msgspec.structs.replace(
            shown,
            trends=shown.trends.without_money(),
            ledger=None,
            statement=None,
            runtime=None,
            digest=None,
            repositories=rows,
        )
        return msgspec.structs.replace(shown, telemetry=None, business=business, alerts=alerts, state_when_run=None)

    def without_swarm(self) -> "Report":
        """Return a copy without the sources that have no bearing on spend, so that a statement does not warn of them."""
        unrelated = ("beads", "knowledge", "posthog", "stripe", "aws", "skill_log", "runtime")
        sources = [source for source in self.sources if source.name not in unrelated]
        return msgspec.structs.replace(self, sources=sources, repositories=[], swarm=Swarm(), state_when_run=None)

    def named_task_ids(self) -> set[str]:
        """Return the ids of the tasks that the report names, without those of pull requests."""
        shown = self.as_shown()
        lists = [*msgspec.structs.astuple(shown.tasks), shown.all_needs, *(each.items for each in shown.alerts)]
        lists += [each.items for each in shown.recommendations] + [each.blockers for each in shown.alerts]
        lists += [self.ledger.tasks, self.ledger.epics] if self.ledger else []
        groups = self.shipped.groups if self.shipped else []
        lists += [[item for item in group.items if item.kind == "task"] for group in groups]
        lists += [[group for group in groups if group.id]]
        return {item.id for items in lists for item in items if "#" not in item.id}

    def source(self, name: str) -> SourceStatus:
        """Return a source's status. One that is not listed is off."""
        return next((source for source in self.sources if source.name == name), SourceStatus(name=name, state="off"))

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode()

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `to_json` as a dict."""
        return dict(msgspec.to_builtins(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Report":
        return msgspec.json.decode(text, type=cls)


def json_schema() -> dict[str, Any]:
    """Return the published schema, `docs/report.schema.json`."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Report)}
