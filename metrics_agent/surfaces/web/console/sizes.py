"""Estimates the memory that a page's variables take."""

import sys
from dataclasses import fields, is_dataclass
from typing import Any

from msgspec import Struct, structs

# More parts than this are the rows of a list, which are judged by an evenly spread sample.
_MOST_FIELDS = 100
_SAMPLE = 20


def size_in_bytes(value: Any) -> int:
    """Return roughly the size of a value with all that it holds. What it holds twice counts twice."""
    parts = _parts(value)
    sample = parts[:: len(parts) // _SAMPLE or 1] if len(parts) > _MOST_FIELDS else parts
    held = sum(map(size_in_bytes, sample)) * len(parts) // len(sample) if sample else 0
    return sys.getsizeof(value) + held


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, Struct):
        return list(structs.astuple(value))
    return [getattr(value, each.name) for each in fields(value)] if is_dataclass(value) else []
