"""The command behind `make bench`. It runs the named benchmarks, or all of them."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module

from benchmarks.results import NotMeasured, Result, Verdict

# `scale` is first because a command's peak memory is never less than that of the process that started it.
NAMES = (
    "scale",
    "fixed_costs",
    "tracker",
    "axes",
    "hermes",
    "transcripts",
    "forecast",
    "anomalies",
    "teams",
    "changes",
    "runaway",
    "digests",
    "questions",
    "ledger",
    "answers",
    "console",
    "runtime",
    "runtime_replay",
    "runtime_bandit",
    "guard",
    "fleet",
    "gathering",
    "unattended",
)
_NOT_MEASURED = "not measured"


def run_benchmark(name: str) -> Iterable[Result]:
    results: Iterable[Result] = import_module(f"benchmarks.{name}").run()
    return results


def main(names: Sequence[str], run: Callable[[str], Iterable[Result]] = run_benchmark) -> int:
    """Print each result and a summary. Return 1 if anything regressed, 2 for an unknown name, and otherwise 0."""
    if unknown := [name for name in names if name not in NAMES]:
        print(f"There is no benchmark {unknown[0]!r}. Choose from: {', '.join(NAMES)}.", file=sys.stderr)
        return 2
    counts = Counter[str | None]()
    for name in names or NAMES:
        try:
            for result in run(name):
                print(result, flush=True)
                counts[result.verdict] += 1
        except NotMeasured as reason:
            print(f"{name}: {_NOT_MEASURED}: {reason}", flush=True)
            counts[_NOT_MEASURED] += 1
    print(", ".join(f"{label}: {counts[label]}" for label in (*Verdict, _NOT_MEASURED) if counts[label]))
    return 1 if counts[Verdict.REGRESSION] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
