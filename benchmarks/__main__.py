"""Runs the named benchmarks, or all of them. Exits 1 if a target is missed."""

import sys
from importlib import import_module

# `scale` is first because a command's peak memory is never less than that of the process that started it.
NAMES = (
    "scale",
    "tracker",
    "hermes",
    "transcripts",
    "forecast",
    "anomalies",
    "ledger",
    "console",
    "runtime",
    "fleet",
    "unattended",
)

missed = 0
for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"There is no benchmark {name!r}. Choose from: {', '.join(NAMES)}.")
    for result in import_module(f"benchmarks.{name}").run():
        print(result, flush=True)
        missed += not result.is_met
sys.exit(bool(missed))
