"""Times whole commands, each in a scratch home."""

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

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
# Generated inputs take minutes to make, so they are kept between runs.
CACHE = Path(tempfile.gettempdir(), "metrics-agent-benchmarks")
COMMAND = str(Path(sys.executable).with_name("metrics-agent"))
# What every command pays before it does anything.
BASELINE = (sys.executable, "-c", "import duckdb")
Process = subprocess.Popen[str]


@dataclass(frozen=True)
class Cost:
    """Wall time, the peak resident memory of the largest process, and the CPU time of all of them."""

    seconds: float
    megabytes: float
    cpu_seconds: float


@dataclass(frozen=True)
class Result:
    name: str
    value: float
    unit: str
    limit: float | None = None
    note: str = ""
    at_least: float | None = None

    @property
    def is_met(self) -> bool:
        return (self.limit is None or self.value <= self.limit) and (
            self.at_least is None or self.value >= self.at_least
        )

    def __str__(self) -> str:
        bounds = [
            f"{words} {bound:g}"
            for words, bound in (("at least", self.at_least), ("at most", self.limit))
            if bound is not None
        ]
        target = f"{'ok' if self.is_met else 'MISSED'}: {', '.join(bounds)}" if bounds else ""
        return f"{self.name:<62} {self.value:>8.2f} {self.unit:<3} {target:<20} {self.note}".rstrip()


def run_once(
    arguments: Sequence[str],
    home: Path,
    *,
    talk: Callable[[Process], None] | None = None,
    exits: Container[int] = (0,),
    variables: Mapping[str, str] | None = None,
) -> Cost:
    """`talk` uses a server through its input and output, and then has it stop."""
    with tempfile.TemporaryFile() as complaints:
        _compile()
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
    """It runs this checkout, holds no credentials, and has no PATH with `bd` on it."""
    return {
        "HOME": str(home),
        "PATH": os.defpath,
        "PYTHONPATH": str(ROOT),
        "TZ": "UTC",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def served_address(server: Process) -> str:
    """Waits for `serve` to log it."""
    return next(found[0] for line in server.stdout or () if (found := re.search(r"http://\S+", line)))


def from_nothing(arguments: Sequence[str], **variables: str) -> Cost:
    """With an empty home, and so an empty warehouse."""
    with tempfile.TemporaryDirectory() as home:
        return run_once(arguments, Path(home), variables=variables)


def first_run(arguments: Sequence[str], repeats: int = 3) -> Cost:
    return _median([from_nothing(arguments) for _ in range(repeats)])


def side_by_side(ours: Callable[[], Cost], baseline: Callable[[], Cost], repeats: int) -> tuple[Cost, Cost]:
    """Taking turns, so that both meet the same noise."""
    pairs = [(ours(), baseline()) for _ in range(repeats)]
    return _median([pair[0] for pair in pairs]), _median([pair[1] for pair in pairs])


def against(name: str, ours: Cost, baseline: Cost, limit: float, megabytes: float | None = None) -> Iterator[Result]:
    yield Result(
        name, ours.seconds / baseline.seconds, "x", limit, f"{ours.seconds:.2f} s against {baseline.seconds:.2f} s"
    )
    if megabytes:
        yield Result(f"{name}: memory", ours.megabytes, "MB", megabytes)


def _median(costs: list[Cost]) -> Cost:
    return Cost(*map(median, zip(*map(astuple, costs), strict=True)))


@cache
def _compile() -> None:
    """An installed wheel has its bytecode; a checkout may not."""
    for package in ("metrics_agent", "collectors", "reports", "templates"):
        compileall.compile_dir(ROOT / package, quiet=1)
