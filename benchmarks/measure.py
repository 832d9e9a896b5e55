"""Times whole commands, each in a scratch home."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
COMMAND = str(Path(sys.executable).with_name("metrics-agent"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Result:
    name: str
    value: float
    unit: str
    limit: float | None = None
    note: str = ""

    @property
    def is_met(self) -> bool:
        return self.limit is None or self.value <= self.limit

    def __str__(self) -> str:
        target = "" if self.limit is None else f"{'ok' if self.is_met else 'MISSED'}: at most {self.limit:g}"
        return f"{self.name:<62} {self.value:>8.2f} {self.unit:<3} {target:<20} {self.note}".rstrip()


def run_once(arguments: Sequence[str], home: Path) -> Cost:
    """Wall time and peak resident memory. The environment holds no credentials, and no PATH with `bd` on it."""
    _compile()
    environment = {"HOME": str(home), "PATH": os.defpath, "TZ": "UTC", "AWS_EC2_METADATA_DISABLED": "true"}
    with tempfile.TemporaryFile() as complaints:
        started = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=home, env=environment, stdout=subprocess.DEVNULL, stderr=complaints)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            complaints.seek(0)
            raise RuntimeError(f"{arguments} exited {process.returncode}: {complaints.read().decode()}")
    return Cost(seconds, usage.ru_maxrss / (1024 * 1024 if sys.platform == "darwin" else 1024))


def first_run(arguments: Sequence[str], repeats: int = 3) -> Cost:
    """The median of runs that each start from an empty home."""

    def fresh() -> Cost:
        with tempfile.TemporaryDirectory() as home:
            return run_once(arguments, Path(home))

    return typical(fresh, repeats)


def typical(measure: Callable[[], Cost], repeats: int) -> Cost:
    costs = [measure() for _ in range(repeats)]
    return Cost(median(cost.seconds for cost in costs), median(cost.megabytes for cost in costs))


@cache
def _compile() -> None:
    """An installed wheel has its bytecode; a checkout may not."""
    for package in ("metrics_agent", "collectors", "reports", "templates"):
        compileall.compile_dir(ROOT / package, quiet=1)
