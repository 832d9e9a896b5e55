"""Stage 1: finds a request's intent. It tries rules first, then a local classifier, then the caller's model."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from metrics_agent_runtime import classifier, text
from metrics_agent_runtime.classifier import LABELS, Linear
from metrics_agent_runtime.intents import CHAT, MULTI, Intent, built_in
from metrics_agent_runtime.matching import Index
from metrics_agent_runtime.rules import RULE, Rules, by_intent

if TYPE_CHECKING:
    from metrics_agent_runtime.embeddings import Embedder

CALLBACK_TOKENS = 300
UNSURE = 0.5
_LIKE_AN_EXAMPLE = 0.55
_SMALL_TALK = re.compile(
    r"(?:\W*(?:hi|hello|hey|yo|good (?:morning|afternoon|evening|night)|morning|thanks?(?: you)?(?: a lot| so much)?"
    r"|thx|cheers|bye|goodbye|there|how are you(?: doing)?(?: today)?|how'?s it going"
    r"|你好|您好|早上好|早安|晚安|谢谢你?|多谢|再见|在吗|辛苦了|[呀啊啦哈])){1,4}\W*",
    re.IGNORECASE,
)
_IN_ORDER = re.compile("then|after|然后|之后|接着|再", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """One piece of work in a request."""

    intent: str
    text: str
    follows: bool = False


@dataclass(frozen=True)
class Route:
    """A request's intent, and how it was found.

    `method` is small_talk, rules, classifier, callback, or lock if the conversation kept its previous intent.
    """

    intent: str
    confidence: float
    method: str
    rules: list[str] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)


class Router:
    def __init__(
        self,
        own: Sequence[Intent],
        embedder: Embedder | None,
        classify: Callable[[str], str] | None,
        models: Mapping[str, Linear] | None = None,
    ) -> None:
        self.intents = list({intent.name: intent for intent in (*built_in(), *own)}.values())
        self.classify, self.models = classify, models or classifier.trained()
        self._embedder = embedder
        self.rules, self._own_rules = Rules(built_in()), Rules(own)
        self._examples = [(intent.name, example) for intent in own for example in intent.examples]
        self._likeness = Index([("", example) for _, example in self._examples], embedder)

    @property
    def embedder(self) -> Embedder | None:
        """Return the model if the classifier was trained on it. One that is still downloading does not count."""
        return self._embedder if self._embedder and self._embedder.is_minilm else None

    def route(self, request: str) -> Route:
        request = text.ends(request.strip())
        if _SMALL_TALK.fullmatch(request):
            return Route(CHAT, 1.0, "small_talk", ["chat:small_talk"])
        route = self._own(request) or self._built_in(request)
        return self._ask(request, route) if self.classify and route.confidence < UNSURE else route

    def chances(self, request: str, hits: Mapping[str, float]) -> tuple[list[float], list[list[float]]]:
        """Return each label's probability for the whole request, and for each of its clauses."""
        meaning = self.embedder.vector(request).tolist() if self.embedder and not text.is_chinese(request) else ()
        whole = self.models["meaning" if meaning else "words"].chances(classifier.features(request, hits, meaning))
        split = classifier.clauses(request)
        if len(split) < 2:
            return whole, []
        return whole, [
            self.models["words"].chances(classifier.features(clause, self.rules.hits(clause))) for _, clause in split
        ]

    def _own(self, request: str) -> Route | None:
        hits = self._own_rules.hits(request)
        if named := [intent for intent, score in by_intent(hits).items() if score >= RULE]:
            return Route(
                named[0] if len(named) == 1 else MULTI,
                0.9,
                "rules",
                list(hits),
                [Part(each, request) for each in named],
            )
        likeness, (intent, _) = max(
            zip(self._likeness.similarity(request), self._examples, strict=True), default=(0, ("", ""))
        )
        return (
            Route(intent, round(likeness, 4), "classifier", list(hits), [Part(intent, request)])
            if likeness >= _LIKE_AN_EXAMPLE
            else None
        )

    def _built_in(self, request: str) -> Route:
        hits = self.rules.hits(request)
        scores = by_intent(hits)
        if len(scores) == 1 and max(scores.values()) >= 2 * RULE and len(classifier.clauses(request)) == 1:
            return Route(min(scores), 0.95, "rules", list(hits), [Part(min(scores), request)])
        whole, by_clause = self.chances(request, hits)
        (spanning,) = self.models["spanning"].chances(classifier.spanning_features(request, whole, by_clause))
        if spanning >= 0.5:
            return Route(MULTI, round(spanning, 4), "classifier", list(hits), _parts(request, whole, by_clause))
        best = LABELS[whole.index(max(whole))]
        confidence = max(whole) ** 2 / max(sum(whole), 1e-9)
        # Distrust the classifier on a request of very few words that matched no rule.
        if not hits:
            confidence *= min(len(text.stems(request)) / 4, 1)
        method = "rules" if scores.get(best, 0) >= RULE else "classifier"
        return Route(best, round(confidence, 4), method, list(hits), [Part(best, request)])

    def _ask(self, request: str, unsure: Route) -> Route:
        assert self.classify
        names = [*(intent.name for intent in self.intents), MULTI]
        question = text.cut(
            f"Answer with one word. Which kind of request is this: {', '.join(names)}?\n\n{request}",
            CALLBACK_TOKENS - 50,
        )
        answer = str(self.classify(question)).lower()
        named = [name for name in names if re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", answer)]
        return Route(named[0], 0.75, "callback", unsure.rules, [Part(named[0], request)]) if len(named) == 1 else unsure


def _parts(request: str, whole: list[float], by_clause: list[list[float]]) -> list[Part]:
    """Return each kind of work that the request asks for, in the order of its clauses."""
    split, by_clause = classifier.clauses(request), by_clause or [whole]
    chance = {label: whole[label] + max(each[label] for each in by_clause) for label in range(1, len(LABELS))}
    ranked = sorted(chance, key=lambda label: -chance[label])
    asked = ranked[:2] + [label for label in ranked[2:] if chance[label] >= 1]
    places = {label: max((each[label], -number) for number, each in enumerate(by_clause))[1] * -1 for label in asked}
    return [
        Part(LABELS[label], split[places[label]][1].strip(), bool(_IN_ORDER.search(split[places[label]][0])))
        for label in sorted(asked, key=lambda label: places[label])
    ]
