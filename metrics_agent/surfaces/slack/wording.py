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
_EMOJI = re.compile(r"(?<!\w):[\w+-]+:")
_MARKS = string.punctuation + "\u2018’“”«»–—¿¡。"
_FILLER = re.compile(
    r"@?beads|hey|hi|hello|please|pls|thanks?|thx|can|could|would|you|show|give|get|me|us|the|our|for|last|now|today|cc",
    re.IGNORECASE,
)


def readings(text: str) -> Iterator[str]:
    """Yield the texts to try: the whole message, each part after a mention, then the part before. Case is kept."""
    text = unicodedata.normalize("NFKC", text)
    # Invisible characters come along with pasted text, and emoji say nothing here.
    text = "".join(mark for mark in text if unicodedata.category(mark) not in ("Cf", "So", "Sk") and mark != "\ufe0f")
    first, *others = _BREAK.split(text)
    for part in (" ".join([first, *others]), *others, first):
        if words := _words(part):
            yield words


def _words(text: str) -> str:
    text = html.unescape(_EMOJI.sub(" ", _LINK.sub(r"\1", text)))
    words = [word.strip(_MARKS) for word in re.split(r"[\s,;=]+", text)]
    # `spend` takes a day or a month in words.
    kept = ("last", "today") if any(word.lower() in ("spend", "spending") for word in words) else ()
    return " ".join(word for word in words if word and (word.lower() in kept or not _FILLER.fullmatch(word)))
