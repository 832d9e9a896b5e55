"""The ledger reaches its goals on real teams, whose own tools recorded which session made which commit."""

import pytest

from benchmarks import teams
from tests.support.needs import shared


@pytest.mark.parametrize("team", teams.TEAMS)
def test_dollars_reach_their_commits_and_no_others(team, tmp_path):
    shared("data/teams")
    config = teams.unpack(team, tmp_path)
    calls = teams.ledger_calls(config)
    scores = teams.scores(config, calls)
    assert len(scores) == (7 if team == "detergent" else 5)
    assert {name: share for name, share in scores.items() if share < teams.GOALS[name]} == {}
    assert teams.linked_when_hidden(config, calls) < teams.MOST_LINKED_WHEN_HIDDEN
