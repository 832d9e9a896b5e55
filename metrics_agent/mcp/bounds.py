"""Keeps a reply small enough for a model's context."""

from typing import Any

import msgspec

MAX_BYTES = 40_000
_MAX_ITEMS = 200
_MAX_CHARACTERS = 2_000


def bounded(reply: Any) -> dict[str, Any]:
    """Long lists and texts are cut until it fits, and `truncated` then says where. Counts and totals stay whole."""
    whole = msgspec.json.decode(msgspec.json.encode(reply, enc_hook=str))
    items, characters = _MAX_ITEMS, _MAX_CHARACTERS
    while True:
        places: set[str] = set()
        cut: dict[str, Any] = _cut(whole, "", items, characters, places)
        cut |= {"truncated": [place[:100] for place in sorted(places)[:30]]} if places else {}
        if not items or len(msgspec.json.encode(cut)) <= MAX_BYTES:
            return cut
        items, characters = items // 2, max(characters // 2, 300)


def _cut(value: Any, place: str, items: int, characters: int, places: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _cut(each, f"{place}.{key}".lstrip("."), items, characters, places) for key, each in value.items()}
    if isinstance(value, list):
        if len(value) > items:
            places.add(place)
        return [_cut(each, place, items, characters, places) for each in value[:items]]
    if isinstance(value, str) and len(value) > characters:
        places.add(place)
        return value[:characters] + "…"
    return value
