"""Reads JSON Lines as they really arrive: merged badly, saved on Windows, commented by hand."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec

from collectors.base import Problems, SourceError

_CONFLICT_MARKERS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")
_ID = re.compile(rb'"id": ?"([^"]{1,200})"')

Record = dict[str, Any]


def read_file(path: Path, label: str, problems: Problems) -> Iterator[tuple[int, Record]]:
    """Yield each JSON object with its line number. `label` names the file in messages."""
    try:
        with path.open("rb") as stream:
            yield from read_stream(stream, label, problems)
    except OSError as error:
        raise SourceError(f"Cannot read {label}: {error.strerror}. Check that it is a file you may read.") from error


def read_stream(stream: IO[bytes], label: str, problems: Problems) -> Iterator[tuple[int, Record]]:
    for number, raw in enumerate(_utf8_lines(stream), start=1):
        # Files joined with `cat` carry a byte-order mark in the middle too.
        line = raw.removeprefix(codecs.BOM_UTF8).strip()
        if not line or line.startswith((b"#", b"//")):
            continue
        if line.startswith(_CONFLICT_MARKERS):
            problems.skip(label, number, "merge conflict marker")
        elif (record := parse_object(line)) is None:
            problems.skip(label, number, "not a JSON object")
            problems.damaged_ids += [found.decode(errors="replace") for found in _ID.findall(line)]
            problems.is_cut_short |= line.startswith(b"{") and not raw.endswith(b"\n")
        else:
            yield number, record


def parse_object(line: bytes) -> Record | None:
    try:
        value = msgspec.json.decode(line)
    except (ValueError, RecursionError):
        # The standard parser is slower, but takes lone surrogates, NaN and raw tabs in text.
        try:
            value = json.loads(_decode(line), strict=False)
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, dict) else None


def _decode(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", errors="replace")


def _utf8_lines(stream: IO[bytes]) -> Iterator[bytes]:
    head = stream.read(2)
    stream.seek(0)
    if head in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):  # what `>` writes in Windows PowerShell
        yield from stream.read().decode("utf-16", errors="replace").encode().splitlines(keepends=True)
        return
    for line in stream:
        if b"\r" in line:
            yield from line.replace(b"\r\n", b"\n").replace(b"\r", b"\n").splitlines(keepends=True)
        else:
            yield line
