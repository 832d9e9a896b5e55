"""Infrastructure, from AWS."""

from datetime import datetime

from msgspec import field

from reports.parts import Part


class ApiFigures(Part, kw_only=True):
    name: str = ""
    type: str = "rest"
    stage: str | None = None
    region: str | None = None
    # The name, with what it takes to tell it from the others.
    label: str = ""
    requests: int | None = None
    errors: int | None = None
    error_rate: float | None = None
    latency_p99_ms: float | None = None
    latency_is_worst_part: bool = False


class BucketFigures(Part, kw_only=True):
    name: str = ""
    region: str | None = None
    storage_bytes: int | None = None
    object_count: int | None = None
    measured_at: datetime | None = None


class Infrastructure(Part, kw_only=True):
    # Whether CloudWatch was asked about this window.
    is_collected: bool = False
    # The worst API's, named by `slowest_api`.
    api_latency_p99_ms: float | None = None
    slowest_api: str | None = None
    api_error_rate: float | None = None
    api_errors: int | None = None
    api_requests: int | None = None
    storage_bytes: int | None = None
    object_count: int | None = None
    storage_as_of: datetime | None = None
    apis: list[ApiFigures] = field(default_factory=list)
    buckets: list[BucketFigures] = field(default_factory=list)
