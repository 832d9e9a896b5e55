"""How CPU time grows with each unusual shape of data. The shapes are in `axes_shapes.py`."""

import os
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks.axes_shapes import SHAPES, Shape, Trial
from benchmarks.measure import environment
from benchmarks.results import Result

FACTOR = 4
# Linear growth gives 4 and quadratic growth 16. Sorting and the processor's caches add a little to the first.
_LINEAR, _NOISY_LINEAR = 6, 8
_FLAT, _NOISY_FLAT = 1.5, 2
# A difference under this share of the fixed cost is noise, and dividing by it would give any ratio at all.
_NOISE = 0.2


def run() -> Iterator[Result]:
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, environment(Path(home)), clear=True):
            results = measure(shape, Path(home).resolve())
        yield from results


def measure(shape: Shape, folder: Path) -> list[Result]:
    """Return the shape's growth, and a failing result too if any of its answers was wrong."""
    # What the first size costs is taken as the fixed cost.
    sizes = (max(shape.size // 100, 1), shape.size, FACTOR * shape.size)
    trials = [shape.prepare(folder / str(size), size) for size in sizes]
    # The sizes take turns, so that all meet the same noise. Noise only adds time, so the least counts.
    rounds = [[_timed(trial) for trial in trials] for _ in range(shape.rounds)]
    fixed, small, large = (min(seconds for seconds, _ in runs) for runs in zip(*rounds, strict=True))
    note = f"{small:.2f} s for {sizes[1]:,}, {large:.2f} s for {sizes[2]:,}, {fixed:.2f} s fixed"
    if shape.is_flat:
        results = [Result(shape.name, large / small, "x", at_most=_FLAT, tolerated=_NOISY_FLAT, note=note)]
    else:
        ratio = growth(fixed, small, large)
        results = [Result(shape.name, ratio, "x", at_most=_LINEAR, tolerated=_NOISY_LINEAR, note=note)]
    if wrong := [mistake for runs in rounds for _, mistake in runs if mistake]:
        results.append(Result(f"{shape.name}: wrong results", len(wrong), "", at_most=0, note=wrong[0]))
    return results


def growth(fixed: float, small: float, large: float) -> float:
    """Return how many times as much the large size adds to the fixed cost as the small one does."""
    return (large - fixed) / max(small - fixed, _NOISE * fixed)


def _timed(trial: Trial) -> tuple[float, str | None]:
    """Return the CPU time of the work, and what is wrong with its answer, if anything."""
    started = _cpu_seconds()
    answer = trial.work()
    seconds = _cpu_seconds() - started
    found = trial.figures(answer)
    return seconds, None if found == trial.expected else f"{found} instead of {trial.expected}"


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
