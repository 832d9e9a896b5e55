"""Which agents there are, what is said of each, and what their toggles do."""

import pytest

from tests.console.conftest import HOSTILE, NUX
from tests.support.project import ago, closed, ids, issue, many


def page(project, name, *options):
    reply = project.cli("agents", name, *options, "--json")
    assert reply.code == 0, reply.err
    return reply.json


def test_the_data_says_which_agents_exist(project, swarm):
    listed = {agent["name"]: agent for agent in project.cli("agents", "--json").json["agents"]}
    assert set(listed) == {
        NUX,
        "gastown/polecats/toast",
        "reviewer",
        "writer",
        "news",
        "hermes",
        "claude_code",
        HOSTILE,
    }
    assert [listed["writer"][key] for key in ("title", "description", "source_kind", "sessions")] == [
        "Writer",
        "Writes",
        "coding",
        4,
    ]
    assert (listed[NUX]["title"], listed[NUX]["agent_type"]) == (NUX, "polecats")
    assert project.cli("agents", "ghost").code == 2


def test_an_assignee_has_its_tasks_and_their_sessions(project, swarm):
    found = page(project, NUX)
    expected = {
        "volume": 2,
        "success_rate": 0.5,
        "sessions": 2,
        "user_correction_rate": 0.5,
        "mean_tokens": 150_000,
        "cost_usd": 2.5,
    }
    assert {key: found["metrics"][key] for key in expected} == expected
    assert [(model["model"], model["cost_usd"]) for model in found["metrics"]["by_model"]] == [
        ("claude-sonnet-4-6", 1.5),
        ("claude-haiku-4-5", 1),
    ]
    assert ([action["id"] for action in found["pending_actions"]], found["last_error"]["id"]) == (["s-4"], "s-2")
    assert [(store["name"], store["count"]) for store in found["stores"]] == [("tasks", 3)]
    assert page(project, "polecats")["metrics"]["volume"] == 3


def test_aliases_gather_names_of_any_kind(project, swarm):
    project.configure(agents={"crew": {"aliases": ["gastown/polecats/*", "Reviewer", "claude_code"]}})
    found = page(project, NUX)
    assert (found["name"], len(found["known_as"]), found["metrics"]["volume"], found["metrics"]["cost_usd"]) == (
        "crew",
        4,
        3,
        2.5,
    )


def test_a_profile_has_its_sessions_its_label_and_its_budget(project, swarm):
    found = page(project, "WRITER")
    assert [found["metrics"][key] for key in ("volume", "volume_unit", "success_rate", "cost_usd")] == [
        4,
        "sessions",
        0.75,
        8,
    ]
    assert [action["id"] for action in found["pending_actions"]] == ["s-5", "budget:profile:writer:monthly"]
    assert (found["settings"]["cadence"], found["last_error"]["id"], found["recent_runs"][0]["id"]) == (
        "about every 6 h",
        "h1",
        "h0",
    )
    assert "about every 6 h" in project.cli("agents", "writer").out


@pytest.mark.parametrize("name", ["writer", NUX])
def test_rates_are_null_at_zero_volume(project, swarm, name):
    metrics = page(project, name, "--days", 0.01)["metrics"]
    assert [metrics[key] for key in ("volume", "success_rate", "user_correction_rate", "mean_tokens")] == [
        0,
        None,
        None,
        None,
    ]


def test_the_alerts_toggle(project, swarm):
    project.track(
        *many(6, status="blocked", assignee=NUX),
        *(closed(f"f{n}", 3 + n, close_reason="Failed", assignee=NUX) for n in range(5)),
    )
    assert ids(project.report().firing) == ["task_failure_rate", "blocked_tasks", "budget:profile:writer:monthly"]
    for name in (NUX, "writer"):
        assert page(project, name, "--set", "alerts=off")["restart_required"] is False
    report = project.report()
    assert (report.firing, report.swarm.blocked_tasks, report.throughput.tasks_failed) == ([], 6, 5)
    project.cli("agents", NUX, "--set", "Alerts=ON")
    assert ids(project.report().firing) == ["task_failure_rate", "blocked_tasks"]


def test_the_digest_toggle(project, swarm):
    project.track(
        closed("s-1", assignee=NUX),
        closed("s-2", assignee="other"),
        issue("s-3", "in_progress", assignee=NUX, started_at=ago(40)),
    )
    assert ["s-1" in (before := project.cli("report", "--full").out), "s-3" in before] == [True, True]
    assert "digest is off. It applies from the next run" in project.cli("agents", "polecats", "--set", "digest=off").out
    after = project.cli("report", "--full").out
    assert [text in after for text in ("s-1", "s-3", "s-2", "completed 2 tasks")] == [False, False, True, True]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("writer --set alerts=off --set model=on", "'model' is no toggle"),
        ("writer --set alerts=off --set digest=maybe", "digest is on or off"),
        ("writer --set alerts", "KEY=on"),
        ("nobody --set alerts=off", "There is no agent"),
        ("--set alerts=off", "for one agent"),
    ],
)
def test_a_mistake_changes_nothing(project, swarm, arguments, told):
    reply = project.cli("agents", *arguments.split())
    assert (reply.code, told in reply.err, project.rows("FROM agent_toggles")) == (2, True, [])
