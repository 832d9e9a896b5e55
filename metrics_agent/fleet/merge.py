"""Merges what has changed in the other machines' exports. One machine's failure does not stop the others."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import TypeVar

import duckdb

from collectors.common.folders import is_unreadable, raise_if_unreadable
from collectors.common.reading import SourceError
from collectors.common.values import CLOCK_SLACK
from collectors.registry import OF_A_REPOSITORY, SERVICES
from metrics_agent.config.loading import Config
from metrics_agent.config.paths import resolve, search
from metrics_agent.fleet import lone_calls, telemetry_merge
from metrics_agent.fleet.changed_days import days_name, narrow_to_changed_days
from metrics_agent.fleet.commit_merge import COMMIT_TABLES, merge_commits
from metrics_agent.fleet.download import LocalCopy, MachineFile, fetch, files_of, machines_in, read_manifest
from metrics_agent.fleet.history_merge import HISTORY_TABLES, HistoryMerge
from metrics_agent.fleet.identity import identity, stored_identity
from metrics_agent.fleet.machines import machines, merged_manifests, record_merged
from metrics_agent.fleet.manifest import DataFile, Manifest
from metrics_agent.fleet.repositories import Match, choose_readers, is_same_subject, match_repositories
from metrics_agent.fleet.store import ExportStore, is_address, open_store
from metrics_agent.ingest.failures import as_source_error, storable
from metrics_agent.ingest.log import Attempt, CollectionLog
from metrics_agent.ingest.repo_keys import update_repo_keys
from metrics_agent.periods import Clock
from metrics_agent.warehouse import derived, schema
from metrics_agent.warehouse.connection import Connection
from metrics_agent.warehouse.database import Warehouse
from metrics_agent.warehouse.locks import file_lock
from reports.render import words

# These tables are always read whole, so their files are cached here, and only those that changed are fetched.
_CACHED_TABLES = (*HISTORY_TABLES, *COMMIT_TABLES, *telemetry_merge.WHOLE, *telemetry_merge.ORIGINS)
_SERVICES = tuple(service.name for service in SERVICES if not service.of_repository)
# Opening and committing the warehouse takes longer than one machine's share of a step.
_MACHINES_PER_TRANSACTION = 100
_LOGS_TIMEOUT_SECONDS = 900
_Part = TypeVar("_Part", LocalCopy, MachineFile)


class FleetImport:
    """One collection of the fleet. Pass the configuration without the fleet's repositories."""

    def __init__(
        self, config: Config, warehouse: Warehouse, source_name: str, clock: Clock, fixed_now: datetime | None = None
    ) -> None:
        self.config, self.warehouse, self.source_name, self.clock = config, warehouse, source_name, clock
        self.fixed_now = fixed_now
        self.cache = warehouse.folder / "fleet"
        # The messages, in order and without repeats.
        self.failures: dict[str, None] = {}
        self.failed_machines: set[str] = set()
        self.changes = 0
        self.has_merged = False

    def run(self) -> Attempt:
        with self.warehouse.read() as db:
            own, last = stored_identity(db), self._log(db).last_attempt()
            merged = {manifest.machine: manifest for manifest in merged_manifests(db)}
            cursor, is_derived = self._cursor(db), derived.is_current(db, self.config.settings.prices)
        found = {machine: each for machine, each in self._find().items() if not (own and own.id == machine)}
        is_merged = is_derived and all(manifest == merged.get(machine) for machine, (_, manifest) in found.items())
        if last and last.is_recent_success(self.clock()) and not self.failures and is_merged and last.cursor == cursor:
            last.changes = 0
            return last
        known = {machine: set(merged[machine].files if machine in merged else ()) for machine in found}
        copies = []
        for machine, (store, manifest) in found.items():
            with self._recording_failure(f"The export of {manifest.title}"):
                copies.append(fetch(store, manifest, self.cache, partial(_is_needed, known=known[machine])))
        self._merge_telemetry([copy for copy in copies if copy.manifest != merged.get(copy.manifest.machine)], known)
        copies = [copy for copy in copies if copy.manifest.machine not in self.failed_machines]
        self.has_merged = bool(copies)
        self._merge_histories(copies)
        with self.warehouse.write() as db:
            schema.clean_imported(db, (manifest.schema_version for _, manifest in found.values()))
        derived.refresh_in_steps(self.warehouse, self.config.settings.prices)
        with self.warehouse.write() as db:
            return self._record(db)

    def _find(self) -> dict[str, tuple[ExportStore, Manifest]]:
        """Return each machine's store and manifest. If a machine exports to two places, the newer export is used."""
        found: list[tuple[ExportStore, Manifest]] = []
        settings = self.config.settings.sources.fleet
        for written in settings.paths if settings else ():
            matches = [] if is_address(written) else search(self.config.folder, written)
            for match in matches:
                with self._recording_failure(written):
                    raise_if_unreadable(match)
            # What cannot be examined may be a folder, and reading it will say why.
            folders = [match for match in matches if not is_unreadable(match) and not os.path.isfile(match)]  # noqa: PTH113
            stores = [open_store(place, self.config.folder) for place in folders or [written]]
            with self._recording_failure(written):
                listed = [(store, machine) for store in stores for machine in machines_in(store)]
                if not listed:
                    place = written if is_address(written) else resolve(self.config.folder, written)
                    raise SourceError(
                        f"There is no export at {place}. Check `sources.fleet.paths`, or run `metrics-agent export` there."
                    )
                for store, machine in listed:
                    with self._recording_failure(store.place()):
                        if manifest := read_manifest(store, machine):
                            self._require_past(manifest)
                            found.append((store, manifest))
        found.sort(key=lambda each: (each[1].machine, each[1].exported_at))
        return {manifest.machine: (store, manifest) for store, manifest in found}

    def _require_past(self, manifest: Manifest) -> None:
        """Refuse an export dated in the future. Its history would hide everything that is collected until then."""
        now = self.clock()
        if manifest.exported_at > max(now, self.fixed_now or now) + CLOCK_SLACK:
            raise SourceError(
                f"The export of {manifest.title} is dated in the future ({manifest.exported_at:%Y-%m-%d %H:%M} UTC). "
                "Check that machine's clock and this one's, and export again."
            )

    def _merge_telemetry(self, copies: list[LocalCopy], known: dict[str, set[DataFile]]) -> None:
        """Merge the files that are not `known` of their machines, in several transactions so that readers get their turn."""
        for table in telemetry_merge.BY_MONTH:
            new = [each for each in files_of(copies, table) if each.file not in known[each.machine]]
            new = self._changed_days(new, known)
            if not (lone_calls.is_worth_it(table, new) and self._merge_lone_calls_first(new)):
                self._merge_in_batches(new, partial(telemetry_merge.merge_months, now=self.clock()))
        for group in _groups(copies):
            self._merge_together(group, partial(_finish_telemetry, known=known))
        self.changes = sum(
            file.table in (*_CACHED_TABLES, *telemetry_merge.BY_MONTH) and file not in known[copy.manifest.machine]
            for copy in copies
            if copy.manifest.machine not in self.failed_machines
            for file in copy.manifest.files
        )

    def _changed_days(self, files: list[MachineFile], known: dict[str, set[DataFile]]) -> list[MachineFile]:
        narrowed = []
        for batch in telemetry_merge.batches(files):
            with self.warehouse.read() as db:
                narrowed += narrow_to_changed_days(db, batch, known)
        return [each for each in narrowed if each.rows]

    def _merge_lone_calls_first(self, files: list[MachineFile]) -> bool:
        """Store the calls without a copy, and then compare the others. Do nothing and return False if a file is bad."""
        listing, with_copies = self.cache / "copied_ids", None
        # A local log that was read meanwhile could bring a copy of a call that is taken to have none.
        with file_lock(self.warehouse.folder / "logs.lock", timeout_seconds=_LOGS_TIMEOUT_SECONDS):
            with self.warehouse.read() as db, suppress(duckdb.Error):
                with_copies = lone_calls.find_copies(db, files, listing)
            if with_copies is None:
                return False
            self._merge_in_batches(files, partial(lone_calls.store_lone, listing=listing))
        self._merge_in_batches(with_copies, partial(lone_calls.merge_copies, listing=listing, now=self.clock()))
        return True

    def _merge_in_batches(
        self, files: list[MachineFile], merge: Callable[[Connection, Sequence[MachineFile]], None]
    ) -> None:
        for batch in telemetry_merge.batches(files):
            self._merge_together(batch, merge)

    def _merge_together(self, parts: Sequence[_Part], merge: Callable[[Connection, Sequence[_Part]], None]) -> None:
        """Merge the parts in one transaction. If that fails, merge each alone, and leave out the machines at fault."""
        parts = [part for part in parts if _copy_of(part).manifest.machine not in self.failed_machines]
        if len(parts) > 1:
            with suppress(SourceError), as_source_error(self.source_name), suppress(duckdb.Error):
                with self.warehouse.write() as db:
                    merge(db, parts)
                return
        for part in parts:
            is_merged = False
            with self._recording_failure(f"The export of {_copy_of(part).manifest.title}"):
                with self.warehouse.write() as db:
                    merge(db, [part])
                is_merged = True
            if not is_merged:
                self.failed_machines.add(_copy_of(part).manifest.machine)

    def _merge_histories(self, copies: list[LocalCopy]) -> None:
        with self.warehouse.write() as db:
            now = self.clock()
            update_repo_keys(db, self.config, now)
            identity(db, now)
            matches = match_repositories(db, self.config)
            inactive = {machine.id for machine in machines(db, self.config, now, now) if machine.state != "ok"}
        # The chosen machines go first and then the newest, since each later one only adds history before what is
        # stored.
        by_machine = {copy.manifest.machine: copy for copy in copies}
        for match, sources in choose_readers(matches, inactive):
            if copy := by_machine.get(match.manifest.machine):
                with self._merging(copy) as db:
                    HistoryMerge(db, copy, match.theirs.keys[0], match.ours.key).merge(sources, continues=True)
        for group in _groups(sorted(copies, key=lambda copy: copy.manifest.exported_at, reverse=True)):
            self._merge_together(group, partial(self._merge_earlier_histories, matches=matches))
        with self._recording_failure("The exports' commits"):
            for table in COMMIT_TABLES:
                if files := files_of(copies, table):
                    with self.warehouse.write() as db:
                        merge_commits(db, files, matches)

    def _merge_earlier_histories(self, db: Connection, copies: Sequence[LocalCopy], matches: list[Match]) -> None:
        for copy in copies:
            self._merge_earlier_history(db, copy, matches)
        telemetry_merge.note_machines(db, copies)

    def _merge_earlier_history(self, db: Connection, copy: LocalCopy, matches: list[Match]) -> None:
        manifest = copy.manifest
        for match in (match for match in matches if match.manifest.machine == manifest.machine):
            history = HistoryMerge(db, copy, match.theirs.keys[0], match.ours.key)
            history.merge(OF_A_REPOSITORY, continues=False)
            history.merge_folders(match.theirs)
        if is_same_subject(self.config.repo, manifest):
            history = HistoryMerge(db, copy, manifest.keys[0], self.config.repo.key)
            history.merge(_SERVICES, continues=False)
            history.merge_reports(before=identity(db, self.clock()).created_at)

    def _record(self, db: Connection) -> Attempt:
        log, manifests = self._log(db), merged_manifests(db)
        files = [file for manifest in manifests for file in manifest.files]
        cached = {file.sha256 for file in files if file.table in _CACHED_TABLES} | set(map(days_name, files))
        for path in self.cache.glob("*"):
            if path.name not in cached:
                path.unlink()
        attempt = Attempt(
            source=self.source_name,
            collected_at=log.next_stamp(self.clock()),
            outcome="ok",
            origin=words.count(len(manifests), "other machine"),
            live=True,
            newest_at=max((manifest.exported_at for manifest in manifests), default=None),
            changes=self.changes,
            cursor=self._cursor(db),
        )
        # If only some machines failed, a success is logged too, so that the rest counts as collected now.
        if self.has_merged or not self.failures:
            log.add(attempt)
        if self.failures:
            log.add_failed(attempt, list(self.failures), self.clock(), others="more")
        return attempt

    def _cursor(self, db: Connection) -> dict[str, list[str]]:
        """Return the matched repositories.

        A change of the configuration can add one from an export that has not changed.
        """
        return {"repos": sorted({match.ours.key for match in match_repositories(db, self.config)})}

    @contextmanager
    def _merging(self, copy: LocalCopy) -> Iterator[Connection]:
        with self._recording_failure(f"The export of {copy.manifest.title}"), self.warehouse.write() as db:
            yield db

    @contextmanager
    def _recording_failure(self, subject: str) -> Iterator[None]:
        try:
            with as_source_error(self.source_name):
                try:
                    yield
                except duckdb.Error as error:
                    cause = str(error).splitlines()[0]
                    raise SourceError(f"{subject} cannot be merged ({cause}). Delete it, and export again.") from error
        except SourceError as error:
            self.failures[storable(str(error))] = None

    def _log(self, db: Connection) -> CollectionLog:
        return CollectionLog(db, self.config.repo.key, self.source_name)


def _is_needed(file: DataFile, known: set[DataFile]) -> bool:
    return file.table in _CACHED_TABLES or (file.table in telemetry_merge.BY_MONTH and file not in known)


def _finish_telemetry(db: Connection, copies: Sequence[LocalCopy], known: dict[str, set[DataFile]]) -> None:
    """Merge the tables that are compared whole, and record the exports as merged."""
    for copy in copies:
        for table in telemetry_merge.WHOLE:
            if not known[copy.manifest.machine].issuperset(copy.files(table)):
                telemetry_merge.merge_whole(db, copy, table)
        record_merged(db, copy.manifest)


def _groups(copies: list[LocalCopy]) -> list[list[LocalCopy]]:
    size = _MACHINES_PER_TRANSACTION
    return [copies[first : first + size] for first in range(0, len(copies), size)]


def _copy_of(part: LocalCopy | MachineFile) -> LocalCopy:
    return part if isinstance(part, LocalCopy) else part.copy
