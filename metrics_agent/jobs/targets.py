"""The places that a scheduled report is sent to."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Protocol

from collectors.base import SourceError
from collectors.beads.collector import LIVE_ORIGIN
from collectors.beads.workspace import Workspace
from metrics_agent.collection.sources import beads_workspace
from metrics_agent.config.loading import Config
from metrics_agent.secrets import secret
from reports import slack_blocks
from reports.delivery import DeliveryError, beads_issue
from reports.model import Report
from reports.rendering import Renderer

if TYPE_CHECKING:
    from reports.delivery.slack import SlackBot, SlackWebhook

Payload = dict[str, Any]


class Target(Protocol):
    @property
    def name(self) -> str: ...

    def payloads(self, report: Report) -> list[Payload]: ...

    def send(self, payload: Payload, first: Payload) -> Payload:
        """Returns a reference to what was sent. `first` is that of the first part, once it has one."""

    def describe(self, first: Payload) -> str: ...


@dataclass(frozen=True)
class Unavailable:
    """A target that is not set up, which is no failure."""

    name: str
    why: str


@dataclass(frozen=True)
class SlackTarget:
    client: SlackBot | SlackWebhook
    channel: str
    renderer: Renderer
    link: str | None
    name: str = "slack"

    def payloads(self, report: Report) -> list[Payload]:
        return slack_blocks.messages(report, self.renderer, can_thread=self.client.can_thread, link=self.link)

    def send(self, payload: Payload, first: Payload) -> Payload:
        return asdict(self.client.post(payload, first.get("channel") or self.channel, first.get("ts")))

    def describe(self, first: Payload) -> str:
        return self.channel if self.client.can_thread else "the webhook's channel"


@dataclass(frozen=True)
class BeadsIssueTarget:
    workspace: Workspace
    renderer: Renderer
    with_money: bool
    name: str = "beads"

    def payloads(self, report: Report) -> list[Payload]:
        title = f"Weekly Metrics Report - {report.date}"
        body = self.renderer.markdown(report if self.with_money else report.without_money())
        return [{"period_key": report.period_key, "title": title, "body": body}]

    def send(self, payload: Payload, first: Payload) -> Payload:
        try:
            return {"id": beads_issue.file_report(self.workspace.bd, **payload)}
        except SourceError as error:
            raise DeliveryError(f"{error}. Run `bd doctor`, and then the job again.") from error

    def describe(self, first: Payload) -> str:
        return f"issue {first['id']}" if first else "a closed issue"


def targets_for(config: Config, report: Report) -> list[Target | Unavailable]:
    renderer = Renderer(config.zone, config.templates_dir)
    targets = [_slack(config, report, renderer)]
    if report.period == "weekly" and config.settings.beads.report_issue:
        targets.append(_beads_issue(config, report, renderer))
    return targets


def slack_client(config: Config) -> SlackBot | SlackWebhook | None:
    token, webhook = secret("SLACK_BOT_TOKEN"), secret("SLACK_WEBHOOK_URL")
    if not (token or webhook):
        return None
    from reports.delivery.slack import SlackBot, SlackWebhook

    return SlackBot(token, config.settings.slack.base_url) if token else SlackWebhook(webhook or "")


def report_link(config: Config, report: Report) -> str | None:
    base = config.settings.public_url
    return base and f"{base.rstrip('/')}/console/reports/{report.period}/{report.period_key}"


def _slack(config: Config, report: Report, renderer: Renderer) -> Target | Unavailable:
    if (client := slack_client(config)) is None:
        return Unavailable("slack", "set SLACK_BOT_TOKEN or SLACK_WEBHOOK_URL to post reports")
    channel = getattr(config.schedule.jobs, report.period).channel or config.settings.slack.channel
    return SlackTarget(client, channel, renderer, report_link(config, report))


def _beads_issue(config: Config, report: Report, renderer: Renderer) -> Target | Unavailable:
    workspace, source = beads_workspace(config), report.source("beads")
    if not config.settings.beads.use_bd or not workspace.has_bd():
        why = "bd is not on the PATH" if config.settings.beads.use_bd else "use_bd is off"
        return Unavailable("beads", f"{why}, so the report is not stored as a task")
    if source.origin != LIVE_ORIGIN:
        return Unavailable("beads", "bd has no working database here, so the report is not stored as a task")
    return BeadsIssueTarget(workspace, renderer, config.settings.beads.report_issue_money)
