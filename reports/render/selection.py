"""Template filters that choose what to show, and in which order, so that templates only format."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import dropwhile, groupby
from typing import Any, NamedTuple

from reports.model.report import Alert, Machine, Report, RepositoryRow, SourceStatus

_MAX_REPOSITORY_WARNINGS = 3
# Hourly collections may miss one before a report points out how old its state is.
_OLD_STATE = timedelta(hours=2)
_WORST_FIRST = ("critical", "warning", "unknown", "ok")
_OUTCOMES = ("shipped", "in_flight", "abandoned", "unattributed")


def _field(item: Any, path: str) -> Any:
    """Return a field by its dotted path. Templates get the same figures as structs in reports and as dicts in replies."""
    for name in path.split("."):
        item = item[name] if isinstance(item, Mapping) else getattr(item, name)
    return item


def left_out(items: Sequence[Any], limit: int | None, total: float | None = None) -> float:
    """Count what `items[:limit]` leaves out. Give `total` where `items` is itself only the start of a longer list."""
    return max((len(items) if total is None else total) - len(items[:limit]), 0)


def table_limit(list_limit: int) -> int:
    """Return how many rows a table may have: twice as many as a list has items."""
    return 2 * list_limit


def known(items: Iterable[Any], path: str) -> list[Any]:
    """Return the items in which the field is not None."""
    return [item for item in items if _field(item, path) is not None]


def lacking(items: Iterable[Any], path: str) -> list[Any]:
    """Return the items in which the field is None."""
    return [item for item in items if _field(item, path) is None]


def having(items: Iterable[Any], path: str) -> list[Any]:
    """Return the items in which the field is set, and is not zero, false or empty."""
    return [item for item in items if _field(item, path)]


def without(items: Iterable[Any], path: str) -> list[Any]:
    """Return the items in which the field is None, zero, false or empty."""
    return [item for item in items if not _field(item, path)]


def highest(items: Iterable[Any], path: str) -> float:
    """Return the field's highest known value, or 0 if there is none."""
    return max((_field(item, path) for item in known(items, path)), default=0)


def commonest_first(counts: Mapping[str, int | None]) -> list[tuple[str, int]]:
    """Return the names and counts, highest count first, without those that are zero or unknown."""
    return sorted(((name, count) for name, count in counts.items() if count), key=lambda pair: -pair[1])


def total_count(counts: Mapping[str, int | None]) -> int:
    """Add up the counts that are known."""
    return sum(filter(None, counts.values()))


def unhealthy(sources: Iterable[SourceStatus]) -> list[SourceStatus]:
    """Return the sources that are stale or failed, without their old bad lines."""
    found = [source for source in sources if _field(source, "state") in ("stale", "failed")]
    return [source.without_bad_lines() if isinstance(source, SourceStatus) else source for source in found]


class SourceWarning(NamedTuple):
    """A stale or failed source. `repository` is set where it belongs to one of several."""

    repository: str | None
    source: SourceStatus


def source_warnings(report: Report, most: int | None = _MAX_REPOSITORY_WARNINGS) -> tuple[list[SourceWarning], int]:
    """Return the warnings to print, and how many more there are.

    The report's own sources come first and are all printed; those of single repositories are cut to `most`. A source is not
    listed for the whole report if it is already unhealthy in some repository.
    """
    in_rows = [(row.name, source) for row in report.repositories for source in unhealthy(row.sources)]
    covered = {source.name for _, source in in_rows}
    shared = [SourceWarning(None, source) for source in unhealthy(report.sources) if source.name not in covered]
    # The fleet source's warning already covers whatever a stale machine has not exported.
    unexported = {name for machine in report.machines if machine.state == "stale" for name in machine.repositories}
    single = [
        SourceWarning(name, source)
        for name, source in in_rows
        if not (name in unexported and source.state == "stale" and source.as_of == source.collected_at)
    ]
    return shared + single[:most], len(single) - len(single[:most])


def collected_early(report: Report) -> list[tuple[datetime, list[str]]]:
    """Group the healthy sources that were last collected before the window ended by that time, earliest first."""
    early = [
        (source.as_of, source.name)
        for source in report.sources
        if source.state == "ok" and source.as_of and source.as_of < report.window.end
    ]
    early.sort(key=lambda pair: pair[0])
    return [(as_of, [name for _, name in group]) for as_of, group in groupby(early, key=lambda pair: pair[0])]


def has_old_state(report: Report) -> bool:
    """Tell whether the swarm's state dates from hours before the report, though BEADS has been collected since."""
    beads, as_of = report.source("beads"), report.swarm.as_of
    if beads.state != "ok" or as_of is None or beads.collected_at is None:
        return False
    return report.timestamp - as_of > _OLD_STATE and as_of < beads.collected_at


def footnoted_sources(report: Report) -> list[SourceStatus]:
    """Return the sources whose detail ends a report: BEADS always, and GitHub when it has something to point out."""

    def has_footnote(source: SourceStatus) -> bool:
        if source.state != "ok":
            return source.state == "off" and bool(source.detail)
        return source.name == "beads" or (source.name == "github" and source.has_remark)

    return list(filter(has_footnote, (source.without_bad_lines() for source in report.sources)))


def listed_alerts(report: Report, already_shown: int | None = None) -> list[tuple[Alert, bool]]:
    """Return the alerts for the Alerts section, each with whether to list its tasks.

    A daily report lists an alert's tasks only while the alert is news; a weekly one does while it is on. In a Slack
    thread, `already_shown` is how many alerts the message above showed: those are repeated only to add their tasks.
    """
    listed = [
        (alert, alert.is_news or (report.period == "weekly" and alert.state == "ongoing"))
        for alert in report.unsilenced_alerts
    ]
    return [pair for index, pair in enumerate(listed) if pair[1] or index >= (already_shown or 0)]


def worst_off(rows: list[RepositoryRow], limit: int | None) -> list[RepositoryRow]:
    """Return all repositories in their own order if they fit, and otherwise the `limit` with the worst status."""
    if not limit or len(rows) <= limit:
        return rows
    return sorted(rows, key=lambda row: _WORST_FIRST.index(row.status))[:limit]


def listed_machines(report: Report) -> list[Machine]:
    """Return the machines in use, stale ones first. A daily report lists them only if one is stale."""
    stale, ok = ([machine for machine in report.machines if machine.state == state] for state in ("stale", "ok"))
    return stale + ok if stale or report.period == "weekly" else []


def from_first_activity(counts: Iterable[int | None]) -> list[int | None]:
    """Drop the leading counts that are zero or unknown."""
    return list(dropwhile(lambda count: not count, counts))


class OutcomeRow(NamedTuple):
    name: str
    cost_usd: float | None
    tokens: int | None
    share: float | None


def outcome_rows(ledger: Any) -> list[OutcomeRow]:
    """Return a row for each outcome. Its share is of the dollars, or of the tokens where no call has a price."""
    total_usd, total_tokens = _field(ledger, "total_usd"), _field(ledger, "total_tokens")
    rows = []
    for name in _OUTCOMES:
        cost_usd, tokens = _field(ledger, f"by_outcome.{name}"), _field(ledger, f"tokens_by_outcome.{name}")
        part, whole = (cost_usd, total_usd) if total_usd else (tokens, total_tokens)
        rows.append(OutcomeRow(name, cost_usd, tokens, part / whole if part is not None and whole else None))
    return rows


def comparisons_of(ledger: Any, kind: str) -> list[Any]:
    """Return the ledger's comparisons of agents, or of models."""
    return [found for found in _field(ledger, "comparisons") if _field(found, "kind") == kind]


def lacks_verdict(ledger: Any, kind: str) -> bool:
    """Tell whether two or more agents (or models) shipped tasks, and yet none could be called cheaper."""
    return len(having(_field(ledger, f"{kind}s"), "per_shipped_task.n")) > 1 and not comparisons_of(ledger, kind)


def is_mostly_tasks(ledger: Any) -> bool:
    """Tell whether finished tasks hold enough of the work, a third of that in finished commits, to rank agents by."""
    tasks, commits = (
        (_field(ledger, f"{unit}.tokens") or 0) * (_field(ledger, f"{unit}.n") or 0)
        for unit in ("per_shipped_task", "per_landed_commit")
    )
    return bool(_field(ledger, "comparisons")) or 3 * tasks > commits


def has_spend_below(ledger: Any) -> bool:
    """Tell whether one task's ledger includes spend on other tasks: those below it."""
    listed = [_field(task, "id") for task in _field(ledger, "tasks")]
    return bool(_field(ledger, "task_count")) and listed != [_field(ledger, "task.id")]


def collapse_commits(timeline: Iterable[Any]) -> list[tuple[Any, bool]]:
    """Keep only the last of consecutive commits. Return each event with whether it replaces several."""
    kept = []
    for event, group in groupby(timeline, key=lambda moment: _field(moment, "event")):
        run = list(group)
        kept += [(run[-1], len(run) > 1)] if event == "commit" else [(moment, False) for moment in run]
    return kept


def name_kinds(agent: Any) -> list[str]:
    """Return the kinds of name under which an agent appears (assignee, profile and so on), each once."""
    return list(dict.fromkeys(_field(member, "kind") for member in _field(agent, "known_as")))


FILTERS: tuple[Callable[..., Any], ...] = (
    collapse_commits,
    collected_early,
    commonest_first,
    comparisons_of,
    footnoted_sources,
    from_first_activity,
    has_old_state,
    has_spend_below,
    having,
    highest,
    known,
    lacking,
    lacks_verdict,
    left_out,
    listed_alerts,
    listed_machines,
    name_kinds,
    outcome_rows,
    is_mostly_tasks,
    source_warnings,
    table_limit,
    total_count,
    unhealthy,
    without,
    worst_off,
)
