"""A warehouse that gathers many machines' exports: its merges, its answers and its size.

For another size: `python -m benchmarks.gathering CALLS MACHINES`.
"""

import json
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from threading import Event

import duckdb

from benchmarks.fleet_exports import GeneratedFleet
from benchmarks.measure import COMMAND, run_once
from benchmarks.results import Result
from benchmarks.teams import unpack
from metrics_agent.warehouse.database import LOCK_TIMEOUT_SECONDS
from metrics_agent.warehouse.locks import gated_lock

# The team's records run from January 5 to February 15.
_NOW = ("--now", "2026-02-16")
_QUESTIONS = {
    "spend by day, 42 days": ("spend", "--by", "day", "--days", "42"),
    "ledger, 7 days": ("ledger",),
    "daily report": ("report", "daily"),
}


def run(calls: int = 1_000_000, machines: int = 50) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        run_once([COMMAND, "export", "--to", "real", "--config", str(unpack("entire", home))], home)
        yield from measure(GeneratedFleet(home / "real", home / "bucket", machines, calls), home)


def measure(fleet: GeneratedFleet, home: Path) -> Iterator[Result]:
    config, warehouse = home / "hub.yaml", home / "hub/warehouse.duckdb"
    config.write_text(json.dumps({"state_dir": "hub", "sources": {"fleet": {"paths": [str(fleet.bucket)]}}}))

    def timed(name: str, *arguments: str) -> Result:
        cost = run_once([COMMAND, *arguments, "--config", str(config)], home)
        return Result(name, cost.seconds, "s", note=f"{cost.cpu_seconds:.1f} s of CPU, {cost.megabytes:,.0f} MB")

    for name, with_last_day in (("first merge", False), ("merge of one more day", True)):
        # In a process of its own, because a command's peak memory is never less than that of its parent.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            expected = pool.submit(fleet.export, with_last_day=with_last_day).result()
        with _readers_waits(warehouse.parent) as waits:
            merge = timed(name, "collect", "fleet")
        yield merge
        yield Result("a reader's longest wait", max(waits, default=0), "s", at_most=LOCK_TIMEOUT_SECONDS)
        with duckdb.connect(warehouse, read_only=True) as db:
            ((stored,),) = db.execute("SELECT sum(calls) FROM model_calls").fetchall()
        yield Result("calls lost or counted twice", abs(stored - expected), "", at_most=0, note=f"of {expected:,}")
        yield Result("the warehouse's size", warehouse.stat().st_size / 1e6, "MB")
    yield Result("the exports' size", sum(file.stat().st_size for file in fleet.bucket.rglob("*.parquet")) / 1e6, "MB")
    for name, arguments in _QUESTIONS.items():
        yield timed(name, *arguments, *_NOW, "--no-collect")
    yield timed("merge with nothing new", "collect", "fleet")


@contextmanager
def _readers_waits(state: Path) -> Iterator[list[float]]:
    """Inside the block, take a reader's lock on the warehouse twice a second. Yield the seconds that each took."""
    waits: list[float] = []
    is_over = Event()

    def read_repeatedly() -> None:
        while not is_over.wait(0.5):
            asked_at = time.perf_counter()
            with gated_lock(state, timeout_seconds=math.inf, shared=True):
                waits.append(time.perf_counter() - asked_at)

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(read_repeatedly)
        try:
            yield waits
        finally:
            is_over.set()
        reader.result()


if __name__ == "__main__":
    for result in run(*map(int, sys.argv[1:])):
        print(result, flush=True)
