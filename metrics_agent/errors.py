"""Failures that a user can act on. Each message names the cause and the fix."""

import re


class MetricsError(Exception):
    """The work could not be done."""


class ConfigError(MetricsError):
    """The configuration or an argument is wrong."""


class NotFoundError(ConfigError):
    """No task, agent or report has the name that was asked for."""


class SourceOffError(ConfigError):
    """What was asked for needs a source that is not listed."""


def for_parameters(error: Exception) -> str:
    """The message, with each option of the command line named as HTTP and MCP name it."""
    return re.sub(
        r"--(days|since|until|week|limit|profile|scope|id|window|lookback-days|no-collect)\b",
        lambda found: found[1].replace("-", "_"),
        str(error),
    )
