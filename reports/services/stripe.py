"""Revenue, from Stripe."""

from reports.parts import Part


class Revenue(Part, kw_only=True):
    active_subscriptions: int | None = None
    recent_cancellations: int | None = None
    mrr: dict[str, float] | None = None
