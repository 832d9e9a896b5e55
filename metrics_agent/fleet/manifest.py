"""The format of an export: its tables, its files' names, and the manifest that says which files belong together."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from collectors.common.reading import SourceError
from metrics_agent.warehouse import schema

FORMAT = 1
MANIFESTS = "_machines/"
# For a table without a time, and for rows without one.
NO_MONTH = "none"
# Each exported table, with the time column that splits it into monthly files.
TABLES: dict[str, str | None] = {
    "collections": "collected_at",
    "issue_versions": "seen_from",
    "fact_versions": "seen_from",
    "worktree_versions": "seen_from",
    "sessions": "started_at",
    "model_calls": "called_at",
    "tool_calls": "called_at",
    "session_events": "happened_at",
    "session_facts": "started_at",
    "session_machines": None,
    "hermes_increases": "booked_at",
    "otel_spans": "started_at",
    "running_totals": "counted_at",
    "limit_readings": "read_at",
    "own_totals": "counted_at",
    "unknown_usage": "seen_at",
    "git_commits": "committed_at",
    "commit_outcomes": "landed_at",
    "commit_links": "started_at",
    "line_survival": "edited_at",
    "skill_decisions": "decided_at",
    "runtime_requests": "requested_at",
    "pull_requests": "created_at",
    "pull_request_ci": None,
    "github_issues": "created_at",
    "posthog_windows": "window_end",
    "stripe_snapshots": "collected_at",
    "stripe_mrr": "collected_at",
    "stripe_subscriptions": None,
    "aws_windows": "window_end",
    "reports": "instant",
    "outbox": "queued_at",
    "job_runs": "started_at",
    "milestones": None,
    "alert_states": "changed_at",
    "alert_notices": None,
    "silences": None,
    "agent_toggles": None,
}
# Exported only for other query engines. They are derived from the tables.
VIEWS: dict[str, str | None] = {"issues": "created_at", "dependencies": None, "facts": None, "worktrees": None}
# Also for other engines, on request. The ledger works it out for each export.
LABELS: dict[str, str | None] = {"call_labels": "first_at"}

# These become parts of paths, and a manifest comes from elsewhere.
_PathPart = Annotated[str, Meta(pattern=r"^[a-z0-9_-]{1,64}\Z")]


class DataFile(Struct, frozen=True):
    table: _PathPart
    month: _PathPart
    rows: int
    # A hash of its rows, in any order. A file is written again when this differs.
    fingerprint: str
    size: int
    sha256: _PathPart

    def name(self, machine: str) -> str:
        return f"{table_folder(self.table, machine)}month={self.month}/data.parquet"

    def pending_name(self, machine: str) -> str:
        """Return its name until the manifest commits it. No glob for the data files matches that name."""
        return f"{pending_folder(machine)}{self.table}.{self.month}.{self.sha256}"


class ExportedRepository(Struct, kw_only=True):
    name: str
    keys: Annotated[tuple[str, ...], Meta(min_length=1)]
    github: str | None
    has_pull_requests: bool
    # The last change to its tracker. A clone that has not been pulled is behind.
    newest_at: Annotated[datetime, Meta(tz=True)] | None
    root: str
    folder_in_checkout: str
    folders: tuple[str, ...]


class Manifest(Struct, kw_only=True):
    format: int = FORMAT
    schema_version: int
    machine: _PathPart
    name: str | None
    token: str
    created_at: Annotated[datetime, Meta(tz=True)]
    exported_at: Annotated[datetime, Meta(tz=True)]
    # The keys under which its reports and its web services' history are stored.
    keys: tuple[str, ...]
    repositories: list[ExportedRepository]
    failing_sources: list[str]
    files: list[DataFile]

    @property
    def title(self) -> str:
        return self.name or self.machine

    @property
    def has_telemetry(self) -> bool:
        return any(file.table in ("sessions", "model_calls") for file in self.files)


class _Versions(Struct):
    format: int
    schema_version: int


def table_folder(table: str, machine: str) -> str:
    return f"{table}/machine={machine}/"


def pending_folder(machine: str) -> str:
    return f"_pending/{machine}/"


def manifest_name(machine: str) -> str:
    return f"{MANIFESTS}{machine}.json"


def parse_manifest(content: bytes, place: str) -> Manifest:
    try:
        versions = msgspec.json.decode(content, type=_Versions)
        if versions.format > FORMAT or versions.schema_version > schema.latest_version():
            raise SourceError(f"{place} was written by a newer metrics-agent. Upgrade this one.")
        return msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise SourceError(f"{place} is damaged ({error}). Delete it, and export again on that machine.") from error
