"""Writes many machines' exports with SQL, by repeating one real export under new ids."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import duckdb
import msgspec
from msgspec.structs import replace

from metrics_agent.fleet.download import sha256_of
from metrics_agent.fleet.manifest import DataFile, Manifest, manifest_name

_CALL_IDS = ("call_id", "request_id", "response_id", "tool_call_id", "model_call_id")
_COMMIT_IDS = ("sha", "current_sha", "landed_as", "commit_sha")
_NEW_IDS = dict.fromkeys(_CALL_IDS, "new_call_id") | dict.fromkeys(_COMMIT_IDS, "new_sha")
_NEW_IDS |= dict.fromkeys(("session_id", "parent_session_id"), "new_session_id")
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
        with duckdb.connect(config={"memory_limit": "4GB", "temp_directory": str(self.bucket / "_spill")}) as db:
            for table in (*_OF_SESSIONS, *_OF_COMMITS, *_OF_MACHINES):
                db.execute(
                    f"CREATE TABLE {table} AS SELECT * EXCLUDE (machine) FROM '{self.real}/{table}/*/*/*.parquet'"
                )
            script = Path(__file__).with_suffix(".sql").read_text()
            db.execute(script.format(machines=self.machines, calls=self.calls, with_last_day=with_last_day))
            is_update = (self.bucket / "_machines").exists()
            months = "month >= (SELECT strftime(day, '%Y-%m') FROM last_day)" if is_update else "true"
            for table in (*_OF_SESSIONS, *_OF_COMMITS, *_OF_MACHINES):
                self._write(db, table, f"FROM ({_rows(db, table)}) WHERE {months}")
            self._write_manifests(db, real)
            counted = "SELECT sum(calls) FROM model_calls JOIN (SELECT DISTINCT copy, root FROM held) ON root = root_of(session_id)"
            return int(db.execute(counted).fetchall()[0][0])

    def _write(self, db: duckdb.DuckDBPyConnection, table: str, rows: str) -> None:
        drafts = self.bucket / "_drafts"
        self.bucket.mkdir(exist_ok=True)
        # A few machines at a time, so that each month of each is one file.
        for first in range(0, self.machines, 25):
            db.execute(
                f"""COPY (SELECT * REPLACE (printf('m%04d', machine) AS machine) FROM ({rows})
                          WHERE machine BETWEEN {first} AND {first + 24})
                    TO '{drafts}' (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARTITION_BY (machine, month))"""
            )
            for draft in drafts.glob("*/*/*.parquet"):
                assert draft.name == "data_0.parquet", f"{draft.parent} has several files"
                folder = self.bucket / table / draft.parent.relative_to(drafts)
                folder.mkdir(parents=True, exist_ok=True)
                draft.replace(folder / "data.parquet")
            shutil.rmtree(drafts, ignore_errors=True)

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
        return f"SELECT {table}.* REPLACE ({renamed}), machine FROM {table} JOIN held ON root = root_of(session_id)"
    # Each clone has the real history, and the commits of its own sessions.
    return f"{everywhere} UNION ALL SELECT {table}.* REPLACE ({renamed}), machine FROM {table} JOIN held_commits ON held_sha = sha"
