"""A figure that no source could read is null, never zero."""

import re
from datetime import timedelta

import pytest
from msgspec import to_builtins

from metrics_agent.metrics.ledger.attribution import Attribution
from metrics_agent.metrics.ledger.story import narrow_to_task
from metrics_agent.metrics.ledger.summary import summarise
from metrics_agent.metrics.tasks.outcomes import completed_counts
from metrics_agent.periods import BEGINNING, DAY, HOUR, Window
from metrics_agent.sources import SESSION_SOURCES
from metrics_agent.views import all_views
from tests.support.project import NOW, ago, closed, issue
from tests.support.telemetry import assistant, result

LOGS = ("hermes/telemetry.db", "skills.csv")
# Settings and the calendar are known whatever becomes of the sources.
ALWAYS_KNOWN = {"limit_usd", "lookback_days", "days_left", "threshold"}


def numbers(value, key=""):
    """Return the keys of all numbers in a reply, at any depth."""
    if isinstance(value, dict):
        return {found for name, inner in value.items() for found in numbers(inner, name)}
    if isinstance(value, list):
        return {found for inner in value for found in numbers(inner, key)}
    return {key} if type(value) in (int, float) else set()


def ask(agent, view, *, collect=False, **arguments):
    return all_views()[view].ask(agent, arguments, collect=collect)


@pytest.fixture
def swarm(project, hermes):
    hermes.run("s1", profile="coder")
    project.write("skills.csv", f"timestamp,top_skill,top_score,injected\n{ago(3)},deploy,0.6,true\n")
    project.list_source("skill_log", "skills.csv")
    project.configure(budgets={"global": {"daily_usd": 5, "monthly_usd": 100}})
    project.collect(closed("a-1", assignee="builder"), issue("a-2", "in_progress", assignee="builder"))
    return project


@pytest.fixture(params=["failed", "stale"])
def stop(request, swarm):
    """Let days pass in which the logs are broken, or not collected."""

    def let_pass(days):
        swarm.advance(days=days)
        if request.param == "failed":
            for log in LOGS:
                (swarm.root / log).unlink()
            swarm.collect()
        return swarm.agent()

    return let_pass


@pytest.mark.parametrize("view", ["stats", "efficiency", "smells", "usage", "skills", "budget", "forecast", "ledger"])
def test_a_window_after_the_sources_stopped_has_no_figure(swarm, stop, view):
    assert numbers(to_builtins(ask(swarm.agent(), view).body)) - ALWAYS_KNOWN
    assert numbers(to_builtins(ask(stop(40), view).body)) <= ALWAYS_KNOWN


def test_the_counts_of_an_unknown_window_are_null_and_its_lists_empty(stop):
    found = to_builtins(ask(stop(3), "stats").result)
    assert found["efficiency"] == dict.fromkeys(("count", "mean_score", "lower_bound_count", "histogram")) | {
        "sessions": [],
        "worst": [],
    }
    assert found["smells"] == dict.fromkeys(
        (
            "sessions_checked",
            "sessions_flagged",
            "counts",
            "running_checked",
            "running_counts",
            "running_flagged",
            "finding_count",
            "doubtful_count",
        )
    ) | {
        "findings": [],
        "by_session": [],
        "failed_detectors": {},
    }


def test_a_quiet_window_that_was_read_is_zero(swarm):
    swarm.advance(days=40)
    found = ask(swarm.agent(), "stats", collect=True).result
    assert (found["efficiency"].count, found["efficiency"].histogram) == (0, [0] * 10)
    assert (found["smells"].sessions_checked, found["forecast"].spent_so_far_usd) == (0, 0)
    assert ask(swarm.agent(), "skills", collect=True).result["messages"] == 0


def test_a_month_that_is_partly_known_stands_as_of_then_and_today_is_unknown(stop):
    agent = stop(3)
    rows = ask(agent, "budget").result["budgets"]
    assert [(row["window"], row["spent_so_far_usd"], row["status"], row["unpriced_calls"]) for row in rows] == [
        ("monthly", 0.01, "ok", 0),
        ("daily", None, None, None),
    ]
    reported = agent.report(collect=False).telemetry.budgets
    assert [(budget.window, budget.spent_so_far_usd) for budget in reported] == [("monthly", 0.01), ("daily", None)]


def test_the_backtest_leaves_out_the_month_in_which_the_sources_stopped(swarm, hermes):
    hermes.run("earlier", hours=24 * 30)
    swarm.collect()
    swarm.advance(days=40)
    months = ask(swarm.agent(), "backtest").result["months"]
    assert [month.month for month in months] == ["2025-12"]


def test_one_task_has_an_unknown_number_of_sessions(stop):
    found = ask(stop(10), "ledger", task_id="a-1", days=1).result
    assert (found["total_usd"], found["task"]["session_count"]) == (None, None)


def test_an_agents_unknown_days_are_listed_as_null(stop):
    metrics = ask(stop(2), "agents", name="coder").result["metrics"]
    assert [(day.date.day, day.count) for day in metrics.days] == [(7, 1), (8, None), (9, None)]


@pytest.mark.parametrize("name", ["coder", "builder"])
def test_an_agent_has_no_figure_for_an_unknown_window(swarm, name):
    swarm.advance(days=40)
    metrics = ask(swarm.agent(), "agents", name=name).result["metrics"]
    assert (numbers(to_builtins(metrics)), len(metrics.days)) == (set(), 8)


def test_the_list_of_agents_does_not_count_what_was_never_read(project, hermes):
    project.list_source("hermes_telemetry", "missing.db")
    project.track(issue("a-2", "in_progress", assignee="builder"))
    (entry,) = ask(project.agent(), "agents", collect=True).result["agents"]
    assert (entry.name, entry.active_tasks, entry.sessions) == ("builder", 1, None)


def test_the_list_of_agents_does_not_count_the_tasks_of_an_unreadable_tracker(project, hermes):
    hermes.run("s1")
    project.write(".beads/issues.jsonl", "not json\n")
    found = ask(project.agent(), "agents", collect=True)
    assert {source.name: source.state for source in found.sources}["beads"] == "failed"
    assert {(entry.active_tasks, entry.sessions) for entry in found.result["agents"]} == {(None, 1)}


@pytest.mark.parametrize(
    "command", ["stats", "stats efficiency", "stats smells", "budget", "budget backtest", "ledger"]
)
def test_a_source_that_was_never_readable_gives_an_error_and_no_figures(project, command):
    project.list_source("hermes_telemetry", "missing.db")
    outcome = project.cli(*command.split())
    assert (outcome.code, outcome.out, "hermes_telemetry failed" in outcome.err) == (1, "", True)


def test_health_has_no_count_of_a_tracker_that_was_never_readable(project):
    project.write(".beads/issues.jsonl", "not json\n")
    health = project.agent().health()
    assert (health.status, numbers(to_builtins(health.swarm))) == ("unknown", set())


def test_a_budget_alert_is_neither_resolved_nor_renewed_on_an_unknown_day(swarm, hermes, stop):
    hermes.run("costly", cost=9)
    swarm.agent().alerts()
    (alert,) = (alert for alert in stop(3).alerts(collect=False).alerts if alert.rule == "budget")
    assert (alert.id, alert.state, alert.as_of.date()) == ("budget:global:daily", "ongoing", NOW.date())


@pytest.mark.parametrize(
    "command",
    ["stats", "stats skills", "budget", "agents coder", "report"],
)
def test_unknown_figures_can_be_printed(swarm, command):
    swarm.advance(days=40)
    for log in LOGS:
        (swarm.root / log).unlink()
    outcome = swarm.cli(*command.split(), now=swarm.time)
    assert (outcome.code, re.findall(r"\$0(?![.\d])", outcome.out)) == (3, []), outcome


def test_the_dataset_says_until_when_a_source_is_known(swarm, stop):
    with swarm.agent().dataset() as data:
        assert (data.known_until(SESSION_SOURCES), data.known_until("stripe")) == (data.now, None)
    with stop(2).dataset() as data:
        assert abs(data.known_until(SESSION_SOURCES) - NOW) < timedelta(seconds=1)
        before, across, after = (Window.before(NOW + days * DAY - HOUR, DAY / 2) for days in (0, 0.25, 2))
        assert [data.known(SESSION_SOURCES, window) for window in (before, across, after)] == [True, True, False]
        assert [data.fully_known(SESSION_SOURCES, window) for window in (before, across, after)] == [True, False, False]


def test_metrics_may_be_asked_for_in_any_order(project, claude):
    claim = [("t1", "Bash", {"command": "bd update a-1 --claim"})]
    claude(assistant("m1", 40, session="s0"), name="s0")
    claude(assistant("m2", 5, tools=claim), result("t1"), assistant("m3", 4))
    project.collect(closed("a-1"))
    day, ever = Window.before(NOW, DAY), Window(BEGINNING, NOW)
    with project.agent().dataset() as data:
        of_day, of_ever = Attribution(data, day), Attribution(data, ever)
        assert [summarise(each, 0).total_tokens for each in (of_day, of_ever, of_day)] == [220, 330, 220]
        assert summarise(narrow_to_task(of_ever, "a-1", is_whole=False), 0).total_tokens < 330
        assert (summarise(of_ever, 0).total_tokens, completed_counts(data, [day])) == (330, [1])
