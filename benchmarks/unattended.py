"""The long versions of the tests of unattended operation: a year, 100 kills, every step, a full disk."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from xml.etree import ElementTree

from benchmarks.measure import ROOT, Result

TESTS = [f"tests/operation/{name}.py" for name in ("test_a_year", "test_crashes", "long_full_disk")]
_MEMORY = "memory in the {} month, MB"


def run() -> Iterator[Result]:
    with tempfile.NamedTemporaryFile(suffix=".xml") as report:
        options = ["-n", "auto", "-q", "--tb=short", f"--junitxml={report.name}", "-o", "junit_family=legacy"]
        subprocess.run(
            [sys.executable, "-m", "pytest", *TESTS, *options],
            cwd=ROOT,
            env=os.environ | {"METRICS_AGENT_TEST_LONG": "1"},
        )
        results = ElementTree.parse(report.name)
    figures = {found.attrib["name"]: float(found.attrib["value"]) for found in results.iter("property")}
    yield from (Result(name, value, "") for name, value in figures.items())
    if early := figures.get(_MEMORY.format("second")):
        yield Result("memory in the last month, against the second", figures[_MEMORY.format("last")] / early, "x", 1.1)
    unmet = sum(len(list(results.iter(kind))) for kind in ("failure", "error", "skipped"))
    yield Result("checks that failed or could not run", unmet, "", 0)
