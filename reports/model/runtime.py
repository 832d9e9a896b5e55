"""How the runtime middleware is doing. Rates are percentages, as everywhere in a report."""

from msgspec import field

from reports.model.parts import Part


class Savings(Part, kw_only=True):
    """What trimming requests saved against sending everything, at cache prices.

    Both sides are the runtime's estimates, and a saving may be negative. `overstated_requests` were recorded by
    runtime 0.1.0, whose saving was too high.
    """

    requests: int
    tokens_before: int
    tokens_after: int
    tokens_saved_percent: float | None
    usd_before: float
    usd_after: float
    usd_saved: float
    usd_saved_percent: float | None = None
    overstated_requests: int | None = None


class Dimension(Part, kw_only=True):
    """One weighted part of the health score."""

    name: str
    weight: float
    score: float | None


class Hits(Part, kw_only=True):
    """How often a routing method, a rule or a reason to change nothing applied."""

    name: str
    count: int
    percent: float | None


class Tuning(Part, kw_only=True):
    """One intent: the latest values that its policy started from, the mean of its limits, and what came of them."""

    intent: str
    requests: int
    tool_accuracy: float | None
    pressure: float | None
    stability: float | None
    token_budget: int | None
    history_depth: int | None
    tool_share: float | None
    tools_sent_percent: float | None = None
    tools_missed_percent: float | None = None
    usd_saved_percent: float | None = None


class RuntimeRecord(Part, kw_only=True):
    """The runtime middleware's figures for a window. They are None if unknown."""

    requests: int | None = None
    failures: int | None = None
    lexical_requests: int | None = None
    requests_without_usage: int | None = None
    added_ms_p95: float | None = None
    health_score: float | None = None
    dimensions: list[Dimension] = field(default_factory=list)
    savings: Savings | None = None
    shadow_savings: Savings | None = None
    unchanged: list[Hits] = field(default_factory=list)
    methods: list[Hits] = field(default_factory=list)
    rules: list[Hits] = field(default_factory=list)
    tuning: list[Tuning] = field(default_factory=list)
