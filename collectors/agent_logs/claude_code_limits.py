"""Reads Claude Code's limits: the status line's samples, and the refusals in transcripts that name their window."""

from datetime import datetime
from pathlib import Path
from typing import Any

from collectors.agent_logs.claude_code_samples import SAMPLE_FILES, home_of
from collectors.agent_logs.parsing.rows import LimitReading, Rows
from collectors.common import jsonl, values
from collectors.common.jsonl import BadLine

_WINDOW_MINUTES = {"five_hour": 300, "seven_day": 10_080}


def sample_files(path: Path) -> list[str]:
    """Return the status line's files, given Claude Code's folder or one in its `projects`."""
    home = path if (path / "projects").is_dir() else Path(home_of(str(path)))
    return [str(home / name) for name in SAMPLE_FILES if (home / name).is_file()]


class SampleParser:
    def __init__(self, path: str, state: Any) -> None:
        self.home, self.rows = str(Path(path).parent.parent), Rows()

    def feed(self, line: bytes) -> None:
        sample = jsonl.parse_object(line)
        moment, limits = values.unix_time(sample.get("at")), sample.get("limits")
        if moment is None or not isinstance(limits, dict):
            raise BadLine("a sample without a time or limits")
        session_id = values.text(sample.get("session_id")) or ""
        for name, (percent, reset) in limits.items():
            if (used := values.percentage(percent)) is not None:
                reading = _reading("status_line", self.home, session_id, moment, name, used, values.unix_time(reset))
                self.rows.limit_readings.append(reading)

    def take(self) -> tuple[Rows, Any]:
        rows, self.rows = self.rows, Rows()
        return rows, None


def refusals(line: bytes, path: Path, session_id: str, moment: datetime) -> list[LimitReading]:
    """Return the limit that an API error says was reached. A mere 429, or a reset given only in words, is not enough."""
    record = jsonl.parse_object(line)
    parameters = record.get("apiErrorParams")
    quota = record.get("quotaLimits") or (isinstance(parameters, dict) and parameters.get("rate_limit_info"))
    if not isinstance(quota, dict) or quota.get("status") != "rejected":
        return []
    name, resets_at = values.text(quota.get("rateLimitType")) or "", values.unix_time(quota.get("resetsAt"))
    if not resets_at or not name.startswith(tuple(_WINDOW_MINUTES)):
        return []
    return [_reading("refusal", home_of(str(path)) or str(path.parent), session_id, moment, name, 100, resets_at)]


def _reading(
    origin: str, home: str, session_id: str, moment: datetime, name: str, used: float, resets_at: datetime | None
) -> LimitReading:
    """Build a reading. `name` is a window, such as five_hour, and may end in what it limits, as in seven_day_opus."""
    window = next((each for each in _WINDOW_MINUTES if name.startswith(each)), "")
    limit_id = values.text(name.removeprefix(window).strip("_")) or "claude_code"
    return LimitReading(
        session_id=session_id,
        record_id=f"{session_id}:{moment.isoformat()}:{window}:{limit_id}:{used}",
        home=values.text(home) or "/",
        origin=origin,
        limit_id=limit_id,
        window_minutes=_WINDOW_MINUTES.get(window),
        used_percent=used,
        resets_at=resets_at,
        read_at=moment,
        last_read_at=moment,
    )
