"""Reduces what people type to the words that matter."""

import html
import re
import string
import unicodedata
from collections.abc import Iterator

# Other people's mentions and line ends also set a request apart from the talk around it.
_BREAK = re.compile(r"<[@!][^<>]*>|\n")
# Slack makes a link of anything like an address, such as the task id `shop.io`.
_LINK = re.compile(r"<(?:[^<>|]*\|)?([^<>]*)>")
# Stands for a mention that is part of a question.
COLLEAGUE = "that colleague"
_EMOJI = re.compile(r"(?<!\w):[\w+-]+:")
_MARKS = string.punctuation + "\u2018’“”«»–—¿¡。"
_FILLER = re.compile(
    r"@?beads|hey|hi|hello|please|pls|thanks?|thx|can|could|would|you|show|give|get|me|us|the|our|for|last|now|today|cc",
    re.IGNORECASE,
)


def readings(text: str) -> Iterator[str]:
    """Yield the texts to try: the whole message, each part after a mention, then the part before. Case is kept."""
    first, *others = _BREAK.split(_visible(text))
    for part in (" ".join([first, *others]), *others, first):
        if words := _words(part):
            yield words


def question_words(text: str) -> list[str]:
    """Return every word of the message without its markup, and a comma wherever a clause ends. Case is kept."""
    # A mention after such a word is a condition of the question, and not a greeting.
    text = re.sub(r"(?i)\b(did|does|has|is|by|for|of|from|on|to) <@[^<>]*>", rf"\1 {COLLEAGUE}", _visible(text))
    text = html.unescape(_EMOJI.sub(" ", _LINK.sub(r"\1", _BREAK.sub(" , ", text))))
    text = re.sub(r"(?i)(?<!what)(?<!how)(?<!who)(?<!let)['’]s\b|['’]|@beads\b|^/?beads\b", "", text)
    text = re.sub(r"[?!;]|,|[.:](?!\S)| [-–—]+ ", " , ", text.replace("&", " and "))
    words = [word if word in (",", "$") else word.strip(_MARKS) for word in text.split()]
    return " ".join(filter(None, words)).strip(", ").split()


def _visible(text: str) -> str:
    """Drop the invisible characters that come along with pasted text, and emoji, which say nothing here."""
    text = unicodedata.normalize("NFKC", text)
    return "".join(mark for mark in text if unicodedata.category(mark) not in ("Cf", "So", "Sk") and mark != "\ufe0f")


def _words(text: str) -> str:
    text = html.unescape(_EMOJI.sub(" ", _LINK.sub(r"\1", text)))
    words = [word.strip(_MARKS) for word in re.split(r"[\s,;=]+", text)]
    # `spend` takes a day or a month in words.
    kept = ("last", "today") if any(word.lower() in ("spend", "spending") for word in words) else ()
    return " ".join(word for word in words if word and (word.lower() in kept or not _FILLER.fullmatch(word)))
