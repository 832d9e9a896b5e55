"""Scores documents against a request: by shared words and, once a model has embedded them, by meaning."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from metrics_agent_runtime import text
from metrics_agent_runtime.background import Job

if TYPE_CHECKING:
    from metrics_agent_runtime.embeddings import Embedder

_WORDS_BESIDE_MEANING = 0.35
# A query waits this long for documents that are still being embedded, and is then matched by words.
_PATIENCE_SECONDS = 0.25
_NOT_EMBEDDED = "metrics-agent-runtime matches by words, as embedding failed (%s)."


class _TermIndex:
    """An index that scores documents by the cosine similarity of TF-IDF vectors."""

    def __init__(self, documents: Sequence[str], terms: Callable[[str], list[str]]) -> None:
        self.terms, self.size = terms, len(documents)
        counts = [Counter(terms(document)) for document in documents]
        spread = Counter(term for count in counts for term in count)
        self.rarity = {term: math.log(1 + self.size / holders) for term, holders in spread.items()}
        self.postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for number, count in enumerate(counts):
            for term, weight in self._weights(count).items():
                self.postings[term].append((number, weight))

    def scores(self, query: str) -> list[float]:
        scores = [0.0] * self.size
        for term, weight in self._weights(Counter(self.terms(query))).items():
            for number, held in self.postings.get(term, ()):
                scores[number] += weight * held
        return scores

    def _weights(self, count: Counter[str]) -> dict[str, float]:
        # Words that are in no document still get weight. Otherwise one accidental shared word would be a perfect match.
        weights = {term: (1 + math.log(times)) * self.rarity.get(term, 1) for term, times in count.items()}
        length = math.hypot(*weights.values())
        return {term: weight / length for term, weight in weights.items()}


class Index:
    """A search index over (name, description) pairs."""

    def __init__(self, documents: Sequence[tuple[str, str]], embedder: Embedder | None) -> None:
        whole = [f"{text.spaced(name)}: {description[:1000]}".removeprefix(": ") for name, description in documents]
        self._indexes = [_TermIndex(whole, terms) for terms in (text.stems, text.fragments)]
        views = [
            [(1, each), (0.2, text.spaced(name)), (1, " ".join(text.keywords(each)))] if name else [(1.0, each)]
            for each, (name, _) in zip(whole, documents, strict=True)
        ]
        self._embedder = embedder
        self._matrix = Job(lambda: embedder.matrix(views), _NOT_EMBEDDED) if embedder and documents else None

    @property
    def is_embedded(self) -> bool:
        return self._matrix is not None and self._matrix.result() is not None

    def by_words(self, query: str) -> list[float]:
        return [sum(pair) / 2 for pair in zip(*(index.scores(query) for index in self._indexes), strict=True)]

    def by_meaning(self, query: str) -> list[float] | None:
        """Return each document's embedding similarity, or None if no model is ready or it cannot read the query."""
        if self._embedder is None or self._matrix is None or not self._embedder.is_ready():
            return None
        matrix = self._matrix.result(_PATIENCE_SECONDS)
        if matrix is None or (text.is_chinese(query) and not self._embedder.knows_chinese):
            return None
        return list((matrix @ self._embedder.vector(query)).tolist())

    def similarity(self, query: str) -> list[float]:
        """Return each document's similarity, at most 1, for comparing with a threshold."""
        return self.by_meaning(query) or self.by_words(query)

    def ranking(self, query: str) -> list[float]:
        """Return scores that combine meaning and words. Use them only for ordering."""
        words, meaning = self.by_words(query), self.by_meaning(query)
        return (
            words
            if meaning is None
            else [one + _WORDS_BESIDE_MEANING * two for one, two in zip(meaning, words, strict=True)]
        )
