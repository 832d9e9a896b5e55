"""Spend by day, month, model, project, person, agent, branch or session. Every call is in exactly one row."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Required, TypedDict, cast

from metrics_agent.metrics.arithmetic import usd
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.breakdown_periods import Gap, Gaps
from metrics_agent.metrics.spend.calls import DAY_OF_QUARTER, QUARTER, Scope, calls_in
from metrics_agent.metrics.spend.people import session_people
from metrics_agent.metrics.spend.plans import PlanMonth, plan_months, share_of_plans
from metrics_agent.metrics.spend.projects import session_projects
from metrics_agent.metrics.spend.roots import subagent_roots
from metrics_agent.metrics.spend.session_names import session_names
from metrics_agent.periods import Window
from metrics_agent.warehouse.connection import Row, scripts_beside

sql = scripts_beside(__file__)


class _Key(NamedTuple):
    """How a key is worked out: from which columns of a call, and with which derived table."""

    value: str
    call_columns: tuple[str, ...]
    build: Callable[[Dataset], object] | None = None
    join: str = ""


_BY_QUARTER = (f"{QUARTER} AS quarter",)
_BY_SESSION = ("runtime", "session_id")
_KEYS = {
    "day": _Key(f"{DAY_OF_QUARTER}::VARCHAR", _BY_QUARTER),
    "month": _Key(f"strftime({DAY_OF_QUARTER}, '%Y-%m')", _BY_QUARTER),
    "model": _Key("nullif(model, '')", ("model",)),
    # A call counts for its session's project, unless the session has moved into another.
    "project": _Key(
        """CASE WHEN visited.is_listed OR visited.project <> coalesce(first_folders_project, '') THEN visited.project
                ELSE coalesce(session_projects.project, visited.other_name) END""",
        (*_BY_SESSION, "cwd"),
        session_projects,
        "LEFT JOIN session_projects USING (runtime, session_id) LEFT JOIN folder_projects AS visited ON visited.folder = cwd",
    ),
    "person": _Key("person", _BY_SESSION, session_people, "LEFT JOIN session_people USING (runtime, session_id)"),
    "agent": _Key("runtime", ("runtime",)),
    "branch": _Key("CASE WHEN branch NOT IN ('', 'HEAD') THEN branch END", ("branch",)),
    "session": _Key(
        "coalesce(root_id, session_id)",
        _BY_SESSION,
        subagent_roots,
        "LEFT JOIN subagent_roots USING (runtime, session_id)",
    ),
}
KEYS = tuple(_KEYS)
TIME_KEYS = ("day", "month")
_SUMS = ("cost_usd", "tokens", "calls", "unpriced_calls", "other_rows")


class SpendRow(TypedDict, total=False):
    """The sums of one group of calls. It has only the keys that were asked for, and those that go with them."""

    day: str | None
    month: str | None
    model: str | None
    project: str | None
    person: str | None
    agent: str | None
    branch: str | None
    session: str | None
    # With `session`.
    runtime: str | None
    short_id: str | None
    name: str | None
    cost_usd: Required[float | None]
    # With `plans:`: its share of what they cost, and whether it is the row without keys for what no call has a share of.
    paid_usd: float
    is_unshared: bool
    tokens: Required[int]
    calls: Required[int]
    unpriced_calls: Required[int]
    # With `day` or `month`.
    is_partial: bool
    partial_because: list[Gap]
    # Above 0 only in a last row that adds up those beyond the limit. Its keys are null.
    other_rows: Required[int]


class Breakdown(NamedTuple):
    rows: list[SpendRow]
    total: SpendRow
    is_estimate: bool


def columns(keys: Sequence[str], *, with_plans: bool) -> list[str]:
    """Return the names that each row has, in order."""
    named = ("runtime", "short_id", "name") if "session" in keys else ()
    marks = ("is_partial", "partial_because") if set(keys) & set(TIME_KEYS) else ()
    paid = ("paid_usd", "is_unshared") if with_plans else ()
    return [*keys, *named, "cost_usd", *paid, "tokens", "calls", "unpriced_calls", *marks, "other_rows"]


def sum_calls(data: Dataset, window: Window, profile: str | None, keys: Sequence[str]) -> list[Row]:
    """Sum the window's calls by any keys, in no order. A row has each key, `cost_usd`, `tokens`, `calls` and `unpriced_calls`."""
    return _rows(data, sums_query(data, profile, keys), window, profile)


def breakdown(data: Dataset, window: Window, profile: str | None, keys: Sequence[str], limit: int) -> Breakdown:
    """Sum the window's calls by the keys. Rows beyond the `limit` costliest are added up in one; 0 is no limit."""
    grouped, months = grouped_by(keys), data.require(plan_months, window)
    query = sql("breakdown_top").format(
        sums=sums_query(data, profile, keys, months), columns=", ".join(grouped), names=grouped
    )
    found = _rows(data, query, window, profile, limit=limit or 2**62)
    for row in found:
        row.update(paid_usd=usd(row["paid_usd"] or 0), is_unshared=False)
    unshared = _add_unshared(found, months, keys) if profile is None else []
    rows = _in_order([row for row in found if not row["other_rows"]], keys)
    if "session" in keys:
        names = session_names(data, ((row["runtime"], row["session"]) for row in rows))
        for row in rows:
            name = names[row["runtime"], row["session"]]
            row.update(short_id=name.short_id, name=name.name)
    if time_key := next((key for key in TIME_KEYS if key in keys), None):
        gaps = Gaps(data, window)
        for row in rows:
            because = gaps.of(row[time_key])
            row.update(is_partial=bool(because), partial_because=because)
    without_keys = [*unshared, *(row for row in found if row["other_rows"])]
    rows += [row | {"is_partial": False, "partial_because": []} for row in without_keys]
    shown = columns(keys, with_plans=bool(data.config.settings.plans.by_agent()))
    return Breakdown(
        [cast(SpendRow, {name: row.get(name) for name in shown} | {"cost_usd": _cost(row)}) for row in rows],
        added(found),
        any(row["is_estimate"] for row in found),
    )


def added(rows: Sequence[Any]) -> SpendRow:
    """Add rows up into one without keys."""
    sums = {name: sum(row.get(name) or 0 for row in rows) for name in _SUMS}
    if any("paid_usd" in row for row in rows):
        sums["paid_usd"] = usd(sum(row.get("paid_usd", 0) for row in rows))
    return cast(SpendRow, sums | {"cost_usd": _cost(sums)})


def _add_unshared(found: list[Row], months: Sequence[PlanMonth], keys: Sequence[str]) -> list[Row]:
    """Add what was paid in months without use to their rows, where the keys allow. Return a row for what is left, if any."""
    empty: Row = dict.fromkeys((*_SUMS, "paid_usd"), 0) | {"is_estimate": False, "is_unshared": False}
    left = 0.0
    for month in (month for month in months if month.paid_usd and not month.list_usd):
        known = {"month": f"{month.month:%Y-%m}", "agent": month.agent}
        if month.list_usd is None or not set(keys) <= set(known):
            left += month.paid_usd
            continue
        own = {key: known[key] for key in keys}
        if (row := next((row for row in found if own.items() <= row.items()), None)) is None:
            found.append(row := own | empty)
        row["paid_usd"] = usd(row["paid_usd"] + month.paid_usd)
    return [empty | {"paid_usd": usd(left), "is_unshared": True}] if left else []


def _cost(row: Row) -> float | None:
    return None if row["unpriced_calls"] and not row["cost_usd"] else usd(row["cost_usd"] or 0)


def grouped_by(keys: Sequence[str]) -> list[str]:
    """Return the keys, with the runtime if there is a session: its id is unique only within one."""
    return [*keys, *(["runtime"] if "session" in keys else [])]


def keys_of_calls(data: Dataset, keys: Sequence[str]) -> tuple[str, str]:
    """Return SQL for the keys' columns, and for the joins that they need after a table of calls. No key may be a time."""
    for build in filter(None, (_KEYS[name].build for name in keys)):
        data.require(build)
    return ", ".join(f"{_KEYS[name].value} AS {name}" for name in keys), " ".join(_KEYS[name].join for name in keys)


def sums_query(
    data: Dataset,
    profile: str | None,
    keys: Sequence[str],
    months: Sequence[PlanMonth] = (),
    *,
    scope: Scope = "profile",
) -> str:
    """Return SQL for the sums by the keys. With another `scope`, `profile` is the id of a cron job or a sender."""
    chosen = {name: _KEYS[name] for name in keys}
    for build in (key.build for key in chosen.values() if key.build):
        data.require(build)
    values = {name: chosen[name].value if name in chosen else name for name in grouped_by(list(chosen))}
    return sql("breakdown").format(
        call_columns=", ".join(dict.fromkeys(column for key in chosen.values() for column in key.call_columns)),
        calls=calls_in("global" if profile is None else scope, of_one=True),
        keys=", ".join(f"{value} AS {name}" for name, value in values.items()),
        paid=share_of_plans(months),
        joins=" ".join(key.join for key in chosen.values()),
        groups=", ".join(values.values()),
    )


def _rows(data: Dataset, query: str, window: Window, profile: str | None, **more: int) -> list[Row]:
    return data.db.rows(query, start=window.start, end=window.end, zone=data.config.zone.key, scope_id=profile, **more)


def _in_order(by_cost: list[Row], keys: Sequence[str]) -> list[Row]:
    """Order rows by each key in turn: days and months oldest first, and other groups costliest first."""
    first, totals = keys[0], dict[str | None, float]()
    for row in by_cost:
        totals[row[first]] = totals.get(row[first], 0) + (row["cost_usd"] or 0)
    places = {value: place for place, value in enumerate(sorted(totals, key=lambda value: -totals[value]))}
    times = [key for key in keys if key in TIME_KEYS]
    return sorted(by_cost, key=lambda row: (first in times or places[row[first]], [row[key] for key in times]))
