"""Where the money goes, and how to spend less."""

from typing import NamedTuple

from metrics_agent.errors import ConfigError
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.savings.change import Change, cost_change, window_around
from metrics_agent.metrics.savings.summary import Savings, savings
from metrics_agent.periods import DAY, Window, parse_time
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.views.ledger import LEDGER
from metrics_agent.views.parameters import PROFILE, WINDOW, Parameter
from metrics_agent.views.replies import Reply, coverage
from metrics_agent.views.view import Values, View

EXACT = Parameter("exact", "Replay every session, even if there are so many that a sample would be used.", bool)
CHANGED = Parameter("changed", "Instead, compare the cost of work in the 28 days before and after this date.")


class _Comparison(NamedTuple):
    """`--changed` with the window's options, since the window then lies around that date."""

    date: str
    days: float | None
    since: str | None
    until: str | None


def _keep_window_options(values: Values) -> None:
    if values["changed"]:
        values["changed"] = _Comparison(values["changed"], *(values[each.name] for each in WINDOW))


def _answer(
    data: Dataset, window: Window, profile: str | None, exact: bool | None, changed: _Comparison | None
) -> Reply:
    if changed:
        return _compare(data, window, profile, changed)
    return Reply(savings(data, window, profile, exact=bool(exact)))


def _compare(data: Dataset, asked: Window, profile: str | None, changed: _Comparison) -> Reply:
    changed_at = parse_time(changed.date, data.config.zone, "--changed")
    if changed_at >= data.now:
        raise ConfigError(f"--changed: {changed.date} is in the future. Give the date on which the change was made.")
    usual = window_around(changed_at, changed.days, data.now)
    window = Window(asked.start if changed.since else usual.start, asked.end if changed.until else usual.end)
    if not window.start < changed_at < window.end:
        raise ConfigError("--changed must lie between --since and --until.")
    found = cost_change(data, window, changed_at, profile)
    return Reply(found, template="savings_change.md.j2", coverage=coverage(data, window, profile))


SAVINGS = View(
    name="savings",
    command="savings",
    title="Savings",
    summary="Where the money goes, and how to spend less",
    description="Show what the last 30 days' dollars bought, and rank the changes that would have lowered them.",
    parameters=(*WINDOW, PROFILE, EXACT, CHANGED),
    default_window=30 * DAY,
    answer=_answer,
    check=_keep_window_options,
    sources=LEDGER.sources,
    needs=SESSION_SOURCES,
    reply_types=(Savings, Change),
    template="savings.md.j2",
    table="actions",
    examples={
        "What to change, and what it would save": "savings",
        "The same for one week": "savings --days 7",
        "Whether a change worked": "savings --changed 2026-01-05",
    },
)
VIEWS = (SAVINGS,)
