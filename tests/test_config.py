import pytest

from metrics_agent import ConfigError
from metrics_agent.config.loading import load_config
from metrics_agent.config.model import JobSchedules, MonthlySchedule, ScheduleSettings
from metrics_agent.config.yaml_file import read_settings
from tests.support.needs import ROOT


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("metrics-agent.yaml", "timzone: UTC", ":1: timzone is not a setting. Did you mean `timezone`?"),
        (
            "metrics-agent.yaml",
            "alerts:\n  blocked_task: {}",
            ":2: alerts.blocked_task is not a setting. Did you mean `blocked_tasks`?",
        ),
        ("metrics-agent.yaml", "alerts: {queue_depth: {warning: lots}}", "alerts.queue_depth.warning must be a number"),
        ("metrics-agent.yaml", "alerts: {queue_depth: {warning: -1}}", "at least 0"),
        ("metrics-agent.yaml", "alerts: {queue_depth: {warning: 30, critical: 25}}", "critical"),
        ("metrics-agent.yaml", "alerts: {blocked_tasks: {count: some}}", "one of all, status"),
        ("metrics-agent.yaml", "timezone: Berlin", "Did you mean Europe/Berlin?"),
        ("metrics-agent.yaml", "slack:\n  channel: #dev", "slack.channel has no value"),
        ("metrics-agent.yaml", "slack: {bot_token: xoxb-1}", "Secrets come from the environment"),
        ("metrics-agent.yaml", "beads: {}\nbeads: {}", ":2: beads is given twice"),
        (
            "metrics-agent.yaml",
            "beads: {exclude_titles: ['[wip']}",
            "beads.exclude_titles[0] is not a regular expression",
        ),
        (
            "metrics-agent.yaml",
            "agents: {coder: {alias: x}}",
            "agents.coder.alias is not a setting. Did you mean `aliases`?",
        ),
        ("metrics-agent.yaml", "public_url: metrics.example.com", "public_url is not a web address"),
        ("metrics-agent.yaml", "repos: [{path: nowhere}]", "repos[0].path: there is no folder"),
        ("metrics-agent.yaml", "slack:\n\tchannel: x", ":2: not valid YAML"),
        ("metrics-agent.yaml", "- a list", "must hold `name: value` pairs"),
        ("schedules.yaml", "jobs: {daily: {cron: 9:30}}", 'Write "30 9 * * *"'),
        ("schedules.yaml", "jobs: {daily: {cron: 0 25 * * *}}", "jobs.daily.cron is not a cron expression (bad hour)"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(project, name, content, told):
    config = project.write("metrics-agent.yaml", "")
    project.write(name, content)
    with pytest.raises(ConfigError) as raised:
        load_config(config)
    assert str(raised.value).startswith(str(project.root / name))
    assert told in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_as_people_type_them(project, encoding):
    content = "Alerts:\r\n  task-failure-rate: {warning: 15%}\r\n  queue_depth: {enabled: No}\r\nslack:\r\nrepos: {name: 2024}\r\n"
    config = load_config(project.write("metrics-agent.yaml", content.encode(encoding)))
    alerts = config.settings.alerts
    assert (alerts.task_failure_rate.warning, alerts.task_failure_rate.critical, alerts.queue_depth.enabled) == (
        15,
        25,
        False,
    )
    assert config.repo.name == "2024"


def test_raising_only_the_warning_raises_critical_with_it(project):
    project.configure(alerts={"blocked_tasks": {"warning": 40}})
    rule = project.agent().config.settings.alerts.blocked_tasks
    assert (rule.warning, rule.critical) == (40, 80)


def test_paths_start_at_the_file_and_the_schedule_is_beside_it(project, tmp_path):
    path = project.write("ops/prod.yaml", "state_dir: ~/state\nrepos: [{path: ../../sh*p}]")
    project.write("ops/schedules.yaml", "jobs: {daily: {cron: 0 7 * * *}}")
    config = load_config(path)
    assert (config.repo.root, config.state_dir, config.schedule.jobs.daily.cron) == (
        project.root,
        tmp_path / "home/state",
        "0 7 * * *",
    )


def test_the_repository_is_found_from_a_folder_inside_it(project, monkeypatch, tmp_path):
    monkeypatch.chdir(project.write("src/deep/x", "").parent)
    config = load_config()
    assert (config.repo.root, config.state_dir.is_relative_to(tmp_path / "home")) == (project.root, True)


def test_the_shipped_schedule_is_the_default_with_the_monthly_job_on():
    expected = ScheduleSettings(jobs=JobSchedules(monthly=MonthlySchedule()))
    assert read_settings(ROOT / "schedules.yaml", ScheduleSettings) == expected
