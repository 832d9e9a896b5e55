"""Adds another machine's history of a source before our own begins, or after it ends.

Two machines see one tracker at different moments, so each span of time is taken from a single machine.
"""

from dataclasses import dataclass
from datetime import datetime

from metrics_agent.fleet.download import LocalCopy
from metrics_agent.fleet.manifest import ExportedRepository
from metrics_agent.warehouse.archive import add_reports
from metrics_agent.warehouse.connection import Connection, scripts_beside
from metrics_agent.warehouse.loading import column_types

sql = scripts_beside(__file__)

_VERSIONS = {"beads": "issue_versions", "git": "worktree_versions", "knowledge": "fact_versions"}
# A service's tables, each with the columns that identify a row. The newest row wins.
_ROWS = {
    "github": dict.fromkeys(("pull_requests", "pull_request_ci", "github_issues"), "github_repo, number"),
    "posthog": {"posthog_windows": "window_start, window_end"},
    "stripe": {
        "stripe_snapshots": "collected_at",
        "stripe_mrr": "collected_at, currency",
        "stripe_subscriptions": "id",
    },
    "aws": {"aws_windows": "window_start, window_end, kind, name, stage, region"},
}
HISTORY_TABLES = ("collections", "reports", *_VERSIONS.values(), *(table for each in _ROWS.values() for table in each))


@dataclass(frozen=True)
class HistoryMerge:
    db: Connection
    copy: LocalCopy
    # The repository's key in the export, and here.
    theirs: str
    ours: str

    def merge(self, sources: tuple[str, ...], *, continues: bool) -> None:
        """Add that machine's history from before ours. With `continues`, also add what it has read since ours ended."""
        self._load("collections")
        self.db.execute("CREATE OR REPLACE TEMP TABLE their_log AS FROM incoming")
        for source in sources:
            first, last = self._span("collections", source)
            their_first, _ = self._span("their_log", source)
            if their_first and (first is None or their_first < first):
                self._join(source, first, is_before=True)
                _, last = self._span("collections", source)
            if continues:
                self._continue(source, last)

    def merge_folders(self, repository: ExportedRepository) -> None:
        """Store that machine's folders for the repository, so that the ledger can place its calls.

        Like the calls, they are never deleted.
        """
        self._load("worktree_versions")
        self.db.execute(
            """INSERT INTO fleet_folders
               (SELECT $repo, 'checkout', $root UNION SELECT $repo, 'glob', unnest($globs::VARCHAR[])
                UNION SELECT $repo, 'worktree', path FROM incoming)
               EXCEPT FROM fleet_folders""",
            repo=self.ours,
            root=repository.root,
            globs=repository.folders,
        )

    def merge_reports(self, before: datetime) -> None:
        self._load("reports", "instant < $before", before=before)
        add_reports(self.db, "FROM incoming ANTI JOIN reports USING (repo, period, period_key)")

    def _continue(self, source: str, last: datetime | None) -> None:
        following = (
            "SELECT min(collected_at) FROM their_log WHERE source = $source AND outcome = 'ok' AND collected_at > $last"
        )
        if last and (cut := self.db.value(following, source=source, last=last)):
            self._join(source, cut, is_before=False)
        # Failures too, so that the source fails here while it fails there.
        self._add_log(source, "collected_at >= coalesce($last, collected_at)", last=last)

    def _join(self, source: str, cut: datetime | None, *, is_before: bool) -> None:
        db, values = self.db, {"repo": self.ours, "cut": cut}
        theirs = "true" if cut is None else f"collected_at {'<' if is_before else '>='} $cut"
        if table := _VERSIONS.get(source):
            self._load(table)
            if cut:
                own, other = ("later", "earlier") if is_before else ("earlier", "later")
                db.execute(f"CREATE OR REPLACE TEMP TABLE {own} AS FROM {table} WHERE repo = $repo", **values)
                db.execute(f"CREATE OR REPLACE TEMP TABLE {other} AS FROM incoming")
                db.execute(sql("join_versions"), **values)
            self._replace(table, "joined" if cut else "incoming")
        for table, key in _ROWS.get(source, {}).items():
            self._load(table)
            db.execute(
                f"""CREATE OR REPLACE TEMP TABLE joined AS
                    FROM (FROM {table} WHERE repo = $repo UNION ALL FROM incoming)
                    QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY collected_at DESC) = 1""",
                **values,
            )
            self._replace(table, "joined")
        self._add_log(source, theirs, cut=cut)

    def _replace(self, table: str, wanted: str) -> None:
        """Make the table's rows equal to those of `wanted`.

        Only rows that differ are written, or each merge would grow the file.
        """
        self.db.run(
            f"""DELETE FROM {table} WHERE rowid IN (
                    SELECT id FROM (SELECT rowid AS id, hash(stored) AS content FROM {table} AS stored WHERE repo = $repo)
                    WHERE content NOT IN (SELECT hash(each) FROM (SELECT {self._columns(table)} FROM {wanted}) AS each));
                INSERT INTO {table} SELECT {self._columns(table)} FROM {wanted} EXCEPT FROM {table} WHERE repo = $repo""",
            repo=self.ours,
        )

    def _add_log(self, source: str, condition: str, **values: datetime | None) -> None:
        # These parts of a tracker's cursor would make our files look older than that machine's bd.
        without_state = """json_merge_patch(cursor, '{"live": null, "issues": null, "newest_at": null}')"""
        cursor = without_state if source == "beads" else "cursor"
        self.db.execute(
            f"""INSERT INTO collections SELECT * REPLACE ({cursor} AS cursor)
                FROM their_log ANTI JOIN collections USING (repo, source, collected_at)
                WHERE source = $source AND {condition}""",
            source=source,
            **values,
        )

    def _columns(self, table: str) -> str:
        return ", ".join(f'"{name}"' for name in column_types(self.db, table))

    def _load(self, table: str, condition: str = "true", **values: datetime) -> None:
        self.copy.load(self.db, table, None, f"repo = $repo AND {condition}", repo=self.theirs, **values)
        if self.theirs != self.ours:
            self.db.execute("UPDATE incoming SET repo = $repo", repo=self.ours)

    def _span(self, log: str, source: str) -> tuple[datetime | None, datetime | None]:
        row = self.db.totals(
            f"""SELECT min(collected_at) AS first, max(collected_at) AS last
                FROM {log} WHERE repo = $repo AND source = $source AND outcome = 'ok'""",
            repo=self.ours,
            source=source,
        )
        return row["first"], row["last"]
