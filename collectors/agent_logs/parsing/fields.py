"""Reads the counts, times and model names that several agents write alike."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta

from collectors.common import values
from collectors.common.git_remotes import normalise_remote

Count = Annotated[int, Meta(ge=0, le=10**13)]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CLAUDE_VERSION = re.compile(r"(?<=\d)\.(?=\d)")


def time_of(value: object) -> datetime | None:
    """Convert milliseconds since 1970, or a written time, to a datetime."""
    if isinstance(value, int | float) and 1e11 < value < 3e13:
        return _EPOCH + timedelta(milliseconds=value)
    return values.timestamp(value)


def nested(value: Any, *keys: str) -> Any:
    """Return the value at a path of keys, or None if the path leads nowhere."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def model_name(value: object) -> str | None:
    """Return a model's name as its maker spells it: `claude-opus-4-8` for `claude-opus-4.8`."""
    name = values.text(value)
    return _CLAUDE_VERSION.sub("-", name) if name and name.startswith("claude-") else name


def remote(url: object) -> str | None:
    """Return a recorded remote's address as `host/owner/name`."""
    return normalise_remote((values.text(url) or "").partition("?")[0])


def cost(value: object) -> float | None:
    """Return a recorded cost. Agents write 0 where they have no price or a subscription pays, so that is no cost."""
    return float(value) if isinstance(value, int | float) and 0 < value < 1e6 else None
