"""The ledger splits spend into shipped, in flight, abandoned and unattributed. Every call here costs $1."""

import random

import pytest

from tests.ledger.conftest import opens
from tests.support.github_server import pull
from tests.support.project import ago, closed, issue


def outcomes(found):
    return {task["id"]: task["outcome"] for task in found["tasks"]}


def test_a_tasks_outcome_follows_the_tracker_and_its_pull_requests(project, swarm, github):
    project.list_source("claude_code", "claude")
    tasks = {
        "shipped": [closed("s-1"), issue("s-2"), closed("s-3")],
        "in_flight": [issue("s-4"), issue("s-5")],
        "abandoned": [
            closed("s-6", close_reason="Duplicate, see PR #2"),
            closed("s-7", close_reason="Failed"),
            issue("s-8", "blocked", labels=["agent:failed"]),
            issue("s-9"),
        ],
    }
    project.track(*(task for group in tasks.values() for task in group))
    github.pulls = [
        pull(2, merged=3, title="Cart (s-2)"),
        pull(3, closed=3, headRefName="s-3"),
        pull(4, closed=3, body="Closes s-5"),
        pull(5, messages=["s-5: again"]),
        pull(9, closed=3, body="Task: s-9"),
    ]
    for number in range(1, 10):
        swarm.session(f"bd update s-{number} --claim")
    found = swarm.ledger()
    assert outcomes(found) == {task["id"]: outcome for outcome, group in tasks.items() for task in group}
    assert found["by_outcome"] == {"shipped": 3, "in_flight": 2, "abandoned": 4, "unattributed": 0}
    assert found["per_shipped_task"] == {"cost_usd": pytest.approx(7 / 3), "tokens": 2_333_333, "n": 3}
    assert found["per_merged_pr"] == {"cost_usd": 6, "tokens": 6_000_000, "n": 1}
    earlier = outcomes(swarm.ledger("--no-collect", now=ago(5)))
    assert [earlier[id] for id in ("s-1", "s-2", "s-7", "s-9")] == ["in_flight"] * 4


def test_a_pull_request_gets_its_cost_with_no_task_or_with_several(project, swarm, github):
    project.list_source("claude_code", "claude")
    project.track(issue("s-1"), issue("s-2"), issue("s-3"))
    github.pulls = [
        pull(1, 12, merged=9.5, headRefName="tidy"),
        pull(2, 9, headRefName="tidy", body="Closes s-1, s-2"),
        pull(3, 30, merged=2, headRefName="main"),
        pull(4, 10, closed=2, headRefName="pushed-as"),
    ]
    swarm.session(None, None, None, branch="tidy", minutes_apart=60)
    swarm.session(None)
    swarm.session("bd update s-3 --claim", opens(4), None)
    found = swarm.ledger()
    assert [(pr["number"], pr["cost_usd"], pr["state"], pr["tasks"]) for pr in found["prs"]] == [
        (4, 3, "closed", ["s-3"]), (2, 2, "open", ["s-1", "s-2"]), (1, 1, "merged", []),
    ]  # fmt: skip
    assert found["by_outcome"] == {"shipped": 1, "in_flight": 2, "abandoned": 3, "unattributed": 1}
    assert outcomes(found) == {"s-3": "abandoned"}


def test_a_branch_that_is_used_for_many_pull_requests_is_cut_at_each(project, swarm, github):
    project.list_source("claude_code", "claude")
    github.pulls = [pull(n, 51 - n, merged=50.25 - n, headRefName="work") for n in range(1, 41)]
    swarm.session(*[None] * 80, branch="work", hours=50, minutes_apart=30)
    assert {pr["number"]: pr["cost_usd"] for pr in swarm.ledger()["prs"]} == dict.fromkeys(range(1, 41), 2)


def test_an_epic_holds_each_descendant_once(project, swarm):
    epic = {"issue_type": "epic"}
    project.track(
        issue("e-1", parent="e-2", **epic),
        issue("e-2", parent="e-1", **epic),
        closed("s-1", parent="e-1", edges=[("e-2", "parent-child")]),
        closed("s-1.1", parent="s-1", close_reason="Failed", created_at=ago(days=30)),
        issue("s-2"),
    )
    swarm.session("bd update e-2 --claim", "bd update s-1 --claim", "bd update s-1.1 --claim", "bd update s-2 --claim")
    swarm.session(None, branch="s-1.1", hours=24 * 20)
    assert [(epic["id"], epic["cost_usd"], epic["by_outcome"]["abandoned"]) for epic in swarm.ledger()["epics"]] == [
        ("e-1", 3, 1), ("e-2", 3, 1),
    ]  # fmt: skip
    assert (swarm.ledger("E-1")["total_usd"], swarm.ledger("e-1", "--days", 7)["total_usd"]) == (4, 3)


def test_a_task_that_is_deleted_keeps_its_spend(project, swarm):
    swarm.session("bd update s-1 --claim", "bd update s-2 --claim")
    project.collect(closed("s-1"), issue("s-2"), issue("s-3"), hours_later=-1)
    project.collect(issue("s-3"), hours_later=0.5)
    assert outcomes(swarm.ledger("--no-collect")) == {"s-1": "shipped", "s-2": "abandoned"}


@pytest.mark.parametrize("seed", range(4))
def test_the_four_outcomes_add_up_to_all_spend_whatever_agents_do(project, swarm, github, seed):
    project.list_source("claude_code", "claude")
    dice, ids = random.Random(seed), [f"s-{number}" for number in range(8)]
    makers = [issue, closed, lambda id, **fields: closed(id, close_reason="Failed", **fields)]
    project.track(
        *(
            dice.choice(makers)(id, parent=dice.choice(ids), assignee="nux", started_at=ago(dice.uniform(0, 40)))
            for id in ids[:6]
        )
    )
    ends = [{}, {"merged": 4}, {"closed": 4}]
    github.pulls = [
        pull(n, headRefName=dice.choice([*ids, "x"]), title=" ".join(dice.sample(ids, n % 3)), **dice.choice(ends))
        for n in range(1, 9)
    ]

    def step():
        some = " ".join(dice.sample(ids, dice.randint(1, 2)))
        place = {
            "cwd": dice.choice([".", "nux", "..", None, ".worktrees/s-1"]),
            "branch": dice.choice([*ids, "x", "main", None]),
        }
        return dice.choice(
            [
                None,
                place,
                f"bd update {some} --claim",
                f"bd close {some}",
                "gt done",
                "git commit",
                opens(dice.randint(1, 10)),
            ]
        )

    for _ in range(40):
        family = {"name": f"p{dice.randrange(12)}", "agentId": dice.choice([None, "a", "b"])}
        swarm.session(
            *(step() for _ in range(12)),
            hours=dice.randint(1, 40),
            minutes_apart=dice.choice([0, 30]),
            model=dice.choice(["unit", "unit", "new"]),
            **family,
        )
    for days in (0.7, 3):
        found, usage = swarm.ledger("--days", days), project.stats("usage", days=days)["totals"]
        assert sum(found["by_outcome"].values()) == found["total_usd"] == usage["cost_usd"] > 0
        assert sum(found["tokens_by_outcome"].values()) == usage["input_tokens"]
        for group in ("agents", "models"):
            assert sum(row["calls"] for row in found[group]) == usage["calls"]
        assert sum(gap["cost_usd"] or 0 for gap in found["unattributed"]) == found["by_outcome"]["unattributed"]


def test_without_prices_the_ledger_counts_tokens(project, swarm):
    project.track(closed("s-1"))
    swarm.session(None, "bd update s-1 --claim", model="new")
    found = swarm.ledger()
    assert (found["total_usd"], found["by_outcome"]["shipped"], found["attributed_percent"]) == (None, None, 50)
    assert found["per_shipped_task"] == {"cost_usd": None, "tokens": 10**6, "n": 1}
    assert "unpriced (1M tokens, n=1)" in project.cli("ledger").out


@pytest.mark.parametrize(
    ("count", "dear_calls", "verdicts"), [(9, 6, []), (10, 2, []), (10, 6, [("agent", "thrifty", "lavish")])]
)
def test_a_verdict_needs_enough_tasks_and_a_clear_difference(project, swarm, count, dear_calls, verdicts):
    project.track(*(closed(f"{agent}-{n}", assignee=agent) for agent in ("thrifty", "lavish") for n in range(count)))
    for number in range(count):
        swarm.session(*[None] * (1 + number % 3), branch=f"thrifty-{number}")
        swarm.session(*[None] * (dear_calls + number % 2), branch=f"lavish-{number}")
    found = swarm.ledger()["comparisons"]
    assert [(each["kind"], each["cheaper"], each["dearer"]) for each in found] == verdicts


def test_a_task_counts_for_the_model_that_spent_most_on_it(project, swarm):
    project.configure(
        prices={name: {"input": 1, "output": 0} for name in ("unit", "helper")},
        agents={"Claude": {"aliases": ["claude_*"]}},
    )
    project.track(closed("s-1"))
    swarm.session(None, None, branch="s-1")
    swarm.session(None, branch="s-1", model="helper")
    found = swarm.ledger()
    assert [(row["name"], row["cost_usd"], row["per_shipped_task"]["cost_usd"]) for row in found["models"] + found["agents"]] == [
        ("unit", 2, 3), ("helper", 1, None), ("Claude", 3, 3),
    ]  # fmt: skip


def test_one_tasks_timeline_evidence_and_smells(project, swarm):
    project.track(closed("s-1", 9, title="<b>Cart</b> | *all*"))
    swarm.session(
        "bd update s-1 --claim", *[("make test", "no", True)] * 12, "git commit -am x", "bd close s-1", name="main"
    )
    swarm.session(None, branch="s-1", hours=20)
    task = swarm.ledger("s-1")["task"]
    assert [moment["event"] for moment in task["timeline"]] == [
        "created",
        "first call",
        "claimed",
        "commit",
        "last call",
        "completed",
    ]
    assert [(each["evidence"], each["cost_usd"]) for each in task["evidence"]] == [("claim", 15), ("branch", 1)]
    assert (task["sessions"][0]["session_id"], task["smells"][0]["session_id"]) == ("main", "main")
    assert "s-1: <b>Cart</b> | *all*" in project.cli("ledger", "s-1").out


def test_an_unknown_task_a_task_without_spend_and_no_source(project, swarm):
    project.track(issue("s-1"))
    swarm.session(None)
    missing = project.cli("ledger", "s-404")
    assert (missing.code, "There is no task or epic 's-404'" in missing.err) == (2, True)
    assert "No spend is attributed to it" in project.cli("ledger", "s-1").out
    project.configure(sources={})
    assert "No source is on for this" in project.cli("ledger").err


def test_reports_hold_the_commands_figures_and_issues_hold_none(project, swarm):
    project.track(closed("s-1"))
    swarm.session(None, "bd update s-1 --claim")
    report = project.report(period="weekly")
    assert report.to_dict()["ledger"]["byOutcome"] == {"shipped": 1, "inFlight": 0, "abandoned": 0, "unattributed": 1}
    assert report.without_money().ledger is None
    for period in ("daily", "weekly"):
        assert (
            "Per shipped task, abandoned work included: $1 (1M tokens, n=1)"
            in project.cli("report", period, "--full").out
        )


def test_a_passing_mention_of_a_task_does_not_ship_it(project, swarm, github):
    project.list_source("claude_code", "claude")
    project.track(*(issue(f"s-{number}") for number in range(1, 6)))
    github.pulls = [
        pull(1, merged=3, body="While s-1 goes on"),
        pull(2, merged=3, body="This does not fix s-2.", headRefName="other"),
        pull(3, merged=20, title="File s-3"),
        pull(4, merged=20, title="Cart (s-4)"),
        pull(5, merged=3, body="The work for s-5", headRefName="tidy"),
    ]
    swarm.session("bd update s-1 --claim", "bd update s-3 --claim")
    swarm.session(None, opens(4))
    for branch in ("other", "tidy"):
        swarm.session(None, branch=branch)
    found = swarm.ledger()
    assert outcomes(found) == {"s-1": "in_flight", "s-3": "in_flight", "s-5": "shipped"}
    assert found["by_outcome"]["unattributed"] == 2
