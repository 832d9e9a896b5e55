"""The alerts as they stand now, and the commands that silence them."""

from datetime import datetime

from msgspec import Struct, structs

from metrics_agent.alerts.memory import AlertMemory
from metrics_agent.alerts.period import PeriodAlerts
from metrics_agent.alerts.silences import Silence, Silences, parse_duration
from metrics_agent.alerts.sources import RULE as SOURCE_RULE
from metrics_agent.config.loading import Config
from metrics_agent.errors import ConfigError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.gather import gather_for_alerts
from metrics_agent.periods import Times, last_24_hours
from metrics_agent.warehouse.database import Warehouse
from reports.model.report import Alert, SourceStatus

_TRACKER_RULES = ("waiting_for_human", "task_failure_rate", "blocked_tasks", "stalled_tasks", "queue_depth")


class AlertStatus(Struct):
    """The alerts of the last 24 hours' report."""

    timestamp: datetime
    alerts: list[Alert]
    silences: list[Silence]
    sources: list[SourceStatus]

    @property
    def has_tracker(self) -> bool:
        return any(source.name == "beads" for source in self._watched())

    @property
    def has_source(self) -> bool:
        return bool(self._watched())

    @property
    def is_known(self) -> bool:
        """Whether any source has been read. If none has, an empty list of alerts says nothing."""
        return any(source.collected_at for source in self._watched())

    def _watched(self) -> list[SourceStatus]:
        """Return the sources that are on, but for git, whose figures no rule looks at."""
        return [source for source in self.sources if source.state != "off" and source.name != "git"]


def alert_status(data: Dataset, *, turns_only: bool = False) -> tuple[AlertStatus, list[Alert]]:
    """Return the alerts as they stand now, and those that have changed since they were recorded. Writes nothing."""
    figures = gather_for_alerts(data, last_24_hours(data.now, data.config.zone))
    alerts = PeriodAlerts(figures)
    silences = Silences(data.db, data.config.repo.key).at(data.now)
    status = AlertStatus(data.now, alerts.reported(), silences, list(figures.sources.values()))
    changed = alerts.memory.changed(alerts.tracked(), data.times)
    return status, alerts.memory.turned(changed, data.now) if turns_only else changed


def remember(warehouse: Warehouse, config: Config, changed: list[Alert], now: datetime) -> None:
    """Store the alerts that have changed."""
    if changed:
        with warehouse.write() as db:
            AlertMemory(db, config.repo.key).record(changed, now)


def silenceable(config: Config, status: AlertStatus) -> list[str]:
    """Return the ids of the alerts that are listed, and of the rules and alerts that could fire here."""
    rules = [
        name for name in structs.asdict(config.settings.alerts) if status.has_tracker or name not in _TRACKER_RULES
    ]
    failing = [f"{SOURCE_RULE}:{source.name}" for source in status.sources if source.state != "off"]
    possible = [*rules, *failing] if status.has_source else []
    return list(dict.fromkeys([*(alert.id for alert in status.alerts), *possible]))


def silence(
    warehouse: Warehouse, config: Config, status: AlertStatus, alert_id: str, length: str, reason: str | None
) -> Silence:
    """Silence an alert or a rule. A rule may be silenced before it fires, and that covers all its alerts."""
    known = silenceable(config, status)
    of_one = {f"{name}@{member.repo.name}" for name in known for member in config.members}
    if alert_id not in known and alert_id not in of_one:
        if not status.has_source or (alert_id in _TRACKER_RULES and not status.has_tracker):
            raise ConfigError(
                f"Nothing was silenced: there is no BEADS data in {config.repo.root}, so {alert_id!r} cannot fire "
                "there. Run this in the repository that has the alert, or pass --repo DIR."
            )
        raise ConfigError(f"There is no alert or rule {alert_id!r}. Choose from: {', '.join(known)}.")
    made = Silence(alert_id, status.timestamp, status.timestamp + parse_duration(length), reason)
    with warehouse.write() as db:
        Silences(db, config.repo.key).add(made)
    return made


def unsilence(warehouse: Warehouse, config: Config, alert_id: str, times: Times) -> None:
    with warehouse.write() as db:
        silences = Silences(db, config.repo.key)
        running = [silence.id for silence in silences.at(times.now)]
        if alert_id not in running:
            raise ConfigError(f"{alert_id!r} has no silence. Those that have one: {', '.join(running) or 'none'}.")
        silences.end(alert_id, times.now)
