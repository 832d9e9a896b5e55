"""How long each page of the console takes, with 100,000 sessions and 50,000 tasks."""

import subprocess
import time
from collections.abc import Iterator
from statistics import median

import httpx

from benchmarks.ledger import END, large_swarm
from benchmarks.measure import COMMAND, Result, environment, served_address

MAIN_PAGES = (
    "",
    *(f"console/{name}" for name in ("agents", "ledger", "efficiency", "smells", "budgets", "alerts", "reports")),
)
OTHER_PAGES = ("console/agents/shop/polecats/nux", "console/ledger/s-49001")
LIMIT_MS = 300
_SECONDS_TO_PREPARE = 20


def run() -> Iterator[Result]:
    root = large_swarm()
    command = [COMMAND, "serve", "--no-scheduler", "--port", "0", "--repo", str(root), "--now", END.isoformat()]
    with subprocess.Popen(
        command, env=environment(root.parent), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            address = served_address(server)
            time.sleep(_SECONDS_TO_PREPARE)
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                yield from _results(client)
        finally:
            server.terminate()


def _results(client: httpx.Client) -> Iterator[Result]:
    def milliseconds(page: str) -> float:
        started = time.perf_counter()
        client.get(f"/{page}").raise_for_status()
        return 1000 * (time.perf_counter() - started)

    for page in (*MAIN_PAGES, *OTHER_PAGES):
        first, again = milliseconds(page), median(milliseconds(page) for _ in range(5))
        yield Result(f"/{page}: first view", first, "ms", LIMIT_MS, f"then {again:.0f} ms")
    for page in ("console/ledger", "console/efficiency", "console/smells"):
        yield Result(f"/{page}: first view of another window", milliseconds(f"{page}?days=30"), "ms", LIMIT_MS)
