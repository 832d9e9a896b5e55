"""How much of each plan's windows is used, by the provider's own percentages, and when each runs out at this pace."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from metrics_agent.fleet.machines import merged_manifests
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.spend.people import HOME
from metrics_agent.periods import DAY, HOUR
from metrics_agent.warehouse.connection import Row, scripts_beside

sql = scripts_beside(__file__)

Outlook = Literal["used_up", "runs_out", "lasts", "unknown"]
# The agents whose providers report limits.
AGENTS = ("claude_code", "codex")
_ONE_LIMIT = ("runtime", "machine_id", "home", "login", "user_name", "limit_id", "length")
# Sessions that run side by side report out of order, by as long as an answer takes.
_OVERLAP = timedelta(minutes=5)
# How long a reading counts if it does not say when its window resets.
_WITHOUT_RESET = timedelta(minutes=10)
# Providers round to whole percents, so a new window's first few say little about the pace.
_LEAST_PERCENT = 5


class LimitWindow(Struct):
    """The latest reading of one window of one account."""

    agent: str
    # Null unless the agent has several accounts, or this one is on another machine.
    account: str | None
    limit_id: str
    window_minutes: int | None
    used_percent: float
    resets_at: datetime | None
    runs_out_at: datetime | None
    outlook: Outlook
    percent_per_hour: float | None
    read_at: datetime
    age_minutes: float
    origin: str


class PastWindow(Struct):
    """A window that has reset since its last reading. How much is used now is unknown."""

    agent: str
    account: str | None
    limit_id: str
    window_minutes: int | None
    read_at: datetime
    reset_at: datetime | None


class Limits(Struct):
    windows: list[LimitWindow]
    past_windows: list[PastWindow]
    # The agents that could give readings, and have given none.
    without_readings: list[str]


def limits(data: Dataset) -> Limits:
    by_limit: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in data.db.rows(sql("limit_readings"), now=data.now, home=HOME):
        by_limit[tuple(row[column] for column in _ONE_LIMIT)].append(row)
    latest = [_latest(readings) for readings in by_limit.values()]
    names = {manifest.machine: manifest.title for manifest in merged_manifests(data.db)}
    # A refusal says that a limit was reached, but no percentage comes before or after it.
    reporting = {row["runtime"] for readings in by_limit.values() for row in readings if row["origin"] != "refusal"}
    found = Limits([], [], [agent for agent in AGENTS if agent not in reporting])
    for last, readings in zip(latest, by_limit.values(), strict=True):
        about = last["runtime"], _account(last, latest, names), last["limit_id"], last["window_minutes"]
        if data.now < (last["resets_at"] or last["last_read_at"] + _WITHOUT_RESET):
            found.windows.append(_window(about, last, readings, data.now))
        else:
            found.past_windows.append(PastWindow(*about, last["last_read_at"], last["resets_at"]))
    found.windows.sort(key=lambda each: (each.agent, each.account or "", each.limit_id, each.window_minutes or 0))
    found.past_windows.sort(key=lambda each: (each.read_at, each.agent, each.window_minutes or 0), reverse=True)
    return found


def last_sample_and_use(data: Dataset) -> tuple[datetime | None, datetime | None]:
    """Return when this machine's status line last stored a sample, and when Claude Code was last used here."""
    row = data.db.totals(
        """SELECT (SELECT max(last_read_at) FROM limit_readings
                   WHERE origin = 'status_line' AND machine_id IS NULL AND read_at <= $now) AS sampled_at,
                  (SELECT max(last_at) FROM session_facts SEMI JOIN local_sessions USING (runtime, session_id)
                   WHERE runtime = 'claude_code' AND api_calls > 0 AND last_at <= $now) AS used_at""",
        now=data.now,
    )
    return row["sampled_at"], row["used_at"]


def _latest(readings: list[Row]) -> Row:
    """Return the highest of the last few minutes' readings. An older, higher one is void: the limit was raised."""
    newest = max(row["last_read_at"] for row in readings)
    recent = (row for row in readings if row["last_read_at"] >= newest - _OVERLAP)
    return max(recent, key=lambda row: (row["used_percent"], row["last_read_at"]))


def _account(last: Row, latest: list[Row], machine_names: dict[str, str]) -> str | None:
    """Name an account by its machine, and by whatever tells it from the agent's other accounts on that machine."""
    others = [row for row in latest if row["runtime"] == last["runtime"]]
    parts = []
    if any(row["machine_id"] for row in others):
        parts.append(machine_names.get(last["machine_id"], last["machine_id"]) or "this machine")
    others = [row for row in others if row["machine_id"] == last["machine_id"]]
    for column in ("home", "user_name", "login"):
        if last[column] and any(row[column] != last[column] for row in others):
            parts.append(f"login {last[column]}" if column == "login" else last[column])
        others = [row for row in others if row[column] == last[column]]
    return ", ".join(parts) or None


def _window(
    about: tuple[str, str | None, str, int | None], last: Row, readings: list[Row], now: datetime
) -> LimitWindow:
    used, read_at, pace = last["used_percent"], last["last_read_at"], _pace(last, readings, now)
    outlook: Outlook = "unknown"
    runs_out_at = None
    if used >= 100:
        outlook, runs_out_at = "used_up", min(row["read_at"] for row in readings if row["used_percent"] >= 100)
    elif pace is not None and pace * ((last["resets_at"] - read_at) / HOUR) <= 100 - used:
        outlook = "lasts"
    elif pace and (end := read_at + (100 - used) / pace * HOUR) > now:
        outlook, runs_out_at = "runs_out", end.replace(microsecond=0)
    return LimitWindow(
        *about,
        used_percent=used,
        resets_at=last["resets_at"],
        runs_out_at=runs_out_at,
        outlook=outlook,
        percent_per_hour=None if pace is None else round(pace, 2),
        read_at=read_at,
        age_minutes=round((now - read_at).total_seconds() / 60, 1),
        origin=last["origin"],
    )


def _pace(last: Row, readings: list[Row], now: datetime) -> float | None:
    """Return the percent used in an hour lately. None if the reading is old, or the window has only just begun."""
    if not (last["window_minutes"] and last["resets_at"]):
        return None
    length, used, read_at = timedelta(minutes=last["window_minutes"]), last["used_percent"], last["last_read_at"]
    # A long window's pace must include a night.
    span = DAY if length > DAY else length / 10
    if now - read_at > 2 * span:
        return None
    start = last["resets_at"] - length
    points = [(row[time], row["used_percent"]) for row in readings for time in ("read_at", "last_read_at")]
    earlier = [(moment, percent) for moment, percent in points if moment <= read_at - span]
    since, used_then = max(earlier, default=(start, 0))
    if used_then > used or since >= read_at or (read_at - since < span and used < _LEAST_PERCENT):
        return None
    return float((used - used_then) / ((read_at - since) / HOUR))
