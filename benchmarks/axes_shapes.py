"""Unusual shapes of data. Each is written at any size, with the work that it may slow down and that work's right answer."""

import subprocess
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

from msgspec import structs

from benchmarks.swarm import json_lines
from benchmarks.swarm_sessions import Record
from metrics_agent.agent import Agent
from metrics_agent.config.loading import load_config
from metrics_agent.jobs import backfill
from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.story import ledger_of_task, narrow_to_task
from metrics_agent.metrics.ledger.summary import summarise
from metrics_agent.periods import DAY, WEEK, Period, Window
from metrics_agent.warehouse.archive import Archive
from metrics_agent.warehouse.connection import scripts_beside
from reports.model.ledger import Ledger
from reports.model.report import Report

sql = scripts_beside(__file__)

END = datetime(2026, 1, 8, 12, tzinfo=UTC)
START = END - 4 * DAY
# Each call costs $1.
_CONFIG = """\
timezone: UTC
state_dir: ../state
beads: {use_bd: false}
prices: {unit: {input: 1, output: 0}}
sources: {claude_code: {paths: [../claude]}}
"""
_SECOND = timedelta(seconds=1)
_AGENTS = 30
_REPORTS_STORED = 16


@dataclass(frozen=True)
class Trial:
    """The work to time. The `figures` of what it returns must equal `expected`."""

    work: Callable[[], Any]
    figures: Callable[[Any], object]
    expected: object


@dataclass(frozen=True)
class Shape:
    name: str
    prepare: Callable[[Path, int], Trial]
    size: int
    rounds: int = 3
    # Whether the work is the same at any size, so that its time must not grow at all.
    is_flat: bool = False


def claims_of_one_task(folder: Path, size: int) -> Trial:
    """Each session claims the task, closes it, and then has a turn that is for no task."""
    steps = ("claim t-0", "close t-0", "turn")
    agent = _collected(folder, [_task(0)], (_session(folder, n, at, steps) for n, at in _spread(size)))
    return _ledger(agent, lambda found: (found.total_usd, found.tasks[0].cost_usd), (3 * size, 2 * size))


def claims_in_one_session(folder: Path, size: int) -> Trial:
    """Each turn claims another task, and closes it."""
    turns = (_session(folder, 0, at, (f"claim t-{n}", f"close t-{n}")) for n, at in _spread(size))
    agent = _collected(folder, map(_task, range(size)), turns)
    return _ledger(agent, lambda found: (found.task_count, found.tasks[0].cost_usd), (size, 2))


def pulls_from_one_branch(folder: Path, size: int) -> Trial:
    return _pulls(folder, size, "work")


def pulls_from_own_branches(folder: Path, size: int) -> Trial:
    return _pulls(folder, size, "work-{}")


def levels_of_parents(folder: Path, size: int) -> Trial:
    """Each epic is the child of the one before it, and has spend of its own."""
    expected = [(f"t-{n}", size - n, size - n - 1) for n in range(3)]
    return _ledger(
        _nested(folder, size),
        lambda found: [(each.id, each.cost_usd, each.tasks) for each in found.epics[:3]],
        expected,
    )


def levels_below_one_epic(folder: Path, size: int) -> Trial:
    agent = _nested(folder, size)

    def work() -> Ledger:
        with agent.dataset() as data:
            attribution = narrow_to_task(Attribution(data, Window.before(END, WEEK)), "t-1", is_whole=True)
            assert attribution.task
            return ledger_of_task(attribution, attribution.task, 20)[0]

    return Trial(work, lambda found: (found.total_usd, found.task_count), (size - 1, size - 1))


def waits_for_all_children(folder: Path, size: int) -> Trial:
    children = (_task(n, (0, "parent-child")) for n in range(1, size + 1))
    waiting = (_task(size + n, (0, "waits-for")) for n in range(1, size + 1))
    return _blocked(_collected(folder, [_task(0, issue_type="epic"), *children, *waiting]), size, holds_up=size)


def chain_of_blockers(folder: Path, size: int) -> Trial:
    tasks = (_task(n + 1, (n, "blocks")) for n in range(size))
    return _blocked(_collected(folder, [_task(0), *tasks]), size, holds_up=size)


def blockers_of_one_task(folder: Path, size: int) -> Trial:
    blocked = _task(size, *((n, "blocks") for n in range(size)))
    return _blocked(_collected(folder, [*map(_task, range(size)), blocked]), 1, holds_up=1)


def reopened_issues(folder: Path, size: int) -> Trial:
    """Ten issues are active in one version and closed in the next, until each has `size` versions."""
    agent = _collected(folder, map(_task, range(10)))
    with agent.warehouse.write() as db:
        db.run(sql("reopened"), versions=size, end=END)
    return Trial(
        lambda: agent.report("weekly", collect=False),
        lambda report: [(each.tasks_completed, each.average_task_duration_minutes) for each in report.agents],
        [(10, 10)],
    )


def agents_and_folders(folder: Path, size: int) -> Trial:
    """Each agent is assigned one task, and works in a folder of its own name."""
    active = {"status": "in_progress", "started_at": (START - DAY).isoformat()}
    tasks = (_task(n, assignee=f"worker{n}", **active) for n in range(size))
    sessions = (_session(folder, n, at, [""], cwd=f"{folder}/shop/crew/worker{n}") for n, at in _spread(size))
    return _ledger(_collected(folder, tasks, sessions), lambda found: found.task_count, size)


def calls_in_one_session(folder: Path, size: int) -> Trial:
    calls = (_session(folder, 0, at, ["" if n else "claim t-0"]) for n, at in _spread(size))
    return _ledger(_collected(folder, [_task(0)], calls), lambda found: found.tasks[0].cost_usd, size)


def worktrees(folder: Path, size: int) -> Trial:
    agent = _collected(folder, [_task(0)])
    _git(folder, "commit -q --allow-empty -m Start")
    for number in range(size):
        _git(folder, f"worktree add -q --detach ../tree-{number}")

    def stored(_: object) -> Any:
        with agent.warehouse.read() as db:
            return db.value("SELECT count(*) FROM worktrees WHERE path LIKE '%/tree-%'")

    return Trial(lambda: agent.collect("git"), stored, size)


def stored_reports(folder: Path, size: int) -> Trial:
    """Store some more reports, each as a job does: it reads the one before, and writes in a transaction of its own."""
    agent, days = _team(folder), count()
    sample, repo = agent.report(collect=False), agent.config.repo.key

    def next_report() -> Report:
        instant = END + next(days) * DAY
        return structs.replace(sample, timestamp=instant, period_key=str(instant.date()), origin="live")

    def work() -> list[timedelta | None]:
        gaps = []
        for _ in range(_REPORTS_STORED):
            report = next_report()
            with agent.warehouse.write() as db:
                before = Archive(db, repo).live_before("daily", report.timestamp)
                Archive(db, repo).save(report)
            gaps.append(report.timestamp - before.timestamp if before else None)
        return gaps

    with agent.warehouse.write() as db:
        for _ in range(size):
            Archive(db, repo).save(next_report())
    return Trial(work, set, {DAY})


def days_of_agent_lines(folder: Path, size: int) -> Trial:
    """A backfill that copies one report for each period, so that only storing and writing take time."""
    agent = _team(folder, tasks=_AGENTS)
    samples = {kind: agent.report(kind, collect=False) for kind in ("daily", "weekly", "monthly")}
    whole = _backfill(agent, size)

    def copy(_: object, period: Period) -> Report:
        return structs.replace(samples[period.kind], timestamp=period.instant, period_key=period.key)

    def work() -> Any:
        with patch.object(backfill, "build_report", copy):
            return whole.work()

    def daily_lines(_: object) -> list[int]:
        return [path.read_text().count('"daily"') for path in (agent.config.history_dir / "agents").iterdir()]

    return Trial(work, daily_lines, [size] * _AGENTS)


def days_of_a_backfill(folder: Path, size: int) -> Trial:
    """One task is closed on each day."""
    return _backfill(_collected(folder, (_closed(n, END - n * DAY - DAY / 2) for n in range(size + 1))), size)


SHAPES = (
    Shape("ledger: claims of one task", claims_of_one_task, 3000),
    Shape("ledger: claims in one session", claims_in_one_session, 3000),
    Shape("ledger: pull requests from one branch", pulls_from_one_branch, 2000),
    Shape("ledger: levels of parents", levels_of_parents, 1500),
    Shape("ledger TASK: levels of parents", levels_below_one_epic, 500),
    Shape("report: tasks that wait for all of an epic's children", waits_for_all_children, 2000),
    Shape("report: versions of 10 reopened issues", reopened_issues, 4000),
    Shape(f"storing {_REPORTS_STORED} reports: those stored already", stored_reports, 250, is_flat=True),
    Shape(f"backfill's writing: days, with {_AGENTS} agents", days_of_agent_lines, 100, rounds=1),
    Shape("report: blockers in a chain", chain_of_blockers, 4000),
    Shape("report: blockers of one task", blockers_of_one_task, 4000),
    Shape("ledger: agents and working folders", agents_and_folders, 2000),
    Shape("ledger: calls in a session", calls_in_one_session, 3000),
    Shape("ledger: pull requests", pulls_from_own_branches, 2000),
    Shape("collect: worktrees", worktrees, 25),
    Shape("backfill: days", days_of_a_backfill, 6, rounds=1),
)


def _pulls(folder: Path, size: int, branch: str) -> Trial:
    """Each session claims a task, and its pull request is opened and merged before the next session begins."""
    sessions = (_session(folder, n, at, [f"claim t-{n}"], gitBranch=branch.format(n)) for n, at in _spread(size))
    agent = _collected(folder, map(_task, range(size)), sessions)
    with agent.warehouse.write() as db:
        db.execute(
            sql("pulls"),
            repo=agent.config.repo.key,
            github_repo=agent.config.repo.github_key,
            branch=branch,
            pulls=size,
            start=START + 2 * _SECOND,
            step=(END - START) / size,
        )
    return _ledger(agent, lambda found: (found.per_merged_pr.n, found.per_merged_pr.cost_usd), (size, 1))


def _nested(folder: Path, size: int) -> Agent:
    epics = (_task(n, *[(n - 1, "parent-child")] * (n > 0), issue_type="epic") for n in range(size))
    return _collected(folder, epics, (_session(folder, n, at, [f"claim t-{n}"]) for n, at in _spread(size)))


def _team(folder: Path, tasks: int = 600) -> Agent:
    """Return an agent whose daily report names many agents and tasks."""
    closed = (_closed(n, END - DAY / 2 + 100 * n * _SECOND) for n in range(_AGENTS))
    active = (_task(n, status="in_progress") for n in range(_AGENTS, tasks))
    return _collected(
        folder, (task | {"assignee": f"worker{n % _AGENTS}"} for n, task in enumerate([*closed, *active]))
    )


def _ledger(agent: Agent, figures: Callable[[Ledger], object], expected: object) -> Trial:
    def work() -> Ledger:
        with agent.dataset() as data:
            return summarise(Attribution(data, Window.before(END, WEEK)), limit=20)

    return Trial(work, figures, expected)


def _blocked(agent: Agent, blocked: int, holds_up: int) -> Trial:
    return Trial(
        lambda: agent.report(collect=False),
        lambda report: (report.swarm.blocked_tasks, report.tasks.blockers[0].holds_up),
        (blocked, holds_up),
    )


def _backfill(agent: Agent, days: int) -> Trial:
    return Trial(
        lambda: backfill.backfill(agent, END - days * DAY, END),
        lambda _: len(list((agent.config.history_dir / "daily").iterdir())),
        days,
    )


def _collected(folder: Path, tasks: Iterable[Record], sessions: Iterable[list[Record]] = ()) -> Agent:
    """Write a repository with this tracker and these transcripts, and collect them."""
    files = {
        "shop/metrics-agent.yaml": _CONFIG,
        "shop/.beads/issues.jsonl": json_lines(tasks),
        "claude/projects/shop/all.jsonl": "".join(map(json_lines, sessions)),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    _git(folder, "init -q -b main")
    agent = Agent(load_config(None, folder / "shop"), clock=lambda: END)
    agent.collect()
    with agent.warehouse.write() as db:
        db.execute(sql("commands"))
    return agent


def _git(folder: Path, command: str) -> None:
    identity = ["-c", "user.name=swarm", "-c", "user.email=swarm@example.invalid"]
    subprocess.run(["git", *identity, *command.split()], cwd=folder / "shop", check=True)


def _spread(size: int) -> Iterator[tuple[int, datetime]]:
    """Yield each number with a time, evenly spaced over four days."""
    return ((number, START + (END - START) / size * number) for number in range(size))


def _task(number: int, *edges: tuple[int, str], **fields: str) -> Record:
    return {
        "id": f"t-{number}",
        "title": f"Change number {number} of the generated project",
        "status": "open",
        "issue_type": "task",
        "created_at": (START - 2 * DAY).isoformat(),
        "updated_at": (START - DAY).isoformat(),
        "dependencies": [{"depends_on_id": f"t-{target}", "type": kind} for target, kind in edges],
    } | fields


def _closed(number: int, moment: datetime) -> Record:
    at = moment.isoformat()
    return _task(number, status="closed", created_at=(moment - DAY).isoformat(), updated_at=at, closed_at=at)


def _session(folder: Path, number: int, start: datetime, commands: Iterable[str], **about: str) -> list[Record]:
    """Return Claude Code's lines for one call a second. A call's id holds its command, for `sql/commands.sql`."""
    lines: list[Record] = []
    for step, command in enumerate(commands):
        at = (start + step * _SECOND).isoformat()
        usage = {"input_tokens": 10**6, "output_tokens": 0}
        message = {"id": f"{number}-{at} {command}", "model": "unit", "stop_reason": "end_turn", "usage": usage}
        place = {"sessionId": f"s{number}", "cwd": f"{folder}/shop", "gitBranch": "main"} | about
        lines.append({**place, "type": "assistant", "timestamp": at, "message": message})
    return lines
