"""Reads every issue: from one live `bd export` where that works, else from the exported files.

`bd list`, `ready`, `blocked` and `stats` are never used. Each caps its rows or counts a different set.
"""

import tempfile
from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from collectors.beads import side_files
from collectors.beads.bd_config import BdConfig
from collectors.beads.read_only import ReadOnlyBd
from collectors.beads.ready_rules import ready_rules
from collectors.beads.records import Issue, parse_issues
from collectors.beads.settings import BeadsSettings
from collectors.beads.workspace import ISSUE_FILES, REFRESH_HINT, Workspace, find_beads_dir
from collectors.common import jsonl, values
from collectors.common.reading import Batch, Problems, Reading, SourceError, SourceOff

# Kept in the cursor. Collections without it took the tasks that `bd duplicate` and `bd supersede` close for completed.
PARSER_VERSION = 2
LIVE_ORIGIN = "bd export"
_BUILT_IN_STATUSES = {"open", "in_progress", "hooked", "blocked", "deferred", "closed", "pinned"}
_FIRST_YEAR_OF_BEADS = 2025
_IMPLAUSIBLE_GAP = timedelta(days=5 * 365)


def read(workspace: Workspace, settings: BeadsSettings, cursor: Mapping[str, Any], now: datetime) -> Reading:
    if not workspace.has_tracker():
        if cursor:
            raise SourceError(f"The issue tracker in {workspace.folder} is gone. Restore it, or check the checkout.")
        # The reports' own folder is no sign that the team uses BEADS.
        is_used = workspace.folder.is_dir() and [path.name for path in workspace.folder.iterdir()] != ["metrics"]
        raise SourceOff("No issues in .beads, so task figures are left out." if is_used else "")
    if not settings.use_bd or not workspace.has_bd():
        return _read_files(
            workspace, settings, cursor, now, "bd is not on the PATH" if settings.use_bd else "use_bd is off"
        )
    try:
        live = _read_live(workspace, settings, now)
    except SourceError as error:
        return _read_files(workspace, settings, cursor, now, str(error))
    if live.cursor["issues"] or cursor.get("live"):
        return live
    # In a fresh clone bd can answer from an empty database while the committed file holds the issues.
    try:
        from_file = _read_files(workspace, settings, cursor, now, "bd's database is empty")
    except SourceError:
        if workspace.has_exported_issues():
            raise
        return live
    return from_file if from_file.cursor["issues"] else live


def _read_live(workspace: Workspace, settings: BeadsSettings, now: datetime) -> Reading:
    bd, problems, note = ReadOnlyBd(workspace), Problems(), None
    issues, config = _export(bd, settings, problems), BdConfig(workspace, bd)
    # bd does not route `export`. A planning repository that holds nothing yet has no database to open.
    if settings.follow_routing and (repo := config.routed_repo()):
        planning = Workspace(find_beads_dir(repo), workspace.timeout_seconds)
        if planning.folder.is_dir() and any(planning.folder.iterdir()):
            try:
                issues |= _export(ReadOnlyBd(planning), settings, problems)
            except SourceError as error:
                raise SourceError(f"{repo}, where bd routes new tasks, cannot be read ({error})") from error
            note = f"with the tasks of {repo.name}, where bd routes new ones"
    return _reading(workspace, config, issues, LIVE_ORIGIN, problems, note, now)


def _export(bd: ReadOnlyBd, settings: BeadsSettings, problems: Problems) -> dict[str, Issue]:
    with tempfile.TemporaryFile() as output:
        bd.export(output)
        return parse_issues(jsonl.read_stream(output, LIVE_ORIGIN, problems), LIVE_ORIGIN, settings, problems)


def _read_files(
    workspace: Workspace, settings: BeadsSettings, cursor: Mapping[str, Any], now: datetime, why_not_live: str
) -> Reading:
    present = [name for name in ISSUE_FILES if (workspace.folder / name).exists()]
    if not present:
        raise SourceError(f"No issue file in {workspace.folder}, and {why_not_live}. To fix it, {REFRESH_HINT}.")
    name = next((name for name in present if workspace.has_content(name)), present[0])
    label, problems = f".beads/{name}", Problems()
    records = jsonl.read_file(workspace.folder / name, label, problems)
    if name.startswith("backup/"):
        records = side_files.with_backup_tables(records, workspace.folder / "backup", problems)
    try:
        issues = parse_issues(records, label, settings, problems)
    except SourceError as error:
        raise SourceError(f"{str(error).rstrip('.')}. Restore it from git, or {REFRESH_HINT}.") from error
    if not issues and (cursor.get("issues") or workspace.uses_dolt()):
        raise SourceError(f"{label} is empty, and {why_not_live}. Restore it from git, or {REFRESH_HINT}.")
    reading = _reading(workspace, BdConfig(workspace, None), issues, label, problems, why_not_live, now)
    stored_newest = values.timestamp(cursor.get("newest_at"))
    # Storing a leftover file over a live export would record every later task as deleted or reopened.
    if (
        cursor.get("live")
        and stored_newest
        and reading.newest_at
        and reading.newest_at < stored_newest <= now + values.CLOCK_SLACK
    ):
        raise SourceError(f"{why_not_live}, and {label} is older than the last live export. To fix it, {REFRESH_HINT}.")
    return reading


def _reading(
    workspace: Workspace,
    config: BdConfig,
    issues: dict[str, Issue],
    origin: str,
    problems: Problems,
    note: str | None,
    now: datetime,
) -> Reading:
    notes = [note]
    # The log is optional, so its bad lines are mentioned in the note, but not counted as the tracker's.
    if (log := side_files.add_logged_starts(issues, workspace.folder)).skipped:
        notes.append(f"some start times may be missing: {log.skipped_at[0]}")
    changes = {issue.id: at for issue in issues.values() if not issue.is_report and (at := issue.changed_at())}
    # An issue dated in the future would keep an abandoned file looking fresh.
    latest = now + values.CLOCK_SLACK
    if misdated := [issue_id for issue_id, at in changes.items() if at > latest]:
        notes.append(f"issues dated in the future: {len(misdated)}, such as {misdated[0][:60]}")
    newest_at = _newest(sorted(at for at in changes.values() if at <= latest))
    rows = [issue for issue in issues.values() if issue.status != "tombstone"]
    live = origin == LIVE_ORIGIN
    version, statuses = workspace.bd_version(), Counter(issue.status for issue in rows)
    may_be_active = ready_rules(version).lists_active_statuses and statuses.keys() - _BUILT_IN_STATUSES
    active = config.active_statuses() if may_be_active else []
    known = {*_BUILT_IN_STATUSES, "ready_for_human", *active}
    if custom := Counter({status: count for status, count in statuses.items() if status not in known}):
        names = ", ".join(f"{status[:30]}: {count}" for status, count in custom.most_common(3))
        notes.append(f"custom statuses count as neither ready, active nor closed: {names}")
    return Reading(
        batches=[Batch("issue_versions", rows)],
        origin=origin,
        newest_at=newest_at,
        live=live,
        note="; ".join(filter(None, notes)) or None,
        problems=problems,
        changes_with_time=bool(misdated),
        cursor={
            "live": live,
            "issues": len(rows),
            "newest_at": newest_at.isoformat() if newest_at else None,
            "bd_version": version,
            "active_statuses": active,
            "parser": PARSER_VERSION,
        },
    )


def _newest(times: list[datetime]) -> datetime | None:
    """Return the newest of the sorted times, ignoring any that are years ahead of the rest.

    Such a mistake would keep an abandoned file looking fresh.
    """
    for earlier, later in pairwise(times):
        if later - earlier > _IMPLAUSIBLE_GAP and earlier.year >= _FIRST_YEAR_OF_BEADS:
            return earlier
    return times[-1] if times else None
