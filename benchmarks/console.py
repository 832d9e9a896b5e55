"""How long the first view of each page of the console takes, with 100,000 sessions and 50,000 tasks."""

import html
import random
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import httpx

import metrics_agent
from benchmarks.installation import Size, write_runtime_store, write_skill_log
from benchmarks.ledger import END, large_swarm
from benchmarks.measure import BASELINE, COMMAND, environment, first_run, run_once, served_address
from benchmarks.results import Result
from metrics_agent.surfaces.web.console.pages import all_pages
from metrics_agent.warehouse.archive import Archive
from metrics_agent.warehouse.database import FILE_NAME

GOAL_MS = 300
# Besides one page of each kind: a longer window, the oldest epic, and a search.
MORE_PAGES = ("/console/ledger?days=30", "/console/ledger/s-1", "/console/search?q=4900")
# The swarm has no commits, and so no authors.
_NOT_IN_THE_SWARM = {"/console/commits/{sha:text}", "/console/authors/{name:text}"}
# The first views that miss the goal or nearly do, as multiples of `import duckdb`.
RECORDED = {
    "/": 11.8,
    "/console/agents": 5.6,
    "/console/alerts": 3.4,
    "/console/commits": 4.5,
    "/console/efficiency": 1.9,
    "/console/health": 5.3,
    "/console/ledger": 6.1,
    "/console/people": 2.0,
    "/console/pulls": 4.6,
    "/console/report": 8.9,
    "/console/savings": 2.4,
    "/console/session": 1.7,
    "/console/smells": 2.7,
    "/console/stats": 1.8,
    "/console/tasks": 1.7,
    "/console/ledger?days=30": 12.5,
    "/console/ledger/s-1": 8.4,
    "/console/alerts/{key:text}": 5.6,
    "/console/ledger/{task_id:text}": 8.1,
    "/console/days/{day}": 5.5,
    "/console/budgets/{key:text}": 3.3,
    "/console/agents/{name:text}": 10.7,
    "/console/session/{session_id:text}": 4.6,
    "/console/pulls/{number}": 5.0,
    "/console/people/{name:text}": 6.1,
}
# A page has only one first view, so there is no median, and the room for noise is wider than elsewhere.
_NOISE = 1.5
_CONFIG = """\
timezone: UTC
state_dir: state
beads: {{use_bd: false}}
budgets: {{global: {{monthly_usd: 1000}}}}
sources:
  claude_code: {{paths: [{swarm}/claude]}}
  codex: {{paths: [{swarm}/codex]}}
  skill_log: {{paths: [injection_log.csv]}}
  runtime: {{paths: [runtime.db]}}
"""


class FirstView(NamedTuple):
    # The page's address as it is declared, such as /console/ledger/{task_id:text}.
    kind: str
    milliseconds: float
    # A page whose source is off or unreadable is fast, and has status 200 too.
    has_data: bool


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        options = _install(home, large_swarm())
        baseline_ms = 1000 * first_run(BASELINE, repeats=5).seconds
        yield Result("baseline: import duckdb", baseline_ms, "ms")
        command = [COMMAND, "serve", "--no-scheduler", "--port", "0", "--now", END.isoformat(), *options]
        with subprocess.Popen(
            command, env=environment(home), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as server:
            try:
                with httpx.Client(base_url=served_address(server), timeout=120, trust_env=False) as client:
                    views = list(first_views(client, home / "state" / FILE_NAME, MORE_PAGES))
            finally:
                server.terminate()
    if unseen := all_pages().keys() - _NOT_IN_THE_SWARM - {view.kind for view in views if view.has_data}:
        raise RuntimeError(f"These pages had no data, or no link: {', '.join(sorted(unseen))}")
    for kind, milliseconds, _ in views:
        tolerated = RECORDED[kind] * _NOISE * baseline_ms if kind in RECORDED else None
        note = f"{milliseconds / baseline_ms:.1f}x baseline"
        yield Result(kind, milliseconds, "ms", at_most=GOAL_MS, tolerated=tolerated, note=note)


def _install(home: Path, repo: Path) -> list[str]:
    """Copy the swarm's warehouse, and add what the other pages show. Return the options that use it."""
    size, config = Size().times(10), home / "metrics-agent.yaml"
    shutil.copytree(repo.parent / "state", home / "state")
    write_skill_log(home / "injection_log.csv", random.Random(0), size.skill_decisions, END)
    write_runtime_store(home / "runtime.db", size.runtime_requests, END)
    config.write_text(_CONFIG.format(swarm=repo.parent))
    options = ["--repo", str(repo), "--config", str(config)]
    run_once([COMMAND, "collect", *options], home)
    agent = metrics_agent.open(repo=repo, config=config, now=END)
    report = agent.report(collect=False)
    with agent.warehouse.write() as db:
        Archive(db, agent.config.repo.key).save(report)
    return options


def first_views(client: httpx.Client, warehouse: Path, more: tuple[str, ...] = ()) -> Iterator[FirstView]:
    """View each page once, beginning with the overview. The page of one thing is that of the first link to any.

    The warehouse is marked as changed before each view. So nothing that was computed before is used, whether for
    another page or in the background.
    """
    unlinked = [kind for kind in all_pages() if "{" in kind]
    waiting = [(page, page) for page in (*sorted(all_pages().keys() - unlinked), *more)]
    while waiting:
        kind, address = waiting.pop(0)
        warehouse.touch()
        started = time.perf_counter()
        page = client.get(address).raise_for_status().text
        yield FirstView(kind, 1000 * (time.perf_counter() - started), "Nothing to show yet" not in page)
        for other in list(unlinked):
            pattern = re.sub(r"{.*?}", '[^/?#"]+', other)
            if link := re.search(f'href="({pattern})[?#"]', page):
                unlinked.remove(other)
                waiting.append((other, html.unescape(link[1])))
