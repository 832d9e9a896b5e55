"""A period's alerts: what the rules find, compared with the stored history and with the last report."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import structs

from metrics_agent.alerts import lifecycle, rules, runaways
from metrics_agent.alerts.budgets import RULE as BUDGET_RULE
from metrics_agent.alerts.budgets import budget_id, name_spenders
from metrics_agent.alerts.lifecycle import Thresholds
from metrics_agent.alerts.memory import AlertMemory
from metrics_agent.alerts.repositories import alert_title, in_repository, repository_of, thresholds_of
from metrics_agent.alerts.silences import Silences
from metrics_agent.alerts.sources import RULE as SOURCE_RULE
from metrics_agent.alerts.sources import source_alerts
from metrics_agent.ingest.log import SLOT_GRACE
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.spend.budgets import budget_states
from metrics_agent.periods import DAY, HOUR
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.archive import Archive
from reports.model.report import Alert, AlertState
from reports.model.telemetry import BudgetState


class PeriodAlerts:
    def __init__(self, figures: Figures) -> None:
        data = figures.data
        self.db, self.config, self.times, self.figures = data.db, data.config, data.times, figures
        self.budgets = budget_states(data)
        self.period = period = figures.period
        self.memory = AlertMemory(self.db, self.config.repo.key)
        # A job checks the alerts just after its slot, and what it finds counts for the slot.
        self.recorded_until = period.instant + SLOT_GRACE if period.is_slot else period.instant

    def tracked(self) -> list[Alert]:
        """Return the alerts at the period's instant, as they are to be stored."""
        remembered = self._comparable(self.memory.on_at(self.recorded_until))
        firing = self._firing(Thresholds())
        held = Thresholds({alert.id: alert.severity for alert in remembered.values()})
        near_threshold = self._firing(held) if remembered else {}
        return lifecycle.advance(remembered, firing, near_threshold, self._unreadable_since, self.period.instant)

    def reported(self) -> list[Alert]:
        """Return the alerts as a report shows them: critical first, resolved last, each with its state."""
        period, tracked = self.period, self.tracked()
        reported_at, reported = self._last_reported()
        resolved = self._comparable(self.memory.resolved_in(reported_at, self.recorded_until))
        alerts = []
        for alert in (alert for alert in tracked if not alert.resolved_at):
            before = None if alert.id in resolved else reported.get(alert.id)
            since = min(filter(None, (alert.since, (before or alert).since)))
            alerts.append(structs.replace(alert, state=_state(alert, before), since=since))
        on = {alert.id for alert in alerts}
        ended = resolved | {alert.id: alert for alert in tracked if alert.resolved_at}
        # An alert on a weekend's or a week's rate is stored only in the report that showed it.
        for alert in reported.values():
            if (
                alert.id not in on | set(ended)
                and alert.rule in rules.OF_A_WINDOW
                and period.is_slot
                and not self._unreadable_since(alert)
            ):
                ended[alert.id] = structs.replace(alert, resolved_at=period.instant, items=[])
        # A scheduled report leaves out the end of an alert that was never reported.
        alerts += [
            structs.replace(alert, state="resolved", message=f"Resolved: {alert_title(alert)}")
            for alert in ended.values()
            if alert.id not in on and (alert.id in reported or alert.critical_since or not period.is_slot)
        ]
        # A silence that was set after the slot also applies to a job that runs late.
        silences = Silences(self.db, self.config.repo.key).at(self.times.now)
        for alert in alerts:
            alert.silenced_until = max((silence.ends_at for silence in silences if silence.covers(alert)), default=None)
        return sorted(alerts, key=lambda alert: (alert.state == "resolved", alert.severity != "critical"))

    def _firing(self, thresholds: Thresholds) -> dict[str, Alert]:
        """Return the alerts that the rules raise at these thresholds, by id."""
        found = []
        for name, part in self.figures.parts.items():
            own = self._firing_in(part, [], thresholds_of(name, thresholds))
            found += [in_repository(name, alert) for alert in own]
        found += self._firing_in(self.figures, self.budgets, thresholds)
        data, budgets = self.figures.data.for_period(self.period), {budget_id(each): each for each in self.budgets}
        found = [name_spenders(data, budgets[alert.id], alert) if alert.id in budgets else alert for alert in found]
        # Runaways go first, since lists of alerts are cut.
        return {alert.id: alert for alert in (*runaways.runaway_alerts(data), *found)}

    def _firing_in(self, figures: Figures, budgets: list[BudgetState], thresholds: Thresholds) -> list[Alert]:
        return [
            *rules.evaluate(figures, budgets, thresholds),
            *source_alerts(figures.data, self.recorded_until),
        ]

    def _comparable(self, remembered: dict[str, Alert]) -> dict[str, Alert]:
        """Drop the stored alerts on rates unless the period is a day, since they were measured over 24 hours."""
        is_day = abs(self.period.window.length - DAY) <= HOUR
        return {name: alert for name, alert in remembered.items() if is_day or alert.rule not in rules.OF_A_WINDOW}

    def _last_reported(self) -> tuple[datetime, Mapping[str, Alert]]:
        """Return the time of the last report that was sent, and the alerts that were firing in it.

        Without a recent report, a report on demand compares with the start of its window.
        """
        period = self.period
        shares_channel = self.config.schedule.milestones.channel is None or period.kind == "milestone"
        kinds = ["weekly"] if period.kind == "weekly" else ["daily", "milestone"] if shares_channel else ["daily"]
        archive = Archive(self.db, self.config.repo.key)
        reports = filter(None, (archive.live_before(kind, period.instant) for kind in kinds))
        earlier = max(reports, key=lambda report: report.timestamp, default=None)
        if earlier and (period.is_slot or earlier.timestamp >= period.window.start):
            shown = earlier.as_shown()
            closed = {alert.id for alert in shown.alerts if alert.state == "resolved"}
            ended = self.memory.resolved_in(shown.timestamp, shown.timestamp + SLOT_GRACE)
            reported_at = max(
                [shown.timestamp, *(ended[name].resolved_at or shown.timestamp for name in closed & set(ended))]
            )
            return reported_at, {alert.id: alert for alert in shown.firing}
        return period.window.start, {} if period.is_slot else self.memory.on_at(period.window.start)

    def _unreadable_since(self, alert: Alert) -> datetime | None:
        """Return since when the alert's sources have had no data, or None if they are up to date."""
        if alert.rule == SOURCE_RULE or not getattr(self.config.settings.alerts, alert.rule).enabled:
            return None
        if alert.rule == runaways.RULE:
            return runaways.unreadable_since(self.figures.data, alert)
        names = {
            BUDGET_RULE: [source.name for source in SESSION_SOURCES],
            "review_iterations": ["beads", "github"],
        }.get(alert.rule, ["beads"])
        figures = self.figures.parts.get(repository_of(alert) or "", self.figures)
        if figures.parts and alert.rule != BUDGET_RULE:
            return None  # its repository is no longer listed
        sources = [figures.sources[name] for name in names]
        unread = [
            source.as_of or alert.since for source in sources if source.state in ("failed", "stale") or source.as_of
        ]
        if names == ["beads"] and sources[0].state != "off" and figures.state is None:
            unread.append(alert.since)
        return min(filter(None, unread), default=None)


def _state(alert: Alert, reported: Alert | None) -> AlertState:
    was_warning = reported.severity == "warning" if reported else alert.critical_since != alert.since
    return "escalated" if alert.severity == "critical" and was_warning else "ongoing" if reported else "new"
