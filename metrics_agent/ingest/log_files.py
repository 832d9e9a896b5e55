"""Lists the files of a `LogSource`, without reading them or opening the warehouse."""

from collectors.agent_logs.parsing.increments import signature
from collectors.agent_logs.source import LogSource
from collectors.common.reading import SourceError
from metrics_agent.config.loading import Config
from metrics_agent.config.paths import expand, resolve


def list_files(config: Config, source: LogSource, *, was_read: bool) -> tuple[dict[str, str], list[str]]:
    """Return each file's signature by its path, and what could not be listed. `was_read` excuses a glob without matches."""
    reader = source.reader(config.settings_of(source), config.zone)
    signatures: dict[str, str] = {}
    failures = []
    for pattern in config.settings_of(source).paths:
        paths = expand(config.folder, pattern)
        # The files that match a glob come and go, and may all have been rotated away.
        if not paths and not (any(mark in pattern for mark in "*?[") and was_read):
            failures.append(f"Nothing is at {resolve(config.folder, pattern)}. Check `sources.{source.name}.paths`.")
        for path in paths:
            try:
                for file in reader.find(path.resolve()):
                    try:
                        signatures[file] = signature(file, reader.PARSER_VERSION)
                    except FileNotFoundError:
                        if not file.endswith(
                            (".json", ".jsonl", ".zst", ".samples")
                        ):  # a transcript may be deleted as we list it
                            raise
            except SourceError as error:
                failures.append(str(error))
            except OSError as error:
                failures.append(f"Cannot read {error.filename}: {error.strerror}. Check `sources.{source.name}.paths`.")
    return signatures, failures
