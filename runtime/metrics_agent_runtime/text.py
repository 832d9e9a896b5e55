"""Words and tokens, in English and Chinese, without a tokenizer."""

import math
import re

CHINESE = "\u3400-\u9fff"
_NAME_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_&-]+")
_WORD = re.compile(rf"[{CHINESE}]+|[^\W_{CHINESE}]+")
_CHINESE = re.compile(f"[{CHINESE}]")
_ENDING = re.compile(r"(?:ing|ed|es|s|e)$")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        """a an the and or of to in on for with from by at is are be can you me my i we it this that please help need want
        would like could some any your as do how what provide give tell find get know looking able specific information
        about am im there which will have has our us more also really""",
    )
)
# A pasted log says what it is about at its ends, and the time for a request must not grow with it.
_READ_CHARACTERS = 600


def tokens(text: str) -> int:
    """An estimate: a token for four characters of ASCII, and about one for each other character."""
    wide = 0 if text.isascii() else (len(text.encode(errors="replace")) - len(text)) // 2
    return math.ceil((len(text) - wide) / 4) + wide


def cut(text: str, most_tokens: int) -> str:
    """Its beginning."""
    while tokens(text) > most_tokens:
        text = text[: len(text) * most_tokens // tokens(text)]
    return text


def listed(name: str, description: str) -> str:
    """A line of a list that the model chooses from."""
    return f"- {name}: {cut(description, 25)}"


def ends(text: str) -> str:
    return text if len(text) <= 2 * _READ_CHARACTERS else f"{text[:_READ_CHARACTERS]}\n{text[-_READ_CHARACTERS:]}"


def spaced(name: str) -> str:
    return _NAME_BREAK.sub(" ", name)


def is_chinese(text: str) -> bool:
    return 4 * len(_CHINESE.findall(text)) > len(text)


def keywords(text: str) -> list[str]:
    return [word for word in _WORD.findall(spaced(text).lower()) if word not in _FILLER]


def stems(text: str) -> list[str]:
    """Chinese has no spaces, so each pair of its characters counts as a word."""
    return [
        stem
        for word in keywords(text)
        for stem in (_runs(word, 2) if _CHINESE.match(word) else [_ENDING.sub("", word)[:6]])
    ]


def fragments(text: str) -> list[str]:
    """They match across typos and run-together names."""
    return [part for word in keywords(text) for part in (word if _CHINESE.match(word) else _runs(f"^{word[:24]}$", 4))]


def _runs(word: str, length: int) -> list[str]:
    return [word[start : start + length] for start in range(max(len(word) - length + 1, 1))]
