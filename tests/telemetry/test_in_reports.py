"""Telemetry in the digest, the weekly report, `init` and `doctor`."""

import json

import pytest

from tests.support.project import ago, closed, issue
from tests.support.slack_server import shown
from tests.support.telemetry import HermesTelemetry, assistant, tool_turns


def test_spend_in_this_repository_and_in_all_are_apart(project, claude, slack_bot):
    project.track(closed("a", 5))
    project.git("init", "-q")
    project.git("commit", "-q", "--allow-empty", "-m", "Start")
    project.git("worktree", "add", "-q", "../side")
    folders = {project.root / "src": 1, project.root.parent / "side": 2, f"{project.root}-other": 4}
    claude(
        *(assistant(str(cost), cwd=str(folder), costUSD=cost) for folder, cost in folders.items()),
        assistant("before", 30, costUSD=14),
    )
    telemetry = project.cli("report", "--json").json["telemetry"]
    assert (telemetry["spendAll"]["costUsd"], telemetry["spendInRepository"]["costUsd"], telemetry["spendChange"]) == (
        7,
        3,
        -50,
    )
    project.cli("run", "daily")
    assert "$7 in all (−50% from $14), $3 in this repository" in shown(slack_bot.replies[0])
    assert "spent $7 ($3 here)" in shown(slack_bot.posts[0])
    assert "claude-sonnet-4-6" in project.cli("report", "weekly", "--full").out


def test_the_digest_names_the_few_costliest_findings_and_nothing_doubtful(project, claude, hermes):
    for name, cost in (("cheap", 1), ("dear", 9), ("fair", 5)):
        hermes.run(name, cost=cost, status="error")
    hermes.run("terminal", tools=[("terminal", 0), ("patch", 1)] * 11, cost=50)
    claude(assistant("m", session="under-recorded", tokens=(50_000, 1), stop=None, costUSD=99), name="1")
    claude(
        assistant("n", 9, session="loop", tokens=(200_000, 30_000), costUSD=7),
        *tool_turns([("Read", {})] * 6, "loop"),
        name="2",
    )
    assert {("context_rotation", "under-recorded"), ("tool_thrashing", "terminal")} < set(project.smells())
    assert project.sessions()["under-recorded"]["is_lower_bound"]
    findings = project.report().telemetry.findings
    assert [(finding.session_id, finding.smell) for finding in findings] == [
        ("dear", "high_error_rate"),
        ("loop", "repeated_call"),
        ("fair", "high_error_rate"),
    ]
    assert "Tell the agent to stop" in project.cli("report", "--full").out


@pytest.mark.parametrize(("spent", "expected"), [(20, None), (40, "warning"), (80, "warning"), (100, "critical")])
def test_soft_and_hard_budgets_raise_alerts(project, hermes, spent, expected):
    project.configure(budgets={"global": {"monthly_usd": 100}})
    hermes.run("a", cost=spent)
    report = project.report()
    assert [(alert.id, alert.severity) for alert in report.alerts] == (
        [("budget:global:monthly", expected)] if expected else []
    )
    assert project.cli("health").code == (3 if not expected else 1 if expected == "warning" else 2)


def test_telemetry_alone_makes_a_report(project, hermes):
    project.beads.rmdir()
    hermes.run("a")
    report = project.report()
    assert (report.status, report.summary) == ("ok", "Agents finished 1 session and made 1 model call.")


def test_a_source_that_fails_keeps_its_alert_and_is_never_zero(project, hermes):
    project.track(issue("a"))
    project.configure(budgets={"global": {"monthly_usd": 100}})
    hermes.run("a", cost=40)
    project.collect()
    hermes.path.write_bytes(b"junk" * 999)
    project.advance(days=20)
    report = project.report()
    assert (report.telemetry.spend_all.cost_usd, [alert.rule for alert in report.alerts]) == (None, ["budget"])


def test_money_reaches_the_beads_issue_only_on_request(project, hermes, real_bd):
    project.configure(budgets={"global": {"monthly_usd": 1}})
    hermes.run("a", cost=40, hours=24 * 4)

    def body():
        assert project.cli("run", "weekly", "--resend").code == 0
        return json.loads(real_bd("list", "--all", "-l", "metrics:weekly", "--json"))[0]["description"]

    assert "$" not in body()
    project.configure(beads={"report_issue_money": True})
    assert "$40" in body()


def test_nothing_is_read_until_it_is_listed_and_init_lists_what_is_there(project, tmp_path, monkeypatch):
    home = tmp_path / "home"
    project.track(issue("a"))
    (home / ".claude/projects/p").mkdir(parents=True)
    (home / ".claude/projects/p/s.jsonl").write_text(json.dumps(assistant("m", timestamp=ago(3))))
    HermesTelemetry(home / ".hermes/profiles/coder/telemetry/telemetry.db").run("a")
    (tmp_path / "codex/sessions").mkdir(parents=True)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    assert (project.report().telemetry, project.cli("stats").code) == (None, 2)
    assert "Found at ~/.claude" in project.cli("doctor").out
    assert project.cli("init", "--json").json["sources"] == {
        "hermes_telemetry": ["~/.hermes/profiles/coder/telemetry/telemetry.db"],
        "claude_code": ["~/.claude"],
        "codex": [str(tmp_path / "codex")],
    }
    assert project.totals("calls") == (2,)


def test_a_source_may_be_listed_by_its_name_alone(project, tmp_path):
    project.write("metrics-agent.yaml", "sources:\n  claude_code:\n")
    assert project.agent().config.settings.sources.claude_code.paths == ("~/.claude",)


@pytest.mark.parametrize(
    "command",
    [["stats"], ["stats", "efficiency"], ["stats", "smells"], ["stats", "usage"], ["budget"], ["budget", "forecast"]],
)
def test_each_view_prints_with_and_without_data(project, hermes, command):
    empty = project.cli(*command)
    hermes.run("<b>\x1b[2J|", [(500_000, 1)], cost=12.5)
    full = project.cli(*command)
    assert (empty.code, full.code, "$12.50" in empty.out, "$12.50" in full.out, "\x1b" in full.out) == (
        0,
        0,
        False,
        True,
        False,
    )
