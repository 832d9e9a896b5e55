"""Generated input that several parsers' tests share."""

import codecs
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import strategies as st

# What means something to JSON, YAML, CSV or `splitlines`, and letters of one to four bytes.
AWKWARD = "aZ9 \t\n\"'\\,;:#*&-[]{}é中\x85\u2028😀"
texts = st.text(AWKWARD, max_size=12)
scalars = st.sampled_from([None, True, 0, -1, 7, 10**30, 1.5, float("nan"), "", "7", "x", "\ud83d", "\0", "2026-01-07"])
junk = scalars | st.lists(scalars, max_size=2) | st.sampled_from([{}, {"id": 1}, [[]], [{}], [{"type": []}]])
moments = st.integers(0, 70 * 365 * 86_400).map(lambda n: datetime(2001, 1, 1, tzinfo=UTC) + timedelta(seconds=n))
# Among them a half-hour offset, a half-hour clock change, and one at midnight.
zones = st.sampled_from(["UTC", "Europe/Berlin", "Asia/Kolkata", "Australia/Lord_Howe", "America/Santiago"]).map(
    ZoneInfo
)
task_ids = st.sampled_from(["s-1", "s-12", "s-1.2", "web-a1b", "my_app-7", "gt-wisp-x9"])

_ENCODINGS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (b"", "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (b"", "utf-16-le"),
]
savings = st.tuples(st.sampled_from(_ENCODINGS), st.sampled_from(["\n", "\r\n", "\r"]))


def saved(text, saving):
    (mark, codec), line_end = saving
    return mark + text.replace("\n", line_end).encode(codec)


def strung(*pieces, between="", most=12):
    """Text made of a language's own tokens, which gets further into its parser than random characters do."""
    return st.lists(st.sampled_from(pieces), max_size=most).map(between.join)


def in_any_case(word):
    return st.sampled_from([word, word.upper(), word.title()])


def places_in(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place for key, child in children for place in [(*path, key), *places_in(child, (*path, key))]]


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def damaged(value):
    """The value with junk at one of its places."""
    return st.builds(replaced, st.just(value), st.sampled_from(places_in(value)), junk)
