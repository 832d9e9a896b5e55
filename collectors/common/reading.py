"""What every collector returns or raises, and the base of its settings."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct, field

from collectors.common.values import utf8

MAX_LISTED_PROBLEMS = 20


class SourceError(Exception):
    """The source should be readable and is not. The message gives the cause and the fix."""


class SourceOff(Exception):
    """The source does not exist here, which is not an error. A message, if any, is shown to the user."""


class Settings(Struct, frozen=True, kw_only=True):
    """Base of every section of the configuration."""

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Check and fill in the values that depend on several keys.

        Word a `ValueError` to follow the section's name.
        """
        return given


class Switch(Settings, frozen=True):
    enabled: bool = True


class Problems(Struct):
    """Input that was skipped or merged: exact counts, and the first few places of each kind."""

    skipped: int = 0
    merged: int = 0
    skipped_at: list[str] = field(default_factory=list)
    merged_at: list[str] = field(default_factory=list)
    # Records that are unreadable must not count as deleted: those with these ids, or any if the file is truncated.
    damaged_ids: list[str] = field(default_factory=list)
    is_cut_short: bool = False

    def skip(self, file: str, line: int, why: str) -> None:
        self.skipped += 1
        if len(self.skipped_at) < MAX_LISTED_PROBLEMS:
            self.skipped_at.append(utf8(f"{file}:{line}: {why}"))

    def merge(self, file: str, line: int, record_id: str) -> None:
        self.merged += 1
        if len(self.merged_at) < MAX_LISTED_PROBLEMS:
            self.merged_at.append(f"{file}:{line}: repeats id {record_id}")


class Batch(Struct):
    """Rows for one warehouse table. Field names are the column names."""

    table: str
    rows: Sequence[Struct]
    # For a service's table: new rows replace stored ones that are equal in these columns. If empty, rows are added.
    key: tuple[str, ...] = ()


class Reading(Struct, kw_only=True):
    """One read of a source."""

    batches: list[Batch]
    origin: str
    newest_at: datetime | None
    # False for a copy that may have stopped following its source, such as an exported file.
    live: bool = True
    note: str | None = None
    problems: Problems = field(default_factory=Problems)
    # Set if the read failed halfway. Its rows and its cursor are still stored, and the source counts as failed.
    failure: str | None = None
    # True if the same files will give something else later, as when a record is dated in the future.
    changes_with_time: bool = False
    # Passed back to the collector at its next read.
    cursor: dict[str, Any] = field(default_factory=dict)
