"""The shape of the two configuration files, with their defaults."""

from typing import Annotated, Any, Literal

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


class RepoSettings(Settings, frozen=True):
    path: Text = "."
    name: Text | None = None
    github: Text | None = None


class SlackSettings(Settings, frozen=True):
    channel: Text = "#dev-agents"
    base_url: Url = "https://slack.com/api/"


class AgentSettings(Settings, frozen=True):
    title: Text | None = None
    description: Text | None = None
    source_kind: Text | None = None
    aliases: tuple[Text, ...] = ()


class Rule(Settings, frozen=True):
    """Fires when its figure is strictly greater than a threshold."""

    enabled: bool = True
    warning: Amount = 0
    critical: Amount = 0

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A threshold that is set past the other's default takes that default along."""
        default = cls()
        warning, critical = given.get("warning", default.warning), given.get("critical", default.critical)
        if warning <= critical:
            return given
        if "critical" not in given:
            return given | {"critical": warning * default.critical / default.warning}
        if "warning" not in given:
            return given | {"warning": critical}
        raise ValueError(f"has a warning ({warning:g}) above its critical ({critical:g}). Swap them.")


class BlockedRule(Rule, frozen=True):
    warning: Amount = 5
    critical: Amount = 10
    count: Literal["all", "status"] = "all"


class WaitingRule(Rule, frozen=True):
    warning: Amount = 3
    warning_hours: Amount = 4
    critical: Amount = 5
    critical_hours: Amount = 8


class FailureRateRule(Rule, frozen=True):
    warning: Percent = 10
    critical: Percent = 25
    min_cases: Cases = 5


class QueueRule(Rule, frozen=True):
    warning: Amount = 20
    critical: Amount = 50


class ReviewRule(Rule, frozen=True):
    warning: Amount = 3
    critical: Amount = 5
    min_cases: Cases = 5


class AlertSettings(Settings, frozen=True):
    blocked_tasks: BlockedRule = BlockedRule()
    waiting_for_human: WaitingRule = WaitingRule()
    task_failure_rate: FailureRateRule = FailureRateRule()
    queue_depth: QueueRule = QueueRule()
    review_iterations: ReviewRule = ReviewRule()


class SourceSettings(Settings, frozen=True):
    """Sources that are off until they are listed."""


class FileSettings(Settings, frozen=True):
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


class Job(Settings, frozen=True):
    cron: Cron = "0 * * * *"
    channel: Text | None = None
    enabled: bool = True


class DailyJob(Job, frozen=True):
    cron: Cron = "0 9 * * *"


class WeeklyJob(Job, frozen=True):
    cron: Cron = "0 9 * * mon"


class Jobs(Settings, frozen=True):
    collect: Job = Job()
    daily: DailyJob = DailyJob()
    weekly: WeeklyJob = WeeklyJob()


class Milestones(Settings, frozen=True):
    prs_merged: Annotated[int, Meta(ge=0)] = 10
    epic_closed: bool = True


class ScheduleSettings(Settings, frozen=True):
    """`schedules.yaml`."""

    jobs: Jobs = Jobs()
    milestones: Milestones = Milestones()
