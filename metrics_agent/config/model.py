"""The shape of the two configuration files, with their defaults."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from msgspec import Meta, defstruct, field

from collectors.agent_logs.source import Paths, PathSettings
from collectors.beads.settings import BeadsSettings
from collectors.common.reading import Settings, Switch
from collectors.common.remote import Text, Url
from collectors.registry import LOGS, SERVICES
from metrics_agent.config.budgets import BudgetFile
from metrics_agent.config.guard import GuardSettings
from metrics_agent.config.people import check_people
from metrics_agent.config.plans import PlanSettings
from metrics_agent.config.smells import SmellSettings

Zone = Annotated[str, Meta(extra={"syntax": "timezone"})]
Cron = Annotated[str, Meta(extra={"syntax": "cron"})]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
Percent = Annotated[float, Meta(ge=0, le=100, extra={"unit": "%"})]
Price = Annotated[float, Meta(ge=0, le=1e6, extra={"unit": "$"})]
Cases = Annotated[int, Meta(ge=1)]


class RepoSettings(Settings, frozen=True):
    bare_key: ClassVar[str] = "path"

    path: Text = "."
    name: Text | None = None
    github: Annotated[str, Meta(extra={"syntax": "github"})] | None = None
    # Where else agents work on it: other clones, removed worktrees, paths inside containers.
    folders: tuple[Text, ...] = ()
    # Its addresses before a rename or a transfer. The history stored under them is kept.
    former_remotes: tuple[Text, ...] = ()


class SlackSettings(Settings, frozen=True):
    channel: Text = "#dev-agents"
    # Where the bot answers, by name or id. Empty means everywhere.
    channels: tuple[Text, ...] = ()
    # The Slack Connect channels in which people of other companies may ask, and see answers.
    external_channels: tuple[Text, ...] = ()
    base_url: Url = "https://slack.com/api/"


class AgentSettings(Settings, frozen=True):
    title: Text | None = None
    description: Text | None = None
    source_kind: Text | None = None
    aliases: tuple[Text, ...] = ()


class AlertRule(Switch, frozen=True):
    """An alert's thresholds. It fires when its figure is strictly greater than one."""

    warning: Amount = 0
    critical: Amount = 0

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        """If only one threshold is set, and it crosses the other's default, move that default too."""
        default = cls()
        warning, critical = given.get("warning", default.warning), given.get("critical", default.critical)
        if warning <= critical:
            return given
        if "critical" not in given:
            return given | {"critical": warning * default.critical / default.warning}
        if "warning" not in given:
            return given | {"warning": critical}
        raise ValueError(f"has a warning ({warning:g}) above its critical ({critical:g}). Swap them.")


class BlockedRule(AlertRule, frozen=True):
    warning: Amount = 5
    critical: Amount = 10
    count: Literal["all", "status"] = "all"


class WaitingRule(AlertRule, frozen=True):
    warning: Amount = 3
    warning_hours: Amount = 4
    critical: Amount = 5
    critical_hours: Amount = 8


class FailureRateRule(AlertRule, frozen=True):
    warning: Percent = 10
    critical: Percent = 25
    min_cases: Cases = 5


class QueueRule(AlertRule, frozen=True):
    warning: Amount = 20
    critical: Amount = 50


class ReviewRule(AlertRule, frozen=True):
    warning: Amount = 3
    critical: Amount = 5
    min_cases: Cases = 5


class SourceRule(Switch, frozen=True):
    min_failures: Cases = 3
    critical_hours: Amount = 24


class AlertSettings(Settings, frozen=True):
    blocked_tasks: BlockedRule = BlockedRule()
    waiting_for_human: WaitingRule = WaitingRule()
    task_failure_rate: FailureRateRule = FailureRateRule()
    queue_depth: QueueRule = QueueRule()
    review_iterations: ReviewRule = ReviewRule()
    stalled_tasks: Switch = Switch()
    budget: Switch = Switch()
    source_failing: SourceRule = SourceRule()
    runaway_session: Switch = Switch()


class FleetSettings(PathSettings, frozen=True):
    paths: Paths
    stale_after_hours: Annotated[float, Meta(gt=0, le=1e6)] = 26
    # Names or ids of machines that are gone for good.
    retired: tuple[Text, ...] = ()
    # Globs of the names of other machines' repositories that reports here cover.
    repos: tuple[Text, ...] = ("*",)


class ExportSettings(Settings, frozen=True):
    to: Text | None = None
    name: Text | None = None
    labels: bool = False


if TYPE_CHECKING:
    from collectors.agent_logs.source import SkillLogSettings
    from collectors.aws.settings import AwsSettings
    from collectors.github.settings import GitHubSettings
    from collectors.posthog.settings import PostHogSettings
    from collectors.stripe.settings import StripeSettings

    class SourceSettings(Settings, frozen=True):
        """For the type checker: the entries of `sources:` that code reads by name."""

        skill_log: SkillLogSettings | None = None
        fleet: FleetSettings | None = None
        github: GitHubSettings | None = None
        posthog: PostHogSettings | None = None
        stripe: StripeSettings | None = None
        aws: AwsSettings | None = None

else:
    # The `sources:` section has one entry for each declared source. It is None until the source is listed.
    SourceSettings = defstruct(
        "SourceSettings",
        [
            *((log.name, log.settings_model() | None, None) for log in LOGS),
            ("fleet", FleetSettings | None, None),
            *((service.name, service.settings_model() | None, None) for service in SERVICES),
        ],
        bases=(Settings,),
        module=__name__,
    )


class PriceSettings(Settings, frozen=True):
    """A model's prices, in USD per million tokens."""

    input: Price
    output: Price
    cache_read: Price | None = None
    cache_write: Price | None = None
    cache_write_1h: Price | None = None


class WorktreeSettings(Settings, frozen=True):
    recent_commit_hours: Annotated[float, Meta(ge=0, le=10_000)] = 2


class TelemetrySettings(Settings, frozen=True):
    idle_minutes: Annotated[float, Meta(ge=0, le=1e6)] = 30
    running_idle_hours: Annotated[float, Meta(ge=0, le=1e5)] = 24
    digest_findings: Annotated[int, Meta(ge=0, le=20)] = 3
    titles: bool = False
    smells: SmellSettings = SmellSettings()


class NeedsYouSettings(Switch, frozen=True):
    spend_usd: Annotated[float, Meta(ge=0, le=1e9, extra={"unit": "$"})] = 5
    spend_hours: Annotated[float, Meta(ge=0, le=24)] = 2
    review_hours: Amount = 4
    budget_days: Amount = 7


class FileSettings(BudgetFile, frozen=True):
    """The whole of `metrics-agent.yaml`."""

    timezone: Zone | None = None
    state_dir: Text | None = None
    templates_dir: Text | None = None
    public_url: Url | None = None
    heartbeat_url: Url | None = None
    repos: tuple[RepoSettings, ...] = ()
    beads: BeadsSettings = BeadsSettings()
    worktrees: WorktreeSettings = WorktreeSettings()
    sources: SourceSettings = SourceSettings()
    telemetry: TelemetrySettings = TelemetrySettings()
    prices: dict[str, PriceSettings] = field(default_factory=dict)
    plans: PlanSettings = PlanSettings()
    guard: GuardSettings = GuardSettings()
    budget_file: Text | None = None
    export: ExportSettings = ExportSettings()
    slack: SlackSettings = SlackSettings()
    alerts: AlertSettings = AlertSettings()
    needs_you: NeedsYouSettings = NeedsYouSettings()
    agents: dict[str, AgentSettings] = field(default_factory=dict)
    people: Annotated[dict[str, tuple[Text, ...]], Meta(extra={"check": check_people})] = field(default_factory=dict)


class JobSchedule(Settings, frozen=True):
    cron: Cron = "0 * * * *"
    channel: Text | None = None
    enabled: bool = True


class DailySchedule(JobSchedule, frozen=True):
    cron: Cron = "0 9 * * *"


class WeeklySchedule(JobSchedule, frozen=True):
    cron: Cron = "0 9 * * mon"


class MonthlySchedule(JobSchedule, frozen=True):
    cron: Cron = "0 9 1 * *"


class WatchSchedule(JobSchedule, frozen=True):
    cron: Cron = "*/5 * * * *"


class JobSchedules(Settings, frozen=True):
    collect: JobSchedule = JobSchedule()
    daily: DailySchedule = DailySchedule()
    weekly: WeeklySchedule = WeeklySchedule()
    # Off unless the file lists it, so that an upgrade does not begin to post spend unasked.
    monthly: MonthlySchedule = MonthlySchedule(enabled=False)
    watch: WatchSchedule = WatchSchedule()


class Milestones(Settings, frozen=True):
    prs_merged: Annotated[int, Meta(ge=0)] = 10
    epic_closed: bool = True
    channel: Text | None = None


class ScheduleSettings(Settings, frozen=True):
    """The whole of `schedules.yaml`."""

    jobs: JobSchedules = JobSchedules()
    milestones: Milestones = Milestones()
