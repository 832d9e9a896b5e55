"""Lays out the picture of spend flowing from agents or models to outcomes. `console/flow.html.j2` draws it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from metrics_agent.metrics.ledger.splits import Flow
from reports.model.ledger import Outcome

_MOST_SOURCES = 6
# In pixels. A node takes at least the room of its label, which has two lines.
_TOTAL_THICKNESS, _LABEL_HEIGHT, _GAP = 170, 42, 8
# Anything thinner would not be seen.
_THINNEST = 1


@dataclass(frozen=True)
class Node:
    # None stands for the smaller sources together.
    name: str | None
    amount: float
    top: float
    height: float

    @property
    def middle(self) -> float:
        return self.top + self.height / 2

    @property
    def bottom(self) -> float:
        return self.top + max(self.height, _THINNEST)


@dataclass(frozen=True)
class Band:
    source: str | None
    outcome: str
    amount: float
    # The heights of its middle at either end.
    left: float
    right: float
    thickness: float

    @property
    def outline(self) -> str:
        """The band as an SVG path, 100 units wide."""
        half = max(self.thickness, _THINNEST) / 2
        left_top, right_top = round(self.left - half, 1), round(self.right - half, 1)
        left_bottom, right_bottom = round(self.left + half, 1), round(self.right + half, 1)
        upper = f"M0 {left_top}C50 {left_top} 50 {right_top} 100 {right_top}"
        return f"{upper}V{right_bottom}C50 {right_bottom} 50 {left_bottom} 0 {left_bottom}Z"


@dataclass(frozen=True)
class FlowChart:
    # If not, no call has a price, and the amounts are tokens.
    is_in_dollars: bool
    sources: list[Node]
    outcomes: list[Node]
    bands: list[Band]
    height: float
    # How many sources the node without a name stands for.
    others: int


def flow_chart(flows: Sequence[Flow]) -> FlowChart | None:
    """Return the picture, in which thickness is in proportion to spend. None if nothing was spent."""
    is_in_dollars = any(flow.cost_usd for flow in flows)
    amounts = {(flow.name, flow.outcome): (flow.cost_usd or 0) if is_in_dollars else flow.tokens for flow in flows}
    if not (total := sum(amounts.values())):
        return None
    names = _largest_first(amounts)
    shown: list[str | None] = [*names] if len(names) <= _MOST_SOURCES else [*names[: _MOST_SOURCES - 1], None]
    cells = {source: dict.fromkeys(get_args(Outcome), 0.0) for source in shown}
    for (name, outcome), amount in amounts.items():
        if amount:
            cells[name if name in cells else None][outcome] += amount
    left = {source: sum(row.values()) for source, row in cells.items()}
    right = {outcome: sum(row[outcome] for row in cells.values()) for outcome in get_args(Outcome)}
    scale = _TOTAL_THICKNESS / total
    height = max(sum(_room(amount * scale) for amount in side.values()) for side in (left, right))
    sources, outcomes = _stack(left, scale, height), _stack(right, scale, height)
    bands = _bands(cells, sources, outcomes, scale)
    return FlowChart(is_in_dollars, sources, outcomes, bands, height, len(names) - len(shown) + 1)


def _largest_first(amounts: Mapping[tuple[str, Outcome], float]) -> list[str]:
    totals: dict[str, float] = defaultdict(float)
    for (name, _), amount in amounts.items():
        totals[name] += amount
    return sorted((name for name in totals if totals[name]), key=lambda name: -totals[name])


def _room(thickness: float) -> float:
    return max(thickness, _LABEL_HEIGHT) + _GAP


def _stack(amounts: Mapping[Any, float], scale: float, height: float) -> list[Node]:
    """Place the nodes one below the other, spread over the height."""
    spare = (height - sum(_room(amount * scale) for amount in amounts.values())) / len(amounts)
    nodes, top = [], 0.0
    for name, amount in amounts.items():
        room = _room(amount * scale) + spare
        nodes.append(Node(name, amount, top + (room - amount * scale) / 2, amount * scale))
        top += room
    return nodes


def _bands(
    cells: Mapping[str | None, Mapping[str, float]], sources: list[Node], outcomes: list[Node], scale: float
) -> list[Band]:
    bands, arrivals = [], {node.name: node.top for node in outcomes}
    for source in sources:
        departure = source.top
        for outcome, amount in cells[source.name].items():
            if thickness := amount * scale:
                middles = departure + thickness / 2, arrivals[outcome] + thickness / 2
                bands.append(Band(source.name, outcome, amount, *middles, thickness))
                departure += thickness
                arrivals[outcome] += thickness
    return bands
