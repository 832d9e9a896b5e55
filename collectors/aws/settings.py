"""The `sources.aws` section of the configuration."""

from collectors.remote import ServiceSettings


class AwsSettings(ServiceSettings, frozen=True):
    pass
