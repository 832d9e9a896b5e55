"""Reads the knowledge base in `.beads/knowledge/*.jsonl`. A fact's text is at most hashed, never stored."""

import hashlib
import re
from datetime import datetime, time
from pathlib import Path
from stat import S_ISREG

from msgspec import Struct

from collectors.common import jsonl, values
from collectors.common.folders import matching, raise_if_unreadable
from collectors.common.reading import Batch, Problems, Reading, SourceError, SourceOff

CONFIDENCE_PERCENT = {"high": 100.0, "medium": 60.0, "low": 20.0}
_WRITTEN_NUMBER = re.compile(r"(\d{1,3}(?:[.,]\d+)?) ?(%?)")
_CREATED_KEYS = ("createdAt", "created_at", "discovered_at", "recorded_at")
# Each file of the metaswarm template ships with a sample, which only its text identifies.
_SAMPLE_PREFIX = "Example:"


class Fact(Struct):
    id: str
    type: str
    confidence_pct: float | None
    created_at: datetime | None
    created_is_date: bool
    updated_at: datetime | None
    usage_count: int
    outdated_reports: int
    file: str
    line: int


def read(beads_dir: Path) -> Reading:
    folder = beads_dir / "knowledge"
    found = matching(folder, "[!.]*.jsonl")
    for each in found:
        raise_if_unreadable(each)
    files = [path for path in map(Path, found) if S_ISREG(path.stat().st_mode)]
    if not files:
        raise SourceOff
    problems = Problems()
    facts: dict[str, Fact] = {}
    for path in files:
        for fact in _read_facts(path, problems):
            if earlier := facts.get(fact.id):
                problems.merge(fact.file, fact.line, fact.id)
            if not earlier or _last_change(fact) >= _last_change(earlier):
                facts[fact.id] = fact
    times = [moment for fact in facts.values() for moment in (fact.created_at, fact.updated_at) if moment]
    return Reading(
        batches=[Batch("fact_versions", list(facts.values()))],
        origin=".beads/knowledge",
        newest_at=max(times, default=None),
        problems=problems,
    )


def _read_facts(path: Path, problems: Problems) -> list[Fact]:
    label = f".beads/knowledge/{values.text(path.name)}"
    skipped_before, listed_before, has_sample, facts = problems.skipped, len(problems.skipped_at), False, []
    for line, record in jsonl.read_file(path, label, problems):
        statement = values.text(record.get("fact")) or values.text(record.get("text"))
        if statement is None:
            problems.skip(label, line, "has no fact or text")
        elif statement.startswith(_SAMPLE_PREFIX):
            has_sample = True
        else:
            facts.append(_fact(record, statement, label, line))
    if problems.skipped > skipped_before and not (facts or has_sample):
        first = "".join(f" ({problem})" for problem in problems.skipped_at[listed_before:][:1])
        raise SourceError(
            f"{label} has content but no valid fact{first}. Each line must be a JSON object with a `fact`."
        )
    return facts


def _fact(record: jsonl.Record, statement: str, file: str, line: int) -> Fact:
    created_at = next((moment for key in _CREATED_KEYS if (moment := values.timestamp(record.get(key)))), None)
    return Fact(
        id=values.text(record.get("id")) or "fact-" + hashlib.sha256(statement.encode()).hexdigest()[:10],
        type=values.word(record.get("type")) or "untyped",
        confidence_pct=_confidence(record.get("confidence")),
        created_at=created_at,
        # Agents know the day but not the hour, and write midnight UTC for it.
        created_is_date=created_at is not None and created_at.time() == time(),
        updated_at=values.timestamp(record.get("updatedAt")),
        usage_count=_count(record.get("usageCount")),
        outdated_reports=_count(record.get("outdatedReports")),
        file=file,
        line=line,
    )


def _confidence(value: object) -> float | None:
    if isinstance(value, str):
        written = _WRITTEN_NUMBER.fullmatch(value.strip())
        if written is None:
            return CONFIDENCE_PERCENT.get(value.strip().lower())
        value = float(written[1].replace(",", "."))
        if written[2]:
            return value if value <= 100 else None
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 100:
        return float(value * 100 if value <= 1 else value)
    return None


def _count(value: object) -> int:
    return len(value) if isinstance(value, list) else max(values.whole_number(value) or 0, 0)


def _last_change(fact: Fact) -> float:
    moment = fact.updated_at or fact.created_at
    return moment.timestamp() if moment else 0
