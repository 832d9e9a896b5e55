"""Merges other machines' commits, and the links to them, so that the ledger needs neither transcripts nor a checkout."""

from metrics_agent.fleet.download import LocalCopy
from metrics_agent.fleet.repositories import Match
from metrics_agent.warehouse.connection import Connection, scripts_beside

sql = scripts_beside(__file__)

# The tables that are merged session by session, each with the column that is null where a machine knows less.
_BY_SESSION = {"commit_links": "sha", "line_survival": "lines_alive"}
COMMIT_TABLES = ("git_commits", "commit_outcomes", *_BY_SESSION)


def merge_commits(db: Connection, copies: list[LocalCopy], matches: list[Match]) -> None:
    """Merge all machines at once, since several may know of one commit or session."""
    for table in COMMIT_TABLES:
        if holders := [copy for copy in copies if copy.files(table)]:
            db.execute(f"CREATE OR REPLACE TEMP TABLE offered AS SELECT *, '' AS machine FROM {table} LIMIT 0")
            for copy in holders:
                _offer(db, table, copy, matches)
            known = _BY_SESSION.get(table)
            db.run(sql("merge_by_session").format(table=table, known=known) if known else sql(f"merge_{table}"))


def _offer(db: Connection, table: str, copy: LocalCopy, matches: list[Match]) -> None:
    """Add a machine's rows to `offered`, under the keys that its repositories have here."""
    machine = copy.manifest.machine
    keys = {match.theirs.keys[0]: match.ours.key for match in matches if match.manifest.machine == machine}
    copy.load(db, table)
    db.execute(
        """INSERT INTO offered
           SELECT * REPLACE (coalesce(map($theirs::VARCHAR[], $ours::VARCHAR[])[repo], repo) AS repo), $machine FROM incoming""",
        theirs=list(keys),
        ours=list(keys.values()),
        machine=machine,
    )
