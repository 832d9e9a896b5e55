"""The log of every attempt to read a source, in the table `collections`."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta
from operator import itemgetter
from typing import Any, Literal, cast

from msgspec import Struct, field, structs

from collectors.common.values import storable
from metrics_agent.ingest import wrong_clock
from metrics_agent.warehouse.connection import Connection, Row

# A scheduled job collects just after its time. A collection within this margin counts as made at that time.
SLOT_GRACE = timedelta(minutes=5)
_RECORDED_EVERY = timedelta(minutes=30)
_MAX_NAMED_FAILURES = 3
_LAST_STAMPS = """SELECT max(collected_at) AS of_any, max(collected_at) FILTER (repo = $repo AND source = $source) AS of_this
                  FROM collections"""
_FIRST_AND_LAST = """
    FROM collections WHERE rowid IN (
        SELECT unnest([arg_min(rowid, collected_at) FILTER (outcome = 'ok'), arg_max(rowid, collected_at)])
        FROM collections GROUP BY repo, source
    ) ORDER BY repo, source, collected_at"""


class Attempt(Struct, kw_only=True):
    source: str
    # The repository's name, where there are several. It is not stored.
    repository: str | None = None
    collected_at: datetime
    outcome: Literal["ok", "failed", "off"]
    origin: str | None = None
    live: bool | None = None
    newest_at: datetime | None = None
    changes: int = 0
    skipped: int = 0
    merged: int = 0
    problems: list[str] = field(default_factory=list)
    message: str | None = None
    cursor: dict[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.source} of {self.repository}" if self.repository else self.source

    def is_recent_success(self, now: datetime) -> bool:
        """Return True if this succeeded so recently that an attempt that finds nothing new need not be logged.

        A write costs more than the rest of a command.
        """
        return self.outcome == "ok" and -wrong_clock.JITTER <= now - self.collected_at < _RECORDED_EVERY


class CollectionLog:
    def __init__(self, db: Connection, repo: str, source: str) -> None:
        self.db = db
        self.repo = repo
        self.source = source

    def add(self, attempt: Attempt) -> None:
        row = structs.asdict(attempt) | {"repo": self.repo, "cursor": json.dumps(attempt.cursor)}
        del row["repository"]
        self.db.insert("collections", **row)

    def add_failed(self, attempt: Attempt, failures: Sequence[str], now: datetime, *, others: str) -> None:
        """Log the failure of a source of many files or machines.

        The first few failures are named, and the rest counted as `others`.
        """
        more = len(failures) - _MAX_NAMED_FAILURES
        attempt.collected_at, attempt.outcome = self.next_stamp(now), "failed"
        attempt.message = " ".join(failures[:_MAX_NAMED_FAILURES]) + (f" And {more} {others}." if more > 0 else "")
        self.add(attempt)

    def next_stamp(self, now: datetime) -> datetime:
        """Return the time under which to store an attempt: `now`, but after the last, as versions are ordered by it.

        It first repairs the times that were stored under a clock that was ahead, so it may write.
        """
        last = self.db.totals(_LAST_STAMPS, repo=self.repo, source=self.source)
        if last["of_any"] and last["of_any"] > now + wrong_clock.JITTER:
            if not wrong_clock.repair(self.db, now):
                return cast("datetime", last["of_any"] + timedelta.resolution)
            last = self.db.totals(_LAST_STAMPS, repo=self.repo, source=self.source)
        return max(now, last["of_this"] + timedelta.resolution) if last["of_this"] else now

    def last_attempt(self) -> Attempt | None:
        if self.db.is_read_only:
            return next(map(_attempt, reversed(self._first_and_last())), None)
        return self._find("true", "DESC")

    def last_success(self) -> Attempt | None:
        last = self.last_attempt()
        return last if last is None or last.outcome == "ok" else self._find("outcome = 'ok'", "DESC")

    def cursor(self) -> dict[str, Any]:
        """Return the last stored cursor, even from a read that failed halfway."""
        attempt = self.last_attempt()
        if attempt and not attempt.cursor:
            attempt = self._find("cursor <> '{}'", "DESC")
        return attempt.cursor if attempt else {}

    def success_at(self, stamp: datetime) -> Attempt | None:
        return self._find("outcome = 'ok' AND collected_at = $instant", "DESC", stamp)

    def first_success(self) -> Attempt | None:
        if self.db.is_read_only:
            return next((_attempt(row) for row in self._first_and_last() if row["outcome"] == "ok"), None)
        return self._find("outcome = 'ok'", "ASC")

    def around(self, instant: datetime) -> tuple[Attempt | None, Attempt | None]:
        """Return the last success up to the instant, and the first one after it."""
        if (last := self.last_success()) is None or last.collected_at <= instant:
            return last, None
        return (
            self._find("outcome = 'ok' AND collected_at <= $instant", "DESC", instant),
            self._find("outcome = 'ok' AND collected_at > $instant", "ASC", instant),
        )

    def describing(self, instant: datetime, *, is_slot: bool = False) -> Attempt | None:
        """Return the collection that shows the source as it was at the instant, or None if that cannot be known."""
        earlier, later = self.around(instant)
        if later is None:
            return earlier
        if is_slot and later.collected_at - instant <= SLOT_GRACE:
            return later
        if later.newest_at and later.newest_at > instant:
            return earlier
        # Nothing changed after the instant. A change dated before it is one that the earlier collection missed.
        missed_changes = earlier is None or (later.newest_at is not None and later.newest_at > earlier.collected_at)
        return later if missed_changes else earlier

    def _first_and_last(self) -> list[Row]:
        """Return the rows of the first success and the last attempt. One cached query serves every source."""
        rows, own = self.db.stored_rows(_FIRST_AND_LAST), (storable(self.repo), self.source)
        owner = itemgetter("repo", "source")
        return rows[bisect_left(rows, own, key=owner) : bisect_right(rows, own, key=owner)]

    def _find(self, condition: str, order: str, instant: datetime | None = None) -> Attempt | None:
        row: Row | None = self.db.stored_row(
            f"""FROM collections WHERE repo = $repo AND source = $source AND {condition}
                ORDER BY collected_at {order} LIMIT 1""",
            repo=self.repo,
            source=self.source,
            instant=instant,
        )
        return _attempt(row) if row else None


def _attempt(row: Row) -> Attempt:
    return Attempt(**{name: row[name] for name in row if name != "repo"} | {"cursor": json.loads(row["cursor"])})
