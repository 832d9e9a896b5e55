"""The outbox: the messages that wait to be sent. A message is recorded before it is sent, and its result after."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

from metrics_agent.periods import DAY, HOUR, WEEK
from metrics_agent.warehouse.connection import Connection

FIRST_PAUSE = timedelta(seconds=10)
LONGEST_PAUSE = HOUR
LONGEST_ASKED_PAUSE = DAY
# Older messages are dropped, so that fixing a token after months does not flood the channel.
KEEP_SUPERSEDED = WEEK
_IS_PENDING = "repo = $repo AND sent_at IS NULL AND dropped_at IS NULL"
_HAS_KEY = "repo = $repo AND period = $period AND period_key = $period_key AND target = $target"


@dataclass(frozen=True)
class OutboxKey:
    """Identifies one report's or alert's messages for one target."""

    period: str
    period_key: str
    target: str


@dataclass(frozen=True)
class OutboxEntry:
    """One message. `reference` is what its target returned for it, such as an issue's number."""

    part: int
    payload: dict[str, Any]
    is_sent: bool
    attempts: int
    reference: dict[str, Any]


@dataclass(frozen=True)
class PendingDelivery:
    key: OutboxKey
    due_at: datetime
    last_error: str | None

    def is_due(self, now: datetime) -> bool:
        """Return whether to send it now. A wait longer than any pause was set under a clock that was ahead."""
        return not now < self.due_at <= now + LONGEST_ASKED_PAUSE


class Outbox:
    def __init__(self, db: Connection, repo: str) -> None:
        self.db = db
        self.repo = repo

    def entries(self, key: OutboxKey) -> list[OutboxEntry]:
        return [
            OutboxEntry(
                row["part"],
                json.loads(row["payload"]),
                row["sent_at"] is not None,
                row["attempts"],
                json.loads(row["reference"] or "{}"),
            )
            for row in self.db.rows(f"FROM outbox WHERE {_HAS_KEY} ORDER BY part", repo=self.repo, **asdict(key))
        ]

    def pending(self) -> list[PendingDelivery]:
        """Return the unsent deliveries, oldest first. A pause that a target asked for delays all its messages."""
        rows = self.db.rows(
            f"""SELECT period, period_key, target, max(last_error) AS last_error,
                    greatest(max(retry_at), max(max(paused_until)) OVER (PARTITION BY target), min(queued_at)) AS due_at
                FROM outbox WHERE {_IS_PENDING}
                GROUP BY period, period_key, target ORDER BY min(queued_at), min(rowid)""",
            repo=self.repo,
        )
        return [
            PendingDelivery(
                OutboxKey(row["period"], row["period_key"], row["target"]), row["due_at"], row["last_error"]
            )
            for row in rows
        ]

    def was_posted(self, period: str, period_key: str) -> bool:
        """Return whether the report was sent to any target other than the JSON history."""
        query = "SELECT count(sent_at) FROM outbox WHERE repo = $repo AND period = $period AND period_key = $key AND target <> 'json'"
        return bool(self.db.value(query, repo=self.repo, period=period, key=period_key))

    def queue(self, key: OutboxKey, payloads: list[dict[str, Any]], now: datetime) -> None:
        """Replace the key's messages. If they were still pending, the new ones keep their place in the queue."""
        pending_since = self.db.value(
            f"SELECT min(queued_at) FROM outbox WHERE {_HAS_KEY} AND {_IS_PENDING}", repo=self.repo, **asdict(key)
        )
        self.db.execute(f"DELETE FROM outbox WHERE {_HAS_KEY}", repo=self.repo, **asdict(key))
        for part, payload in enumerate(payloads):
            self.db.insert(
                "outbox",
                repo=self.repo,
                **asdict(key),
                part=part,
                payload=json.dumps(payload),
                queued_at=pending_since or now,
                attempts=0,
            )

    def mark_attempt(self, key: OutboxKey, entry: OutboxEntry, now: datetime) -> None:
        """Count an attempt, and set the time of the next one in case it fails."""
        pause = min(FIRST_PAUSE * 3 ** min(entry.attempts, 10), LONGEST_PAUSE)
        self._update(key, entry, "attempts = attempts + 1, retry_at = $at", at=now + pause)

    def mark_sent(self, key: OutboxKey, entry: OutboxEntry, reference: dict[str, Any], now: datetime) -> None:
        self._update(
            key, entry, "sent_at = $at, reference = $text, last_error = NULL", at=now, text=json.dumps(reference)
        )

    def mark_failed(self, key: OutboxKey, entry: OutboxEntry, error: str, paused_until: datetime | None) -> None:
        self._update(key, entry, "last_error = $text, paused_until = $at", text=error, at=paused_until)

    def drop(self, key: OutboxKey, why: str, now: datetime) -> None:
        self.db.execute(
            f"UPDATE outbox SET dropped_at = $now, last_error = $why WHERE {_HAS_KEY} AND sent_at IS NULL",
            repo=self.repo,
            **asdict(key),
            now=now,
            why=why,
        )

    def superseded(self, now: datetime) -> list[OutboxKey]:
        """Return the Slack messages that have been pending too long and have a newer one of the same period."""
        rows = self.db.rows(
            f"""SELECT DISTINCT period, period_key, target FROM (
                    SELECT *, max(queued_at) OVER (PARTITION BY repo, period, target) AS newest FROM outbox WHERE target = 'slack'
                ) WHERE {_IS_PENDING} AND queued_at < least(newest, $limit)""",
            repo=self.repo,
            limit=now - KEEP_SUPERSEDED,
        )
        return [OutboxKey(**row) for row in rows]

    def _update(self, key: OutboxKey, entry: OutboxEntry, changes: str, **values: Any) -> None:
        self.db.execute(
            f"UPDATE outbox SET {changes} WHERE {_HAS_KEY} AND part = $part",
            repo=self.repo,
            **asdict(key),
            part=entry.part,
            **values,
        )
