"""Replays sessions in the order of their real times. Each team has one runtime and one prompt cache."""

import gc
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import cache
from typing import Any

from metrics_agent_runtime import Runtime

from benchmarks.runtime_replay.agent import Agent, Bill, Setup
from benchmarks.runtime_replay.provider import Provider
from benchmarks.runtime_replay.sessions import TEAMS, Session, load

Bills = dict[str, Bill]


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
        with closing(Runtime(clock=clock, **options)) as runtime:
            bills |= _play(team, runtime, setup, clock)
    return bills


@cache
def all_sessions() -> list[Session]:
    sessions = [session for team in TEAMS for session in load(team)]
    # Or the collector would walk them again and again, on the runtime's time.
    gc.freeze()
    return sessions


def side_by_side(ways: Sequence[tuple[Setup, dict[str, Any]]]) -> Iterator[Bills]:
    """Replay all sessions once for each setup and its runtime's options, each in a process of its own."""
    with ProcessPoolExecutor(len(ways), multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(_replay_all, *zip(*ways, strict=True))


def _replay_all(setup: Setup, options: dict[str, Any]) -> Bills:
    return through_runtime(all_sessions(), setup, **options)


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
