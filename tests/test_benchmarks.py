"""`make bench` fails for a regression or a wrong result, and for nothing else."""

import math
from importlib import import_module

import pytest
from starlette.testclient import TestClient

from benchmarks import console, unattended
from benchmarks.__main__ import NAMES, main
from benchmarks.measure import Cost, against, shared
from benchmarks.results import NotMeasured, Result
from metrics_agent.digest.builder import build_report
from metrics_agent.surfaces.web.access import Access
from metrics_agent.surfaces.web.app import create_app
from metrics_agent.surfaces.web.console import cache, last_day
from tests.support.project import issue

MET, NOT_YET, REGRESSION = "met", "goal not yet reached", "REGRESSION"


@pytest.mark.parametrize(
    ("goal", "verdicts"),
    [
        ({"at_most": 3}, {3: MET, 3.1: REGRESSION, math.nan: REGRESSION}),
        ({"at_most": 0}, {0: MET, 1: REGRESSION}),
        ({"at_least": 80}, {80: MET, 79: REGRESSION}),
        ({"at_most": 3, "tolerated": 5}, {3: MET, 3.1: NOT_YET, 5: NOT_YET, 5.1: REGRESSION, math.nan: REGRESSION}),
        ({"at_least": 80, "tolerated": 51}, {80: MET, 79: NOT_YET, 51: NOT_YET, 50: REGRESSION}),
        ({"at_least": 72, "at_most": 88, "tolerated": 71}, {70: REGRESSION, 71: NOT_YET, 80: MET, 89: REGRESSION}),
        # On a fast machine, a level that follows the baseline may be stricter than the goal.
        ({"at_most": 300, "tolerated": 200}, {250: MET, 301: REGRESSION}),
        ({}, {1: None}),
    ],
)
def test_verdicts(goal, verdicts):
    assert {value: Result("figure", value, "", **goal).verdict for value in verdicts} == verdicts


@pytest.mark.parametrize("baseline_seconds", [1, 10])
def test_a_recorded_ratio_follows_the_baseline_and_leaves_room_for_noise(baseline_seconds):
    def verdict(ratio):
        (result,) = against("time", Cost(ratio * baseline_seconds, 0, 0), Cost(baseline_seconds, 0, 0), 3, recorded=4)
        return result.verdict

    assert [verdict(ratio) for ratio in (3, 4.9, 5.1)] == [MET, NOT_YET, REGRESSION]


@pytest.mark.parametrize(
    ("value", "code", "verdict", "summary"),
    [
        (2, 0, MET, "met: 2"),
        (4, 0, NOT_YET, "met: 1, goal not yet reached: 1"),
        (6, 1, REGRESSION, "met: 1, REGRESSION: 1"),
    ],
)
def test_only_a_regression_exits_1(capsys, value, code, verdict, summary):
    results = [Result("first", value, "x", at_most=3, tolerated=5), Result("second", 1, "s", at_most=1)]
    assert main(["tracker"], lambda _: results) == code
    first, _, last = capsys.readouterr().out.splitlines()
    assert (first.endswith(f" {verdict} (at most 3; 5 is tolerated)"), last) == (True, summary)


@pytest.mark.parametrize(("wrong_totals", "code"), [(0, 0), (1, 1)])
def test_missing_data_is_named_and_hides_no_other_result(capsys, wrong_totals, code):
    def run(name):
        yield Result(name, wrong_totals, "", at_most=0)
        shared("no-such-data")

    assert main(["fleet", "ledger"], run) == code
    printed = capsys.readouterr().out
    assert "ledger: not measured: needs ../shared/no-such-data" in printed
    assert printed.endswith(": 2, not measured: 2\n")


def test_an_unknown_name_is_refused_before_anything_runs(capsys):
    assert main(["tracker", "typo"], pytest.fail) == 2
    assert "There is no benchmark 'typo'" in capsys.readouterr().err


@pytest.mark.parametrize("name", NAMES)
def test_every_benchmark_imports(name):
    assert callable(import_module(f"benchmarks.{name}").run)


def test_the_long_tests_do_not_pass_by_being_skipped_or_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    tests = tmp_path / "test_long.py"
    tests.write_text("import pytest\ndef test_a(): assert False\ndef test_b(): pytest.skip('needs a disk')")
    results = unattended.run_tests([str(tests)])
    assert next(results).verdict == REGRESSION
    with pytest.raises(NotMeasured, match="needs a disk"):
        next(results)
    with pytest.raises(RuntimeError, match="exited 5"):
        next(unattended.run_tests([str(tests), "-k", "no_such_test"]))


def test_the_console_benchmark_follows_links_computes_each_page_anew_and_notices_one_without_data(project, monkeypatch):
    project.track(issue("a", labels=["human"]))
    kinds = ("/", "/console/skills", "/console/ledger/{task_id:text}", "/console/commits/{sha:text}")
    monkeypatch.setattr(console, "all_pages", lambda: dict.fromkeys(kinds))
    monkeypatch.setattr(cache, "_POLL_SECONDS", 3600)  # on a slow machine it would build a report in the background
    agent, reports = project.agent(), []
    monkeypatch.setattr(last_day, "build_report", lambda *given: reports.append(1) or build_report(*given))
    agent.collect()
    with TestClient(create_app(agent, Access("127.0.0.1", True, None, None)), base_url="http://127.0.0.1") as client:
        views = list(console.first_views(client, agent.warehouse.path, more=("/",)))
    assert [view.kind for view in views] == ["/", "/console/skills", "/", "/console/ledger/{task_id:text}"]
    assert [view.has_data for view in views[:2]] == [True, False]
    assert len(reports) == 2
