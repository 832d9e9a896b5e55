"""The base of every part of the report."""

from msgspec import Struct


class Part(Struct, rename="camel", kw_only=True):
    """Swarm coordinators read camelCase keys."""
