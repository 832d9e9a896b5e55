"""Formats numbers, times and names for people to read. None is shown as unknown, never as zero."""

import math
import re
import shlex
from collections.abc import Sequence
from datetime import date, datetime, timedelta

UNKNOWN = "unknown"
_BARS = "▁▂▃▄▅▆▇█"
# Terminal escapes, line breaks, and the marks that reverse the text around them.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")


def plain(text: object) -> str:
    """Put outside text on one line, and remove the control characters that a terminal would obey."""
    return _CONTROLS.sub(" ", str(text))


def shorten(text: str, length: int = 70) -> str:
    """Cut text to the length at the end of a word, unless that would lose over half of it, as in a path."""
    if len(text) <= length:
        return text
    whole_words = text[:length].rpartition(" ")[0].rstrip(" ,;:-–—(/&+")
    return (whole_words if 2 * len(whole_words) >= length else text[: length - 1].rstrip()) + "…"


def shorten_beside(text: str, neighbour: str, width: int) -> str:
    """Shorten text so that it shares a line with its neighbour, such as an id, but never to a few letters."""
    return shorten(text, max(width - len(neighbour), width // 2))


def month_name(day: date) -> str:
    return f"{day:%B %Y}"


def date_range(start: datetime, end: datetime) -> str:
    """Name a range by its local dates: "1 to 31 Jan 2026". An end at midnight belongs to the day before."""
    first, last = start.date(), (end - timedelta.resolution).date()
    opening = f" {first:%b %Y}" if first.year != last.year else f" {first:%b}" if first.month != last.month else ""
    return ("" if first == last else f"{first.day}{opening} to ") + f"{last.day} {last:%b %Y}"


def upper_first(text: str) -> str:
    """Capitalise the first letter, and leave the rest as it is."""
    return text[:1].upper() + text[1:]


def singular(plural: str) -> str:
    return plural.removesuffix("s")


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def number(value: float | None, missing: str = UNKNOWN) -> str:
    return missing if value is None else f"{value:,.1f}".removesuffix(".0")


def count(value: float, noun: str, plural: str | None = None) -> str:
    return f"{number(value)} {noun if value == 1 else plural or noun + 's'}"


def percent(value: float | None, missing: str = UNKNOWN) -> str:
    if value is None:
        return missing
    # Rounding must not turn "nearly all" into all, or "a few" into none.
    near_an_end = 0 < value < 1 or 99 < value < 100
    return f"{min(max(value, 0.1), 99.9):.1f}%" if near_an_end else f"{value:,.0f}%"


def fine_percent(value: float) -> str:
    """Format a percentage with one decimal below 10%, where `percent` would round too much away."""
    if 0 < value < 0.1:
        return "under 0.1%"
    return f"{number(value)}%" if 0 < value < 10 else percent(value)


def share_of(part: float | None, whole: float | None) -> str:
    return share(part / whole if part is not None and whole else None)


def change(value: float | None, missing: str = "–") -> str:
    if value is None:
        return missing
    return "no change" if value == 0 else ("+" if value > 0 else "−") + percent(abs(value))


def reduction(saved_percent: float | None) -> str:
    """Format a saving as a change: 20% saved is "−20%"."""
    return change(None if saved_percent is None else -saved_percent)


def milliseconds(value: float) -> str:
    return f"{number(value if value < 10 else round(value))} ms"


def is_under_a_minute(in_hours: float) -> bool:
    return in_hours * 60 < 1


def minutes(value: float | None, missing: str = UNKNOWN) -> str:
    if value is None:
        return missing
    if value < 1:
        return "under 1 min"
    if value < 90:
        return f"{value:.0f} min"
    size, unit = (value / 60, "h") if value < 48 * 60 else (value / (24 * 60), "d")
    return f"{number(size if size < 10 else round(size))} {unit}"


def hours(value: float | None, missing: str = UNKNOWN) -> str:
    return minutes(None if value is None else value * 60, missing)


def listing(items: Sequence[str]) -> str:
    """Join items as "a, b and c"."""
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def sparkline(values: Sequence[float | None]) -> str:
    top = max(filter(None, values), default=1)
    return "".join("·" if value is None else _BARS[round(value / top * (len(_BARS) - 1))] for value in values)


def text_bar(value: float, highest: float) -> str:
    """Draw a bar of up to 30 blocks. Any value above zero gets at least one."""
    return "█" * math.ceil(30 * value / highest)


def amount(value: float) -> str:
    """Format money of any currency exactly: with no decimals, two, or the three that some currencies have."""
    decimals = next((places for places in (0, 2) if value == round(value, places)), 3)
    return f"{value:,.{decimals}f}"


def dollars(value: float | None, missing: str = UNKNOWN) -> str:
    if value is None:
        return missing
    if 0 < value < 0.005:
        return "under $0.01"
    return f"${value:,.0f}" if value >= 1000 else f"${value:,.2f}".removesuffix(".00")


def cents(value: float | None, missing: str = UNKNOWN) -> str:
    """Format dollars to the cent however large they are, as a statement does."""
    return missing if value is None else f"${value:,.2f}"


def signed_cents(value: float | None) -> str:
    if value is None:
        return "–"
    return ("+" if value > 0 else "−" if value < 0 else "") + cents(abs(value))


def compact(value: float | None, missing: str = UNKNOWN) -> str:
    """Abbreviate a large count, such as of tokens: "12.5k", "3M"."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value is not None and value >= max(size * 0.9995, 10_000):
            return number(value / size if value < 100 * size else round(value / size)) + suffix
    return number(value, missing)


def share(fraction: float | None, missing: str = UNKNOWN) -> str:
    return percent(None if fraction is None else 100 * fraction, missing)


def shell_word(text: str) -> str:
    """Quote a name for a command that a page prints."""
    return shlex.quote(text)


def alert_name(alert_id: str) -> str:
    """Turn an alert's id into words: "source_failing:github" becomes "source failing (github)"."""
    rule, _, subject = alert_id.partition(":")
    return rule.replace("_", " ") + (f" ({subject.replace(':', ', ')})" if subject else "")


def alert_label(alert_id: str) -> str:
    """Turn an alert's id into words, with its repository: "queue_depth@shop" becomes "queue depth in shop"."""
    name, _, repository = (alert_id, "", "") if alert_id.startswith("budget") else alert_id.partition("@")
    return alert_name(name) + (f" in {repository}" if repository else "")


def first_sentence(text: str) -> str:
    """Return the text up to the first full stop that another sentence follows."""
    return re.split(r"(?<=\.) (?=[A-Z`])", text, maxsplit=1)[0]


def times(number: float) -> str:
    return "once" if round(number) == 1 else count(round(number), "time")
