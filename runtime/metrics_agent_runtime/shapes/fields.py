"""Reads a field in the same way from a dict and from an SDK's object."""

import json
from collections.abc import Mapping, Sequence
from typing import Any


def get(holder: Any, *path: str) -> Any:
    """Return the field at `path`, or None if any step is missing."""
    for key in path:
        holder = holder.get(key) if type(holder) is dict or isinstance(holder, Mapping) else getattr(holder, key, None)
    return holder


def items(value: Any) -> Sequence[Any]:
    """Return `value` if it is a list or a tuple, and else nothing. A generator is left unread."""
    return value if isinstance(value, list | tuple) else ()


def as_dict(value: Any) -> dict[str, Any]:
    """Return a new dict with the fields that an SDK would send for `value`."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        return dict(value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False))
    return dict(vars(value))


def _encodable(value: Any) -> Any:
    return as_dict(value) if isinstance(value, Mapping) or hasattr(value, "model_dump") else str(value)


_ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, default=_encodable)


def compact_json(value: Any) -> str:
    return _ENCODER.encode(value)
