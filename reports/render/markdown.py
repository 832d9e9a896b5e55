"""Keeps outside text from being read as Markdown."""

import re
from urllib.parse import quote

from markupsafe import Markup

from reports.render.words import plain

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_SPECIAL = re.compile(
    r"""[\\`*\[\]|~<>]
    | &(?=\#?\w+;)                    # would be an entity
    | (?<![^\W_])_ | _(?![^\W_])      # inside a word, an underscore is plain
    | ^(?:\#+|[-+=]+)(?=\ |$)         # would open a heading or a list
    """,
    re.VERBOSE,
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


def escape(value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    text = _SPECIAL.sub(lambda found: _ENTITIES.get(found[0]) or "\\" + found[0], plain(value))
    return Markup(_NUMBERED.sub(r"\1\\\2", text))


def code(value: object) -> Markup:
    """Return a code span, or escaped text if the value could break out of one."""
    text = plain(value).strip()
    return Markup(f"`{text}`") if text and not re.search(r"[`|<>\\]", text) else escape(text)


def linked(text: object, address: str | None) -> Markup:
    """Return the text as a link, or as it is where there is no address."""
    return Markup(f"[{escape(text)}](<{quote(address, safe=':/?=%#@')}>)") if address else escape(text)


def with_code(text: str) -> Markup:
    """Escape one of our own messages, keeping the commands and settings between its backticks as code."""
    parts = text.split("`") if text.count("`") % 2 == 0 else [text]
    return Markup("").join(code(part) if index % 2 else escape(part) for index, part in enumerate(parts))
