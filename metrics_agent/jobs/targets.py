"""Chooses the targets of a report from the configuration, and builds them. `reports.delivery` does the sending."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from collectors.beads.collector import LIVE_ORIGIN
from collectors.beads.workspace import Workspace
from collectors.common.secrets import secret
from metrics_agent.agent import Agent
from metrics_agent.config.loading import Config
from metrics_agent.ingest.log import CollectionLog
from metrics_agent.metrics.services.github import REPORT_LABEL
from metrics_agent.rendering import renderer_for
from metrics_agent.warehouse.archive import Archive
from reports.delivery import Target, files
from reports.delivery.beads import BeadsTarget
from reports.model.report import Report

if TYPE_CHECKING:
    from reports.delivery.slack import SlackBot, SlackWebhook

# The period under which the outbox keeps messages about critical alerts.
ALERT = "alert"
# The same for messages about runaway sessions.
RUNAWAY = "runaway"


@dataclass(frozen=True)
class Unavailable:
    """A target that is not set up, which is no failure."""

    name: str
    why: str


Targets = Callable[[Agent, str], Sequence[Target | Unavailable]]


def targets_for(agent: Agent, period: str) -> list[Target | Unavailable]:
    """Return every target that a report of this period should reach."""
    config = agent.config
    targets = [json_target(agent), _slack_target(config, period)]
    if period == "weekly" and config.settings.beads.report_issue:
        targets.append(_beads_target(agent))
    if period == "weekly":
        targets += _github_targets(config)
    return targets


def json_target(agent: Agent) -> Target:
    def load_report(period: str, key: str) -> Report | None:
        with agent.warehouse.read() as db:
            return Archive(db, agent.config.repo.key).get(period, key)

    return files.JsonTarget(files.History(agent.config.history_dir), load_report)


def slack_client(config: Config) -> SlackBot | SlackWebhook | None:
    """Return a client for the bot token, or else for the webhook, or None if neither is set."""
    token, webhook = secret("SLACK_BOT_TOKEN"), secret("SLACK_WEBHOOK_URL")
    if not (token or webhook):
        return None
    from reports.delivery.slack import SlackBot, SlackWebhook

    return SlackBot(token, config.settings.slack.base_url) if token else SlackWebhook(webhook or "")


def slack_channels(config: Config) -> dict[str, str]:
    """Return the channel for each period."""
    jobs, default = config.schedule.jobs, config.settings.slack.channel
    daily = jobs.daily.channel or default
    return {
        "daily": daily,
        "weekly": jobs.weekly.channel or default,
        "monthly": jobs.monthly.channel or default,
        ALERT: jobs.collect.channel or daily,
        RUNAWAY: jobs.watch.channel or jobs.collect.channel or daily,
        "milestone": config.schedule.milestones.channel or daily,
    }


def _slack_target(config: Config, period: str) -> Target | Unavailable:
    if (client := slack_client(config)) is None:
        return Unavailable("slack", "set SLACK_BOT_TOKEN or SLACK_WEBHOOK_URL to post reports")
    from reports.delivery.slack import SlackTarget

    return SlackTarget(client, slack_channels(config)[period], renderer_for(config), config.settings.public_url)


def _beads_target(agent: Agent) -> Target | Unavailable:
    config, settings = agent.config, agent.config.settings.beads
    workspace = Workspace(config.repo.beads_dir, settings.timeout_seconds)
    first = config.parts[0].repo
    if not settings.use_bd or not workspace.has_bd():
        why = "bd is not on the PATH" if settings.use_bd else "use_bd is off"
        return Unavailable("beads", f"{why}, so the report is not stored as a task")
    with agent.warehouse.read() as db:
        last_read = CollectionLog(db, first.key, "beads").last_success()
    if first.is_elsewhere or last_read is None or last_read.origin != LIVE_ORIGIN:
        return Unavailable("beads", "bd has no working database here, so the report is not stored as a task")
    return BeadsTarget(workspace.bd, renderer_for(config), settings.report_issue_money)


def _github_targets(config: Config) -> list[Target | Unavailable]:
    settings = config.settings.sources.github
    if not settings or not (settings.report_issue or settings.recommendation_issues):
        return []
    from reports.delivery.github import IssueTracker, RecommendationsTarget, ReportIssueTarget

    tracker = IssueTracker(settings.base_url, config.repo.github or "", REPORT_LABEL, settings.timeout_seconds)
    targets: list[Target] = []
    if settings.report_issue:
        targets.append(ReportIssueTarget(tracker, renderer_for(config), settings.report_issue_money))
    if settings.recommendation_issues:
        targets.append(RecommendationsTarget(tracker, renderer_for(config)))
    return [
        target if config.repo.github else Unavailable(target.name, "set `repos[].github` to file issues")
        for target in targets
    ]
