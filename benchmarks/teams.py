"""How often the ledger is right about three real teams, by their own record of which session made which commit."""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import metrics_agent
from benchmarks.measure import COMMAND, Cost, against, environment, run_once, shared, side_by_side
from benchmarks.results import Result
from metrics_agent.commits import linking, linking_rules
from metrics_agent.commits.linking_model import Family

TEAMS = ("entire", "cc-backend", "detergent")
# The least share of dollars for each of the scorer's figures.
GOALS = {
    "linked_to_a_commit": 0.90,
    "commit_of_that_session": 0.99,
    "exact_commit": 0.95,
    "shipped_precision": 0.995,
    "shipped_recall": 0.92,
    "task_precision": 0.99,
    "task_recall": 0.92,
}
MOST_LINKED_WHEN_HIDDEN = 0.05
_SINCE = ("--since", "2026-01-01")


def unpack(team: str, folder: Path) -> Path:
    """Unpack a team, and return its configuration. Its `folders` are taken out, so its clones must be recognised."""
    with tarfile.open(shared(f"data/teams/{team}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    config = folder / team / "metrics-agent.yaml"
    settings = json.loads(config.read_text())
    del settings["repos"][0]["folders"]
    config.write_text(json.dumps(settings))
    return config


def ledger_calls(config: Path) -> str:
    command = [sys.executable, "-m", "metrics_agent", "ledger", "--config", str(config), *_SINCE]
    return _output([*command, "--calls", "--limit", "0", "--json"], config.parent)


def scores(config: Path, calls: str) -> dict[str, float]:
    """Return the shares of dollars that apply to the team."""
    scorer = [sys.executable, str(shared("tools/score_ledger.py")), str(config.parent)]
    found = json.loads(_output(scorer, config.parent, calls))
    return {name: found[name] for name in GOALS if found[name] is not None}


def linked_when_hidden(config: Path, calls: str) -> float:
    """Return the share of dollars that is still linked, and so wrongly, when each session's own commits are hidden.

    The teams' tools missed some commits. One that has no truth is hidden too if the session is linked to it anyway.
    """
    true_work = _true_work(config.parent)
    by_session = defaultdict(list)
    for call in json.loads(calls)["calls"]:
        by_session[call["session_id"]].append(call)
    agent, linked = metrics_agent.open(config), 0.0
    with agent.warehouse.write() as db:
        works = dict(db.execute("SELECT sha, (authored_at, subject) FROM git_commits").fetchall())
        judged = {works.get(sha) for shas in true_work.values() for sha in shas}
        for family in (family for families in linking.outdated_families(db, agent.config, None) for family in families):
            own = {works.get(sha) for member in family.members for sha in true_work[member.session_id]}
            own |= {works[span.sha] for _, spans in linking_rules.link(family) for span in spans if span.sha} - judged
            family.commits = [commit for commit in family.commits if works[commit.sha] not in own]
            linked += _linked_dollars(family, by_session)
    return linked / sum(call["cost_usd"] or 0 for each in by_session.values() for call in each)


def _true_work(team: Path) -> dict[str, list[str]]:
    commits: dict[str, list[str]] = defaultdict(list)
    for row in json.loads((team / "truth.json").read_text())["commits"]:
        commits[row["session"]] += row["copies"] if row["commit"] else []
    return commits


def _linked_dollars(family: Family, calls: dict[str, list[dict[str, Any]]]) -> float:
    dollars = 0.0
    for member, spans in linking_rules.link(family):
        for call in calls[member.session_id]:
            at = datetime.fromisoformat(call["called_at"]).replace(tzinfo=None)
            span = next(span for span in spans if span.until_at is None or at < span.until_at)
            dollars += (call["cost_usd"] or 0) * bool(span.sha)
    return dollars


def _output(command: list[str], home: Path, given: str = "") -> str:
    return subprocess.run(
        command, input=given, env=environment(home), capture_output=True, text=True, check=True
    ).stdout


def _speed(config: Path) -> Iterator[Result]:
    def run(*arguments: str, is_first: bool = True) -> Cost:
        if is_first:
            shutil.rmtree(config.with_name("state"))
        return run_once([COMMAND, *arguments, "--config", str(config), *_SINCE], config.parent)

    first, imported = side_by_side(lambda: run("ledger"), lambda: run("stats", "usage"), 5)
    yield from against("entire: the first ledger, against the import alone", first, imported, 2, recorded=2)
    run("ledger")
    repeats = sorted(run("ledger", is_first=False).seconds for _ in range(5))
    yield Result("entire: the ledger again", repeats[2], "s", at_most=1)


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        for team in TEAMS:
            config = unpack(team, Path(folder))
            calls = ledger_calls(config)
            for name, share in scores(config, calls).items():
                yield Result(f"{team}: {name.replace('_', ' ')}", 100 * share, "%", at_least=100 * GOALS[name])
            hidden = 100 * linked_when_hidden(config, calls)
            yield Result(
                f"{team}: linked, with the true commits hidden", hidden, "%", at_most=100 * MOST_LINKED_WHEN_HIDDEN
            )
        yield from _speed(Path(folder, TEAMS[0], "metrics-agent.yaml"))
