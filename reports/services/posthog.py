"""Product usage, from PostHog."""

from typing import Literal

from reports.parts import Part


class FlagUsage(Part, kw_only=True):
    flag: str = ""
    users: int = 0


class ProductUsage(Part, kw_only=True):
    active_users: int | None = None
    active_users_before: int | None = None
    active_users_change: float | None = None
    compared_with: Literal["week", "period"] = "week"
    events: int | None = None
    errors: int | None = None
    # `error_count` as a percentage of `error_base`, both of which count what `error_denominator` names.
    error_rate: float | None = None
    error_count: int | None = None
    error_base: int | None = None
    error_denominator: Literal["events", "users"] | None = None
    agent_sessions_started: int | None = None
    agent_tasks_completed: int | None = None
    feature_flags: list[FlagUsage] | None = None
    feature_flags_partial: bool = False
