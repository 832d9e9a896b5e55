"""The places that a scheduled report is sent to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from collectors.base import SourceError
from collectors.beads.collector import LIVE_ORIGIN
from collectors.beads.workspace import Workspace
from metrics_agent.agent import Agent
from metrics_agent.collection.log import CollectionLog
from metrics_agent.collection.sources import beads_workspace
from metrics_agent.config.loading import Config
from metrics_agent.jobs.outbox import Parcel
from metrics_agent.reporting.archive import Archive
from metrics_agent.secrets import secret
from reports import slack_blocks
from reports.charts import Chart, report_charts
from reports.delivery import DeliveryError, beads_issue
from reports.delivery.files import History
from reports.model import Report
from reports.rendering import Renderer

if TYPE_CHECKING:
    from reports.delivery.slack import SlackBot, SlackWebhook

Payload = dict[str, Any]
# In the outbox, the period of a message about critical alerts.
ALERT = "alert"


class Target(Protocol):
    @property
    def name(self) -> str: ...

    def payloads(self, report: Report) -> list[Payload]: ...

    def send(self, payload: Payload, first: Payload) -> Payload:
        """Returns a reference to what was sent. `first` is that of the first part, once it has one."""

    def describe(self, parcel: Parcel, first: Payload) -> str: ...


@dataclass(frozen=True)
class Unavailable:
    """A target that is not set up, which is no failure."""

    name: str
    why: str


Targets = Callable[[Agent, str], Sequence[Target | Unavailable]]


@dataclass(frozen=True)
class JsonTarget:
    agent: Agent
    name: str = "json"

    def payloads(self, report: Report) -> list[Payload]:
        return [{"period": report.period, "key": report.period_key}]

    def send(self, payload: Payload, first: Payload) -> Payload:
        with self.agent.warehouse.read() as session:
            report = Archive(session, self.agent.config.repo.key).get(**payload)
        History(self.agent.config.history_dir).save([report] if report else [])
        return {}

    def describe(self, parcel: Parcel, first: Payload) -> str:
        return str(History(self.agent.config.history_dir).path(parcel.period, parcel.period_key))


@dataclass(frozen=True)
class SlackTarget:
    client: SlackBot | SlackWebhook
    channel: str
    config: Config
    name: str = "slack"

    def payloads(self, report: Report) -> list[Payload]:
        link = report_link(self.config, report)
        parts = slack_blocks.messages(report, renderer(self.config), can_thread=self.client.can_thread, link=link)
        charts = report_charts(report) if self.client.can_thread else []
        return (
            [*parts, {"charts": msgspec.to_builtins(charts), "name": f"{report.period_key}.png"}] if charts else parts
        )

    def send(self, payload: Payload, first: Payload) -> Payload:
        if "charts" in payload:
            return {"is_uploaded": self._upload(payload, first)}
        return asdict(self.client.post(payload, first.get("channel") or self.channel, first.get("ts")))

    def describe(self, parcel: Parcel, first: Payload) -> str:
        return self.channel if self.client.can_thread else "the webhook's channel"

    def _upload(self, payload: Payload, first: Payload) -> bool:
        from reports.chart_image import png
        from reports.delivery.slack import SlackBot

        if not isinstance(self.client, SlackBot) or not first.get("ts"):
            return False
        charts = msgspec.convert(payload["charts"], list[Chart])
        description = "; ".join(chart.title for chart in charts)
        return self.client.upload(png(charts), payload["name"], description, first["channel"], first["ts"])


@dataclass(frozen=True)
class BeadsIssueTarget:
    workspace: Workspace
    config: Config
    name: str = "beads"

    def payloads(self, report: Report) -> list[Payload]:
        text = issue_text(report, self.config, with_money=self.config.settings.beads.report_issue_money)
        return [{"period_key": report.period_key, **text}]

    def send(self, payload: Payload, first: Payload) -> Payload:
        try:
            return {"id": beads_issue.file_report(self.workspace.bd, **payload)}
        except SourceError as error:
            raise DeliveryError(f"{error}. Run `bd doctor`, and then the job again.") from error

    def describe(self, parcel: Parcel, first: Payload) -> str:
        return f"issue {first['id']}" if first else "a closed issue"


def targets_for(agent: Agent, period: str) -> list[Target | Unavailable]:
    config = agent.config
    targets = [JsonTarget(agent), _slack(config, period)]
    if period == "weekly" and config.settings.beads.report_issue:
        targets.append(_beads_issue(agent))
    if period == "weekly" and config.settings.sources.github:
        from metrics_agent.jobs.github_targets import github_targets

        targets += github_targets(config, config.settings.sources.github)
    return targets


def renderer(config: Config) -> Renderer:
    return Renderer(config.zone, config.templates_dir)


def issue_text(report: Report, config: Config, *, with_money: bool) -> Payload:
    body = renderer(config).markdown(report if with_money else report.without_money())
    return {"title": f"Weekly Metrics Report - {report.date}", "body": body}


def slack_client(config: Config) -> SlackBot | SlackWebhook | None:
    token, webhook = secret("SLACK_BOT_TOKEN"), secret("SLACK_WEBHOOK_URL")
    if not (token or webhook):
        return None
    from reports.delivery.slack import SlackBot, SlackWebhook

    return SlackBot(token, config.settings.slack.base_url) if token else SlackWebhook(webhook or "")


def report_link(config: Config, report: Report) -> str | None:
    base = config.settings.public_url
    return base and f"{base.rstrip('/')}/console/reports/{report.period}/{report.period_key}"


def _slack(config: Config, period: str) -> Target | Unavailable:
    if (client := slack_client(config)) is None:
        return Unavailable("slack", "set SLACK_BOT_TOKEN or SLACK_WEBHOOK_URL to post reports")
    jobs = config.schedule.jobs
    channels = {
        "daily": jobs.daily.channel,
        "weekly": jobs.weekly.channel,
        "milestone": config.schedule.milestones.channel or jobs.daily.channel,
        ALERT: jobs.collect.channel or jobs.daily.channel,
    }
    return SlackTarget(client, channels[period] or config.settings.slack.channel, config)


def _beads_issue(agent: Agent) -> Target | Unavailable:
    config = agent.config
    workspace = beads_workspace(config)
    if not config.settings.beads.use_bd or not workspace.has_bd():
        why = "bd is not on the PATH" if config.settings.beads.use_bd else "use_bd is off"
        return Unavailable("beads", f"{why}, so the report is not stored as a task")
    with agent.warehouse.read() as session:
        last_read = CollectionLog(session, config.repo.key, "beads").last_success()
    if last_read is None or last_read.origin != LIVE_ORIGIN:
        return Unavailable("beads", "bd has no working database here, so the report is not stored as a task")
    return BeadsIssueTarget(workspace, config)
