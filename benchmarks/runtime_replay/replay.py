"""Replays sessions in the order of their real times. Each team has one runtime and one prompt cache."""

import sqlite3
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from metrics_agent_runtime import Runtime

from benchmarks.runtime_replay.agent import Agent, Bill, Setup
from benchmarks.runtime_replay.provider import Provider
from benchmarks.runtime_replay.sessions import Session

Bills = dict[str, Bill]
_RECORD = "SELECT session_id, total(usd_before), total(usd_after) FROM requests GROUP BY session_id"


class _Clock:
    now = 0.0

    def __call__(self) -> float:
        return self.now


def send_everything(sessions: Sequence[Session], setup: Setup) -> Bills:
    return {key: bill for team in _teams(sessions) for key, bill in _play(team, None, setup, _Clock()).items()}


def through_runtime(sessions: Sequence[Session], setup: Setup, **options: Any) -> Bills:
    """Return each session's bill. `options` are the runtime's; it matches by words, as the data's prose is filler."""
    bills: Bills = {}
    options.setdefault("embeddings", None)
    for team in _teams(sessions):
        clock = _Clock()
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder, "runtime.db")
            with closing(Runtime(store, clock=clock, **options)) as runtime:
                bills |= _play(team, runtime, setup, clock)
            with closing(sqlite3.connect(store)) as connection:
                for key, before, after in connection.execute(_RECORD):
                    bills[key].recorded_before, bills[key].recorded_after = before, after
    return bills


def _teams(sessions: Sequence[Session]) -> list[list[Session]]:
    names = dict.fromkeys(session.team for session in sessions)
    return [[session for session in sessions if session.team == name] for name in names]


def _play(sessions: list[Session], runtime: Runtime | None, setup: Setup, clock: _Clock) -> Bills:
    provider = Provider()
    agents = [Agent(session, provider, runtime, setup) for session in sessions]
    steps = [(step, agent) for agent in agents for step in agent.session.steps]
    for step, agent in sorted(steps, key=lambda pair: pair[0].at):
        clock.now = step.at
        agent.play(step)
        if step is agent.session.steps[-1]:
            provider.free_memory()
    return {agent.session.id: agent.bill for agent in agents}
