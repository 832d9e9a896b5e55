"""The key under which lines of code are hashed.

It is kept outside the warehouse, so that a copy, an export or a query's result cannot confirm a guess at a line.
"""

import os
from hashlib import sha256
from pathlib import Path

from metrics_agent.warehouse.connection import Connection

FILE_NAME = "hash.key"
# For the SELECT that stores a table of changes: `file`, `added` and `removed` under the key `$hash_key`.
_KEYED = "(md5_number_lower($hash_key || {}) >> 8)::BIGINT"
KEYED_COLUMNS = (
    f"{_KEYED.format('file')} AS file, "
    f"[{_KEYED.format('line')} FOR line IN added] AS added, [{_KEYED.format('line')} FOR line IN removed] AS removed"
)


def hash_key(db: Connection, folder: Path) -> str:
    """Return the key of the warehouse in `folder`, creating it if there is none. `db` must be open for writing.

    Hashes under a lost key match nothing, so they are dropped, and what still exists is read again. Links stay.
    """
    path = folder / FILE_NAME
    if not path.exists() or not path.stat().st_size:
        path.touch(mode=0o600)
        path.write_bytes(os.urandom(16))
    key = path.read_bytes().hex()
    fingerprint = sha256(key.encode()).hexdigest()[:16]
    stored = db.value("SELECT fingerprint FROM derivations WHERE name = 'hash_key'")
    if stored and stored != fingerprint:
        db.run(
            """DELETE FROM file_cursors WHERE source IN (SELECT source FROM edits);
               DELETE FROM edits;
               DELETE FROM git_changes;
               DELETE FROM local_sessions;
               DELETE FROM derivations WHERE name = 'hash_key' OR starts_with(name, 'git:')"""
        )
    if stored != fingerprint:
        db.insert("derivations", name="hash_key", fingerprint=fingerprint)
    return key
