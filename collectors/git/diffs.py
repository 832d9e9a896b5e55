"""Reads what commits changed, as hashes of lines and a patch id. The diffs pass through a temporary file.

A patch id identifies a change wherever it is applied, as git's own does. Ours is a sum over the added lines less
the removed ones. So a squash has the sum of its commits' ids, and a revert has the negative of what it undoes.
"""

import codecs
import mmap
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import chain, pairwise
from zlib import crc32

from msgspec import Struct

from collectors.common.line_hashes import file_hash, line_hashes
from collectors.common.subprocesses import CommandFailed
from collectors.git.history import Commit
from collectors.git.plumbing import Git

PATCH_ID_RANGE = 2**64
# Beyond these, a change is generated or vendored.
_MOST_LINES_OF_A_COMMIT = 50_000
_MOST_BYTES_OF_A_FILE = 4_000_000
_DIFF = ("diff-tree", "--stdin", "-r", "--root", "--always", "--no-ext-diff", "--no-textconv", "--no-color")
_AS_PATCH = ("-p", "-U0", "-M", "-l1000", "--full-index", "--no-prefix", "--submodule=short")
_SECTION = re.compile(rb"\n(?:diff --git |([0-9a-f]{40,64})(?=\n))")
_ADDED, _REMOVED = re.compile(rb"\n\+(.*)"), re.compile(rb"\n-(.*)")
_RENAMED = re.compile(rb"\nrename from (.*)\nrename to (.*)")
_BLOBS = re.compile(rb"\nindex (\w+)\.\.(\w+)")


class Change(Struct):
    sha: str
    file: int
    added: list[int]
    removed: list[int]


def with_all_objects(git: Git, commits: Sequence[Commit]) -> list[Commit]:
    """Return those of the commits whose diffs can be made from what a partial clone holds."""
    shas = {sha for commit in commits for sha in (commit.sha, *commit.parents)}
    listing = git.lines("rev-list", "--no-walk=unsorted", "--format=%T", "--stdin", stdin=shas)
    trees = {header.split()[1]: tree for header, tree in zip(listing[::2], listing[1::2], strict=True)}
    needed = {commit.sha: [trees[sha] for sha in (commit.sha, *commit.parents)] for commit in commits}
    try:
        listing = git.lines(*_DIFF, "--raw", "--no-renames", stdin=_complete(git, needed))
    except CommandFailed:  # it has the top folders, but not those below
        return []
    needed = {}
    for line in listing:
        if not line.startswith(":"):
            blobs = needed[line] = []
        else:
            old_mode, new_mode, old, new = line[1:].split()[:4]
            blobs += [blob for mode, blob in ((old_mode, old), (new_mode, new)) if mode not in ("000000", "160000")]
    complete = set(_complete(git, needed))
    return [commit for commit in commits if commit.sha in complete]


def _complete(git: Git, needed: dict[str, list[str]]) -> list[str]:
    """Return the commits all of whose needed objects are here."""
    options = ("--objects", "--filter=tree:0", "--ignore-missing", "--missing=allow-any", "--stdin")
    objects = set(chain.from_iterable(needed.values()))
    present = {line.split()[0] for line in git.lines("rev-list", *options, stdin=objects)} if objects else set()
    return [sha for sha, names in needed.items() if present.issuperset(names)]


def read_changes(git: Git, commits: Sequence[Commit]) -> Iterator[Change]:
    """Yield each changed file of the commits, none of which may be a merge, and set their `patch_id`."""
    sums = dict.fromkeys((commit.sha for commit in commits), 0)
    lines = dict.fromkeys(sums, 0)
    for sha, section in _file_diffs(git, sums):
        header, _, hunks = section.partition(b"\n@@")
        old_path, path = _paths(header)
        added, removed = _ADDED.findall(hunks), _REMOVED.findall(hunks)
        sums[sha] += _checksum(header, old_path, path, added, removed)
        if lines[sha] < _MOST_LINES_OF_A_COMMIT:
            change = Change(sha, file_hash(path.decode(errors="replace")), line_hashes(added), line_hashes(removed))
            lines[sha] += 1 + len(change.added) + len(change.removed)
            yield change
    for commit in commits:
        total = sums[commit.sha] % PATCH_ID_RANGE
        commit.patch_id = f"{total:016x}" if total else None


def _file_diffs(git: Git, shas: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Yield a commit's hash with each of its files' diffs, from just after `diff --git`."""
    with tempfile.TemporaryFile() as file:
        file.write(b"\n")
        file.flush()
        git.run(*_DIFF, *_AS_PATCH, stdin=shas, stdout=file)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            marks = [(found.start(), found.end(), found[1]) for found in _SECTION.finditer(text)]
            sha = ""
            for (_, start, new_sha), (end, _, _) in pairwise([*marks, (len(text), 0, b"")]):
                if new_sha:
                    sha = new_sha.decode()
                else:
                    yield sha, text[start : min(end, start + _MOST_BYTES_OF_A_FILE)]


def _paths(header: bytes) -> tuple[bytes, bytes]:
    """Return a file's path before and after."""
    if renamed := _RENAMED.search(header):
        return _unquoted(renamed[1]), _unquoted(renamed[2])
    twice = header.partition(b"\n")[0]
    path = _unquoted(twice[: len(twice) // 2])
    return path, path


def _unquoted(path: bytes) -> bytes:
    return codecs.decode(path[1:-1], "unicode_escape").encode("latin-1") if path.startswith(b'"') else path


def _checksum(header: bytes, old_path: bytes, path: bytes, added: list[bytes], removed: list[bytes]) -> int:
    """Return one file's term of the patch id."""
    if b"\nBinary files " in header and (blobs := _BLOBS.search(header)):
        removed, added = ([blob] if blob.strip(b"0") else [] for blob in blobs.groups())
    # A file's existence counts as one more line, and so does a blank line.
    before = (b"\nnew file" not in header) + len(removed) + sum(map(crc32, removed))
    after = (b"\ndeleted file" not in header) + len(added) + sum(map(crc32, added))
    return _weight(path) * after - _weight(old_path) * before


def _weight(path: bytes) -> int:
    return int.from_bytes(blake2b(path, digest_size=8).digest()) | 1
