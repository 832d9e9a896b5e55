"""What flat-rate plans cost, beside list prices."""

import csv

import pytest

from metrics_agent.config.loading import load_config
from metrics_agent.errors import ConfigError
from tests.support.telemetry import assistant


@pytest.fixture
def team(project, claude):
    """Pays $620 a month. It used $4 in November, nothing in December, and $3 and $1 in the 6.5 days of January."""
    project.configure(
        plans={"claude_code": {"monthly_usd": 310, "seats": 2}}, prices={"unit": {"input": 1, "output": 0}}
    )
    for name, days, dollars in (("a", 50, 4), ("b", 3, 3), ("c", 0.5, 1)):
        claude(assistant(name, 24 * days, session=name, model="unit", tokens=(dollars * 10**6, 0)), name=name)
    return project


def test_reports_and_budget_show_what_is_paid_and_keep_list_prices(team):
    budget = team.cli("budget", "--json").json
    assert [(plan["paid_usd"], plan["list_usd"]) for plan in budget["plans"]] == [(130, 4)]
    assert budget["budgets"][0]["spent_so_far_usd"] == 4
    assert "Claude Code $130 paid, for $4 at list prices" in team.cli("budget").out
    telemetry = team.cli("report", "weekly", "--json").json["telemetry"]
    (plan,) = telemetry["plans"]
    assert (plan["paidUsd"], plan["listUsd"], plan["unsharedUsd"], telemetry["spendAll"]["costUsd"]) == (140, 4, 10, 4)
    assert "Claude Code $140 paid, for $4" in team.cli("report", "--full", "weekly").out
    assert "Claude Code $20 paid, for $1" in team.cli("report", "--full").out


def test_spend_shares_each_months_payment_by_use_and_loses_none(team):
    def spend(*keys, more=("--json",)):
        return team.cli("spend", "--since", "2025-11-01", *(word for key in keys for word in ("--by", key)), *more)

    def paid(key):
        return [(row[key], row["cost_usd"], row["paid_usd"]) for row in spend(key).json["rows"]]

    assert paid("month") == [("2025-11", 4, 620), ("2025-12", 0, 620), ("2026-01", 4, 130)]
    assert paid("session") == [("a", 4, 620), ("b", 3, 97.5), ("c", 1, 32.5), (None, 0, 620)]
    assert paid("agent") == [("claude_code", 8, 1370)]
    cut = spend("day", "person", more=("--limit", 1, "--json")).json
    assert (cut["total_usd"], [row["paid_usd"] for row in cut["rows"]]) == (8, [620, 620, 130])
    table = csv.DictReader(spend("model", more=("--format", "csv")).out.splitlines())
    assert [float(row["paid_usd"]) for row in table] == [750, 620]
    text = " ".join(spend("day", more=()).out.split())
    assert "No recorded use – $620" in text and "Total $8 $1,370" in text and "set its since" in text

    team.configure(plans={"claude_code": {"monthly_usd": 620, "since": "2026-01-06"}})
    assert paid("session") == [("a", 4, 0), ("b", 3, 0), ("c", 1, 30)]


@pytest.mark.parametrize(
    ("written", "told"),
    [
        ("{claude: {monthly_usd: 200}}", "plans.claude is not a setting. Did you mean `claude_code`"),
        ("{codex: {seats: 2}}", "plans.codex.monthly_usd is missing"),
        ("{codex: {monthly_usd: -1}}", "plans.codex.monthly_usd must be"),
        ("{codex: {monthly_usd: .nan}}", "plans.codex.monthly_usd must be"),
        ("{codex: {monthly_usd: 20, seats: 1.5}}", "plans.codex.seats must be"),
        ("{codex: {monthly_usd: 20, since: 01/02/2026}}", "plans.codex.since must be a day such as"),
        ("{codex: {monthly_usd: 20, since: 0001-01-01}}", "plans.codex has a `since` in the year 1"),
        ("{codex: pro}", "plans.codex.monthly_usd must be"),
    ],
)
def test_a_wrong_plan_is_named(project, written, told):
    with pytest.raises(ConfigError, match=told):
        load_config(project.write("metrics-agent.yaml", f"plans: {written}"))
