import pytest

from tests.linking.team import Team


@pytest.fixture
def team(project):
    return Team(project)
