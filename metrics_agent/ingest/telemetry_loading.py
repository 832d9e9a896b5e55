"""Writes telemetry rows into their tables, so that storing them twice changes nothing."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime

import duckdb
from msgspec import Struct, structs

from collectors.agent_logs.parsing.increments import FileCursor, Stream, StreamFailed
from collectors.common.reading import Batch
from collectors.common.values import file_name
from collectors.registry import AGENT_LOGS
from metrics_agent.warehouse.connection import Connection, scripts_beside
from metrics_agent.warehouse.hash_key import KEYED_COLUMNS
from metrics_agent.warehouse.loading import stage

merge_script = scripts_beside(__file__)

# Their rows are stored with the version of the parser that read them, so that a better parser's rows replace them.
WITH_PARSER_VERSION = ("sessions", "running_totals", "own_totals", "unknown_usage")
_CALL_STREAMS = {"hermes_llm_calls": "model_calls", "hermes_tool_calls": "tool_calls"}
# Each table's id column, and what tells a call from others of its session and time.
_CALL_COLUMNS = {"model_calls": ("call_id", "input_tokens, output_tokens"), "tool_calls": ("tool_call_id", "tool")}


class TelemetryLoader:
    def __init__(
        self, db: Connection, source: str, runtime: str, collected_at: datetime, parser_version: int = 0
    ) -> None:
        self.db, self.parser_version = db, parser_version
        self.parameters = {
            "source": source,
            "runtime": runtime,
            "collected_at": collected_at,
            "reuses_call_ids": any(log.reuses_call_ids for log in AGENT_LOGS if log.name == source),
        }

    def store_edits(self, edits: Sequence[Struct], key: str) -> None:
        """Store agents' edits under the key. One that is read again replaces the stored one."""
        stage(self.db, "staged", edits)
        self.db.run(merge_script("merge_edits").format(keyed_columns=KEYED_COLUMNS), **self.parameters, hash_key=key)

    def store(self, batch: Batch) -> None:
        if batch.rows:
            stage(self.db, "staged", batch.rows)
            if batch.table in WITH_PARSER_VERSION:
                self.db.execute(f"ALTER TABLE staged ADD COLUMN parser_version INTEGER DEFAULT {self.parser_version:d}")
            if batch.table == "tool_calls":
                self.db.run(merge_script("delete_task_events"), **self.parameters)
            if batch.table in ("sessions", "session_events"):
                self.db.run(merge_script("note_local_sessions"), **self.parameters)
            self.merge_staged(batch.table)

    def merge_staged(self, table: str) -> None:
        """Merge the rows of the temporary table `staged` into a table."""
        self.db.run(merge_script(f"merge_{table}"), **self.parameters)

    def store_cursors(self, cursors: Sequence[FileCursor]) -> None:
        if cursors:
            stage(self.db, "staged", [structs.replace(cursor, path=file_name(cursor.path)) for cursor in cursors])
            self.db.run(
                """DELETE FROM file_cursors WHERE source = $source AND path IN (SELECT path FROM staged);
                   INSERT INTO file_cursors BY NAME SELECT $source AS source, * FROM staged""",
                **self.parameters,
            )

    def delete_cursors(self, paths: Sequence[str]) -> None:
        query = "DELETE FROM file_cursors WHERE source = $source AND path IN (SELECT unnest($paths::VARCHAR[]))"
        self.db.execute(query, **self.parameters, paths=list(paths))

    def delete_undated_decisions(self, paths: Sequence[str]) -> None:
        """Delete these files' skill decisions that have no time.

        They cannot be matched with new rows, so each read replaces them.
        """
        query = "DELETE FROM skill_decisions WHERE decided_at IS NULL AND path IN (SELECT unnest($paths::VARCHAR[]))"
        self.db.execute(query, paths=list(paths))

    def store_stream(self, stream: Stream) -> tuple[int, list[int]]:
        """Store a stream. Return how many calls were new, and the ids of the rows that were skipped."""
        connection = self.db.raw
        self.db.tune(preserve_insertion_order=False, write_buffer_row_group_count=1)
        self.db.run(merge_script("stream_macros"))
        with ExitStack() as stack:
            parts = {f"incoming_{number}": stack.enter_context(part) for number, part in enumerate(stream.parts)}
            try:
                for name, rows in parts.items():
                    connection.register(name, rows)
                every_part = " UNION ALL ".join(f"FROM {name}" for name in parts)
                self.db.execute(f"CREATE OR REPLACE TEMP VIEW incoming AS {every_part}")
                result = self.db.run(merge_script(stream.table), **self.parameters)
            except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
                raise StreamFailed(str(error)) from error
            skipped = [row_id for (row_id,) in result.fetchall()] if stream.table in _CALL_STREAMS else []
            for name in parts:
                connection.unregister(name)
        if stream.table not in _CALL_STREAMS:
            return 0, skipped
        return self.add_calls(_CALL_STREAMS[stream.table], may_repeat=stream.may_repeat), skipped

    def add_calls(self, table: str, *, may_repeat: bool) -> int:
        """Insert the new calls of `arrivals`, a view of `staged`. Return how many there were."""
        id_column, content = _CALL_COLUMNS[table]
        stored = f"{table} WHERE source = $source AND called_at >= $first_at"
        first_at = self.db.value("SELECT min(called_at) FROM staged")
        if may_repeat:
            # Equal rows can be different calls, so only the copies beyond those stored are new.
            same = f"session_id, called_at, {content}"
            new = f"""SELECT arrivals.* FROM arrivals
                      LEFT JOIN (SELECT {same}, count(*) AS copies FROM {stored} GROUP BY {same}) USING ({same})
                      QUALIFY row_number() OVER (PARTITION BY {same} ORDER BY {id_column}::BIGINT) > coalesce(copies, 0)"""
        else:
            # Two copies of a database that both grow bring the same rows under the same ids.
            repeated = (
                f"SELECT {id_column} FROM arrivals SEMI JOIN (FROM {stored}) USING (session_id, called_at, {id_column})"
            )
            has_repeats = self.db.value(f"SELECT count(*) FROM ({repeated})", **self.parameters, first_at=first_at)
            new = f"FROM arrivals WHERE {id_column} NOT IN ({repeated})" if has_repeats else "FROM arrivals"
        self.db.execute(
            f"INSERT INTO changed_sessions SELECT DISTINCT $runtime, session_id FROM ({new})",
            **self.parameters,
            first_at=first_at,
        )
        added = self.db.value(
            f"INSERT INTO {table} BY NAME SELECT $runtime AS runtime, $source AS source, * FROM ({new})",
            **self.parameters,
            first_at=first_at,
        )
        return int(added)
