"""What is owed to whom. A message is recorded before it is sent, and its result after."""

import json
from dataclasses import dataclass
from typing import Any

from metrics_agent.agent import Agent
from reports.model import Report

_OWN_ROWS = "repo = $repo AND period = $period AND period_key = $key AND target = $target"


@dataclass(frozen=True)
class Entry:
    part: int
    payload: dict[str, Any]
    is_sent: bool
    reference: dict[str, Any]


def was_sent(agent: Agent, report: Report) -> bool:
    """Whether any part of the report has reached any target."""
    query = "SELECT count(sent_at) FROM outbox WHERE repo = $repo AND period = $period AND period_key = $key"
    with agent.warehouse.read() as session:
        return bool(session.value(query, repo=agent.config.repo.key, period=report.period, key=report.period_key))


class Outbox:
    """The messages of one report for one target."""

    def __init__(self, agent: Agent, report: Report, target: str) -> None:
        self.agent = agent
        self.key = {"repo": agent.config.repo.key, "period": report.period, "key": report.period_key, "target": target}

    def entries(self) -> list[Entry]:
        with self.agent.warehouse.read() as session:
            rows = session.rows(f"FROM outbox WHERE {_OWN_ROWS} ORDER BY part", **self.key)
        return [
            Entry(
                row["part"],
                json.loads(row["payload"]),
                row["sent_at"] is not None,
                json.loads(row["reference"] or "{}"),
            )
            for row in rows
        ]

    def replace(self, payloads: list[dict[str, Any]]) -> list[Entry]:
        with self.agent.warehouse.write() as session:
            session.execute(f"DELETE FROM outbox WHERE {_OWN_ROWS}", **self.key)
            for part, payload in enumerate(payloads):
                session.execute(
                    """INSERT INTO outbox (repo, period, period_key, target, part, payload, queued_at, attempts)
                       VALUES ($repo, $period, $key, $target, $part, $payload, $now, 0)""",
                    **self.key,
                    part=part,
                    payload=json.dumps(payload),
                    now=self.agent.clock(),
                )
        return [Entry(part, payload, False, {}) for part, payload in enumerate(payloads)]

    def mark_sent(self, entry: Entry, reference: dict[str, Any]) -> None:
        self._update(entry, "sent_at = $now, reference = $text, last_error = NULL", json.dumps(reference))

    def mark_failed(self, entry: Entry, error: str) -> None:
        self._update(entry, "last_error = $text", error)

    def _update(self, entry: Entry, changes: str, text: str) -> None:
        with self.agent.warehouse.write() as session:
            session.execute(
                f"UPDATE outbox SET attempts = attempts + 1, {changes} WHERE {_OWN_ROWS} AND part = $part",
                **self.key,
                part=entry.part,
                now=self.agent.clock(),
                text=text,
            )
