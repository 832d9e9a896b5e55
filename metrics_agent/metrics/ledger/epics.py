"""What each epic has cost, with all that is below it."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import get_args

from metrics_agent.metrics.arithmetic import usd
from metrics_agent.metrics.ledger.costs import cost
from metrics_agent.metrics.tasks.dependencies import reachable
from metrics_agent.warehouse.connection import Connection, Row, scripts_beside
from reports.model.ledger import ByOutcome, EpicCost, Outcome

sql = scripts_beside(__file__)

_OUTCOMES = get_args(Outcome)
_SUMMED = ("tasks", "cost_usd", "tokens", "calls", "unpriced_calls", *_OUTCOMES)


def costliest_epics(db: Connection, limit: int) -> list[EpicCost]:
    """Return the epics that have spend in `listed`. A `limit` of 0 lists all."""
    rows = {row["id"] or place: row for place, row in enumerate(db.rows(sql("family_spend")))}
    totals = roll_up(
        {key: {name: row[name] for name in _SUMMED if row[name] is not None} for key, row in rows.items()},
        {key: [parent for parent in row["parents"] if parent in rows] for key, row in rows.items()},
    )
    epics = [(row, totals[key]) for key, row in rows.items() if row["is_epic"] and totals[key]["tasks"]]
    epics.sort(key=lambda epic: (*_costliest_first(epic[1]), epic[0]["id"]))
    return [_epic_cost(own, total) for own, total in epics[: limit or None]]


def roll_up(own: Mapping[Hashable, Row], parents: Mapping[Hashable, Sequence[Hashable]]) -> dict[Hashable, Row]:
    """Return each task's sums plus those of all below it. A task counts once, however many paths lead up from it.

    Sums are handed up from the leaves, so that a deep tree takes no longer than a wide one.
    """
    totals = {task: dict(sums) for task, sums in own.items()}
    children_left = Counter(parent for each in parents.values() for parent in each)
    pending, handed_up = [task for task in own if not children_left[task]], set()
    while pending:
        task = pending.pop()
        if len(parents[task]) == 1:
            _add(totals[parents[task][0]], totals[task])
            handed_up.add(task)
        for parent in parents[task]:
            children_left[parent] -= 1
            if not children_left[parent]:
                pending.append(parent)
    # These have several parents, or lie in or above a cycle. Handing them up would count them twice where paths meet.
    others = {task: dict(totals[task]) for task in own if parents[task] and task not in handed_up}
    for task, sums in others.items():
        for ancestor in reachable([task], parents.__getitem__) - {task}:
            _add(totals[ancestor], sums)
    return totals


def _add(total: Row, sums: Row) -> None:
    for name, value in sums.items():
        total[name] = total.get(name, 0) + value


def _costliest_first(total: Row) -> tuple[object, ...]:
    return "cost_usd" not in total, -total.get("cost_usd", 0), -total.get("tokens", 0)


def _epic_cost(own: Row, total: Row) -> EpicCost:
    return EpicCost(
        id=own["id"],
        title=own["title"],
        tasks=total["tasks"] - own["tasks"],
        by_outcome=ByOutcome(**{name: usd(total.get(name, 0)) for name in _OUTCOMES if "cost_usd" in total}),
        **cost(dict.fromkeys(_SUMMED) | total),
    )
