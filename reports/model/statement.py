"""A calendar month's spend, for finance. Dollars are list prices or reported costs, without calls that have no price."""

from datetime import date

from msgspec import field

from reports.model.ledger import Cost
from reports.model.parts import Part


class StatementRow(Part, kw_only=True):
    """One project, person or model. `name` is None for the calls that record none."""

    name: str | None
    cost_usd: float | None
    # Its share of what flat-rate plans cost. None without plans.
    paid_usd: float | None
    before_usd: float | None
    unpriced_calls: int


class StatementLine(Cost, kw_only=True):
    """What one person spent on one model in one project."""

    project: str | None
    person: str | None
    model: str | None
    paid_usd: float | None


class Statement(Part, kw_only=True):
    """Each list adds up to `total_usd`. The defaults mean that the month's spend is unknown."""

    # The first day of the month.
    month: date
    is_running: bool
    # The first day with a recorded call, if that is later than the start of the month before.
    records_begin: date | None = None
    total_usd: float | None = None
    before_usd: float | None = None
    # None unless both months are known in full.
    change: float | None = None
    projects: list[StatementRow] = field(default_factory=list)
    people: list[StatementRow] = field(default_factory=list)
    models: list[StatementRow] = field(default_factory=list)
    lines: list[StatementLine] = field(default_factory=list)
