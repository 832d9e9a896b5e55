"""Assembles a `Report` from a period's figures."""

from collections.abc import Callable
from dataclasses import replace

from metrics_agent.alerts.period import PeriodAlerts
from metrics_agent.config.loading import Config
from metrics_agent.digest.format_warnings import with_gaps
from metrics_agent.digest.needs_you import needs_you
from metrics_agent.digest.news import compare_with_last, digest_section
from metrics_agent.digest.recommendations import recommend
from metrics_agent.digest.spend import LedgerSection, ledger_section, telemetry_section
from metrics_agent.digest.statement import statement
from metrics_agent.digest.summary import summarise
from metrics_agent.digest.swarm import named_tasks, repository_rows, status, swarm_counts
from metrics_agent.digest.unnamed import leave_unnamed
from metrics_agent.errors import MetricsError, NoDataError
from metrics_agent.fleet.machines import machines
from metrics_agent.ingest.freshness import FRESH_ENOUGH
from metrics_agent.metrics.agents.toggles import DIGEST, LeftOut, left_out
from metrics_agent.metrics.anomalies.search import with_anomalies
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.gather import gather
from metrics_agent.metrics.services import aws, posthog, stripe
from metrics_agent.metrics.shipped.groups import shipped
from metrics_agent.metrics.spend.runtime import runtime_record
from metrics_agent.metrics.trends import trends
from metrics_agent.periods import Period
from metrics_agent.sources import RUNTIME
from reports.model.report import MAX_NEEDS, Business, Report, ReportWindow, StateWhenRun


def build_report(data: Dataset, period: Period, *, names_all: bool = False) -> Report:
    """Build the period's report. With `names_all`, a digest also names the work of agents whose `digest` toggle is off."""
    return _build(data, period, names_all=names_all)[1]


def build_slot_report(data: Dataset, period: Period) -> Report:
    """Build a job's report. If nothing was collected near its slot, add the swarm's state when the job ran."""
    figures, report = _build(data, period)
    if figures.state is None or period.instant - figures.state.collection.collected_at > FRESH_ENOUGH:
        later = gather(data, replace(period, instant=data.times.now, is_slot=False))
        if later.state and not (figures.state and figures.state.collection == later.state.collection):
            shown = _assemble(later, lambda: ledger_section(later.data, later.period))
            report.state_when_run = StateWhenRun(
                timestamp=shown.timestamp,
                status=shown.status,
                summary=shown.summary,
                swarm=shown.swarm,
                tasks=shown.tasks,
                recommendations=shown.recommendations,
                alerts=shown.alerts,
                needs_you=shown.needs_you,
                more_needs=shown.more_needs,
                repositories=shown.repositories,
            )
            compare_with_last(figures.data, report)
    return report


def _build(data: Dataset, period: Period, *, names_all: bool = False) -> tuple[Figures, Report]:
    """Return the period's figures and its report. The ledger is about half of the work, and is made on another core."""
    with data.for_period(period).meanwhile(ledger_section, period) as ledger:
        figures = gather(data, period)
        return figures, _assemble(figures, ledger.result, names_all=names_all)


def _assemble(figures: Figures, get_ledger: Callable[[], LedgerSection], *, names_all: bool = False) -> Report:
    """Build the report on figures that have been gathered already. It asks for the ledger as late as it can."""
    data, config, period = figures.data, figures.data.config, figures.period
    period_alerts = PeriodAlerts(figures)
    alerts, budgets = period_alerts.reported(), period_alerts.budgets
    telemetry = telemetry_section(data, period.window, budgets)
    fleet = machines(data.db, config, period.instant, data.times.now)
    changes = trends(figures)
    is_digest = period.kind == "daily"
    hidden = left_out(data, DIGEST, period.window) if is_digest and not names_all else LeftOut()
    sources = with_gaps(data, figures.sources.values(), period.window.start)
    anomalies = with_anomalies(changes, figures)
    spent = get_ledger()
    if telemetry:
        telemetry.saving_actions = spent.saving_actions
    needs = needs_you(figures, budgets, spent.activity, alerts, hidden) if is_digest else []
    report = Report(
        timestamp=period.instant,
        period=period.kind,
        period_key=period.key,
        date=(period.window.start if period.kind in ("weekly", "monthly") else period.instant)
        .astimezone(config.zone)
        .date(),
        repository=config.repo.name,
        window=ReportWindow(start=period.window.start, end=period.window.end, timezone=config.zone.key),
        is_range=period.is_range,
        status=status(figures, alerts),
        summary=summarise(figures, changes, telemetry),
        sources=sources,
        repositories=repository_rows(figures, alerts, spent.by_repository, fleet),
        machines=fleet,
        swarm=swarm_counts(figures),
        tasks=named_tasks(figures),
        agents=figures.outcomes.agents,
        knowledge=figures.knowledge,
        throughput=figures.outcomes.throughput,
        quality=figures.outcomes.quality,
        pull_requests=figures.pull_requests,
        business=_business(data, period),
        infrastructure=aws.infrastructure(data, period),
        trends=anomalies,
        telemetry=telemetry,
        runtime=runtime_record(data, period.window) if data.statuses([RUNTIME]) else None,
        ledger=spent.ledger,
        needs_you=needs[:MAX_NEEDS],
        more_needs=needs[MAX_NEEDS:],
        shipped=shipped(figures) if period.kind == "weekly" else None,
        statement=statement(data, period) if period.kind == "monthly" else None,
        recommendations=recommend(figures, alerts),
        alerts=alerts,
    )
    if hidden.names:
        leave_unnamed(data, report, hidden)
    if is_digest:
        report.digest = digest_section(data, report, hidden)
        compare_with_last(data, report)
    return report


def _business(data: Dataset, period: Period) -> Business:
    section = Business()
    if data.status("posthog").state != "off":
        section.product = product = posthog.product_usage(data, period)
        section.active_users, section.error_rate = product.active_users, product.error_rate
    if data.status("stripe").state != "off":
        section.revenue = revenue = stripe.revenue(data, period)
        section.active_subscriptions, section.mrr = revenue.active_subscriptions, revenue.mrr
        section.recent_cancellations = revenue.recent_cancellations
    return section


def require_data(report: Report, config: Config, *, accepts_git: bool = False) -> None:
    """Raise if no source has ever given anything to report on.

    With `accepts_git`, a git repository with a commit is enough. A job does not accept it, so that a schedule which has
    lost its tracker or its configuration fails, and does not go on posting.
    """
    if any(source.collected_at for source in report.sources if source.name != "git"):
        return
    if failures := [source.detail or source.name for source in report.sources if source.state == "failed"]:
        raise MetricsError(" ".join(failures))
    if config.repo.beads_dir.is_dir() and not any(source.detail for source in report.sources):
        raise MetricsError("Nothing has been collected yet. Run `metrics-agent collect`, or leave out --no-collect.")
    if accepts_git and report.source("git").newest_at:
        return
    raise NoDataError(
        f"There is no BEADS data in {config.repo.root}, and no agent's logs have been read. To list the logs on this "
        "machine, run `metrics-agent init`. Or pass --repo DIR, or try `metrics-agent demo`."
    )
