"""The places that a scheduled report is sent to."""

from metrics_agent.jobs.targets.choice import targets_for
from metrics_agent.jobs.targets.files import JsonTarget
from metrics_agent.jobs.targets.protocol import ALERT, Payload, Target, Targets, Unavailable
from metrics_agent.jobs.targets.slack import slack_client
from metrics_agent.jobs.targets.text import renderer

__all__ = [
    "ALERT",
    "JsonTarget",
    "Payload",
    "Target",
    "Targets",
    "Unavailable",
    "renderer",
    "slack_client",
    "targets_for",
]
