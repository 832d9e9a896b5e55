"""Hashes lines of code, file names and commit subjects, so that agents' edits can be matched with commits.

These hashes live only in memory and in temporary files: the warehouse stores lines and names under its own key.
"""

from collections.abc import Iterable
from hashlib import blake2b

# Shorter lines, such as `} else {`, are in every change. Longer ones are data or minified code.
SHORTEST_LINE, LONGEST_LINE = 10, 400
# A larger change to one file is generated or vendored, and its first lines identify it as well as all would.
MOST_LINES_OF_A_FILE = 5_000
_WHITE_SPACE = b" \t\r\n\v\f"


def line_hashes(lines: Iterable[bytes]) -> list[int]:
    """Return a hash of each distinct line that says something. White space is ignored, as formatters change it."""
    found: dict[bytes, None] = {}
    for line in lines:
        if SHORTEST_LINE <= len(text := line.translate(None, _WHITE_SPACE)) <= LONGEST_LINE:
            found[text] = None
            if len(found) == MOST_LINES_OF_A_FILE:
                break
    return [_digest(text) for text in found]


def file_hash(path: str) -> int:
    """Return a hash of a file's name without its folders, which differ between clones and change when it is moved."""
    return _digest(path.replace("\\", "/").rpartition("/")[2].encode(errors="replace"))


def subject_hash(subject: str) -> int:
    """Return a hash of a commit's subject, ignoring white space."""
    return _digest(subject.encode(errors="replace").translate(None, _WHITE_SPACE))


def _digest(text: bytes) -> int:
    return int.from_bytes(blake2b(text, digest_size=7).digest())
