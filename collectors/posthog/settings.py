"""The `sources.posthog` section of the configuration."""

from collectors.remote import ServiceSettings


class PostHogSettings(ServiceSettings, frozen=True):
    pass
