"""The gate on what the runtime saves: the replay's benchmark, on a few real sessions."""

import sqlite3
from contextlib import closing

import pytest

from benchmarks.runtime_replay.agent import Setup
from benchmarks.runtime_replay.figures import Comparison, recorded_prompt_usd
from benchmarks.runtime_replay.replay import send_everything, through_runtime
from benchmarks.runtime_replay.sessions import load
from tests.support.needs import shared

# Development sessions: a long one, in which results are cleared, and two that search for a tool.
IDS = ("9571d62f", "1da8ac13", "da22c744")


@pytest.fixture(scope="module")
def sessions():
    shared("data/teams")
    return [session for session in load("detergent") if session.id.startswith(IDS)]


def replayed(sessions, setup, **options):
    found = Comparison(sessions, send_everything(sessions, setup), through_runtime(sessions, setup, **options))
    assert not found.refusals
    assert [found.total(name) for name in ("failures", "tools_not_found", "requests_with_dropped_turns")] == [0, 0, 0]
    assert found.worst[0] < 1.05
    assert found.recorded_ratio() == pytest.approx(found.ratio(), abs=0.03)
    return found


def test_sending_everything_costs_what_was_recorded():
    shared("data/teams")
    sessions = load("detergent")
    priced = sum(bill.usd - bill.output_usd for bill in send_everything(sessions, Setup()).values())
    assert priced == pytest.approx(sum(recorded_prompt_usd(sessions).values()), rel=0.05)


def test_it_saves_and_shadow_mode_says_how_much(sessions, tmp_path):
    found = replayed(sessions, Setup(), store=tmp_path / "runtime.db")
    with closing(sqlite3.connect(tmp_path / "runtime.db")) as connection:
        stored = connection.execute("SELECT sum(usd_before), sum(usd_after) FROM requests").fetchone()
    assert stored == pytest.approx((found.total("recorded_before"), found.total("recorded_after")))
    shadow = through_runtime(sessions, Setup(), shadow=True)
    assert found.ratio() < 0.93
    assert found.total("usd", shadow) == found.total("usd", found.everything)
    assert found.recorded_ratio(shadow) == pytest.approx(found.ratio(), abs=0.03)


def test_it_saves_with_the_released_arguments(sessions):
    assert replayed(sessions, Setup(released_arguments=True)).ratio() < 0.98


@pytest.mark.parametrize("released_arguments", [False, True])
def test_no_request_is_refused_for_its_thinking_blocks(sessions, released_arguments):
    assert not replayed(sessions, Setup(released_arguments, binds=True)).refusals
