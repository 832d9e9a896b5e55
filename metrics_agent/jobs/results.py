"""What a job returns. It imports little, since an idle `watch` needs it too."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, field

from collectors.common.secrets import redact

if TYPE_CHECKING:
    from metrics_agent.jobs.outbox import OutboxKey
    from reports.model.report import Report, SourceStatus

State = Literal["sent", "already_sent", "would_send", "skipped", "failed"]


class Delivery(Struct):
    """What happened to one report or alert at one target."""

    target: str
    state: State
    detail: str
    period: str
    period_key: str

    @classmethod
    def of(cls, key: OutboxKey, state: State, detail: str) -> Delivery:
        return cls(key.target, state, redact(detail), key.period, key.period_key)


class JobResult(Struct, kw_only=True):
    report: Report | None = None
    deliveries: list[Delivery] = field(default_factory=list)
    failed_sources: list[str] = field(default_factory=list)
    # For each of those, the cause and the fix.
    causes: dict[str, str] = field(default_factory=dict)
    rebuilt: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Set only by `run due`, which goes on to the next job after a failure.
    error: str | None = None

    def note_failures(self, sources: Iterable[SourceStatus]) -> None:
        self.causes = {source.name: source.detail or "" for source in sources if source.state == "failed"}
        self.failed_sources = list(self.causes)

    @property
    def problems(self) -> list[str]:
        failed = (f"{delivery.target}: {delivery.detail}" for delivery in self.deliveries if delivery.state == "failed")
        return [*(f"The source {source} failed." for source in self.failed_sources), *dict.fromkeys(failed)]
