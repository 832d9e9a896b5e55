"""The shape of the two configuration files, with their defaults."""

from typing import Annotated, Literal

from msgspec import Meta, field

from collectors.base import Settings
from collectors.beads.settings import BeadsSettings
from collectors.worktrees import WorktreeSettings

Text = Annotated[str, Meta(min_length=1)]
Url = Annotated[str, Meta(extra={"syntax": "url"})]
Zone = Annotated[str, Meta(extra={"syntax": "timezone"})]
Cron = Annotated[str, Meta(extra={"syntax": "cron"})]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
Percent = Annotated[float, Meta(ge=0, le=100, extra={"unit": "%"})]
Cases = Annotated[int, Meta(ge=1)]


class RepoSettings(Settings):
    path: Text = "."
    name: Text | None = None
    github: Text | None = None


class SlackSettings(Settings):
    channel: Text = "#dev-agents"
    base_url: Url = "https://slack.com/api/"


class AgentSettings(Settings):
    title: Text | None = None
    description: Text | None = None
    source_kind: Text | None = None
    aliases: tuple[Text, ...] = ()


class Rule(Settings):
    """Fires when its figure is strictly greater than a threshold."""

    enabled: bool = True
    warning: Amount = 0
    critical: Amount = 0


class BlockedRule(Rule):
    warning: Amount = 5
    critical: Amount = 10
    count: Literal["all", "status"] = "all"


class WaitingRule(Rule):
    warning: Amount = 3
    warning_hours: Amount = 4
    critical: Amount = 5
    critical_hours: Amount = 8


class FailureRateRule(Rule):
    warning: Percent = 10
    critical: Percent = 25
    min_cases: Cases = 5


class QueueRule(Rule):
    warning: Amount = 20
    critical: Amount = 50


class ReviewRule(Rule):
    warning: Amount = 3
    critical: Amount = 5
    min_cases: Cases = 5


class AlertSettings(Settings):
    blocked_tasks: BlockedRule = BlockedRule()
    waiting_for_human: WaitingRule = WaitingRule()
    task_failure_rate: FailureRateRule = FailureRateRule()
    queue_depth: QueueRule = QueueRule()
    review_iterations: ReviewRule = ReviewRule()


class SourceSettings(Settings):
    """Sources that are off until they are listed."""


class FileSettings(Settings):
    """`metrics-agent.yaml`."""

    timezone: Zone | None = None
    state_dir: Text | None = None
    templates_dir: Text | None = None
    public_url: Url | None = None
    repos: tuple[RepoSettings, ...] = ()
    beads: BeadsSettings = BeadsSettings()
    worktrees: WorktreeSettings = WorktreeSettings()
    sources: SourceSettings = SourceSettings()
    slack: SlackSettings = SlackSettings()
    alerts: AlertSettings = AlertSettings()
    agents: dict[str, AgentSettings] = field(default_factory=dict)


class Job(Settings):
    cron: Cron = "0 * * * *"
    channel: Text | None = None
    enabled: bool = True


class DailyJob(Job):
    cron: Cron = "0 9 * * *"


class WeeklyJob(Job):
    cron: Cron = "0 9 * * mon"


class Jobs(Settings):
    collect: Job = Job()
    daily: DailyJob = DailyJob()
    weekly: WeeklyJob = WeeklyJob()


class Milestones(Settings):
    prs_merged: Annotated[int, Meta(ge=0)] = 10
    epic_closed: bool = True


class ScheduleSettings(Settings):
    """`schedules.yaml`."""

    jobs: Jobs = Jobs()
    milestones: Milestones = Milestones()
