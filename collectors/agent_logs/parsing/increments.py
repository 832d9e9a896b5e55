"""The interface between a reader of files and the code that stores its rows, and helpers for readers."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from msgspec import Struct, field

from collectors.agent_logs.parsing.rows import Rows
from collectors.common import jsonl, limits
from collectors.common.jsonl import BadLine
from collectors.common.reading import Batch, Problems, SourceError

LISTED_PROBLEMS_PER_FILE = 3
# A document that does not parse is being rewritten if it changes before it is this old.
_REWRITE_SECONDS = 0.5
_MOVE_AWAY = "Move it away: what was read from it before stays counted."
_Parsed = TypeVar("_Parsed")


class FileCursor(Struct, kw_only=True):
    """How far one file has been read."""

    path: str
    # The parser's version, then sizes and times. A file is read again when this differs.
    signature: str
    # The reader's own position in the file, as JSON.
    state: str = ""
    skipped: int = 0
    problems: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, path: str, signature: str, problems: Problems, position: object = None) -> "FileCursor":
        return cls(
            path=path,
            signature=signature,
            state="" if position is None else jsonl.encode(position).decode(),
            skipped=problems.skipped,
            problems=problems.skipped_at[:LISTED_PROBLEMS_PER_FILE],
        )


class StreamFailed(Exception):
    """Raised while a stream's parts are open, when their rows could not be read to the end."""


class Stream(Struct):
    """Rows as Arrow streams, for tables too large to pass through Python."""

    table: str
    # Each opens one Arrow stream, and may raise `SourceError`. They are read at the same time.
    parts: Sequence[AbstractContextManager[object]]
    # The rows may be stored already under other ids.
    may_repeat: bool = False


class Sink(Protocol):
    """Takes a reader's rows, failures and progress."""

    def add(self, batches: Sequence[Batch], cursor: FileCursor) -> None:
        """Store the rows and the cursor in one transaction, perhaps together with later ones."""

    def add_stream(self, stream: Stream, cursor: Callable[[list[int]], FileCursor]) -> None:
        """Store the stream at once. `cursor` is called with the ids of the rows that were skipped."""

    def is_empty(self) -> bool:
        """Return True if nothing has ever been stored from this source."""

    def fail(self, message: str) -> None:
        """Report that one file cannot be read. The others still are."""

    def advance(self, done_bytes: int) -> None: ...


class FileReader(Protocol):
    """What a source's module must define.

    Its `read` usually calls one helper: `appended.read_files` for JSON lines, `read_documents` for whole documents, or
    `read_each` with `sqlite.open_database` for a database.
    """

    @property
    def PARSER_VERSION(self) -> int:
        """Raise it to have the files that still exist read again."""

    def find(self, path: Path) -> Iterable[str]:
        """Return the files to read for a configured path. Search with `folders`, which notes what it cannot read."""

    def read(self, changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
        """Read the changed files into the sink.

        `changed` maps each path to its new signature. `cursors` holds only those made by this parser version.
        """


def read_each(changed: Mapping[str, str], sink: Sink, read_file: Callable[[str, str], None]) -> None:
    """Call `read_file` with each path and its signature. One file's failure does not stop the others."""
    for path, current in changed.items():
        try:
            read_file(path, current)
        except SourceError as error:
            sink.fail(str(error))
        except OSError as error:
            sink.fail(str(unreadable(error.filename or path, error)))
        sink.advance(size_in(current))


def read_documents(
    changed: Mapping[str, str],
    sink: Sink,
    parse: Callable[[str, bytes], Rows],
    fix: str = _MOVE_AWAY,
) -> None:
    """Read files that are one document each, whole. The warehouse keeps one copy of the rows that come again.

    `parse` gets a path and its content, and may raise `BadLine`. `fix` is the advice for a file above the size limit.
    A file that is caught half-written is left for the next collection.
    """

    def read_file(path: str, signature: str) -> None:
        if (rows := read_document(path, signature, parse, fix)) is not None:
            sink.add(rows.batches(), FileCursor(path=path, signature=signature))

    read_each(changed, sink, read_file)


def read_document(
    path: str, signature: str, parse: Callable[[str, bytes], _Parsed], fix: str = _MOVE_AWAY
) -> _Parsed | None:
    """Parse one document as `read_documents` does. Return None if it is gone or half-written, and store no cursor then."""
    with suppress(FileNotFoundError):
        content = limits.read_whole(Path(path), limits.DOCUMENT_BYTES, fix)
        try:
            return _parse_document(parse, path, content)
        except SourceError:
            if not _is_being_rewritten(path, signature):
                raise
    return None


def _parse_document(parse: Callable[[str, bytes], _Parsed], path: str, content: bytes) -> _Parsed:
    try:
        return parse(path, content)
    except BadLine as error:
        cause = str(error)
    except RecursionError:
        cause = str(jsonl.too_deep())
    except (ValueError, TypeError, OverflowError) as error:
        cause = f"it has an unexpected shape: {type(error).__name__}"
    raise SourceError(f"{path} cannot be read ({cause}). Restore it, or move it away.")


def _is_being_rewritten(path: str, listed: str) -> bool:
    """Return whether the file has changed since it got the signature `listed`. If it is very new, wait for its writer."""
    age = time.time() - Path(path).stat().st_mtime
    if abs(age) < _REWRITE_SECONDS:
        time.sleep(_REWRITE_SECONDS - max(age, 0))
    return signature(path, int(listed.partition(":")[0])) != listed


def unreadable(path: str, error: OSError) -> SourceError:
    return SourceError(f"Cannot read {path}: {error.strerror}. Check its permissions.")


def signature(path: str, parser_version: int) -> str:
    status = os.stat(path)  # noqa: PTH116 - called for thousands of files
    return f"{parser_version}:{status.st_size}:{status.st_mtime_ns}:{status.st_ino}{_wal_signature(path)}"


def unfinished(signature: str) -> str:
    """Return the signature for a partly read file. It keeps the parser's version, but matches no file."""
    return signature.partition(":")[0] + ":0"


def size_in(signature: str) -> int:
    return int(signature.split(":")[1])


def _wal_signature(path: str) -> str:
    """Return the signature of a SQLite database's -wal file, where commits can stay for long without changing the database."""
    if path.endswith((".jsonl", ".zst")):
        return ""
    try:
        status = Path(path + "-wal").stat()
    except FileNotFoundError:
        return ""
    return f":{status.st_size}:{status.st_mtime_ns}" if status.st_size else ""
