"""Merges other machines' commits, and the links to them, so that the ledger needs neither transcripts nor a checkout."""

from metrics_agent.fleet.download import MachineFile, load_together
from metrics_agent.fleet.repositories import Match
from metrics_agent.warehouse.connection import Connection, scripts_beside

sql = scripts_beside(__file__)

# The tables that are merged session by session, each with the column that is null where a machine knows less.
_BY_SESSION = {"commit_links": "sha", "line_survival": "lines_alive"}
COMMIT_TABLES = ("git_commits", "commit_outcomes", *_BY_SESSION)


def merge_commits(db: Connection, files: list[MachineFile], matches: list[Match]) -> None:
    """Merge one table's files from all machines at once, since several may know of one commit or session."""
    table = files[0].file.table
    load_together(db, table, files)
    db.execute(
        sql("offer_commits"),
        machines=[match.manifest.machine for match in matches],
        theirs=[match.theirs.keys[0] for match in matches],
        ours=[match.ours.key for match in matches],
    )
    known = _BY_SESSION.get(table)
    db.run(sql("merge_by_session").format(table=table, known=known) if known else sql(f"merge_{table}"))
