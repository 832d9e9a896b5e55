"""Reads the skill injection log: one CSV row for each message, with its best match and whether that was injected."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path

from msgspec import Struct

from collectors.agent_logs.parsing.increments import FileCursor, Sink, read_each
from collectors.agent_logs.source import SkillLogSettings
from collectors.common import cells, limits, spreadsheet, text_files
from collectors.common.folders import walk
from collectors.common.reading import Batch, Problems, SourceError
from collectors.common.values import file_name

_REQUIRED = ("top_score", "injected")
_TIME_COLUMNS = ("timestamp", "ts", "time", "datetime", "date_time", "created_at", "date")
_TIME_OF_DAY = re.compile(r"\d?\d:\d\d.*")
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods, and .xls
_NO_SCORE = {"", "none", "null", "nan", "n/a", "na", "-"}
_UNSCORED_REASONS = ("no_index", "embed_fail")
# Written as `a:0.41|b:0.39`, as `0.41,0.39` or as JSON. A spreadsheet may have turned decimal points into commas.
_RANKED = [
    re.compile(rf"(?:([^\W\d][\w./-]{{0,200}})[\"']?\s*[:=(,]\s*)?(?<![\w.])(-?[01]{mark}\d+)") for mark in (r"\.", ",")
]


class Decision(Struct, gc=False):
    path: str
    decided_at: datetime | None
    top_score: float | None
    top_skill: str | None
    injected: bool
    skip_reason: str | None
    runner_up_score: float | None
    runner_up_skill: str | None


@dataclass(frozen=True)
class SkillLog:
    settings: SkillLogSettings
    zone: tzinfo
    PARSER_VERSION: int = 1

    def find(self, path: Path) -> Iterable[str]:
        return walk(path, (".csv",)) if path.is_dir() else [str(path)]

    def read(self, changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
        def read_file(path: str, signature: str) -> None:
            problems = Problems()
            decisions = self.decisions(path, problems)
            sink.add([Batch("skill_decisions", decisions)], FileCursor.of(path, signature, problems))

        read_each(changed, sink, read_file)

    def decisions(self, path: str, problems: Problems) -> list[Decision]:
        text = _text(Path(path))
        # The whole column decides whether the day or the month comes first, so the times are parsed last.
        rows = [
            (line, _written_time(row or {}), "has more cells than the header" if row is None else _decision(path, row))
            for line, row in (spreadsheet.rows(text, _REQUIRED, path) if text.strip() else ())
        ]
        times, order = [time for _, time, _ in rows], self.settings.date_order
        day_first = cells.is_day_first(times, path) if order == "auto" else order == "day_first"
        is_dated, decisions = any(times), []
        for line, time, decision in rows:
            if isinstance(decision, str):
                problems.skip(path, line, decision)
                continue
            decision.decided_at = cells.moment(time, self.zone, day_first=day_first) if time else None
            if is_dated and decision.decided_at is None:
                problems.skip(path, line, "its time cannot be read; write it like 2026-01-07T09:00:00Z")
            else:
                decisions.append(decision)
        if problems.skipped and not decisions:
            raise SourceError(f"{path} has no readable row ({problems.skipped_at[0]}).")
        return decisions


def _text(path: Path) -> str:
    fix = "Split it into several files with the header in each, and list them with a glob."
    data = limits.read_whole(path, limits.SKILL_LOG_BYTES, fix)
    if data.startswith(_WORKBOOK_MARKS):
        raise SourceError(f"{path} is a workbook, not a CSV file. Save it as CSV.")
    return text_files.decode(data)


def _written_time(row: dict[str, str]) -> str:
    """Return a row's time as written. A spreadsheet often has the date and the time of day in two columns."""
    time = next((row[name] for name in _TIME_COLUMNS if name in row), "")
    return f"{row['date']} {time}" if row.get("date") and _TIME_OF_DAY.fullmatch(time) else time


def _decision(path: str, row: dict[str, str]) -> Decision | str:
    """Return the row's decision without its time, or the reason why the row is invalid."""
    injected, written_score = cells.boolean(row.get("injected", "")), row.get("top_score", "")
    score = None if written_score.lower() in _NO_SCORE else cells.number(written_score)
    if injected is None:
        return "`injected` is not 1 or 0"
    if written_score.lower() not in _NO_SCORE and (score is None or not -1.001 <= score <= 1.001):
        return "`top_score` is not a similarity between -1 and 1"
    reason = re.sub(r"\W+", "_", row.get("skip_reason", "").lower()).strip("_")
    ranked = next((found for pattern in _RANKED if (found := pattern.findall(row.get("scores_top3", "")))), [])
    by_score = sorted(((cells.number(value), name or None) for name, value in ranked), key=lambda pair: -(pair[0] or 0))
    runner_up_score, runner_up = by_score[1] if len(by_score) > 1 else (None, None)
    return Decision(
        path=file_name(path),
        decided_at=None,
        # Where nothing was scored, a logged 0 is a placeholder.
        top_score=None if reason in _UNSCORED_REASONS else score,
        top_skill=None if row.get("top_skill", "").lower() in _NO_SCORE else row["top_skill"].removeprefix("'"),
        injected=injected,
        skip_reason=None if injected or reason in ("", "none") else reason,
        runner_up_score=runner_up_score,
        runner_up_skill=runner_up,
    )
