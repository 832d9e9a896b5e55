"""A report's sections on spend: telemetry and the ledger."""

from dataclasses import dataclass, field, replace

from msgspec.structs import asdict

from metrics_agent.digest.needs_you import Activity
from metrics_agent.metrics.arithmetic import percent_change, percentage
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.ledger import progress
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.places import place_folders
from metrics_agent.metrics.ledger.summary import RepositorySpend, by_repository, summarise
from metrics_agent.metrics.savings.summary import savings
from metrics_agent.metrics.spend.budgets import Budgets, budget_states
from metrics_agent.metrics.spend.calls import calls_in
from metrics_agent.metrics.spend.efficiency import efficiency
from metrics_agent.metrics.spend.plans import plan_spend
from metrics_agent.metrics.spend.sessions import FinishedSessions
from metrics_agent.metrics.spend.smells import Finding, SmellSearch
from metrics_agent.metrics.spend.usage import SUM_CALLS, Amounts, added, usage
from metrics_agent.periods import DAY, HOUR, Period, Window, month_window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import Row
from reports.model.ledger import Ledger
from reports.model.telemetry import BudgetState, CostlyFinding, DaySpend, ModelSpend, SavingAction, Spend, Telemetry

MAX_MODELS = 10
MAX_SAVING_ACTIONS = 3
MAX_LEDGER_ROWS = 20


def telemetry_section(data: Dataset, window: Window, budgets: list[BudgetState]) -> Telemetry | None:
    """Return the section, or None if no source of sessions is on."""
    if not data.statuses(SESSION_SOURCES):
        return None
    if data.known_until(SESSION_SOURCES) is None:
        return Telemetry()
    of_month = _in_month_of(data, window)
    if data.period and data.period.kind == "monthly":
        budgets = budget_states(of_month)
    month = Budgets(of_month).forecast().for_report()
    section = Telemetry(month=month, budgets=budgets, plans=plan_spend(data, window))
    if data.known(SESSION_SOURCES, window):
        _add_spend(section, data, window)
        _add_sessions(section, data, window)
    return section


def _in_month_of(data: Dataset, window: Window) -> Dataset:
    """Return the data as it stood in the month in which the window ends, so that "this month" is never a later one."""
    zone = data.config.zone
    month = month_window((window.end - DAY.resolution).astimezone(zone).date(), zone)
    if data.period is None or data.now < month.end:
        return data
    return data.for_period(replace(data.period, instant=month.end - DAY.resolution))


def _top_savings(data: Dataset, window: Window) -> list[SavingAction]:
    return [SavingAction(**asdict(action)) for action in savings(data, window).actions[:MAX_SAVING_ACTIONS]]


@dataclass
class LedgerSection:
    """What a report takes from the ledger."""

    # None where no telemetry source is on.
    ledger: Ledger | None
    by_repository: dict[str, RepositorySpend] = field(default_factory=dict)
    # The last day's activity. Only a daily digest has it.
    activity: Activity = field(default_factory=Activity)
    # Only a weekly report has them. They weigh models by the same attribution.
    saving_actions: list[SavingAction] = field(default_factory=list)


def ledger_section(data: Dataset, period: Period) -> LedgerSection:
    if not data.known(SESSION_SOURCES, period.window):
        return LedgerSection(Ledger() if data.statuses(SESSION_SOURCES) else None)
    settings, attribution = data.config.settings, Attribution(data, period.window)
    ledger = summarise(attribution, MAX_LEDGER_ROWS)
    section = LedgerSection(ledger)
    if data.config.members:
        section.by_repository = by_repository(attribution, outcomes_known=ledger.outcomes_known)
    if period.kind == "weekly":
        section.saving_actions = _top_savings(data, period.window)
    if period.kind == "daily" and settings.needs_you.enabled:
        recent = Window.before(data.now, max(DAY, settings.beads.stalled_after_hours * HOUR))
        if abs(recent.length - period.window.length) > HOUR:
            attribution = Attribution(data, recent)
        spending = progress.spend_since_progress(attribution, settings.needs_you.spend_usd)
        section.activity = Activity(spending, progress.last_calls(attribution))
    return section


def _add_spend(section: Telemetry, data: Dataset, window: Window) -> None:
    used, by_folder = usage(data, window), _by_folder(data, window)
    section.spend_all = _spend(used.totals)
    # Some sources record no folder at all, and then nothing is known of where they spent.
    if by_folder:
        section.spend_in_repository = _spend(Amounts(**added([row for row in by_folder if row["is_inside"]])))
    section.calls_without_folder = (used.totals.calls or 0) - sum(row["calls"] for row in by_folder)
    section.spend_all_before = _spend(usage(data, window.previous(data.config.zone)).totals)
    # A source that is stale without a date has lost one of its machines.
    lacks_a_machine = any(source.state == "stale" and not source.as_of for source in data.statuses(SESSION_SOURCES))
    if data.fully_known(SESSION_SOURCES, window) and not lacks_a_machine:
        section.spend_change = percent_change(section.spend_all.cost_usd, section.spend_all_before.cost_usd)
    section.days = [DaySpend(date=day.date, cost_usd=day.cost_usd) for day in used.days]
    section.models = [ModelSpend(model=model.model, spend=_spend(model)) for model in used.models[:MAX_MODELS]]
    section.unpriced_models = [model.model or "unknown" for model in used.models if model.unpriced_calls]


def _add_sessions(section: Telemetry, data: Dataset, window: Window) -> None:
    scores = efficiency(data, window, None, None)
    smells = SmellSearch(FinishedSessions(data, window, include_running=True))
    section.sessions, section.mean_efficiency_score = scores.count, scores.mean_score
    section.lower_bound_sessions = scores.lower_bound_count
    section.findings = [_finding(found) for found in smells.costliest(data.config.settings.telemetry.digest_findings)]
    section.smell_counts, section.failed_detectors = smells.counts(), list(smells.failed)


def _by_folder(data: Dataset, window: Window) -> list[Row]:
    """Sum the window's calls by working folder, with whether each folder is in the repository."""
    folders = f"""SELECT coalesce(call.cwd, session.cwd) AS folder, {SUM_CALLS}
                  FROM {calls_in("global", of_one=False)} AS call
                  LEFT JOIN (SELECT runtime, session_id, cwd FROM session_facts WHERE cwd IS NOT NULL) AS session
                      USING (runtime, session_id)
                  GROUP BY folder"""
    place_folders(data.db, data.config, folders, start=window.start, end=window.end)
    return data.db.rows("FROM folders JOIN places USING (folder)")


def _spend(amounts: Amounts) -> Spend:
    if amounts.calls is None:
        return Spend()
    prompt = sum(filter(None, (amounts.input_tokens, amounts.cache_read_tokens, amounts.cache_write_tokens)))
    return Spend(
        cost_usd=amounts.cost_usd,
        is_estimate=bool(amounts.estimated_usd),
        estimated_usd=amounts.estimated_usd,
        calls=amounts.calls,
        tokens=prompt + (amounts.output_tokens or 0),
        cache_hit_rate=percentage(amounts.cache_read_tokens, prompt),
        unpriced_calls=amounts.unpriced_calls,
        unpriced_tokens=amounts.unpriced_tokens,
    )


def _finding(found: Finding) -> CostlyFinding:
    return CostlyFinding(
        smell=found.smell,
        severity=found.severity,
        session_id=found.session_id,
        runtime=found.runtime,
        detail=found.detail,
        advice=found.advice,
        cost_usd=found.cost_usd,
        at_stake_usd=found.at_stake_usd,
        is_running=found.is_running,
        short_id=found.short_id,
        name=found.name,
    )
