"""Reads JSON Lines as they really arrive: merged badly, saved on Windows, commented by hand."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec

from collectors.common import limits, text_files
from collectors.common.reading import Problems, SourceError
from collectors.common.values import storable

_COMMENT_MARKS = (b"#", b"//", b"```")
_CONFLICT_MARKERS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")
_ID = re.compile(rb'"id"\s*:\s*"([^"]{1,200})"')

Record = dict[str, Any]


class BadLine(Exception):
    """The line cannot be used. The message says why."""


class PastLimit(BadLine):
    """The line may be valid, but is too long or too deeply nested to read."""


def too_deep() -> PastLimit:
    return PastLimit(f"nested deeper than the limit of {limits.JSON_DEPTH} levels; flatten or remove the line")


def read_file(path: Path, label: str, problems: Problems) -> Iterator[tuple[int, Record]]:
    """Yield each JSON object with its line number. `label` names the file in messages."""
    try:
        with path.open("rb") as stream:
            yield from read_stream(stream, label, problems)
    except OSError as error:
        raise SourceError(f"Cannot read {label}: {error.strerror}. Check that it is a file you may read.") from error


def read_stream(stream: IO[bytes], label: str, problems: Problems) -> Iterator[tuple[int, Record]]:
    """Yield each JSON object with its line number, and close the stream. Bad lines are counted in `problems`."""
    for number, raw in enumerate(_lines(stream), start=1):
        try:
            record = _record(raw)
        except BadLine as error:
            problems.skip(label, number, str(error))
            if raw is None or isinstance(error, PastLimit):
                problems.is_cut_short = True  # it may hold any record, so none counts as deleted
            else:
                problems.damaged_ids += [found.decode(errors="replace") for found in _ID.findall(raw)]
                problems.is_cut_short |= _trimmed(raw).startswith(b"{") and not raw.endswith(b"\n")
        else:
            if record is not None:
                yield number, record


def parse_object(line: bytes) -> Record:
    """Return the line's JSON object, or raise `BadLine` for anything else."""
    try:
        value = parse_value(line)
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise BadLine("not a JSON object" + _likely_fix(line.strip()))
    if line.count(b"{") + line.count(b"[") > limits.JSON_DEPTH and _is_too_deep(value):
        raise too_deep()
    return value


def parse_value(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except ValueError:
        # The standard parser is slower, but takes lone surrogates, NaN and raw tabs in text.
        return json.loads(text_files.decode(data), strict=False)


def encode(value: object) -> bytes:
    """Return the value as JSON, even if it holds a path that is not UTF-8. Unknown types are written as text."""
    try:
        return msgspec.json.encode(value, enc_hook=str)
    except UnicodeEncodeError:
        return msgspec.json.encode(storable(msgspec.to_builtins(value, enc_hook=str)))


def _record(raw: bytes | None) -> Record | None:
    if raw is None:
        raise PastLimit(limits.long_line(limits.RECORD_LINE_BYTES))
    line = _trimmed(raw)
    if not line or line.startswith(_COMMENT_MARKS):
        return None
    if line.startswith(_CONFLICT_MARKERS):
        raise BadLine("merge conflict marker")
    return parse_object(line)


def _trimmed(raw: bytes) -> bytes:
    # Files joined with `cat` carry a byte-order mark in the middle too.
    return raw.removeprefix(codecs.BOM_UTF8).strip()


def _likely_fix(line: bytes) -> str:
    if line == b"[" or line.startswith(b"[{"):
        return ", but an array; write one object to a line, as `jq -c '.[]'` does"
    if line == b"{":
        return ", but the start of one; write one object to a line, as `jq -c .` does"
    if line.startswith(b"{") and line[-10:].replace(b" ", b"").endswith((b"},", b",}")):
        return "; remove the last comma"
    return ""


def _is_too_deep(record: Record) -> bool:
    level: list[Any] = [record]
    for _ in range(limits.JSON_DEPTH):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return False
    return True


def _lines(stream: IO[bytes]) -> Iterator[bytes | None]:
    """Yield each line, whatever ends it, or None for one past the limit, which is never held whole in memory."""
    codec, limit = json.detect_encoding(stream.read(4).lstrip(b"\0")), limits.RECORD_LINE_BYTES
    utf16 = codec.startswith("utf-16")
    stream.seek(0)
    # Latin-1 passes every byte through unchanged, so that each line can have an encoding of its own.
    with io.TextIOWrapper(stream, codec if utf16 else "latin-1", errors="replace") as text:
        while line := text.readline(limit + 1):
            if len(line) <= limit or line.endswith("\n"):
                yield line.encode("utf-8" if utf16 else "latin-1")
                continue
            while line and not line.endswith("\n"):
                line = text.readline(limits.MIB)
            yield None
