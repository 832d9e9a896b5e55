"""Reads JSON-lines files that grow at their end, continuing where the last read stopped.

A file that was truncated, replaced or moved is read again from its start. The warehouse drops the repeated calls.
"""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import IO, Any

import msgspec
from msgspec import Struct, field

from collectors.agent_logs.parsing.increments import FileCursor, Sink, size_in, unfinished, unreadable
from collectors.agent_logs.parsing.lines import LineParser
from collectors.agent_logs.parsing.rows import Rows
from collectors.agent_logs.parsing.zstd import unpacked
from collectors.common import jsonl, limits, values
from collectors.common.jsonl import BadLine
from collectors.common.reading import Problems, SourceError

_CHECKED_BYTES = 1024
_BUFFER_BYTES = 1 << 20
# Rows are handed over this often, so that a file of gigabytes needs little memory.
_SLICE_BYTES = 64 << 20


class FilePosition(Struct):
    offset: int = 0
    lines: int = 0
    checksum: int = 0
    parser: Any = None
    problems: Problems = field(default_factory=Problems)
    # The file ended inside a line that is over the length limit, and is already counted as skipped.
    is_in_long_line: bool = False


class FileToParse(Struct):
    path: str
    signature: str
    state: str


class Parsed(Struct):
    """The rows of one slice of a file, or the reason why the file cannot be read."""

    rows: Rows = field(default_factory=Rows)
    cursor: FileCursor | None = None
    failure: str | None = None
    finished_bytes: int = 0


def read_files(
    parser: type[LineParser], changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink
) -> None:
    from collectors.agent_logs.parsing import workers

    jobs = [
        FileToParse(path, signature, cursors[path].state if path in cursors else "")
        for path, signature in changed.items()
    ]
    # Messages between processes cannot hold a path that is not UTF-8.
    shared = [job for job in jobs if values.file_name(job.path) == job.path]
    own = [job for job in jobs if values.file_name(job.path) != job.path]
    count = workers.count_for(shared)
    results = workers.parse_in_workers(parser, shared, count) if count > 1 else parse_files(parser, shared)
    for parsed in chain(results, parse_files(parser, own)):
        if parsed.cursor:
            sink.add(parsed.rows.batches(), parsed.cursor)
        if parsed.failure:
            sink.fail(parsed.failure)
        sink.advance(parsed.finished_bytes)


def parse_files(parser: type[LineParser], jobs: Iterable[FileToParse]) -> Iterator[Parsed]:
    for job in jobs:
        try:
            for rows, cursor in _parse_file(parser, job.path, job.signature, job.state):
                yield Parsed(rows, cursor, finished_bytes=size_in(cursor.signature))
        except SourceError as error:
            yield Parsed(failure=str(error), finished_bytes=size_in(job.signature))


def _parse_file(
    new_parser: type[LineParser], path: str, signature: str, state: str
) -> Iterator[tuple[Rows, FileCursor]]:
    try:
        with open(path, "rb", buffering=_BUFFER_BYTES) as file:  # noqa: PTH123
            position = msgspec.json.decode(state, type=FilePosition) if state else FilePosition()
            is_packed = path.endswith(".zst")
            if is_packed or _checksum(file, position.offset) != position.checksum:
                position = FilePosition()
            file.seek(position.offset)
            parser = new_parser(path, position.parser)
            stream = unpacked(file, path) if is_packed else file
            while True:
                is_done = _feed(parser, stream, position, values.text(path) or "")
                rows, position.parser = parser.take()
                position.checksum = 0 if is_packed else _checksum(file, position.offset)
                yield (
                    rows,
                    FileCursor.of(path, signature if is_done else unfinished(signature), position.problems, position),
                )
                if is_done:
                    return
    except FileNotFoundError:
        return  # deleted or archived since it was listed
    except OSError as error:
        raise unreadable(path, error) from error


def _feed(parser: LineParser, stream: IO[bytes], position: FilePosition, label: str) -> bool:
    """Feed one slice of the file to the parser. Return True if the end of the file was reached."""
    slice_end, limit = position.offset + _SLICE_BYTES, limits.TRANSCRIPT_LINE_BYTES
    if position.is_in_long_line:
        _skip_long_line(stream, position)
    while not position.is_in_long_line and (line := stream.readline(limit + 1)):
        is_whole = line.endswith(b"\n")
        if not is_whole and len(line) > limit:
            position.problems.skip(label, position.lines + 1, limits.long_line(limit))
            position.offset += len(line)
            _skip_long_line(stream, position)
            continue
        is_joined = not is_whole and b"}\r{" in line
        if not is_whole and not is_joined and not _is_complete(line):
            return True  # the writer is in the middle of it
        try:
            if is_joined:
                raise BadLine("lines end with CR alone. Convert them to LF")
            if not line.isspace():
                parser.feed(line)
        except BadLine as error:
            position.problems.skip(label, position.lines + 1, str(error))
        except RecursionError:
            position.problems.skip(label, position.lines + 1, str(jsonl.too_deep()))
        except (ValueError, TypeError, OverflowError) as error:
            # A line of an unknown shape must not block the rest of the file for ever.
            position.problems.skip(label, position.lines + 1, f"has an unexpected shape ({type(error).__name__})")
        position.offset += len(line)
        position.lines += is_whole
        if position.offset >= slice_end:
            return False
    return True


def _is_complete(line: bytes) -> bool:
    try:
        jsonl.parse_object(line)
    except BadLine as error:
        return isinstance(error, jsonl.PastLimit) and line.endswith(b"}")
    return True


def _skip_long_line(stream: IO[bytes], position: FilePosition) -> None:
    position.is_in_long_line = True
    while position.is_in_long_line and (piece := stream.readline(_BUFFER_BYTES)):
        position.offset += len(piece)
        position.is_in_long_line = not piece.endswith(b"\n")
    position.lines += not position.is_in_long_line


def _checksum(file: IO[bytes], offset: int) -> int:
    """Return a checksum of the file's start and of the bytes before the offset, to notice a replaced file."""
    length = min(offset, _CHECKED_BYTES)
    return zlib.crc32(os.pread(file.fileno(), length, 0) + os.pread(file.fileno(), length, offset - length))
