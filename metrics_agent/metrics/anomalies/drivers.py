"""Finds the agents, models and tasks behind an anomaly. It runs only when there is one."""

from dataclasses import dataclass
from typing import Any

from metrics_agent.metrics.agents.names import UNASSIGNED
from metrics_agent.metrics.anomalies.days import LEVEL_DAYS
from metrics_agent.metrics.anomalies.detector import Deviation
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.session_names import session_names
from metrics_agent.periods import DAY, Window
from metrics_agent.warehouse.connection import Row, scripts_beside
from reports.model.anomalies import Driver, DriverKind, Metric

sql = scripts_beside(__file__)

MOST_OF_A_KIND = 3
# A part that explains less of the change than this is not worth a look.
LEAST_SHARE = 0.1
# The columns by which each metric's events are grouped, and what a single event is.
_GROUPS: dict[Metric, tuple[DriverKind, ...]] = {
    "tasks_blocked": ("blocker", "agent"),
    "spend": ("model", "agent", "session"),
    "cancellations": ("reason",),
}
_ITEMS: dict[Metric, DriverKind] = {
    "tasks_completed": "task",
    "tasks_failed": "task",
    "tasks_blocked": "task",
    "prs_merged": "pull_request",
}


@dataclass(frozen=True)
class Events:
    """A metric's events: `happened_at`, `amount`, and whatever they can be grouped by."""

    data: Dataset
    metric: Metric
    covered: Window
    values: dict[str, Any]

    @property
    def query(self) -> str:
        """The SQL for the events, with the two columns that only completed tasks fill."""
        optional = "SELECT NULL::TIMESTAMP AS undone_at, NULL::BOOLEAN AS is_set_aside WHERE false"
        return f"FROM ({sql(self.metric)}) UNION ALL BY NAME {optional}"

    def rows(self, select: str, window: Window, **values: Any) -> list[Row]:
        counted = "happened_at >= $start AND happened_at < $end AND is_set_aside IS NOT true AND coalesce(undone_at >= $end, true)"
        query = f"WITH events AS (FROM ({self.query}) WHERE {counted}) {select}"
        return self.data.db.rows(query, start=window.start, end=window.end, **values, **self.values)


def drivers(events: Events, window: Window, finding: Deviation) -> list[Driver]:
    found = [
        driver for kind in _GROUPS.get(events.metric, ("agent",)) for driver in _groups(events, kind, window, finding)
    ]
    if sessions := [driver for driver in found if driver.kind == "session"]:
        _name_sessions(events, window, sessions)
    if finding.direction == "up" and (kind := _ITEMS.get(events.metric)):
        # List first the tasks of the agent that caused most of the change.
        leader = next((driver.name for driver in found if driver.kind == "agent"), None)
        rows = events.rows(
            f"""SELECT id, any_value(title) AS title FROM events GROUP BY id
                ORDER BY bool_or(agent = $leader) DESC, min(priority), max(happened_at) DESC, id LIMIT {MOST_OF_A_KIND}""",
            window,
            leader=leader,
        )
        found += [Driver(kind=kind, name=row["id"], title=row["title"]) for row in rows]
    return found


def _name_sessions(events: Events, window: Window, sessions: list[Driver]) -> None:
    query = "SELECT session, min(runtime) AS runtime FROM events WHERE session IN $ids GROUP BY session"
    rows = events.rows(query, window, ids=[driver.name for driver in sessions])
    keys = {row["session"]: (row["runtime"], row["session"]) for row in rows}
    names = session_names(events.data, keys.values())
    for driver in sessions:
        driver.short_id, driver.title = names[keys[driver.name]].short_id, names[keys[driver.name]].name


def largest(parts: list[Driver], finding: Deviation) -> list[Driver]:
    """Return the parts that moved furthest in the direction of the whole."""
    sign = 1 if finding.direction == "up" else -1
    moved = [(sign * ((part.value or 0) - (part.expected or 0)), part) for part in parts]
    least = LEAST_SHARE * sum(max(change, 0) for change, _ in moved)
    moved.sort(key=lambda pair: (-pair[0], pair[1].name))
    return [part for change, part in moved if change > 0 and change >= least][:MOST_OF_A_KIND]


def _groups(events: Events, kind: DriverKind, window: Window, finding: Deviation) -> list[Driver]:
    """Compare each group with its usual share, and return those that moved most.

    The daily shares are averaged, so that one earlier spike cannot dominate.
    """
    # Sessions and blockers come and go, so they have no usual share.
    has_usual_share = kind not in ("session", "blocker")
    since = max(window.start - LEVEL_DAYS * DAY, events.covered.start) if has_usual_share else window.start
    rows = events.rows(
        f"""SELECT {kind} AS name, {"any_value(blocker_title)" if kind == "blocker" else "NULL"} AS title,
                coalesce(sum(amount) FILTER (happened_at >= $day), 0)::DOUBLE AS value,
                coalesce(sum(amount / nullif(whole_day, 0)) FILTER (happened_at < $day), 0)::DOUBLE AS before
            FROM (SELECT *, sum(amount) OVER (PARTITION BY floor(epoch(happened_at - $day) / 86400)) AS whole_day FROM events)
            GROUP BY name""",
        Window(since, window.end),
        day=window.start,
    )
    usual = finding.expected / (sum(row["before"] for row in rows) or 1)
    parts = [
        Driver(
            kind=kind,
            name=row["name"] or UNASSIGNED,
            title=row["title"],
            value=round(row["value"], 2),
            expected=round(row["before"] * usual, 2) if has_usual_share else None,
        )
        for row in rows
    ]
    return [part for part in largest(parts, finding) if part.name != UNASSIGNED]
