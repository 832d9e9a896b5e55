"""The history of alerts, stored in the warehouse."""

from collections.abc import Iterable
from datetime import datetime

from metrics_agent.ingest import wrong_clock
from metrics_agent.periods import Times
from metrics_agent.warehouse.connection import Connection, Row
from reports.model.report import Alert

_FIELDS = (
    "id",
    "rule",
    "severity",
    "value",
    "threshold",
    "message",
    "since",
    "critical_since",
    "easing_since",
    "resolved_at",
)
_COLUMNS = ", ".join(_FIELDS)


class AlertMemory:
    def __init__(self, db: Connection, repo: str) -> None:
        self.db = db
        self.repo = repo

    def on_at(self, instant: datetime) -> dict[str, Alert]:
        """Return the alerts that were firing at the instant, by id."""
        rows = self._last_rows("changed_at <= $until", until=instant)
        return {row["id"]: Alert(**row) for row in rows if row["resolved_at"] is None}

    def resolved_in(self, after: datetime, until: datetime) -> dict[str, Alert]:
        """Return the alerts that were resolved between the two times, by id."""
        rows = self._last_rows("resolved_at > $after AND resolved_at <= $until", after=after, until=until)
        return {row["id"]: Alert(**row) for row in rows}

    def changed(self, alerts: Iterable[Alert], times: Times) -> list[Alert]:
        """Return the alerts that differ from what is stored.

        Return none for a past time that has later records, or under a clock that is unset or behind.
        """
        query = "SELECT count(*) FROM alert_states WHERE repo = $repo AND changed_at > $now AND changed_at <= $real"
        if self.db.value(query, repo=self.repo, now=times.now, real=times.real):
            return []
        known = {alert_id: _row(alert) for alert_id, alert in self.on_at(times.now).items()}
        changed = [alert for alert in alerts if _row(alert) != known.get(alert.id)]
        return [] if changed and wrong_clock.judge(self.db, times.real) == "is_behind" else changed

    def turned(self, alerts: Iterable[Alert], now: datetime) -> list[Alert]:
        """Return the alerts that began, ended, eased or changed severity. One whose figure alone has moved is left out."""
        known = {alert_id: _phase(alert) for alert_id, alert in self.on_at(now).items()}
        return [alert for alert in alerts if _phase(alert) != known.get(alert.id)]

    def history(self, alert_id: str, until: datetime) -> list[Row]:
        """Return each recorded change of an alert, the latest first."""
        return self.db.rows(
            f"""SELECT changed_at, {_COLUMNS} FROM alert_states WHERE repo = $repo AND id = $id AND changed_at <= $until
                ORDER BY changed_at DESC""",
            repo=self.repo,
            id=alert_id,
            until=until,
        )

    def record(self, alerts: Iterable[Alert], now: datetime) -> None:
        for alert in alerts:
            # Later rows can only come from a --now in the future, or a clock that was set back.
            self.db.execute(
                "DELETE FROM alert_states WHERE repo = $repo AND id = $id AND changed_at >= $now",
                repo=self.repo,
                id=alert.id,
                now=now,
            )
            self.db.insert("alert_states", repo=self.repo, changed_at=now, **_row(alert))

    def _last_rows(self, condition: str, **values: datetime) -> list[Row]:
        return self.db.rows(
            f"""SELECT {_COLUMNS} FROM alert_states WHERE repo = $repo AND {condition}
                QUALIFY row_number() OVER (PARTITION BY id ORDER BY changed_at DESC) = 1 ORDER BY id""",
            repo=self.repo,
            **values,
        )


def _phase(alert: Alert) -> tuple[object, ...]:
    return alert.severity, alert.easing_since, alert.resolved_at


def _row(alert: Alert) -> Row:
    return {name: getattr(alert, name) for name in _FIELDS}
