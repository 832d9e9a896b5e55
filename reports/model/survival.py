"""How many of agents' lines that landed are still on the default branch some days later."""

from msgspec import field

from reports.model.parts import Part


class LineCounts(Part, kw_only=True):
    """`lines_unfinished` landed too recently to be judged, and are in no other figure."""

    lines_landed: int = 0
    lines_alive: int = 0
    alive_percent: float | None = None
    lines_unfinished: int = 0
    # The cost of the calls that led to the commits which hold `lines_landed`.
    cost_usd: float | None = None
    usd_per_hundred_lines: float | None = None


class WorkerLines(LineCounts, kw_only=True):
    """The lines of one agent program or one model."""

    name: str


class Survival(LineCounts, kw_only=True):
    """Agents' landed lines that were written in a window, or whose `days` since landing ended in it."""

    days: int
    by_agent: list[WorkerLines] = field(default_factory=list)
    by_model: list[WorkerLines] = field(default_factory=list)
