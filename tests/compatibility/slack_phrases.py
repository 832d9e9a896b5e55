"""Spells out what the Slack bot's patterns match, for a release's record. Tests read the phrases from that record."""

from itertools import product
from re import _parser

from metrics_agent.surfaces.slack.verbs import VERBS
from metrics_agent.surfaces.slack.wording import _FILLER

_ARGUMENTS = {
    "days": ["7"],
    "period": ["daily"],
    "task_id": ["shop-1", "my shop:shop-1"],
    "name": ["coder-agent"],
    "session_id": ["plugin-run"],
    "month": ["2026-01"],
    "when": ["yesterday"],
}


def all_phrases():
    return [
        *(phrase for verb in VERBS for phrase in _matches(verb.pattern)),
        *(f"{word} health" for word in _matches(_FILLER.pattern)),
    ]


def _matches(pattern):
    """Return every text that the pattern matches, with examples for its named groups."""
    parsed = _parser.parse(pattern)
    examples = {number: _ARGUMENTS[name] for name, number in parsed.state.groupdict.items()}

    def sequence(items):
        return ["".join(parts) for parts in product(*(choices(kind.name, value) for kind, value in items))]

    def choices(kind, value):
        match kind, value:
            case "LITERAL", code:
                return [chr(code)]
            case "BRANCH", (_, branches):
                return [text for branch in branches for text in sequence(branch)]
            case "MAX_REPEAT", (0, 1, optional):
                return ["", *sequence(optional)]
            case "SUBPATTERN", (number, *_):
                return examples[number]
        raise ValueError(f"Cannot spell out {kind} in {pattern}")

    return sequence(parsed)
