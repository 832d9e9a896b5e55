"""The base of every part of the report, and the parts that several sections use."""

from msgspec import Struct


class Part(Struct, rename="camel", kw_only=True):
    """Swarm coordinators read camelCase keys."""


class Task(Part, kw_only=True):
    """A task or a pull request that the report names."""

    id: str
    title: str
    age_hours: float | None = None
    agent: str | None = None
    priority: int | None = None


class Duration(Part, kw_only=True):
    """Over `n` cases."""

    mean_minutes: float | None = None
    median_minutes: float | None = None
    n: int = 0
