"""What a command costs when nothing is new: a warm `report`, and `collect` on 20 repositories against 1."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.measure import BASELINE, COMMAND, Cost, against, environment, run_once, side_by_side
from benchmarks.results import Result
from benchmarks.swarm import CONFIG, Swarm, json_lines
from metrics_agent.periods import DAY, HOUR

_REPEATS = 5
_REPOSITORIES = 20
_ISSUES_IN_EACH = 5
_SEVERAL = "timezone: UTC\nstate_dir: state\nbeads: {use_bd: false}\nrepos: [repos/*]\n"


def run() -> Iterator[Result]:
    now = datetime.now(UTC)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        # The swarm starts no task in its last 12 hours.
        swarm = Swarm(home, 0, now + 10 * HOUR, 30)
        swarm.write(2000, 300)
        (swarm.root / "metrics-agent.yaml").write_text(CONFIG)
        report = _warm([COMMAND, "report", "--repo", str(swarm.root)], home)
        costs = side_by_side(report, lambda: run_once(BASELINE, home), _REPEATS)
        yield from against(
            "warm report on 2,000 issues and 300 sessions, against import duckdb", *costs, 5, recorded=6.9
        )
        for kind, has_git in (("trackers", False), ("git repositories", True)):
            many, one = (_collect(home / f"{count} {kind}", count, now, has_git) for count in (_REPOSITORIES, 1))
            name = f"collect with nothing new, {_REPOSITORIES} {kind} against 1"
            yield from against(name, *side_by_side(many, one, _REPEATS), 3, recorded=2.7 if has_git else 2.4)


def _warm(command: Sequence[str], home: Path) -> Callable[[], Cost]:
    """Run the command once, and return a function that times it again."""
    run_once(command, home)
    return lambda: run_once(command, home)


def _collect(home: Path, count: int, now: datetime, has_git: bool) -> Callable[[], Cost]:
    """Write so many small repositories, collect them, and return a function that times another collection."""
    fields = {"title": "A task", "status": "open", "created_at": (now - DAY).isoformat()}
    for number in range(count):
        root = home / "repos" / f"repo-{number}"
        (root / ".beads").mkdir(parents=True)
        issues = ({"id": f"r{number}-{index}"} | fields for index in range(_ISSUES_IN_EACH))
        (root / ".beads/issues.jsonl").write_text(json_lines(issues))
        if has_git:
            git = ["git", "-c", "user.name=agent", "-c", "user.email=agent@example.com"]
            for step in (["init"], ["add", "."], ["commit", "--message", "Add tasks"]):
                subprocess.run([*git, *step], cwd=root, env=environment(home), check=True, capture_output=True)
    (home / "metrics-agent.yaml").write_text(_SEVERAL)
    return _warm([COMMAND, "collect", "--config", str(home / "metrics-agent.yaml")], home)
