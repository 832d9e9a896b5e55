"""Finds known task ids in branch and folder names."""

import re
from collections.abc import Container

_WORD = re.compile(r"[^\W_]+")
_CHILD_SUFFIX = re.compile(r"\.\d")
_MAX_WORDS_IN_ID = 8


def ids_in(name: str, known: Container[str]) -> set[str]:
    """Ids that stand whole in the name: `s-1` is not found in `s-12` or `s-1.2`."""
    words = list(_WORD.finditer(name))
    return {
        candidate
        for index, first in enumerate(words)
        for last in words[index : index + _MAX_WORDS_IN_ID]
        if (candidate := name[first.start() : last.end()]) in known and not _CHILD_SUFFIX.match(name, last.end())
    }
