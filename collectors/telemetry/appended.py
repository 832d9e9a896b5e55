"""Reads files that grow at their end, from where the last read stopped.

A file that was cut, replaced or moved is read again from its start; the warehouse knows the calls that it has.
"""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import IO, Any, Protocol

import msgspec
from msgspec import Struct, field

from collectors import jsonl, values
from collectors.base import Problems, SourceError
from collectors.telemetry.increments import FileCursor, Sink, size_in
from collectors.telemetry.rows import Rows

_CHECKED_BYTES = 1024
_BUFFER_BYTES = 1 << 20
# Rows are handed over this often, so that a file of gigabytes needs little memory.
_SLICE_BYTES = 64 << 20


class BadLine(Exception):
    """The line cannot be used. The message says why."""


class LineParser(Protocol):
    def __init__(self, path: str, state: Any) -> None: ...

    def feed(self, line: bytes) -> None:
        """May raise `BadLine`."""

    def take(self) -> tuple[Rows, Any]:
        """The rows since the last call, and the state from which a new parser can go on."""


class Place(Struct):
    offset: int = 0
    lines: int = 0
    checksum: int = 0
    parser: Any = None
    problems: Problems = field(default_factory=Problems)


class FileJob(Struct):
    path: str
    signature: str
    state: str


class Parsed(Struct):
    """One slice of a file, or why the file cannot be read."""

    rows: Rows = field(default_factory=Rows)
    cursor: FileCursor | None = None
    failure: str | None = None
    finished_bytes: int = 0


def read_files(
    parser: type[LineParser], changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink
) -> None:
    from collectors.telemetry import workers

    jobs = [
        FileJob(path, signature, cursors[path].state if path in cursors else "") for path, signature in changed.items()
    ]
    count = workers.count_for(jobs)
    for parsed in workers.parse_in_workers(parser, jobs, count) if count > 1 else parse_files(parser, jobs):
        if parsed.cursor:
            sink.add(parsed.rows.batches(), parsed.cursor)
        if parsed.failure:
            sink.fail(parsed.failure)
        sink.advance(parsed.finished_bytes)


def parse_files(parser: type[LineParser], jobs: Iterable[FileJob]) -> Iterator[Parsed]:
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
            place = msgspec.json.decode(state, type=Place) if state else Place()
            is_packed = path.endswith(".zst")
            if is_packed or _checksum(file, place.offset) != place.checksum:
                place = Place()
            file.seek(place.offset)
            parser = new_parser(path, place.parser)
            lines = _unpacked(file, path) if is_packed else iter(file)
            while True:
                is_done = _feed(parser, lines, place, values.text(path) or "")
                rows, place.parser = parser.take()
                place.checksum = 0 if is_packed else _checksum(file, place.offset)
                yield (
                    rows,
                    FileCursor(
                        path=path,
                        signature=signature if is_done else signature.partition(":")[0] + ":0",
                        state=msgspec.json.encode(place).decode(),
                        skipped=place.problems.skipped,
                        problems=place.problems.skipped_at[:3],
                    ),
                )
                if is_done:
                    return
    except FileNotFoundError:
        return  # deleted or archived since it was listed
    except OSError as error:
        raise SourceError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def decode(decoder: msgspec.json.Decoder[Any], line: bytes) -> Any:
    """The line as the decoder's type. Only lines that the fast parser refuses take the lenient way."""
    try:
        return decoder.decode(line)
    except (ValueError, RecursionError):
        record = jsonl.parse_object(line.removeprefix(b"\xef\xbb\xbf"))
    if record is None:
        raise BadLine("not a JSON object")
    try:
        return decoder.decode(msgspec.json.encode(_storable(record)))
    except (ValueError, OverflowError, RecursionError) as error:
        raise BadLine(str(error)[:120]) from error


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _feed(parser: LineParser, lines: Iterator[bytes], place: Place, label: str) -> bool:
    """One slice. Returns whether the end was reached."""
    slice_end = place.offset + _SLICE_BYTES
    for line in lines:
        is_whole = line.endswith(b"\n")
        if not is_whole and jsonl.parse_object(line) is None:
            return True  # the writer is in the middle of it
        try:
            if not line.isspace():
                parser.feed(line)
        except BadLine as error:
            place.problems.skip(label, place.lines + 1, str(error))
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            # A shape that no version was seen to write must not hold up the rest of the file for ever.
            place.problems.skip(label, place.lines + 1, f"has an unexpected shape ({type(error).__name__})")
        place.offset += len(line)
        place.lines += is_whole
        if place.offset >= slice_end:
            return False
    return True


def _checksum(file: IO[bytes], offset: int) -> int:
    """Of the file's start, and of what comes just before the offset."""
    length = min(offset, _CHECKED_BYTES)
    return zlib.crc32(os.pread(file.fileno(), length, 0) + os.pread(file.fileno(), length, offset - length))


def _unpacked(file: IO[bytes], path: str) -> Iterator[bytes]:
    import io

    import zstandard

    try:
        with suppress(EOFError):
            yield from io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))
    except zstandard.ZstdError as error:
        raise SourceError(f"{path} is not a whole zstd file ({error}). Restore it, or move it away.") from error
