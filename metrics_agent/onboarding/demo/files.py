"""Writes the sample swarm as the files that a real one would have at a given moment."""

import json
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from metrics_agent.onboarding.demo.swarm import DAYS, SampleTask
from metrics_agent.periods import DAY

_FACTS = (
    ("gotcha", "The tax service rounds each line, not the total"),
    ("pattern", "Money is held in minor units"),
    ("api_behavior", "The stock API returns 200 with an error body"),
    ("decision", "Orders are never deleted, only cancelled"),
    ("gotcha", "Coupon codes are case-sensitive in the old importer"),
    ("pattern", "Every outside call goes through the retry wrapper"),
    ("performance", "Order search needs the customer index"),
    ("gotcha", "The sandbox rejects amounts above 10,000"),
    ("security", "Webhooks are verified before they are parsed"),
    ("pattern", "Migrations are additive, with a later clean-up"),
    ("gotcha", "Gift cards have no currency before 2024"),
    ("api_behavior", "Shipping quotes expire after 15 minutes"),
)


def write_tracker(root: Path, tasks: list[SampleTask], moment: datetime) -> None:
    _write_lines(root / ".beads/issues.jsonl", (_issue(task, moment) for task in tasks if task.created_at <= moment))


def write_knowledge(root: Path, end: datetime, moment: datetime) -> None:
    facts = []
    for number, (kind, text) in enumerate(_FACTS):
        created_at = end - (DAYS - 3 * number) * DAY
        if created_at <= moment:
            facts.append(
                {
                    "id": f"{kind}-{number + 1:03}",
                    "type": kind,
                    "fact": text,
                    "confidence": "medium" if number % 4 == 3 else "high",
                    "createdAt": f"{created_at:%Y-%m-%d}T00:00:00Z",
                    "usageCount": 0 if number == 4 else (moment - created_at).days // (2 + number % 3),
                    "outdatedReports": 2 if number == 2 else 0,
                }
            )
    _write_lines(root / ".beads/knowledge/facts.jsonl", facts)


def _issue(task: SampleTask, moment: datetime) -> dict[str, Any]:
    started_at, waiting_from, closed_at = (
        time if time and time <= moment else None for time in (task.started_at, task.waiting_from, task.closed_at)
    )
    edges = [(blocker, "blocks") for blocker in task.blocked_by] + (
        [(task.parent, "parent-child")] if task.parent else []
    )
    record = {
        "id": task.id,
        "title": task.title,
        "status": "closed" if closed_at else "blocked" if waiting_from else "in_progress" if started_at else "open",
        "priority": task.priority,
        "issue_type": task.issue_type,
        "assignee": started_at and task.agent,
        "created_at": _time(task.created_at),
        "updated_at": _time(closed_at or waiting_from or started_at or task.created_at),
        "started_at": started_at and _time(started_at),
        "closed_at": closed_at and _time(closed_at),
        "close_reason": closed_at and task.close_reason,
        "labels": task.labels + (task.labels_on_close if closed_at else ["waiting:human"] if waiting_from else []),
        "dependencies": [{"issue_id": task.id, "depends_on_id": target, "type": kind} for target, kind in edges],
    }
    return {key: value for key, value in record.items() if value not in (None, [])}


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def _write_lines(path: Path, records: Iterable[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))
