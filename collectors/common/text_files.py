"""Turns a file's bytes into text, as editors, shells and spreadsheets save it."""

import codecs
import json
import math
from pathlib import Path

from collectors.common import limits


def decode(data: bytes) -> str:
    """Return the bytes as text: UTF-8 or UTF-16 where they are that, else Windows' cp1252."""
    # Most files are plain ASCII, and every command reads one. ASCII in UTF-16 has zero bytes.
    if data.isascii() and b"\0" not in data:
        return data.decode()
    from charset_normalizer import from_bytes

    data = data.removeprefix(codecs.BOM_UTF8)
    # The library's scores are turned off: with them it reads valid UTF-8 such as "€5" as cp1252.
    best = from_bytes(
        data,
        cp_isolation=[json.detect_encoding(data.lstrip(b"\0")), "latin_1"],
        steps=1,
        chunk_size=0,
        language_threshold=math.inf,
        preemptive_behaviour=False,
    )[0]
    # Latin-1 stands in for cp1252 above, because it fits any bytes.
    return data.decode(best.encoding.replace("latin_1", "cp1252"), errors="replace")


def beginning(path: Path) -> str:
    """Return the start of a file that should hold a line or two, or "" if there is no such file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return decode(file.read(limits.SMALL_FILE_BYTES))
