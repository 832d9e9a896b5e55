"""Infrastructure, from AWS."""

from reports.parts import Part


class Infrastructure(Part, kw_only=True):
    api_latency_p99_ms: float | None = None
    api_error_rate: float | None = None
    storage_bytes: int | None = None
    object_count: int | None = None
