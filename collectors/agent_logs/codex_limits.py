"""Reads the percentages of a plan's limits, which Codex copies from the provider's answers into `token_count` events."""

import zlib
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct

from collectors.agent_logs.codex_records import Payload, Thread
from collectors.agent_logs.parsing.rows import LimitReading, Rows
from collectors.common import values
from collectors.common.line_hashes import subject_hash

_YEAR_MINUTES = 366 * 24 * 60


class LimitState(Struct):
    login: str | None = None
    # A checksum of the last limits, and the thread's tokens at that time.
    last_seen: tuple[int, int | None] | None = None


class LimitReader:
    def __init__(self, path: str, state: LimitState, thread: Thread) -> None:
        self.state, self.thread = state, thread
        folder = path.rpartition("/sessions/")[0] or path.rpartition("/archived_sessions/")[0]
        self.home = values.text(folder or path.rpartition("/")[0]) or "/"
        self.readings: dict[str, LimitReading] = {}

    def begin(self, meta: Payload) -> None:
        if ids := ":".join(filter(None, map(values.text, (meta.creator_account_id, meta.creator_user_id)))):
            self.state.login = f"{(subject_hash(ids) or 0) & 0xFFFFFFFF:08x}"

    def add(self, payload: Payload, moment: datetime, *, is_copy: bool = False) -> None:
        """Read an event's limits, unless it is a copy, or repeats the event before it as a resumed thread's first does."""
        total = payload.info and payload.info.total_token_usage
        seen = zlib.crc32(payload.rate_limits), total.input_tokens if total else None
        is_repeat, self.state.last_seen = seen == self.state.last_seen, seen
        if is_copy or is_repeat or not isinstance(limits := msgspec.json.decode(payload.rate_limits), dict):
            return
        limit_id = values.text(limits.get("limit_id")) or "codex"
        # Either may be the short window, so only its length tells which one it is.
        for slot in ("primary", "secondary"):
            if isinstance(window := limits.get(slot), dict):
                self._add_window(limit_id, slot, window, moment)

    def store(self, rows: Rows) -> None:
        rows.limit_readings, self.readings = list(self.readings.values()), {}

    def _add_window(self, limit_id: str, slot: str, window: dict[str, Any], moment: datetime) -> None:
        if (used := values.percentage(window.get("used_percent"))) is None:
            return
        reset = values.text(window.get("resets_at", window.get("resets_in_seconds")))
        record_id = self.thread.row_id(f"{limit_id}:{slot}:{used}:{reset}")
        if known := self.readings.get(record_id):
            known.last_read_at = max(known.last_read_at, moment)
            return
        minutes = values.whole_number(window.get("window_minutes"))
        minutes = minutes if minutes and 0 < minutes <= _YEAR_MINUTES else None
        self.readings[record_id] = LimitReading(
            session_id=self.thread.session_id,
            record_id=record_id,
            home=self.home,
            login=self.state.login,
            origin="rollout",
            limit_id=limit_id if minutes else f"{limit_id} {slot}",
            window_minutes=minutes,
            used_percent=used,
            resets_at=_reset_time(window, moment),
            read_at=moment,
            last_read_at=moment,
        )


def _reset_time(window: dict[str, Any], moment: datetime) -> datetime | None:
    seconds = values.whole_number(window.get("resets_in_seconds"))
    from_now = (
        moment + timedelta(seconds=seconds) if seconds is not None and abs(seconds) <= _YEAR_MINUTES * 60 else None
    )
    return values.unix_time(window.get("resets_at")) or values.timestamp(window.get("resets_at")) or from_now
