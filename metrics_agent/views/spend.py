"""Spend by one or two keys, and for a single day, why it cost what it did."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, ClassVar

from msgspec import Struct

from metrics_agent.errors import ConfigError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.breakdown import KEYS, TIME_KEYS, SpendRow, added, breakdown, columns
from metrics_agent.metrics.spend.breakdown_periods import parse_day, parse_month, window_so_far
from metrics_agent.metrics.spend.drivers import LONG_PROMPT_TOKENS, Explanation, explain_day
from metrics_agent.metrics.spend.people import session_people
from metrics_agent.metrics.spend.plans import plan_spend
from metrics_agent.periods import DAY, Window, midnight, requested_window
from metrics_agent.sources import SESSION_SOURCES, SOURCES
from metrics_agent.views.parameters import LIMIT, PROFILE, WINDOW, Parameter
from metrics_agent.views.replies import Reply, coverage
from metrics_agent.views.tables import Table, table_with
from metrics_agent.views.view import Values, View
from reports.model.telemetry import PlanSpend

# Git gives the authors of commits, and the worktrees and clones of a repository.
_SOURCES = (*SESSION_SOURCES, *(source for source in SOURCES if source.name == "git"))
_USUAL_DAYS = 30
# Without a limit, the text and the JSON list so many rows, and then add up the others.
_TEXT_ROWS, _JSON_ROWS = 20, 1000


class Spend(Struct, kw_only=True):
    """The defaults mean that the window's spend is unknown."""

    by: list[str]
    total_usd: float | None = None
    tokens: int | None = None
    calls: int | None = None
    unpriced_calls: int | None = None
    is_estimate: bool = False
    plans: list[PlanSpend] = []
    rows: list[SpendRow] = []
    # The days for which no source has data. They have no rows.
    unknown_days: list[date] = []
    # Null unless the window is one calendar day.
    why: Explanation | None = None


@dataclass(frozen=True)
class SpendReply(Reply):
    """The reply, with the figures that only the text shows. Its template knows it as `reply`."""

    body: Spend
    # The usual commit author of each person who is known only by a user name.
    authors: dict[str, str] = field(default_factory=dict)
    # Then the rows were cut already, and the text shows them all.
    has_limit: bool = False
    has_table: bool = True

    long_prompt_tokens: ClassVar[int] = LONG_PROMPT_TOKENS

    def variables(self) -> dict[str, Any]:
        return super().variables() | {"reply": self}

    @property
    def rows(self) -> list[SpendRow]:
        used = [row for row in self.body.rows if not row.get("is_unshared")]
        return used if self.has_limit or set(self.body.by) & set(TIME_KEYS) else _costliest(used)

    @property
    def paid_usd(self) -> float:
        return sum(row.get("paid_usd") or 0 for row in self.body.rows)

    @property
    def unshared_usd(self) -> float:
        """What was paid for plans that no row has a share of."""
        return sum(row["paid_usd"] for row in self.body.rows if row.get("is_unshared"))

    @property
    def unused_usd(self) -> float:
        """What was paid for plans in months without priced use."""
        return sum(plan.unshared_usd or 0 for plan in self.body.plans)

    @property
    def costliest_day(self) -> str | None:
        return _costliest_day(self.rows) if self.body.by == ["day"] else None

    @property
    def rise_usd(self) -> float | None:
        """How much more the day cost than a usual one."""
        usual = self.body.why.baseline if self.body.why else None
        return (self.body.total_usd or 0) - usual.cost_usd if usual else None

    @staticmethod
    def per_hundred(dollars: float, calls: float) -> float:
        return 100 * dollars / calls

    @staticmethod
    def weekday(day: str) -> str:
        return f"{date.fromisoformat(day):%A}"


def _check(values: Values) -> None:
    """Refuse a day or month that cannot be read, or that comes with another window."""
    when, month, any_day = values["when"], values["month"], date(2000, 1, 1)
    if month is not None and not parse_month(month, any_day):
        raise ConfigError(f"--month: {month!r} is not a month. Write it like 2026-01, or `last` or `this`.")
    if when is not None and not (parse_day(when, any_day) or parse_month(when, any_day)):
        fix = (
            f"To group by it, write `--by {when}`."
            if when in KEYS
            else "Write 2026-01-06, yesterday, tuesday or 2026-01."
        )
        raise ConfigError(f"{when!r} is not a day or a month. {fix}")
    flags = [f"--{name}" for name in ("month", "days", "since", "until") if values[name] is not None]
    given = flags if when is None else [repr(when), *flags]
    if (when or month) and len(given) > 1:
        raise ConfigError(f"{given[0]} and {given[1]} both set the window. Give one of them.")


def spend_window(
    data: Dataset, by: Sequence[str], named: str | None, days: float | None, since: str | None, until: str | None
) -> Window:
    """Return the window asked for. By default it starts with a whole day or month, so that no first row is partial."""
    zone = data.config.zone
    today = data.now.astimezone(zone).date()
    if named and (period := parse_day(named, today) or parse_month(named, today)):
        return window_so_far(period, data.now, zone)
    window = requested_window(data.now, zone, DAY, days, since, until)
    if days is not None or since is not None:
        return window
    last = (window.end - DAY.resolution).astimezone(zone).date()
    year, month = divmod(last.year * 12 + last.month - 12, 12)
    first = date(year, month + 1, 1) if "month" in by else last - (_USUAL_DAYS - 1) * DAY
    return Window(midnight(first, zone), window.end)


def _is_one_day(data: Dataset, window: Window) -> bool:
    zone = data.config.zone
    return window == window_so_far(str(window.start.astimezone(zone).date()), data.now, zone)


def _spend(
    data: Dataset,
    by: Sequence[str] | None,
    when: str | None,
    month: str | None,
    profile: str | None,
    limit: int | None,
    **ends: Any,
) -> Reply:
    window = spend_window(data, by or (), when or month, **ends)
    is_one_day = _is_one_day(data, window)
    keys = list(by or ["session" if is_one_day else "day"])
    body, authors = Spend(by=keys, unknown_days=data.unknown_days(SESSION_SOURCES, window)), {}
    body.plans = plan_spend(data, window)
    if is_known := data.known(SESSION_SOURCES, window):
        body.rows, total, body.is_estimate = breakdown(
            data, window, profile, keys, _JSON_ROWS if limit is None else limit
        )
        body.total_usd, body.tokens = total["cost_usd"], total["tokens"]
        body.calls, body.unpriced_calls = total["calls"], total["unpriced_calls"]
        body.why = explain_day(data, window, profile) if is_one_day and body.rows else None
        authors = data.require(session_people) if "person" in keys or body.why else {}

    def table() -> Table:
        is_cut = is_known and limit is None and any(row["other_rows"] for row in body.rows)
        names = columns(keys, with_plans=bool(data.config.settings.plans.by_agent()))
        return table_with(
            names,
            breakdown(data, window, profile, keys, 0).rows if is_cut else body.rows,
        )

    sources = [status for status in data.statuses(_SOURCES) if status.state != "off"]
    return SpendReply(
        body,
        coverage=coverage(data, window, profile),
        sources=sources,
        make_table=table,
        authors=authors,
        has_limit=limit is not None,
        has_table=bool(by) or not body.why,
    )


def _costliest_day(rows: list[SpendRow]) -> str | None:
    days = [row for row in rows if row["cost_usd"] and not row["other_rows"]]
    return str(max(days, key=lambda row: row["cost_usd"] or 0)["day"]) if len(days) > 1 else None


def _costliest(rows: list[SpendRow]) -> list[SpendRow]:
    """Return the rows that fit a screen, in their order, and one that adds up the others."""
    if len(rows) <= _TEXT_ROWS + 1:
        return rows
    ranked = sorted(range(len(rows)), key=lambda at: (rows[at]["other_rows"], -(rows[at]["cost_usd"] or 0)))
    others = [rows[at] | {"other_rows": rows[at]["other_rows"] or 1} for at in ranked[_TEXT_ROWS:]]
    return [*(rows[at] for at in sorted(ranked[:_TEXT_ROWS])), added(others)]


SPEND = View(
    name="spend",
    command="spend",
    title="Spend",
    summary="Spend by day, model, person and more, or why a day cost so much",
    description="Show spend by one or two keys, for the last 30 days unless told otherwise; by month, for 12 months.\n\n"
    "WHEN is a day (2026-01-06, yesterday, tuesday) or a month (2026-01). For one day, it compares that day with a "
    "usual one, and names the people, projects, models and sessions behind the difference.",
    parameters=(
        Parameter("when", "A day, such as 2026-01-06, yesterday or tuesday; or a month.", is_positional=True),
        Parameter("by", "What to group by. Give it twice for two keys. [default: day]", choices=KEYS, most=2),
        Parameter("month", "One calendar month: 2026-01, `last` or `this`.", metavar="MONTH"),
        *WINDOW,
        PROFILE,
        Parameter(
            "limit",
            "List the N costliest rows, and add up the others; 0 for all.",
            int,
            bounds=LIMIT.bounds,
            metavar="N",
        ),
    ),
    answer=_spend,
    check=_check,
    sources=_SOURCES,
    needs=SESSION_SOURCES,
    reply_types=(Spend,),
    template="spend_by.md.j2",
    table="rows",
    examples={
        "Who spent what, and on which model": "spend --by person --by model",
        "A month's projects, for a spreadsheet": "spend --by project --month 2026-01 --format csv",
        "Why Tuesday cost so much": "spend tuesday",
    },
)
VIEWS = (SPEND,)
