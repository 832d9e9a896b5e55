"""Writes many machines' exports with SQL, by repeating one real export under new ids."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import duckdb
import msgspec
from msgspec.structs import replace

from metrics_agent.fleet.download import sha256_of
from metrics_agent.fleet.manifest import DataFile, Manifest, manifest_name

_CALL_IDS = ("call_id", "request_id", "response_id", "tool_call_id", "model_call_id")
_COMMIT_IDS = ("sha", "current_sha", "landed_as", "commit_sha")
_NEW_IDS = dict.fromkeys(_CALL_IDS, "new_call_id") | dict.fromkeys(_COMMIT_IDS, "new_sha")
_NEW_IDS["parent_session_id"] = "new_session_id"
_OF_SESSIONS = ("sessions", "model_calls", "tool_calls", "session_events", "commit_links", "line_survival")
_OF_COMMITS = ("git_commits", "commit_outcomes")
_OF_MACHINES = ("collections", "worktree_versions")


@dataclass
class GeneratedFleet:
    """Machines that share about `calls` calls. One session in fifty is on two of them."""

    real: Path
    bucket: Path
    machines: int
    calls: int

    def export(self, *, with_last_day: bool) -> int:
        """Write every machine's export, and return the number of distinct calls. Only new months replace files."""
        real = msgspec.json.decode(next(self.real.glob("_machines/*.json")).read_bytes(), type=Manifest)
        self.bucket.mkdir(exist_ok=True)
        with duckdb.connect() as db:
            for table in (*_OF_SESSIONS, *_OF_COMMITS, *_OF_MACHINES):
                db.execute(
                    f"CREATE TABLE {table} AS SELECT * EXCLUDE (machine) FROM '{self.real}/{table}/*/*/*.parquet'"
                )
            script = Path(__file__).with_suffix(".sql").read_text()
            db.execute(script.format(machines=self.machines, calls=self.calls, with_last_day=with_last_day))
            is_update = (self.bucket / "_machines").exists()
            months = "month >= (SELECT strftime(day, '%Y-%m') FROM last_day)" if is_update else "true"
            for table in (*_OF_SESSIONS, *_OF_COMMITS, *_OF_MACHINES):
                found = db.execute(f"SELECT DISTINCT month FROM {table} WHERE {months}").fetchall()
                self._write(db, table, [month for (month,) in found])
            self._write_manifests(db, real)
            counted = """SELECT sum(calls * copies) FROM model_calls
                         JOIN (SELECT root, count(DISTINCT copy) AS copies FROM held GROUP BY root) ON root = root_of(session_id)"""
            return int(db.execute(counted).fetchall()[0][0])

    def _write(self, db: duckdb.DuckDBPyConnection, table: str, months: list[str]) -> None:
        """Write the files one by one, which is three times as fast as one partitioned copy. Empty ones are left out."""
        draft, rows = self.bucket / "_draft", _rows(db, table)
        for machine, month in product(range(self.machines), months):
            ((count,),) = db.execute(
                f"""COPY (SELECT * EXCLUDE (machine, month) FROM ({rows}) WHERE machine = {machine} AND month = '{month}')
                    TO '{draft}' (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)"""
            ).fetchall()
            if count:
                folder = self.bucket / table / f"machine=m{machine:04}" / f"month={month}"
                folder.mkdir(parents=True, exist_ok=True)
                draft.replace(folder / "data.parquet")

    def _write_manifests(self, db: duckdb.DuckDBPyConnection, real: Manifest) -> None:
        files: dict[str, list[DataFile]] = {}
        listing = f"SELECT file_name, num_rows FROM parquet_file_metadata('{self.bucket}/*/*/*/data.parquet')"
        for name, rows in db.execute(listing).fetchall():
            path = Path(name)
            table, machine, month = (part.split("=")[-1] for part in path.parts[-4:-1])
            digest = sha256_of(path)
            files.setdefault(machine, []).append(DataFile(table, month, rows, digest, path.stat().st_size, digest))
        (self.bucket / "_machines").mkdir(exist_ok=True)
        for machine, own in files.items():
            manifest = replace(real, machine=machine, name=machine, files=own)
            (self.bucket / manifest_name(machine)).write_bytes(msgspec.json.encode(manifest))


def _rows(db: duckdb.DuckDBPyConnection, table: str) -> str:
    """Return SQL for a table's rows on every machine."""
    everywhere = f"FROM {table}, machines"
    if table in _OF_MACHINES:
        return everywhere
    columns = [name for name, *_ in db.execute(f"DESCRIBE {table}").fetchall() if name in _NEW_IDS]
    renamed = ", ".join(f"{_NEW_IDS[name]}(copy, {name}) AS {name}" for name in columns)
    if table in _OF_SESSIONS:
        return f"""SELECT {table}.* REPLACE (new_id AS session_id, {renamed}), machine
                   FROM {table} JOIN held_sessions ON real_id = session_id"""
    # Each clone has the real history, and the commits of its own sessions.
    return f"{everywhere} UNION ALL SELECT {table}.* REPLACE ({renamed}), machine FROM {table} JOIN held_commits ON held_sha = sha"
