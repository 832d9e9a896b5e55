"""How often the Slack bot reads a plain question rightly, on model-labelled questions."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from benchmarks.results import Result
from metrics_agent.errors import MetricsError
from metrics_agent.metrics.spend.breakdown_periods import parse_day, parse_month, window_so_far
from metrics_agent.periods import DAY, Window, requested_window
from metrics_agent.surfaces.slack.verbs import Command, as_typed, understand

SETS = Path(__file__).with_name("question_sets")
# The sets that the rules were written with.
DEVELOPMENT = ("development", "held_out_1", "held_out_2")
NOW, _ZONE = datetime(2026, 1, 7, 12, tzinfo=UTC), ZoneInfo("UTC")
_USUAL_DAYS = {"ledger": 7, "session": 7, "agents": 7, "spend": 30, "savings": 30}


def meaning(command: Command) -> dict[str, Any]:
    """Return a command's view, days and conditions, so that two ways to write one command are equal.

    What only sets how much is listed does not count: `--limit`, `--full`, and the `--tasks` of `health`.
    """
    view = command.verb.view
    if view is None:
        return {"view": "unsure" if command.unsure else "help"}
    given = {name: str(value).lower() for name, value in {**command.verb.defaults, **command.arguments}.items()}
    window = _window(view.name, given) if view.has_window else None
    for name in ("limit", "full", "tasks", "period", "when", "month", "week", "days", "since", "until"):
        given.pop(name, None)
    # Part of a day counts as a day, so the last 7 days are also "since" their first.
    days = window and (window.start.date(), (window.end - timedelta.resolution).date())
    if view.name == "spend":
        given["by"] = " ".join(sorted(given.get("by", "" if days and days[0] == days[1] else "day").split()))
    return {"view": view.name, "days": days} | given


def _window(view: str, given: dict[str, str]) -> Window:
    today = NOW.date()
    named = given.get("when") or given.get("month") or ("last" if given.get("period") == "monthly" else "")
    if named and "since" not in given:
        return window_so_far(parse_day(named, today) or parse_month(named, today) or "", NOW, _ZONE)
    if week := given.get("week"):
        start = datetime.fromisoformat(week.upper()).replace(tzinfo=UTC)
        return Window(start, min(NOW, start + 7 * DAY))
    usual = 7 if given.get("period") == "weekly" else _USUAL_DAYS.get(view, 1)
    days = float(given["days"]) if "days" in given else None
    return requested_window(NOW, _ZONE, usual * DAY, days, given.get("since"), given.get("until"))


def verdict(question: str, expected: str) -> str:
    """Return `right`, `unsure` if the bot offered the nearest three in vain, or `wrong` if it answered another question."""
    try:
        found = meaning(understand(question, NOW.date()))
    except (MetricsError, ValueError):
        found = {"view": "unsure"}  # the bot replies with an error, and no figures
    labels = [label.strip() for label in re.split(r" \| ", expected)]
    accepted = [meaning(command) for command in map(as_typed, labels) if command]
    if found in accepted or (found["view"] == "unsure" and "unsure" in labels):
        return "right"
    if found["view"] == "help":
        return "right" if "unsure" in labels else "unsure"
    return "unsure" if found["view"] == "unsure" else "wrong"


def verdicts(name: str) -> list[tuple[str, str, str]]:
    """Return the verdict, question and label of each row of a set."""
    with (SETS / f"{name}.csv").open(encoding="utf-8", newline="") as rows:
        return [(verdict(**row), row["question"], row["expected"]) for row in csv.DictReader(rows)]


def run() -> Iterator[Result]:
    # No rule was written with the last set in view. Its tolerated level is its first score.
    for name, most in (*((name, None) for name in DEVELOPMENT), ("held_out_3", 3)):
        counts = Counter(found for found, *_ in verdicts(name))
        right, wrong = (100 * counts[each] / counts.total() for each in ("right", "wrong"))
        yield Result(f"{name}: read rightly", right, "%", at_least=90, note=f"n={counts.total()}")
        yield Result(f"{name}: answered as another question", wrong, "%", at_most=2, tolerated=most)
