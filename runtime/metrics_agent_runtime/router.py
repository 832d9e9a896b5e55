"""Stage 1: which intent a request has. Free rules come first, then likeness to examples, and last a model."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from metrics_agent_runtime import text
from metrics_agent_runtime.intents import CHAT, MULTI, Intent
from metrics_agent_runtime.matching import Index

if TYPE_CHECKING:
    from metrics_agent_runtime.embeddings import Embedder

CALLBACK_TOKENS = 300
UNSURE = 0.5
_RULE, _HINT = 1.0, 0.4
# How much likeness to the examples weighs against a rule.
_BY_MEANING, _BY_WORDS = 3.0, 2.0
_NEAREST_EXAMPLES = 3
_MOST_CLAUSES = 6
_SMALL_TALK = re.compile(
    r"(?:\W*(?:hi|hello|hey|yo|good (?:morning|afternoon|evening|night)|morning|thanks?(?: you)?(?: a lot| so much)?"
    r"|thx|cheers|bye|goodbye|there|how are you(?: doing)?(?: today)?|how'?s it going"
    r"|你好|您好|早上好|早安|晚安|谢谢你?|多谢|再见|在吗|辛苦了|[呀啊啦哈])){1,4}\W*",
    re.IGNORECASE,
)
_CLAUSE_BREAK = re.compile(
    r"(\.\s+(?=[a-z])|[;；。？！?!]\s*|,?\s+(?:and then|and also|and|then|also|plus|after that|afterwards)\s+|,\s+|[，、]"
    r"|然后|之后|顺便|另外|同时|接着|并且|并|再)",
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
    """`method` is small_talk, rules, examples or callback. `rules` names those that matched."""

    intent: str
    confidence: float
    method: str
    rules: list[str] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)


class Router:
    def __init__(
        self, intents: Sequence[Intent], embedder: Embedder | None, classify: Callable[[str], str] | None
    ) -> None:
        self.intents, self.classify = intents, classify
        listed = [(intent.name, example) for intent in intents for example in intent.examples]
        self._owners = {
            name: [number for number, (owner, _) in enumerate(listed) if owner == name] for name in dict(listed)
        }
        self._examples = Index([("", example) for _, example in listed], embedder)
        self._rules = [
            (intent.name, f"{intent.name}:{kind}", weight, re.compile(pattern, re.IGNORECASE | re.ASCII))
            for intent in intents
            for kind, weight, patterns in (
                ("pattern", _RULE, intent.patterns),
                ("keyword", _RULE, _any_of(intent.keywords)),
                ("hint", _HINT, _any_of(intent.hints)),
            )
            for pattern in patterns
        ]

    def route(self, request: str) -> Route:
        request = text.ends(request.strip())
        if _SMALL_TALK.fullmatch(request):
            return Route(CHAT, 1.0, "small_talk", ["chat:small_talk"])
        by_rules, hits = self._by_rules(request)
        parts = self._parts(request)
        if len({part.intent for part in parts}) > 1:
            return Route(MULTI, 0.85, "rules", hits, parts)
        best, margin = _best(by_rules)
        method = "rules"
        if margin < 2 * _RULE:
            by_examples = self._by_examples(request, with_meaning=True)
            best, margin = _best({name: score + by_examples[name] for name, score in by_rules.items()})
            method = "rules" if by_rules[best] >= _RULE else "examples"
        route = Route(best, round(1 - 0.75 * math.exp(-1.5 * margin), 4), method, hits, [Part(best, request)])
        return self._ask(request, route) if self.classify and route.confidence < UNSURE else route

    def _by_rules(self, request: str) -> tuple[dict[str, float], list[str]]:
        scores, hits = dict.fromkeys((intent.name for intent in self.intents), 0.0), []
        for intent, name, weight, pattern in self._rules:
            if found := {match[0].lower() for match in pattern.finditer(request)}:
                scores[intent] += weight * math.sqrt(min(len(found), 4))
                hits.append(name)
        return scores, list(dict.fromkeys(hits))

    def _by_examples(self, request: str, *, with_meaning: bool) -> dict[str, float]:
        owners, index = self._owners, self._examples
        scores = dict.fromkeys((intent.name for intent in self.intents), 0.0)
        for weight, likeness in (
            (_BY_WORDS, index.by_words(request)),
            (_BY_MEANING, with_meaning and index.by_meaning(request)),
        ):
            for name, numbers in owners.items() if likeness else ():
                nearest = sorted((likeness[number] for number in numbers if likeness), reverse=True)[:_NEAREST_EXAMPLES]
                scores[name] += weight * sum(nearest) / len(nearest)
        return scores

    def _parts(self, request: str) -> list[Part]:
        """The clauses that clearly ask for work of one kind."""
        pieces = _CLAUSE_BREAK.split(re.sub(r"```.*?(?:```|$)", " ``` ", request, flags=re.DOTALL))
        if len(pieces) == 1:
            return []
        clauses = list(zip(["", *pieces[1::2]], pieces[::2], strict=True))[:_MOST_CLAUSES]
        intents = [self._clause_intent(clause, with_meaning=False) for _, clause in clauses]
        # One job is plain. The model is worth its time only for finding a second in the two halves around a conjunction.
        if len(set(filter(None, intents))) == 1 and len(clauses) == 2 and clauses[1][0].strip(" ,.?!").isalpha():
            intents = [
                intent or (self._clause_intent(clause, with_meaning=True) if len(clause.split()) > 3 else None)
                for intent, (_, clause) in zip(intents, clauses, strict=True)
            ]
        return [
            Part(intent, clause.strip(), bool(_IN_ORDER.search(joint)))
            for intent, (joint, clause) in zip(intents, clauses, strict=True)
            if intent
        ]

    def _clause_intent(self, clause: str, *, with_meaning: bool) -> str | None:
        by_rules, by_examples = self._by_rules(clause)[0], self._by_examples(clause, with_meaning=with_meaning)
        scores = {name: score + by_examples[name] for name, score in by_rules.items()}
        best, margin = _best(scores)
        return best if best != CHAT and scores[best] >= _RULE and margin >= _HINT * (1 + with_meaning) else None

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


def _any_of(words: Sequence[str]) -> list[str]:
    """English words stand whole, with any common ending. Chinese has no edges to its words."""
    english = "|".join(re.escape(word) for word in sorted(words, key=len, reverse=True) if word.isascii())
    others = "|".join(re.escape(word) for word in words if not word.isascii())
    return (
        ["|".join(filter(None, (english and rf"(?<![\w/-])(?:{english})(?:e?s|ed|ing)?(?![\w-])", others)))]
        if words
        else []
    )


def _best(scores: dict[str, float]) -> tuple[str, float]:
    """With its lead. Chat is listed first, and so wins a tie."""
    (best, top), (_, second), *_ = sorted(scores.items(), key=lambda pair: -pair[1])
    return best, top - second
