"""How many real sessions the runaway rule flags, and how soon it catches loops that are grafted onto them."""

import json
import tempfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import product
from math import inf
from pathlib import Path
from typing import NamedTuple

import metrics_agent
from benchmarks.measure import COMMAND, run_once
from benchmarks.planted_loops import LOOPS, Record, claude_records, codex_records
from benchmarks.results import Result
from benchmarks.teams import TEAMS, unpack
from metrics_agent.agent import Agent
from metrics_agent.metrics.spend.runaway_rule import Step, find_runaways
from metrics_agent.metrics.spend.runaways import runaway_sessions, suspects
from metrics_agent.periods import Window

WATCH_SECONDS = 300
MOST_MINUTES, MOST_USD = 15, 10
# The seconds between calls, and each call's dollars.
PACES = {"fast and dear": (6, 0.10), "steady": (20, 0.05), "slow and cheap": (60, 0.04), "slow and dear": (120, 0.80)}
PLACES = ("session", "subagent", "unpriced model", "Codex")
# At $0.80 a call, $10 is too few calls to tell these three kinds from work. The levels are those last measured.
_RECORDED = (
    dict.fromkeys(("cycle of five", "one failure among new reads", "edit and undo"), 75.0)
    | dict.fromkeys(PLACES, 93.0)
    | {"slow and dear": 72.0}
)
_ALWAYS = Window(datetime(2020, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC))


class Planted(NamedTuple):
    session: str
    kind: str
    place: str
    pace: str
    start: float


class Caught(NamedTuple):
    loop: Planted
    minutes: float
    usd: float

    @property
    def is_in_time(self) -> bool:
        return self.minutes <= MOST_MINUTES or self.usd <= MOST_USD


def plant(folder: Path, hosts: Iterable[tuple[str, datetime]], cases: Iterable[tuple[str, str, str]]) -> list[Planted]:
    """Write a loop for each kind, place and pace. Each continues one of the sessions, from the time given with it."""
    planted = []
    for (host, last_at), (kind, place, pace) in zip(hosts, cases, strict=False):
        seconds, usd = PACES[pace]
        # It goes on until it is past both limits, by one round of the watch.
        count = int(max(MOST_MINUTES * 60 / seconds, MOST_USD / usd) + WATCH_SECONDS / seconds)
        calls, start = [LOOPS[kind](number) for number in range(count)], last_at + timedelta(seconds=90)
        if place == "Codex":
            host = f"codex-{host}"
            _write(folder / f"codex/sessions/rollout-{host}.jsonl", codex_records(host, calls, start, seconds, usd))
        else:
            agent = "planted" if place == "subagent" else ""
            model = {"model": "claude-unlisted-9"} if place == "unpriced model" else {}
            records = claude_records(host, calls, start, seconds, usd, agent, **model)
            _write(folder / f"claude/projects/planted/{host}.jsonl", records)
        planted.append(Planted(host, kind, place, pace, start.timestamp()))
    return planted


def replay(agent: Agent, planted: list[Planted]) -> list[Caught]:
    """Return when each loop is caught, if the watch has always just run as the loop becomes a runaway."""
    with agent.dataset() as data:
        steps = {session: own for (_, session), own, _ in suspects(data, _ALWAYS)}
    return [_catch(loop, steps.get(loop.session, [])) for loop in planted]


def _catch(loop: Planted, steps: list[Step]) -> Caught:
    seconds, usd = PACES[loop.pace]

    def is_flagged(now: float) -> bool:
        found = find_runaways(step for step in steps if step.at <= now)
        return any(not each.is_over and each.last_at >= loop.start and each.quiet_at > now for each in found)

    times = sorted({step.at for step in steps if step.at >= loop.start and step.tool})
    first = bisect_left(times, True, key=is_flagged)
    if first == len(times) or not is_flagged(times[first] + WATCH_SECONDS):
        return Caught(loop, inf, inf)
    elapsed = times[first] + WATCH_SECONDS - loop.start
    return Caught(loop, elapsed / 60, (1 + elapsed // seconds) * usd)


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        real = [str(unpack(team, folder).parent / "transcripts/claude") for team in TEAMS]
        agent = _collected(folder, {"claude_code": {"paths": real}})
        with agent.dataset() as data:
            # The rule looks only backwards, so this finds what a watch at any instant would have.
            flagged = runaway_sessions(data, _ALWAYS)
            hosts = data.db.rows(
                """SELECT coalesce(parent_session_id, session_id) AS id, max(last_at) AS last_at
                   FROM session_facts GROUP BY id ORDER BY id"""
            )
        note = f"{len(flagged)} of {len(hosts)} " + " ".join(f"{each.session_id}: {each.evidence}" for each in flagged)
        yield Result("real sessions flagged", 100 * len(flagged) / len(hosts), "%", at_most=1, note=note)

        command = [COMMAND, "run", "watch", "--config", str(folder / "metrics-agent.yaml")]
        idle = [run_once(command, folder) for _ in range(4)][1:]
        yield Result("CPU of `run watch` with nothing new", min(each.cpu_seconds for each in idle), "s", at_most=0.3)

        planted = plant(folder, ((row["id"], row["last_at"]) for row in hosts), product(LOOPS, PLACES, PACES))
        sources = {"claude_code": {"paths": [*real, "claude"]}, "codex": {"paths": ["codex"]}}
        caught = replay(_collected(folder, sources), planted)
    for name in (*LOOPS, *PLACES, *PACES):
        own = [each for each in caught if name in each.loop]
        worst = f"at worst {max(each.minutes for each in own):.0f} min, ${max(each.usd for each in own):.2f}"
        share = 100 * sum(each.is_in_time for each in own) / len(own)
        yield Result(
            f"caught in time: {name}",
            share,
            "%",
            at_least=100,
            tolerated=_RECORDED.get(name),
            note=f"of {len(own)}; {worst}",
        )


def _collected(folder: Path, sources: Record) -> Agent:
    config = folder / "metrics-agent.yaml"
    config.write_text(json.dumps({"timezone": "UTC", "state_dir": "state", "sources": sources}))
    agent = metrics_agent.open(config)
    agent.collect(*sources)
    return agent


def _write(path: Path, records: Iterable[Record]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
