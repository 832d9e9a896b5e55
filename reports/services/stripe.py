"""Revenue, from Stripe."""

from datetime import datetime

from reports.parts import Part


class Revenue(Part, kw_only=True):
    test_mode: bool | None = None
    snapshot_at: datetime | None = None
    # Set where the source failed or is stale, or the snapshot is too old to stand for the report's time.
    as_of: datetime | None = None
    active_subscriptions: int | None = None
    ending_subscriptions: int | None = None
    past_due_subscriptions: int | None = None
    trialing_subscriptions: int | None = None
    unpriced_subscriptions: int | None = None
    recent_cancellations: int | None = None
    payment_failure_cancellations: int | None = None
    mrr: dict[str, float] | None = None
    mrr_change: dict[str, float] | None = None
    mrr_change_since: datetime | None = None
