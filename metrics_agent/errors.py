"""Failures that a user can act on. Each message names the cause and the fix."""


class MetricsError(Exception):
    """The work could not be done."""


class DamagedWarehouseError(MetricsError):
    """The warehouse's file cannot be read until it is replaced."""


class ConfigError(MetricsError):
    """The configuration or an argument is wrong."""


class NotFoundError(ConfigError):
    """No task, agent or report has the name that was asked for."""


class SourceOffError(ConfigError):
    """What was asked for needs a source that is not listed."""
