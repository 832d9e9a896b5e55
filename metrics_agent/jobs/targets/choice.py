"""The targets that a period's report is owed to."""

from __future__ import annotations

from metrics_agent.agent import Agent
from metrics_agent.jobs.targets.beads import beads_target
from metrics_agent.jobs.targets.files import JsonTarget
from metrics_agent.jobs.targets.protocol import Target, Unavailable
from metrics_agent.jobs.targets.slack import slack_target


def targets_for(agent: Agent, period: str) -> list[Target | Unavailable]:
    config = agent.config
    targets = [JsonTarget(agent), slack_target(config, period)]
    if period == "weekly" and config.settings.beads.report_issue:
        targets.append(beads_target(agent))
    if period == "weekly" and config.settings.sources.github:
        from metrics_agent.jobs.targets.github import github_targets

        targets += github_targets(config, config.settings.sources.github)
    return targets
