"""The monthly report's statement: spend by project, person and model, beside the month before."""

from datetime import datetime

from metrics_agent.metrics.arithmetic import percent_change
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.breakdown import SpendRow, added, breakdown
from metrics_agent.metrics.spend.breakdown_periods import Gaps, calendar_window
from metrics_agent.periods import WEEK, Period, Window
from metrics_agent.sources import SESSION_SOURCES
from reports.model.statement import Statement, StatementLine, StatementRow

_KEYS = ("project", "person", "model")


def statement(data: Dataset, period: Period) -> Statement:
    zone, window = data.config.zone, period.window
    whole = calendar_window(period.key, zone)
    before = whole.previous(zone)
    found = Statement(month=window.start.astimezone(zone).date(), is_running=window.end < whole.end)
    first_call: datetime | None = data.db.value("SELECT min(called_at) FROM model_calls")
    if first_call and first_call > before.start:
        found.records_begin = first_call.astimezone(zone).date()
    # Agents delete old records, so a month before the first call is unknown, not free.
    if first_call is None or first_call >= window.end or not data.known(SESSION_SOURCES, window):
        return found
    lines, total, _ = breakdown(data, window, None, _KEYS, 0)
    found.total_usd, earlier = total["cost_usd"], None
    if first_call < before.end:
        earlier, total_before, _ = breakdown(data, before, None, _KEYS, 0)
        found.before_usd = total_before["cost_usd"]
        # A month may open with some days off, so records that begin in its first week cover it.
        if first_call < before.start + WEEK and not Gaps(data, Window(before.start, window.end)).of(period.key):
            found.change = percent_change(found.total_usd, found.before_usd)
    found.projects, found.people, found.models = (_rows(key, lines, earlier) for key in _KEYS)
    found.lines = list(map(_line, lines))
    return found


def _rows(key: str, lines: list[SpendRow], earlier: list[SpendRow] | None) -> list[StatementRow]:
    """Sum the lines by one key, costliest first. What had spend only in the month before has a row too."""
    now, then = _sums(key, lines), _sums(key, earlier or [])
    nothing = added([])
    rows = [
        StatementRow(
            name=name,
            cost_usd=now.get(name, nothing)["cost_usd"],
            paid_usd=now.get(name, nothing).get("paid_usd"),
            before_usd=None if earlier is None else then.get(name, nothing)["cost_usd"],
            unpriced_calls=now.get(name, nothing)["unpriced_calls"],
        )
        for name in {*now, *then}
    ]
    return sorted(rows, key=lambda row: (-(row.cost_usd or 0), -(row.before_usd or 0), row.name or ""))


def _sums(key: str, lines: list[SpendRow]) -> dict[str | None, SpendRow]:
    groups: dict[str | None, list[SpendRow]] = {}
    for line in lines:
        name = line.get(key)
        groups.setdefault(name if isinstance(name, str) else None, []).append(line)
    return {name: added(own) for name, own in groups.items()}


def _line(row: SpendRow) -> StatementLine:
    return StatementLine(
        project=row["project"],
        person=row["person"],
        model=row["model"],
        cost_usd=row["cost_usd"],
        paid_usd=row.get("paid_usd"),
        tokens=row["tokens"],
        calls=row["calls"],
        unpriced_calls=row["unpriced_calls"],
    )
