"""Importing and analysing a hermes-telemetry database of 100,000 runs."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import BASELINE, CACHE, COMMAND, against, from_nothing, run_once, shared, side_by_side
from benchmarks.results import Result

END = "2026-12-20T12:00:00Z"
# Reads every row of the three tables into Arrow batches and drops them.
BARE_READ = """
import sys, adbc_driver_manager as adbc, adbc_driver_sqlite, duckdb
database = adbc_driver_sqlite.connect(f"file:{sys.argv[1]}?mode=ro")
connection = adbc.AdbcConnection(database)
for table in ("runs", "llm_calls", "tool_calls"):
    statement = adbc.AdbcStatement(connection)
    statement.set_sql_query(f"SELECT * FROM {table}")
    rows = statement.execute_query()[0]
    duckdb.sql("SELECT count(*) FROM rows").fetchall()
"""


def run() -> Iterator[Result]:
    config, larger = configured(100_000), configured(400_000)
    bare = [sys.executable, "-c", BARE_READ, str(config.with_suffix(".db"))]
    collect, collect_larger = (
        [COMMAND, "collect", "hermes_telemetry", "--config", str(path)] for path in (config, larger)
    )
    ours, baseline = side_by_side(lambda: from_nothing(collect), lambda: from_nothing(bare), 3)
    yield from against(
        "first collection, against a bare ADBC read",
        ours,
        baseline,
        2,
        recorded=4.2,
        megabytes=400,
        recorded_megabytes=401,
    )
    yield from against(
        "4x the data, against 1x",
        *side_by_side(lambda: from_nothing(collect_larger), lambda: from_nothing(collect), 1),
        4.5,
        recorded=4.5,
    )
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        run_once(collect, home)
        stats = [COMMAND, "stats", "--days", "90", "--json", "--now", END, "--config", str(config)]
        ours, baseline = side_by_side(lambda: run_once(stats, home), lambda: run_once(BASELINE, home), 11)
    yield from against(
        "stats --days 90 --json, against import duckdb",
        ours,
        baseline,
        2.5,
        recorded=6.1,
        megabytes=150,
        recorded_megabytes=209,
    )


def configured(runs: int) -> Path:
    """Return a configuration that lists a database of this many runs. Both are generated on first use."""
    config = CACHE / f"hermes-{runs}.yaml"
    if not config.exists():
        database = config.with_suffix(".db")
        CACHE.mkdir(exist_ok=True)
        database.unlink(missing_ok=True)
        subprocess.run(
            [sys.executable, shared("tools/make_telemetry.py"), database, "--runs", str(runs), "--end", END],
            check=True,
        )
        config.write_text(
            f"sources: {{hermes_telemetry: {{paths: [{database.name}]}}}}\nbudgets: {{global: {{monthly_usd: 5000}}}}\n"
        )
    return config
