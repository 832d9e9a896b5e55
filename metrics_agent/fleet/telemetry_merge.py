"""Merges another machine's telemetry, by the same rules that make a call count once among local files."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from collectors.agent_logs.parsing import rows
from collectors.registry import AGENT_LOGS
from metrics_agent.fleet.download import LocalCopy, MachineFile, files_of, load_together
from metrics_agent.fleet.manifest import TABLES
from metrics_agent.ingest.telemetry_loading import WITH_PARSER_VERSION, TelemetryLoader, merge_script
from metrics_agent.warehouse.connection import Connection, scripts_beside
from metrics_agent.warehouse.loading import column_types

sql = scripts_beside(__file__)

# Sessions come first: of two copies of a call, the session that ended first keeps it.
BY_MONTH = (
    "sessions",
    "model_calls",
    "tool_calls",
    "session_events",
    "otel_spans",
    "running_totals",
    "limit_readings",
    "own_totals",
    "unknown_usage",
    "runtime_requests",
)
# These are compared whole, not month by month.
WHOLE = ("hermes_increases", "skill_decisions")
# These say on which machine each session ran.
ORIGINS = ("sessions", "session_machines")
_ROW_TYPES = {
    "sessions": rows.Session,
    "model_calls": rows.ModelCall,
    "tool_calls": rows.ToolCall,
    "session_events": rows.SessionEvent,
    "otel_spans": rows.OtelSpan,
    "running_totals": rows.RunningTotal,
    "limit_readings": rows.LimitReading,
    "own_totals": rows.OwnTotal,
    "unknown_usage": rows.UnknownUsage,
}
# What the warehouse adds to a reader's rows, and a merge must keep.
_ADDED_COLUMNS = dict.fromkeys(WITH_PARSER_VERSION, ("parser_version",)) | {"model_calls": ("seen_in_sessions",)}
# These sources' rows are not merged, but derived again from `otel_spans` and `hermes_increases`.
_DERIVED = {"model_calls": ("otel", *(log.name for log in AGENT_LOGS if log.has_totals_only))}
_REPORTED_COST = "CASE WHEN cost_basis = 'reported' THEN cost_usd END"
REPORTED_COST_ONLY = (
    f"REPLACE ({_REPORTED_COST} AS cost_usd, CASE WHEN cost_basis = 'reported' THEN cost_basis END AS cost_basis)"
)
# The calls that are neither derived nor numbered, as SQL.
IS_MERGED_BY_ID = {
    "model_calls": f"source NOT IN {(*_DERIVED['model_calls'], 'hermes_telemetry')} AND NOT starts_with(call_id, 'total:')",
    "tool_calls": "source NOT IN ('otel', 'hermes_telemetry')",
}
# Each transaction searches the stored table, so small files share one. The limit bounds its memory, and readers' wait.
BATCH_ROWS = 1_000_000


def batches(files: Sequence[MachineFile]) -> Iterator[list[MachineFile]]:
    """Divide one table's files into groups of at most `BATCH_ROWS` rows, oldest month first. A larger file is alone."""
    batch: list[MachineFile] = []
    size = 0
    for each in sorted(files, key=lambda each: each.file.month):
        if batch and size + each.rows > BATCH_ROWS:
            yield batch
            batch, size = [], 0
        batch.append(each)
        size += each.rows
    if batch:
        yield batch


def merge_months(db: Connection, files: Sequence[MachineFile], now: datetime) -> None:
    """Merge monthly files of one table, from any machines. Merging a file again changes nothing."""
    table = files[0].file.table
    load_together(db, table, files)
    merge_incoming(db, table, now)


def merge_incoming(db: Connection, table: str, now: datetime) -> None:
    """Merge the rows of the temporary table `incoming` into a table of `BY_MONTH`."""
    if table in ("otel_spans", "runtime_requests"):
        if _stage_new(db, table, "true"):
            db.run(merge_script(f"merge_{table}"))
        return
    if table == "model_calls":
        db.execute("DELETE FROM incoming WHERE starts_with(call_id, 'total:')")  # derived again from `running_totals`
    if table == "limit_readings":
        db.execute("UPDATE incoming SET machine_id = machine WHERE machine_id IS NULL")
    for origin in db.rows("SELECT DISTINCT source, runtime FROM incoming"):
        if origin["source"] in _DERIVED.get(table, ("otel",)):
            continue
        loader = TelemetryLoader(db, **origin, collected_at=now)
        if origin["source"] == "hermes_telemetry" and table in ("model_calls", "tool_calls"):
            _merge_numbered_calls(db, loader, table)
            continue
        if origin["source"] == "hermes_telemetry":
            db.execute(sql("drop_overtaken_runs"))
        if _stage_new(db, table, "source = $source", **origin):
            loader.merge_staged(table)
            if table == "session_events":
                db.execute("INSERT INTO changed_sessions SELECT DISTINCT $runtime, session_id FROM staged", **origin)


def merge_whole(db: Connection, copy: LocalCopy, table: str) -> None:
    copy.load(db, table)
    db.run(sql(f"merge_{table}"), machine=copy.manifest.machine)
    if table == "skill_decisions":
        db.run(merge_script("merge_skill_decisions"))


def note_machines(db: Connection, copies: Sequence[LocalCopy]) -> None:
    """Note that each export's sessions ran on its machine, except those that it merged from yet another."""
    load_together(db, "session_machines", files_of(copies, "session_machines"))
    db.execute("CREATE OR REPLACE TEMP TABLE passed_on AS FROM incoming")
    load_together(db, "sessions", files_of(copies, "sessions"))
    db.run(
        sql("merge_session_machines"),
        machines=[copy.manifest.machine for copy in copies],
        names=[copy.manifest.name for copy in copies],
    )


def _stage_new(db: Connection, table: str, condition: str, **origin: str) -> bool:
    """Put the rows of `incoming` that are new into `staged`. Return whether there are any.

    Most of a month that has grown is already stored, and is dropped first.
    """
    fields = _ROW_TYPES[table].__struct_fields__ if table in _ROW_TYPES else tuple(column_types(db, table))
    fields += _ADDED_COLUMNS.get(table, ())
    computed = {"reported_cost_usd": f"({_REPORTED_COST})::DOUBLE"} if table == "model_calls" else {}
    columns = ", ".join(f"{computed[name]} AS {name}" if name in computed else name for name in fields)
    time = TABLES[table]
    known = f"FROM {table} WHERE {condition} AND {time} BETWEEN (SELECT min({time}) FROM incoming) AND (SELECT max({time}) FROM incoming)"
    if table in _ROW_TYPES and table != "otel_spans":
        known += " AND session_id IN (SELECT session_id FROM incoming)"
    new = f"SELECT {columns} FROM incoming WHERE {condition} EXCEPT SELECT {columns} {known}"
    return bool(db.value(f"CREATE OR REPLACE TEMP TABLE staged AS {new}", **origin))


def _merge_numbered_calls(db: Connection, loader: TelemetryLoader, table: str) -> None:
    """Merge hermes-telemetry's calls by their content, since their ids are only one database's row numbers."""
    # Equal rows of one machine are different calls, and those of two are copies. So the machines that hold a session take turns.
    db.execute(
        """CREATE OR REPLACE TEMP TABLE holders AS
           SELECT *, row_number() OVER (PARTITION BY session_id ORDER BY machine) AS turn
           FROM (SELECT DISTINCT session_id, machine FROM incoming WHERE source = 'hermes_telemetry')"""
    )
    for row in db.rows("SELECT DISTINCT turn FROM holders ORDER BY turn"):
        db.run(
            f"""CREATE OR REPLACE TEMP TABLE staged AS
                SELECT * EXCLUDE (runtime, source, machine) {REPORTED_COST_ONLY if table == "model_calls" else ""}
                FROM incoming SEMI JOIN (FROM holders WHERE turn = $turn) USING (session_id, machine)
                WHERE source = 'hermes_telemetry';
                CREATE OR REPLACE TEMP VIEW arrivals AS FROM staged""",
            **row,
        )
        loader.add_calls(table, may_repeat=True)
