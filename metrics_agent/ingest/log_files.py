"""Lists the files of a `LogSource`, without reading them or opening the warehouse."""

import os
from pathlib import Path

from collectors.agent_logs.parsing.increments import FileReader, signature
from collectors.agent_logs.source import LogSource
from collectors.common import folders
from collectors.common.reading import SourceError
from metrics_agent.config.loading import Config
from metrics_agent.config.paths import resolve, search
from metrics_agent.ingest.failures import storable

# An agent may delete such a file while it is being listed.
_TRANSCRIPTS = (".json", ".jsonl", ".zst", ".samples")


def list_files(config: Config, source: LogSource, *, was_read: bool) -> tuple[dict[str, str], list[str]]:
    """Return each file's signature by its path, and what could not be listed. `was_read` excuses a glob without matches."""
    settings = config.settings_of(source)
    listing = _Listing(source.reader(settings, config.zone), f"`sources.{source.name}.paths`")
    for pattern in settings.paths:
        paths = search(config.folder, pattern)
        # The files that match a glob come and go, and may all have been rotated away.
        if not paths and not (folders.is_glob(pattern) and was_read):
            listing.failures.append(f"Nothing is at {resolve(config.folder, pattern)}. Check {listing.setting}.")
        for path in paths:
            listing.add_path(path)
    return listing.signatures, list(dict.fromkeys(map(storable, listing.failures)))


class _Listing:
    """The files found so far. One that cannot be read is named, and stops no other."""

    def __init__(self, reader: FileReader, setting: str) -> None:
        self.reader, self.setting = reader, setting
        self.signatures: dict[str, str] = {}
        self.failures: list[str] = []
        self._by_signature: dict[str, str] = {}

    def add_path(self, path: str) -> None:
        try:
            folders.raise_if_unreadable(path)
            for file in self.reader.find(Path(os.path.realpath(path))):
                self._add_file(file)
        except SourceError as error:
            self.failures.append(str(error))
        except OSError as error:
            self._fail(error)

    def _add_file(self, file: str) -> None:
        try:
            if folders.is_unreadable(file):
                folders.raise_if_unreadable(file)
            else:
                self._add_once(file, signature(file, self.reader.PARSER_VERSION))
        except FileNotFoundError as error:
            if not file.endswith(_TRANSCRIPTS) or folders.is_broken_link(file):
                self._fail(error)
        except OSError as error:
            self._fail(error)

    def _add_once(self, file: str, current: str) -> None:
        """Add the file, unless it is listed under another name. Of two names, one that is no link is kept."""
        other = self._by_signature.get(current)
        if other and Path(other).samefile(file):
            if os.path.realpath(other) == other or os.path.realpath(file) != file:
                return
            del self.signatures[other]
        self.signatures[file], self._by_signature[current] = current, file

    def _fail(self, error: OSError) -> None:
        if isinstance(error, PermissionError):
            fix = "Check its permissions"
        elif folders.is_broken_link(str(error.filename)):
            fix = "It is a link: bring back its target, or delete it"
        else:
            fix = f"Check {self.setting}"
        self.failures.append(f"Cannot read {error.filename}: {error.strerror}. {fix}.")
