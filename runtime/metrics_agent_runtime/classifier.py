"""The intent classifier: linear models over a request's words, rule hits and embedding.

training/train.py makes their weights.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from metrics_agent_runtime import text

LABELS = ("chat", "coding", "github", "trading", "search")
WEIGHTS_FILE = Path(__file__).with_name("weights.json")
Features = dict[str, float]

_MAX_CLAUSES = 6
_CLAUSE_BREAK = re.compile(
    r"(\.\s+|[;；。？！?!]\s*|,?\s+(?:and then|and also|and|then|also|plus|after that|afterwards)\s+|,\s+|[，、]"
    r"|然后|之后|顺便|另外|同时|接着|并且|并|再)",
    re.IGNORECASE,
)
_JOINS = re.compile(
    r"\b(?:and|then|also|plus|after|afterwards|both)\b|然后|之后|顺便|另外|同时|接着|并|再|还有", re.IGNORECASE
)
_TOKEN = re.compile(rf"[{text.CHINESE}]|[a-z]+|\d+|[?#$%/]")


def clauses(request: str) -> list[tuple[str, str]]:
    """Split a request into (separator, clause) pairs. The separator is the words or marks before the clause."""
    pieces = _CLAUSE_BREAK.split(re.sub(r"```.*?(?:```|$)", " ``` ", request, flags=re.DOTALL))
    return [pair for pair in zip(["", *pieces[1::2]], pieces[::2], strict=True) if pair[1].strip()][:_MAX_CLAUSES]


def features(request: str, hits: Mapping[str, float], meaning: Sequence[float] = ()) -> Features:
    """Return the features from which a request's label is predicted.

    Stop words are kept, because "how do I" and "what's the" say much about the intent.
    """
    words = ["0" if word.isdigit() else word[:6] for word in _TOKEN.findall(request.lower())]
    pairs = {f"{first} {second}" for first, second in pairwise(["^", *words])}
    fragments = {f"~{fragment}" for fragment in text.fragments(request) if fragment.isascii()}
    # The scales come from cross-validation. A rule's is small, or the model would lean on the rules and learn few words.
    return (
        _scaled(set(words), 2.5)
        | _scaled(pairs, 1.4)
        | _scaled(fragments, 1.8)
        | {name: 0.3 * min(weight, 2) for name, weight in hits.items()}
        | {f"@{number}": 2.2 * value for number, value in enumerate(meaning)}
        | {"": 1}
    )


def _scaled(terms: set[str], scale: float) -> Features:
    """Weigh the terms so that a long request counts about as much as a short one."""
    return dict.fromkeys(terms, scale / math.sqrt(len(terms) + 2))


def spanning_features(request: str, whole: Sequence[float], by_clause: Sequence[Sequence[float]]) -> Features:
    """Return the features that predict whether a request asks for two kinds of work.

    `whole` holds each label's probability for the whole request, and `by_clause` for each clause.
    """
    first, second, *_ = sorted(range(1, len(LABELS)), key=lambda label: -whole[label])
    pairs = [
        min(one[label], other[another])
        for number, one in enumerate(by_clause)
        for other in by_clause[number + 1 :]
        for label in range(1, len(LABELS))
        for another in range(1, len(LABELS))
        if label != another
    ]
    return {
        "chat": whole[0],
        "first": whole[first],
        "second": math.sqrt(whole[second]),
        "second in a clause": max((chances[second] for chances in by_clause), default=0),
        "two clauses differ": max(pairs, default=0),
        "is one clause": float(len(by_clause) < 2),
        "has a conjunction": float(bool(_JOINS.search(request))),
        "length": math.log1p(text.tokens(request)),
        "": 1,
    }


@dataclass(frozen=True)
class Linear:
    weights: Mapping[str, Sequence[float]]

    def chances(self, given: Features) -> list[float]:
        """Return the probability of each label."""
        sums = [0.0] * len(self.weights[""])
        for name, value in given.items():
            for label, weight in enumerate(self.weights.get(name, ())):
                sums[label] += value * weight
        return [1 / (1 + math.exp(-max(total, -50))) for total in sums]


@cache
def trained() -> dict[str, Linear]:
    """Load the three models.

    `words` and `meaning` give each label's probability. `spanning` gives the probability that several labels apply.
    """
    return {name: Linear(weights) for name, weights in json.loads(WEIGHTS_FILE.read_text(encoding="utf-8")).items()}
