"""The `sources.github` section of the configuration."""

from collectors.remote import Hours, ServiceSettings


class GitHubSettings(ServiceSettings, frozen=True):
    every_hours: Hours = 0
