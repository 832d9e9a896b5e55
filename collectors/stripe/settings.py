"""The `sources.stripe` section of the configuration."""

from collectors.remote import Hours, ServiceSettings


class StripeSettings(ServiceSettings, frozen=True):
    every_hours: Hours = 24
