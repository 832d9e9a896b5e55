"""Helpers that time whole commands, each in a scratch home."""

import compileall
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from statistics import median

from benchmarks.results import TIMING_NOISE, NotMeasured, Result

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
# Generated inputs take minutes to make, so they are kept between runs.
CACHE = Path(tempfile.gettempdir(), "metrics-agent-benchmarks")
COMMAND = str(Path(sys.executable).with_name("metrics-agent"))
# Every command takes at least this long to start. Ratios to it carry over between machines better than seconds do.
BASELINE = (sys.executable, "-c", "import duckdb")
Process = subprocess.Popen[str]


@dataclass(frozen=True)
class Cost:
    """Wall time, the peak resident memory of the largest process, and the CPU time of all of them."""

    seconds: float
    megabytes: float
    cpu_seconds: float


def shared(path: str) -> Path:
    """Return a path in the public test data, which lies beside the checkout."""
    if not (SHARED / path).exists():
        raise NotMeasured(f"needs ../shared/{path}")
    return SHARED / path


def run_once(
    arguments: Sequence[str],
    home: Path,
    *,
    talk: Callable[[Process], None] | None = None,
    exits: Container[int] = (0,),
    variables: Mapping[str, str] | None = None,
) -> Cost:
    """Run a command and return its cost. Raise if its exit code is not in `exits`.

    For a server, `talk` is given the process. It must make its requests and then stop the server.
    """
    with tempfile.TemporaryFile() as complaints:
        compile_checkout()
        started = time.perf_counter()
        process = subprocess.Popen(
            arguments,
            cwd=home,
            env=environment(home) | dict(variables or {}),
            stdin=subprocess.PIPE if talk else subprocess.DEVNULL,
            stdout=subprocess.PIPE if talk else subprocess.DEVNULL,
            stderr=subprocess.STDOUT if talk else complaints,
            text=True,
        )
        try:
            if talk:
                talk(process)
            _, status, usage = os.wait4(process.pid, 0)
        except BaseException:
            process.kill()
            raise
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in exits:
            complaints.seek(0)
            raise RuntimeError(f"{arguments} exited {process.returncode}: {complaints.read().decode()}")
    megabytes = usage.ru_maxrss / (1024 * 1024 if sys.platform == "darwin" else 1024)
    return Cost(seconds, megabytes, usage.ru_utime + usage.ru_stime)


def environment(home: Path) -> dict[str, str]:
    """Return an environment that runs this checkout, with no credentials and only the system's default PATH."""
    return {
        "HOME": str(home),
        "PATH": os.defpath,
        "PYTHONPATH": str(ROOT),
        "TZ": "UTC",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def served_address(server: Process) -> str:
    """Wait for `serve` to log its address, and return it."""
    return next(found[0] for line in server.stdout or () if (found := re.search(r"http://\S+", line)))


def from_nothing(arguments: Sequence[str], **variables: str) -> Cost:
    """Run a command with an empty home, and so an empty warehouse."""
    with tempfile.TemporaryDirectory() as home:
        return run_once(arguments, Path(home), variables=variables)


def first_run(arguments: Sequence[str], repeats: int = 3) -> Cost:
    """Return the median cost of a command that starts with an empty warehouse."""
    return _median([from_nothing(arguments) for _ in range(repeats)])


def side_by_side(ours: Callable[[], Cost], baseline: Callable[[], Cost], repeats: int) -> tuple[Cost, Cost]:
    """Return the median cost of each. They take turns, so that both meet the same noise."""
    pairs = [(ours(), baseline()) for _ in range(repeats)]
    return _median([pair[0] for pair in pairs]), _median([pair[1] for pair in pairs])


def against(
    name: str,
    ours: Cost,
    baseline: Cost,
    at_most: float,
    *,
    recorded: float | None = None,
    megabytes: float | None = None,
    recorded_megabytes: float | None = None,
) -> Iterator[Result]:
    """Yield our time as a multiple of the baseline's, and our memory if `megabytes` sets a goal for it.

    Give the `recorded` ratio and memory where they are within the noise of their goals, or above them.
    """
    yield Result(
        name,
        ours.seconds / baseline.seconds,
        "x",
        at_most=at_most,
        tolerated=recorded and recorded * TIMING_NOISE,
        note=f"{ours.seconds:.2f} s against {baseline.seconds:.2f} s",
    )
    if megabytes:
        tolerated = recorded_megabytes and recorded_megabytes * 1.1
        yield Result(f"{name}: memory", ours.megabytes, "MB", at_most=megabytes, tolerated=tolerated)


def _median(costs: list[Cost]) -> Cost:
    return Cost(*map(median, zip(*map(astuple, costs), strict=True)))


@cache
def compile_checkout() -> None:
    """Compile the checkout, so that it starts as fast as an installed wheel, which has its bytecode."""
    for package in ("metrics_agent", "collectors", "reports", "templates"):
        compileall.compile_dir(ROOT / package, quiet=1)
