"""Reads the sessions of OpenCode and of Kilo, from their database and from the files of older versions."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from collectors.agent_logs import opencode_database
from collectors.agent_logs.opencode_messages import MESSAGE, PART, Message, Part, add_message, titles_of
from collectors.agent_logs.parsing import lines
from collectors.agent_logs.parsing.fields import nested, time_of
from collectors.agent_logs.parsing.increments import FileCursor, Sink, read_each
from collectors.agent_logs.parsing.rows import Rows, Session
from collectors.common import jsonl, limits, values
from collectors.common.folders import matching, raise_if_unreadable, walk
from collectors.common.jsonl import BadLine
from collectors.common.reading import Problems, SourceError

PARSER_VERSION = 2


class _MessageFiles:
    """Reads files of storage/message/SESSION/, each with its parts and its session, which are in other folders.

    A message is written again when it ends, so those other files need not be watched.
    """

    def __init__(self, sink: Sink) -> None:
        self.sink = sink
        self.folder: Path | None = None
        self.session = Session(session_id="")

    def read(self, path: str, signature: str) -> None:
        file, rows, problems = Path(path), Rows(), Problems()
        storage = file.parent.parent.parent
        if file.parent != self.folder:
            self.folder, self.session = file.parent, _session(storage, file.parent.name, rows)
        try:
            record = _content(file)
            message: Message = lines.decode(MESSAGE, record)
            message.id = values.text(message.id) or values.text(file.stem)
            add_message(rows, self.session, None, message, record, _parts(storage / "part" / file.stem, problems))
        except BadLine as error:
            problems.skip(values.text(path) or "", 1, str(error))
        rows.sessions.append(replace(self.session))
        self.sink.add(rows.batches(), FileCursor.of(path, signature, problems))


def _session(storage: Path, name: str, rows: Rows) -> Session:
    """Read a session's own file, and add its title to the rows."""
    files = (project / f"{name}.json" for project in storage.glob("session/*"))
    try:
        record = next((jsonl.parse_object(_content(file)) for file in files if file.is_file()), {})
    except BadLine:
        record = {}  # its messages say enough
    session = Session(
        session_id=values.text(name) or "unknown",
        parent_session_id=values.text(record.get("parentID")),
        cwd=values.text(record.get("directory")),
        started_at=time_of(nested(record, "time", "created")),
        agent_version=values.text(record.get("version")),
    )
    rows.titles += titles_of(session, record.get("title"))
    return session


def _parts(folder: Path, problems: Problems) -> Iterator[Part]:
    for file in matching(folder, "*.json"):
        raise_if_unreadable(file)
        try:
            yield lines.decode(PART, _content(Path(file)))
        except BadLine as error:
            problems.skip(values.text(file) or "", 1, str(error))


def _content(file: Path) -> bytes:
    try:
        return limits.read_whole(file, limits.TRANSCRIPT_LINE_BYTES, "")
    except SourceError as error:
        raise BadLine(limits.long_line(limits.TRANSCRIPT_LINE_BYTES)) from error


def find(path: Path) -> Iterable[str]:
    if path.is_file():
        return [str(path)]
    databases = [file for name in ("opencode*.db", "kilo*.db") for file in matching(path, name)]
    storage = path if path.name == "storage" else path / "storage"
    if not databases and not storage.is_dir():
        raise SourceError(
            f"{path} holds no opencode.db, kilo.db or storage folder. "
            "Give the folder that does, usually ~/.local/share/opencode."
        )
    return databases + walk(storage / "message", (".json",))


def read(changed: Mapping[str, str], cursors: Mapping[str, FileCursor], sink: Sink) -> None:
    files = _MessageFiles(sink)

    def read_file(path: str, signature: str) -> None:
        if path.endswith(".json"):
            files.read(path, signature)
        else:
            opencode_database.read(path, signature, cursors.get(path), sink)

    read_each(changed, sink, read_file)
