"""Product usage, from PostHog."""

from reports.parts import Part


class ProductUsage(Part, kw_only=True):
    active_users: int | None = None
    error_rate: float | None = None
