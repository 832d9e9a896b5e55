"""Lenient readers for single values: whatever makes no sense becomes None."""

import os
import sys
from datetime import UTC, datetime, timedelta
from typing import Any

from collectors.common.limits import TEXT_CHARACTERS
from collectors.common.secrets import without_credentials

# Go writes its zero time as year 1; nothing that we read is older than Unix time or centuries ahead.
_PLAUSIBLE_YEARS = range(1971, 3000)
# Machines' clocks differ a little. A time further ahead of ours than this is wrong.
CLOCK_SLACK = timedelta(hours=2)


def timestamp(value: object) -> datetime | None:
    """Return an ISO 8601 date or time in UTC. One with no offset is taken as UTC."""
    if not isinstance(value, str) or not value:
        return None
    try:
        moment = datetime.fromisoformat(value if value[-1] == "Z" else value.strip().upper())
    except ValueError:
        return None
    if moment.year not in _PLAUSIBLE_YEARS:
        return None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def unix_time(value: object) -> datetime | None:
    """Return the time of a number of seconds since 1970."""
    return datetime.fromtimestamp(value, UTC) if isinstance(value, int | float) and 1e8 < value < 3e10 else None


def percentage(value: object) -> float | None:
    """Return a percentage. It may be above 100, since a limit can be overdrawn."""
    return (
        float(value) if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1000 else None
    )


def text(value: object) -> str | None:
    """Return stripped text that can be stored as UTF-8. Whole numbers are accepted, as ids are sometimes written so."""
    if isinstance(value, str):
        value = value[:TEXT_CHARACTERS]
        return (value if value.isascii() else utf8(value)).strip() or None
    return str(value) if type(value) is int else None


def text_with_urls(value: object) -> str | None:
    """Return a title or a reference as `text` does, with the credentials of any URL in it hidden."""
    return text(without_credentials(value[: 2 * TEXT_CHARACTERS]) if isinstance(value, str) else value)


def utf8(value: str) -> str:
    """Return text that can be stored and printed.

    A file name's bytes that are not UTF-8 become U+FFFD, as they do in agents' records, so that the two still match.
    """
    try:
        return value.encode(errors="surrogateescape").decode(errors="replace")
    except UnicodeEncodeError:  # half of an emoji
        return value.encode(errors="replace").decode()


def storable(value: Any) -> Any:
    """Return a JSON value with `utf8` applied to all its text."""
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    return utf8(value) if isinstance(value, str) and not value.isascii() else value


def file_name(path: str) -> str:
    """Return a path as it is stored. Bytes that are not UTF-8 are written like `\\xe9`, so that two names stay apart."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def word(value: object) -> str | None:
    """Return a keyword in lower case. It is interned, because many records hold the same few."""
    found = text(value)
    return sys.intern(found.lower()) if found else None


def whole_number(value: object) -> int | None:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return int(value if isinstance(value, int) else number) if number.is_integer() and abs(number) < 2**62 else None


def flag(value: object) -> bool:
    """Return whether the value means true. SQL dumps write booleans as 0 and 1."""
    return value.strip().lower() in ("true", "1") if isinstance(value, str) else value == 1
