"""Chooses each conversation's budget for clearing, by what the budgets have saved on conversations of its intent."""

import math
import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from metrics_agent_runtime.locks import Lock

TUNED = "tuned"
# The most that experiments may be, at any time, of an intent's conversations since the start.
EXPLORED_SHARE = 0.2
# A miss costs time and may confuse the model, so it counts for this much beyond its recorded dollars.
MISS_USD = 0.02
MAX_OUTCOMES = 2000
_CHANCE_OF_EXPERIMENT = 0.5
_FEWEST_OUTCOMES = 5
_LEAST_LEAD = 0.005


@dataclass
class Outcome:
    """One conversation's totals so far. `intent` is the one that its budget was chosen for."""

    intent: str
    budget: str
    usd_before: float = 0
    usd_after: float = 0
    misses: int = 0

    def add(self, usd_before: float, usd_after: float, misses: int) -> None:
        self.usd_before += usd_before
        self.usd_after += usd_after
        self.misses += misses

    @property
    def gain(self) -> float:
        return self.usd_before - self.usd_after - MISS_USD * self.misses


class Bandit:
    """An epsilon-greedy bandit. It leaves the `usual` budget only for one that is better by a standard error."""

    def __init__(self, budgets: Iterable[str], usual: str, seed: int, earlier: Iterable[Outcome] = ()) -> None:
        self._budgets, self._usual, self._seed = tuple(budgets), usual, seed
        self._outcomes = deque(earlier, MAX_OUTCOMES)
        self._choices, self._experiments = Counter[str](), Counter[str]()
        self._lock = Lock()

    def choose(self, intent: str) -> Outcome:
        """Return a new conversation's outcome, with its budget. The caller adds each request's figures to it."""
        with self._lock:
            tried = self._tried(intent)
            budget = self._best(tried)
            self._choices[intent] += 1
            chance = random.Random(f"{self._seed} {intent} {self._choices[intent]} {len(self._outcomes)}")
            has_room = self._experiments[intent] + 1 <= EXPLORED_SHARE * self._choices[intent]
            if has_room and chance.random() < _CHANCE_OF_EXPERIMENT:
                self._experiments[intent] += 1
                others = [name for name in self._budgets if name != budget]
                budget = min(others, key=lambda name: (len(tried[name]), chance.random()))
            self._outcomes.append(Outcome(intent, budget))
            return self._outcomes[-1]

    def _tried(self, intent: str) -> dict[str, list[Outcome]]:
        tried = defaultdict(list)
        for outcome in self._outcomes:
            if outcome.intent == intent and outcome.usd_before > 0:
                tried[outcome.budget].append(outcome)
        return tried

    def _best(self, tried: dict[str, list[Outcome]]) -> str:
        known = {name: _saving(tried[name]) for name in self._budgets if len(tried[name]) >= _FEWEST_OUTCOMES}
        if self._usual not in known:
            return self._usual
        usual, usual_error = known[self._usual]
        leads = {name: saving - usual - math.hypot(error, usual_error) for name, (saving, error) in known.items()}
        best = max(leads, key=leads.__getitem__)
        return best if leads[best] > _LEAST_LEAD else self._usual


def _saving(outcomes: Sequence[Outcome]) -> tuple[float, float]:
    """Return the share of dollars saved, less misses, and its standard error."""
    before = sum(each.usd_before for each in outcomes)
    saving = sum(each.gain for each in outcomes) / before
    squares = sum((each.gain - saving * each.usd_before) ** 2 for each in outcomes)
    return saving, math.sqrt(squares * len(outcomes) / (len(outcomes) - 1)) / before
