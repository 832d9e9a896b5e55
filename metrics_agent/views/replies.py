"""What a view gives back. Each surface shows it as JSON, or fills its template."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar

from msgspec import Struct, structs

from metrics_agent.metrics.dataset import Dataset
from metrics_agent.periods import Window
from metrics_agent.views.tables import Table
from reports.model.parts import Part, by_field_name
from reports.model.report import SourceStatus


class ReplyWindow(Struct):
    start: datetime
    end: datetime
    timezone: str


class Coverage(Struct):
    """The keys that a reply about a window of time has beside its figures."""

    window: ReplyWindow
    profile: str | None


class SourceState(Struct):
    """What a reply says of each source that it rests on."""

    name: str
    state: str
    as_of: datetime | None
    skipped: int
    detail: str | None
    # Sentences on usage that is not counted. If there are any, the reply's tokens and dollars are lower bounds.
    gaps: list[str]


@dataclass(frozen=True)
class Reply:
    """Figures, with what they cover. `View.ask` fills in each field that the view's function leaves empty."""

    body: Any
    template: str = ""
    # For a notification in Slack.
    title: str = ""
    coverage: Coverage | None = None
    sources: list[SourceStatus] = field(default_factory=list)
    # The time whose spend the figures rest on, if that is not the window of `coverage`.
    spend_window: Window | None = None
    # The window's tokens and dollars, from which a template says what kind of dollars it shows.
    totals: Struct | None = None
    # The error of each smell detector that crashed, by its name.
    failed_detectors: dict[str, str] = field(default_factory=dict)
    # Its rows for CSV. `View.ask` fills this in if asked to, with `make_table` or else from the view's `table`.
    table: Table | None = None
    make_table: Callable[[], Table] | None = None

    # If not, the surface warns of stale and failed sources beside the template's text.
    shows_sources: ClassVar[bool] = False

    def to_json(self) -> dict[str, Any]:
        """Return the JSON document, with snake_case keys, for msgspec to encode."""
        states = [
            SourceState(each.name, each.state, each.as_of, each.skipped, each.detail, each.gaps)
            for each in self.sources
        ]
        return dict(by_field_name(self.body)) | self._coverage() | {"sources": states}

    def variables(self) -> dict[str, Any]:
        """Return the variables of its template."""
        # Released templates get the parts of a report as dictionaries, and other nested values as they are.
        result = by_field_name(self.body) if isinstance(self.body, Part) else structs.asdict(self.body)
        return {"result": result | self._coverage(), "totals": self.totals}

    @property
    def result(self) -> dict[str, Any]:
        return dict(self.variables()["result"])

    def _coverage(self) -> dict[str, Any]:
        return dict(by_field_name(self.coverage)) if self.coverage else {}


@dataclass(frozen=True)
class StatusReply(Reply):
    """A reply whose body has `sources` of its own, and whose template gets it whole under the name `variable`."""

    variable: str = ""
    shows_sources: ClassVar[bool] = True

    def to_json(self) -> dict[str, Any]:
        return dict(by_field_name(self.body))

    def variables(self) -> dict[str, Any]:
        return {self.variable: self.body}


def coverage(data: Dataset, window: Window, profile: str | None) -> Coverage:
    return Coverage(ReplyWindow(window.start, window.end, data.config.zone.key), profile)
