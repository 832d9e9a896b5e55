"""Replays some of the sessions in one way, for work on the policy. `make bench ARGS=runtime_replay` runs it all."""

import argparse
import json
import time

from benchmarks.runtime_replay.agent import Setup
from benchmarks.runtime_replay.figures import Comparison
from benchmarks.runtime_replay.replay import all_sessions, send_everything, through_runtime
from benchmarks.runtime_replay.sessions import TEAMS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.runtime_replay", description=__doc__)
    parser.add_argument("--sessions", type=int, help="take this many, in the order of their hashes")
    parser.add_argument("--id", default="", help="take the sessions whose id starts so")
    parser.add_argument("--team", choices=TEAMS)
    parser.add_argument("--held-out", action="store_true", help="take held-out sessions too; never tune on them")
    parser.add_argument("--released", action="store_true", help="give only messages, tools and a session id")
    parser.add_argument("--binds", action="store_true", help="rename the model to one that binds thinking blocks")
    parser.add_argument("--wary", action="store_true", help="read a cleared file again whenever a call names it")
    parser.add_argument("--shadow", action="store_true", help="also replay in shadow mode")
    parser.add_argument("--each", action="store_true", help="print each session")
    parser.add_argument("--options", type=json.loads, default={}, help="the runtime's options, as JSON")
    given = parser.parse_args()
    found = [session for session in all_sessions() if given.team in (None, session.team)]
    found = [each for each in found if each.id.startswith(given.id) and (given.held_out or not each.is_held_out)]
    sessions = sorted(found, key=lambda session: session.digest[1:])[: given.sessions]
    if not sessions:
        parser.error("no session fits. A held-out one needs --held-out")
    setup, started = Setup(given.released, given.binds, given.wary), time.process_time()
    whole = Comparison(sessions, send_everything(sessions, setup), through_runtime(sessions, setup, **given.options))
    each = [(one.id[:8], Comparison([one], whole.everything, whole.trimmed)) for one in sessions if given.each]
    for name, part in [*each, *whole.groups()]:
        print(f"{name:<12} cost {part.ratio():.3f}  {part}")
    if given.shadow:
        shadow = through_runtime(sessions, setup, shadow=True, **given.options)
        print(f"own record in shadow mode {whole.recorded_ratio(shadow):.3f}")
    print(f"{whole.total('requests'):.0f} requests, {time.process_time() - started:.0f} s of CPU")


if __name__ == "__main__":
    main()
