"""The command line and the Python API, as a new user meets them."""

import json
import subprocess
import sys

import pytest

import metrics_agent
from metrics_agent.agent import Agent
from metrics_agent.onboarding.deliveries import delivery_checks
from tests.support.examples import command_lines, parse
from tests.support.project import COMMAND, NOW, closed, issue, many


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["report", "weekly", "--week", "2026-W60"], "not an ISO week"),
        (["report", "weekly", "--week", "2026-W09"], "has not begun"),
        (["report", "--days", "0"], "--days must be above 0"),
        (["report", "--since", "yesterday"], "not a usable date"),
        (["report", "--since", "2027-01-01"], "must be before"),
        (["report", "yearly"], "daily"),
        (["collect", "jira"], "The sources are: beads"),
        (["backfill"], "--since"),
        (["serve", "--host", "example.com"], "METRICS_AGENT_TOKEN"),
    ],
)
def test_wrong_usage_exits_2_with_the_fix(project, arguments, told):
    project.track(issue("a"))
    result = project.cli(*arguments)
    assert (result.code, result.out) == (2, "")
    assert told in result.err


def test_a_folder_without_beads_says_what_to_do(project):
    project.beads.rmdir()
    project.git("init", "-q")
    result = project.cli("report")
    assert result.code == 1
    assert "metrics-agent demo" in result.err


def test_a_crash_shows_no_traceback_and_no_secret(project, monkeypatch):
    monkeypatch.delenv("METRICS_AGENT_DEBUG")
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-dummy")
    monkeypatch.setattr(Agent, "collect_for", lambda *_: {}["xoxb-dummy"])
    report, health = project.cli("report"), project.cli("health")
    assert (report.code, health.code) == (1, 3)
    assert report.err.startswith("Error: unexpected KeyError: '[SLACK_BOT_TOKEN]'")


def test_init_fits_thresholds_that_already_fire_and_says_so(project):
    project.track(*many(72), *many(3, "b", "blocked"))
    assert project.cli("health").code == 2
    assert "queue_depth threshold would already fire at 72" in project.cli("init").out
    alerts = project.agent().config.settings.alerts
    assert (alerts.queue_depth.warning, alerts.queue_depth.critical, alerts.blocked_tasks.warning) == (90, 180, 5)
    assert project.cli("health").code == 0


def test_init_keeps_files_unless_forced(project):
    project.track(issue("a"))
    path = project.write("metrics-agent.yaml", "broken: [")
    assert (project.cli("init", "--json").json["kept"], path.read_text()) == ([str(path)], "broken: [")
    assert [project.cli(*command).code for command in (["init", "--force"], ["report"])] == [0, 0]


def test_doctor_checks_each_part_and_posts_nothing(project, slack_bot, monkeypatch):
    project.track(issue("a"), "bad")
    result = project.cli("doctor", "--json")
    checks = {check["name"]: check for check in result.json["checks"]}
    assert (result.code, checks["slack"]["state"], checks["beads"]["state"], slack_bot.messages) == (
        0,
        "ok",
        "warning",
        [],
    )
    assert checks["beads"]["problems"] == [".beads/issues.jsonl:2: not a JSON object"]
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-revoked")
    result = project.cli("doctor")
    assert result.code == 3
    assert "invalid_auth" in result.out


def test_doctor_names_what_a_bot_token_lacks(project, slack_bot, monkeypatch):
    def slack_check():
        return next(check for check in delivery_checks(project.agent(), report) if check.name == "slack")

    report = project.report(issue("a"))
    project.write("schedules.yaml", 'jobs: {weekly: {channel: "#leads"}}')
    monkeypatch.setenv("SLACK_WEBHOOK_URL", slack_bot.webhook_url)
    assert "Invite it to #dev-agents, #leads. The token wins" in slack_check().detail
    for scope, state in (("files:write", "warning"), ("chat:write", "failed")):
        slack_bot.scopes.remove(scope)
        assert (slack_check().state, f"lacks {scope}" in slack_check().detail) == (state, True)
    monkeypatch.setenv("SLACK_BOT_TOKEN", slack_bot.app_token)
    assert (slack_check().state, "bot token (xoxb-...)" in slack_check().detail) == ("failed", True)


def test_the_next_steps_after_init_name_the_same_repository(project):
    project.track(issue("a"))
    steps = [(line[0], parse(line)["repo"]) for line in command_lines(project.cli("init").out)]
    assert steps == [(name, str(project.root)) for name in ("doctor", "run", "serve")]


def test_the_demo_is_labelled_runs_the_real_jobs_and_sends_nothing(project, slack_webhook, tmp_path):
    (tmp_path / "sample/shop").mkdir(parents=True)
    (tmp_path / "sample/SAMPLE.txt").write_text("From an earlier run")
    text = project.cli("demo", "--dir", tmp_path / "sample").out
    assert (text.startswith("SAMPLE DATA"), len(text.splitlines()) <= 35) == (True, True)
    assert all(part in text for part in ("Choose the payment provider", "Try next:", "one change would have saved $"))
    suggested = command_lines(text.partition("Try next:")[2])
    assert len([parse(line) for line in suggested]) == 6
    stored = tmp_path / "sample/shop/.beads/metrics"
    daily, weekly = (
        json.loads((stored / name).read_text()) for name in ("daily/2026-01-07.json", "weekly/2026-W01.json")
    )
    assert [(task["id"], task["ageHours"]) for task in daily["tasks"]["waitingForHuman"]] == [
        ("shop-7hq.1", 42),
        ("shop-x4d9", 16),
    ]
    assert (daily["swarm"]["worktreesTotal"], weekly["knowledge"]["factsUsedThisWeek"] > 0) == (4, True)
    assert [(finding["smell"], finding["isRunning"]) for finding in daily["telemetry"]["findings"][:2]] == [
        ("runaway", True),
        ("cache_churn", False),
    ]
    assert daily["alerts"][0]["rule"] == "runaway_session"
    assert weekly["telemetry"]["savingActions"][0]["savingUsd"] > 3
    project.root = tmp_path / "sample/shop"
    people = project.cli("spend", "--by", "person", "--json", "--no-collect").json["rows"]
    assert {row["person"] for row in people} >= {"dev1", "dev2", "dev3", "dev4"}
    ledger = weekly["ledger"]
    assert (ledger["commitCount"] > 15, 50 < ledger["survival"]["alivePercent"] < 100) == (True, True)
    assert "unknown_commit" not in [gap["reason"] for gap in ledger["unattributed"]]
    assert {source["state"] for source in daily["sources"]} == {"ok", "off"}
    assert all(
        [
            weekly["throughput"]["prsMerged"],
            weekly["business"]["mrr"],
            weekly["business"]["activeUsers"],
            weekly["infrastructure"]["storageBytes"],
        ]
    )
    assert slack_webhook.messages == []


def test_the_demo_leaves_other_peoples_folders_alone(project):
    assert project.cli("demo", "--dir", project.root).code == 2


def test_the_python_api(project):
    project.track(closed("a"), issue("b"))
    agent = metrics_agent.open(project.write("metrics-agent.yaml", "timezone: UTC"), now=NOW)
    report = agent.report("weekly")
    assert isinstance(report, metrics_agent.Report)
    assert report.to_dict() == project.cli("report", "weekly", "--json", "--no-collect").json
    assert agent.query("SELECT id FROM issues ORDER BY id")["id"].tolist() == ["a", "b"]


def test_it_works_from_a_folder_with_its_own_reports_and_templates(project):
    project.track(issue("a"))
    for name in ("reports/__init__.py", "templates/__init__.py", "collectors.py"):
        project.write(name, "raise SystemExit('the wrong package')")
    assert "BEADS Daily Metrics" in project.shell(*COMMAND, "report")
    assert (
        project.shell(sys.executable, "-c", "import metrics_agent; print(metrics_agent.open().report().period)")
        == "daily\n"
    )


def test_a_report_loads_no_heavy_library(project):
    project.track(issue("a"))
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "report"], cwd=project.root, capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "duckdb" in loaded
    assert not loaded & {
        "pandas",
        "numpy",
        "slack_sdk",
        "fastapi",
        "pydantic",
        "apscheduler",
        "github",
        "stripe",
        "boto3",
        "httpx",
    }


def test_init_lists_the_services_that_are_ready_and_suggests_the_others(project, monkeypatch):
    project.track(issue("a"))
    project.git("init", "-q")
    project.git("remote", "add", "origin", "git@github.com:acme/shop.git")
    monkeypatch.setenv("GITHUB_TOKEN", "ghp_dummy")
    assert project.cli("init", "--json").json["services"] == ["github"]
    path = project.root / "metrics-agent.yaml"
    assert (project.agent().config.settings.sources.stripe, "ghp_dummy" in path.read_text()) == (None, False)
    path.write_text(path.read_text().replace("\n  # posthog", "\n  posthog").replace("\n  # aws", "\n  aws"))
    assert project.agent().config.settings.sources.posthog.project_id == 1


@pytest.mark.parametrize(
    "command", ["stats --since", "stats --until", "stats --days", "budget --window", "ledger", "agents"]
)
def test_an_empty_value_is_refused(project, command):
    result = project.cli(*command.split(), "")
    assert (result.code, "is empty. Give a value, or leave it out." in result.err) == (2, True)
