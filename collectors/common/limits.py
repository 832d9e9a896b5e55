"""The limits on input, which bound memory and time. Each is far above real use."""

from pathlib import Path

KIB = 1 << 10
MIB = 1 << 20

# The longest line seen in a public tracker has 53 KB.
RECORD_LINE_BYTES = 16 * MIB
# A transcript's line may hold pasted images or a PDF, twice.
TRANSCRIPT_LINE_BYTES = 64 * MIB
# A file that is one JSON document is held in memory whole, with what is decoded from it.
DOCUMENT_BYTES = 64 * MIB
# Python's parsers give up at about 1,000 levels, or sooner on a deep stack.
JSON_DEPTH = 200
# The warehouse loads no row above 16 MB, and the search of a shell command is slower than linear.
TEXT_CHARACTERS = 250_000
UNPACKED_RATIO = 1000
ALWAYS_UNPACKED_BYTES = 128 * MIB
# Enough for over a million messages.
SKILL_LOG_BYTES = 128 * MIB
SMALL_FILE_BYTES = 64 * KIB

YAML_BYTES = 1 * MIB
# The deepest setting is at level 7.
YAML_DEPTH = 32
YAML_ALIAS_CHARACTERS = 1_000_000


def size_words(size_bytes: int) -> str:
    return f"{size_bytes / MIB:g} MiB" if size_bytes >= MIB else f"{size_bytes / KIB:g} KiB"


def long_line(limit_bytes: int) -> str:
    """Return the message for a line past the limit, to be shown after its file and line number."""
    return f"longer than the limit of {size_words(limit_bytes)} for a line; shorten or remove it"


def read_whole(path: Path, limit_bytes: int, fix: str) -> bytes:
    """Return the file's bytes. If it is past the limit, raise `SourceError` with `fix` as the advice."""
    from collectors.common.reading import SourceError  # it loads msgspec, which the status line starts faster without

    with path.open("rb") as file:
        # A pipe or a device has no size, so the read is bounded too.
        if path.stat().st_size <= limit_bytes and len(data := file.read(limit_bytes + 1)) <= limit_bytes:
            return data
    raise SourceError(f"{path} is larger than the limit of {size_words(limit_bytes)}. {fix}")
