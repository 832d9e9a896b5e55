"""Series of dated events: tasks, pull requests, cancellations and model calls. Each has its file in `sql/`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from metrics_agent.config.repository import Repository
from metrics_agent.ingest.freshness import FRESH_ENOUGH
from metrics_agent.ingest.log import SLOT_GRACE
from metrics_agent.metrics.anomalies.days import Calendar, Day, total
from metrics_agent.metrics.anomalies.detector import LEAST_HISTORY_DAYS, DailySeries
from metrics_agent.metrics.anomalies.drivers import Events, drivers
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.services.github import known_from, pull_table
from metrics_agent.metrics.tasks.tracker import task_history
from metrics_agent.periods import DAY, Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.warehouse.connection import Connection, Row, scripts_beside
from reports.model.anomalies import Metric

sql = scripts_beside(__file__)

# A long weekend. What a collection finds after a longer pause cannot be dated to any one day.
_LONGEST_PAUSE = 4 * DAY
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_DAYS = "SELECT unnest($numbers) AS number, unnest($starts) AS start_us, unnest($ends) AS end_us"


def event_series(
    data: Dataset, calendar: Calendar, trackers: Sequence[str], pull_repos: Sequence[Repository]
) -> Iterator[DailySeries]:
    """Yield each series that has enough history. Where a history begins is read once, however many reports ask."""
    counted = partial(_counted, data, calendar)
    if until := _read_until(data, "beads"):
        tracker = data.require(_tracker_history, trackers)
        yield from counted("tasks_completed", tracker["first_close"], until)
        yield from counted("tasks_failed", tracker["first_outcome"], until)
        yield from counted("tasks_blocked", tracker["first_collection"], until, tracker["pauses"], grace=SLOT_GRACE)
    if (until := _read_until(data, "github")) and (since := data.require(_merges_since, pull_repos)):
        yield from counted("prs_merged", since, until)
    if (until := _read_until(data, "stripe")) and (stripe := data.require(_stripe_history)):
        repo = data.config.repo.key
        yield from counted("cancellations", stripe["since"], until, repo=repo, test_mode=stripe["test_mode"])
    yield from _spend(data, calendar)


def _read_until(data: Dataset, source: str) -> datetime | None:
    """Return the end of the source's data, or None if it has none.

    Unlike `Dataset.known_until`, it never trusts a collection for more than a short time ahead, even under `--now`.
    """
    status = data.status(source)
    return (status.as_of or status.collected_at + FRESH_ENOUGH) if status.collected_at else None


def _counted(
    data: Dataset,
    calendar: Calendar,
    metric: Metric,
    since: datetime | None,
    until: datetime,
    pauses: Sequence[Window] = (),
    **values: Any,
) -> Iterator[DailySeries]:
    """Yield the series of the metric's daily counts, if enough days are known."""
    if since and (known := _known_days(calendar, Window(since, until), pauses)):
        events = Events(data, metric, Window(since, until), values)
        query = f"WITH days AS ({_DAYS}), events AS ({events.query}) {sql('daily_counts')}"
        rows = _by_day(data.db, calendar, query, values)
        yield _series(calendar, events, [day._replace(**rows.get(day.number, {})) for day in known])


def _spend(data: Dataset, calendar: Calendar) -> Iterator[DailySeries]:
    """Yield the series of daily spend, if enough days are known.

    A runtime that is new, or no longer read, is left out of every day, so that the days stay comparable.
    """
    ends: dict[str, datetime] = {}
    for source in SESSION_SOURCES:
        if (until := _read_until(data, source.name)) and until > calendar.window.start:
            for runtime in filter(source.holds, data.require(_first_priced_calls)):
                ends[runtime] = min(until, ends.get(runtime, until))
    if not ends:
        return
    firsts, latest_first = data.require(_first_priced_calls), calendar.window.end - (LEAST_HISTORY_DAYS + 1) * DAY
    runtimes = [runtime for runtime in ends if runtime in firsts and firsts[runtime] <= latest_first]
    if not runtimes:
        return
    covered = Window(max(firsts[runtime] for runtime in runtimes), min(ends[runtime] for runtime in runtimes))
    rows = _by_day(data.db, calendar, f"WITH days AS ({_DAYS}) FROM ({sql('daily_spend')})", {"runtimes": runtimes})
    days = [
        Day(day.number, row["value"], is_whole=day.is_whole and not row["is_mostly_unpriced"]) if row else day
        # The other runtimes still give a lower bound after the first has stopped.
        for day in _known_days(calendar, covered, (), max(ends[runtime] for runtime in runtimes))
        for row in [rows.get(day.number)]
    ]
    left_out = sorted(
        name for name in ends if name not in runtimes and name in firsts and firsts[name] < calendar.window.end
    )
    yield _series(calendar, Events(data, "spend", covered, {"runtimes": runtimes}), days, left_out)


def _by_day(db: Connection, calendar: Calendar, query: str, values: dict[str, Any]) -> dict[int, Row]:
    windows = calendar.windows.values()
    rows = db.rows(
        query,
        numbers=list(calendar.windows),
        starts=[(window.start - _EPOCH) // _MICROSECOND for window in windows],
        ends=[(window.end - _EPOCH) // _MICROSECOND for window in windows],
        start=calendar.span.start,
        end=calendar.span.end,
        **values,
    )
    return {row["number"]: row for row in rows}


def _tracker_history(data: Dataset, trackers: Sequence[str]) -> Row:
    """Create `tracker_collections`, and return when each of the tracker's histories begins and when collection paused."""
    db = data.db
    data.require(task_history)
    db.execute(
        """CREATE TEMP TABLE IF NOT EXISTS tracker_collections AS
           SELECT repo, collected_at, lag(collected_at) OVER (PARTITION BY repo ORDER BY collected_at) AS previous_at
           FROM collections WHERE source = 'beads' AND outcome = 'ok'"""
    )
    # Events that only a collection can show are comparable from the first collection of the newest repository.
    firsts = db.totals(
        """SELECT *, least(first_close, first_collection) AS first_outcome
           FROM (SELECT min(closed_at) AS first_close FROM closures),
                (SELECT max(collected_at) AS first_collection FROM tracker_collections WHERE repo IN $repos AND previous_at IS NULL)""",
        repos=trackers,
    )
    pauses = db.rows(
        "SELECT previous_at, collected_at FROM tracker_collections WHERE repo IN $repos AND collected_at - previous_at > $longest",
        repos=trackers,
        longest=_LONGEST_PAUSE,
    )
    return firsts | {"pauses": [Window(pause["previous_at"], pause["collected_at"]) for pause in pauses]}


def _merges_since(data: Dataset, repos: Sequence[Repository]) -> datetime | None:
    """Return when the history of merges begins, or None if there is none."""
    if (start := known_from(data, repos)) is None:
        return None
    data.require(pull_table)
    first: datetime | None = data.db.value("SELECT min(merged_at) FROM pulls")
    return max(start, first) if first else None


def _stripe_history(data: Dataset) -> Row | None:
    """Return Stripe's current mode, and when its history begins.

    Any listing holds every past cancellation. Before the first one, there may have been no customers.
    """
    return data.db.row(
        """SELECT test_mode, least(min(collected_at), (
               SELECT min(cancelled_at) FROM stripe_subscriptions AS each
               WHERE each.repo = $repo AND each.test_mode = listing.test_mode
           )) AS since
           FROM stripe_snapshots AS listing WHERE repo = $repo
           GROUP BY test_mode ORDER BY max(collected_at) DESC LIMIT 1""",
        repo=data.config.repo.key,
    )


def _first_priced_calls(data: Dataset) -> dict[str, datetime]:
    rows = data.db.rows("SELECT runtime, min(called_at) AS first FROM model_calls WHERE cost_usd > 0 GROUP BY runtime")
    return {row["runtime"]: row["first"] for row in rows}


def _known_days(
    calendar: Calendar, covered: Window, pauses: Sequence[Window], partly_until: datetime | None = None
) -> list[Day]:
    """Return the days that the source covers, each with a value of zero.

    The list is empty if the history is too short, or no day of the report's own window is known.
    """
    days = [
        Day(number, 0, is_whole=covered.start <= day.start and day.end <= covered.end and number != calendar.unfinished)
        for number, day in calendar.windows.items()
        if covered.start < day.end
        and day.start < (partly_until or covered.end)
        and not any(pause.start < day.end and day.start < pause.end for pause in pauses)
    ]
    return days if len(days) >= LEAST_HISTORY_DAYS and days[-1].number in calendar.tested else []


def _series(calendar: Calendar, events: Events, days: list[Day], left_out: Sequence[str] = ()) -> DailySeries:
    tested = [day for day in days if day.number in calendar.tested]
    fortnight = [day for day in days if day.number >= calendar.tested[0] - 7 and day.is_whole]
    is_comparable = len(calendar.tested) == 7 and len(fortnight) == 14 and not left_out
    weeks = (Day(0, total(fortnight[7:])), Day(0, total(fortnight[:7]))) if is_comparable else None
    return DailySeries(events.metric, days, calendar.windows, tested, partial(drivers, events), weeks, left_out)
