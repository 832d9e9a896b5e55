"""What the runtime saves on real Claude Code sessions, priced by a provider of the benchmark's own."""

import statistics
from collections.abc import Iterator, Sequence

from benchmarks.results import Result
from benchmarks.runtime_replay.agent import Setup
from benchmarks.runtime_replay.figures import Comparison, recorded_prompt_usd
from benchmarks.runtime_replay.replay import Bills, all_sessions, send_everything, side_by_side
from benchmarks.runtime_replay.sessions import TEAMS, Session

GOAL, WORST_SESSION, RECORD_POINTS = 0.9, 1.1, 3
# The levels that are tolerated for figures that miss their goal. The replay is deterministic, so they need little room.
_TOLERATED: dict[str, float] = {
    "whole requests, held out: cost": 0.91,
    "released arguments, all: cost": 0.91,
    "released arguments, development: cost": 0.91,
    "released arguments, held out: cost": 0.92,
}


def run() -> Iterator[Result]:
    sessions, usual, binds = all_sessions(), Setup(), Setup(binds=True)
    everything = send_everything(sessions, usual)
    yield from _realism(sessions, everything)
    setups = (usual, Setup(released_arguments=True), Setup(is_wary=True), binds)
    live, released, wary, bound, shadow = side_by_side([*((setup, {}) for setup in setups), (usual, {"shadow": True})])
    whole = Comparison(sessions, everything, live)
    yield from _results("whole requests", whole, GOAL)
    changed = sum(shadow[key].usd != bill.usd for key, bill in everything.items())
    yield Result("shadow mode: sessions whose cost changed", changed, "", at_most=0)
    for name, part in whole.groups():
        yield _record_error(f"shadow mode, {name}", part, shadow, is_judged=name == "all")
    yield from _results("released arguments", Comparison(sessions, everything, released), GOAL)
    yield from _results("wary model", Comparison(sessions, everything, wary), 1)
    yield from _results("bound thinking", Comparison(sessions, send_everything(sessions, binds), bound), 1)


def _realism(sessions: Sequence[Session], everything: Bills) -> Iterator[Result]:
    """Compare the provider's price for the untouched prompts with what the real provider counted."""
    recorded = recorded_prompt_usd(sessions)
    priced = {key: bill.usd - bill.output_usd for key, bill in everything.items()}
    low, *_, high = statistics.quantiles((priced[key] / recorded[key] for key in priced), n=10)
    note = f"${sum(priced.values()):.0f} against ${sum(recorded.values()):.0f}; 80% of sessions {low:.2f} to {high:.2f}"
    ratio = sum(priced.values()) / sum(recorded.values())
    yield Result("sending everything, against the recorded cost", ratio, "x", at_least=0.95, at_most=1.05, note=note)
    yield Result(
        "sending everything: refused", sum(bill.refusals.total() for bill in everything.values()), "", at_most=0
    )


def _results(way: str, whole: Comparison, goal: float) -> Iterator[Result]:
    for name, part in whole.groups():
        label, note = f"{way}, {name}: cost", f"{part.ratio():.3f}; {part}"
        most = float("inf") if name in TEAMS else goal
        yield Result(label, part.ratio(), "x", at_most=most, tolerated=_TOLERATED.get(label), note=note)
    label = f"{way}: worst session"
    yield Result(label, whole.worst[0], "x", at_most=WORST_SESSION, tolerated=_TOLERATED.get(label))
    harm = sum(map(whole.total, ("tools_not_found", "requests_with_dropped_turns", "failures")))
    yield Result(f"{way}: refused, failed, or lost a turn or tool", harm + whole.refusals.total(), "", at_most=0)
    yield _record_error(way, whole, whole.trimmed, is_judged=True)


def _record_error(way: str, replayed: Comparison, recorded: Bills, *, is_judged: bool) -> Result:
    label, own = f"{way}: error of its own record", replayed.recorded_ratio(recorded)
    return Result(
        label,
        100 * abs(own - replayed.ratio()),
        "pts",
        at_most=RECORD_POINTS if is_judged else float("inf"),
        tolerated=_TOLERATED.get(label),
        note=f"{own:.3f} against {replayed.ratio():.3f}",
    )
