"""Failures that a user can act on. Each message names the cause and the fix."""

import re


class MetricsError(Exception):
    """The work could not be done."""

    def __str__(self) -> str:
        """Return the message in a form that can be sent and stored, even if it names a path that is not UTF-8."""
        return re.sub("[\ud800-\udfff]", "\ufffd", super().__str__())


class DamagedWarehouseError(MetricsError):
    """The warehouse's file cannot be read until it is replaced."""


class NoDataError(MetricsError):
    """No source is present or listed, so there is nothing to report on."""


class ConfigError(MetricsError):
    """The configuration or an argument is wrong."""


class NotFoundError(ConfigError):
    """No task, agent or report has the name that was asked for."""


class SourceOffError(ConfigError):
    """What was asked for needs a source that is not listed."""
