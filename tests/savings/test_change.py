"""`savings --changed` gives a verdict only where chance does not explain the difference."""

from itertools import count

import pytest

from benchmarks import changes, teams
from tests.support.needs import shared
from tests.support.project import issue
from tests.support.telemetry import assistant, user

CHANGED = "2026-01-04"
BEFORE, AFTER = 120, 48  # hours ago


@pytest.fixture
def work(project, claude):
    """Writes a session for each cost of a call, in cents."""
    project.configure(prices={"unit": {"input": 10_000, "output": 0}})
    project.track(issue("a"))
    numbers = count()

    def write(hours, *cents, calls=3, **envelope):
        for each in cents:
            name = f"s{next(numbers)}"
            answers = [
                assistant(f"{name}-{call}", hours, session=name, tokens=(each, 0), model="unit", **envelope)
                for call in range(calls)
            ]
            claude(user("Go", hours + 0.1, session=name), *answers, name=name)

    return write


def compare(project, *options):
    reply = project.cli("savings", "--changed", CHANGED, "--json", *options)
    assert reply.code == 0, reply.err
    return reply.json


@pytest.mark.parametrize(("after", "verdict"), [(50, "cheaper"), (200, "dearer"), (90, "unclear")])
def test_the_range_decides(project, work, after, verdict):
    work(BEFORE, 80, 125, 80, 125)
    work(AFTER, *[int(after * factor) for factor in (0.8, 1.25) * 2])
    found = compare(project)
    assert (found["before"], found["after"]) == (pytest.approx(1), pytest.approx(after / 100, abs=0.005))
    # Each side's logs are ±ln 1.25, so the standard error is 0.182, and Student's t for 6 degrees is 2.45.
    assert (1 + found["high"]) / (1 + found["change"]) == pytest.approx(1.56, abs=0.02)
    assert (found["verdict"], found["days_needed"] is None) == (verdict, verdict != "unclear")
    assert f"{verdict.capitalize()}." in project.cli("savings", "--changed", CHANGED).out


def test_cheaper_calls_are_no_saving_if_a_prompt_takes_many_more(project, work):
    work(BEFORE, 100, 101, 102, 103, calls=2)
    work(AFTER, 50, 51, 52, 53, calls=8)
    found = compare(project)
    assert (found["high"] < 0, found["other_units"][0]["verdict"], found["verdict"]) == (True, "dearer", "unclear")


def test_too_few_sessions_give_no_range_and_the_window_can_be_chosen(project, work):
    work(BEFORE, 100, 100, 100, 100)
    work(AFTER, 10)
    found = compare(project)
    assert (found["change"], found["low"], found["verdict"]) == (-0.9, None, "unclear")
    assert (compare(project, "--days", 1)["before"], compare(project, "--until", "2026-01-05")["after"]) == (None, None)


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["last week"], "not a usable date"),
        (["2026-02-01"], "in the future"),
        ([CHANGED, "--since", "2026-01-05"], "between"),
    ],
)
def test_a_date_that_cannot_be_compared_is_refused(project, work, options, told):
    work(BEFORE, 100)
    reply = project.cli("savings", "--changed", *options)
    assert (reply.code, told in reply.err) == (2, True)


def test_on_a_real_team_chance_gives_few_verdicts_and_a_saving_is_found(tmp_path):
    shared("data/teams")
    found = changes.rates(teams.unpack("cc-backend", tmp_path))
    assert (found.false_verdicts <= 0.1, found.found >= 0.8) == (True, True)
