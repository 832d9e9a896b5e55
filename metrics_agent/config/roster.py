"""Remembers who the listed repositories were at the last collection, since a folder that is gone cannot say."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from metrics_agent.config.repository import Repository


class Roster(msgspec.Struct):
    # By each path under which they were listed.
    repos: dict[str, Repository] = {}
    # The key and the state folder of the group, if there were several.
    joint_key: str | None = None
    state_dir: Path | None = None


def roster_path(folder: Path, config_file: Path) -> Path:
    return folder / "rosters" / f"{hashlib.sha256(os.fsencode(config_file.resolve())).hexdigest()[:16]}.json"


def read_roster(path: Path) -> Roster:
    """Return the roster, or an empty one if there is none that can be read."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=Roster, dec_hook=lambda kind, text: kind(text))
    except (OSError, msgspec.DecodeError):
        return Roster()


def write_roster(path: Path, roster: Roster) -> None:
    """Store the roster if it has changed. A collection does not fail for want of it."""
    with suppress(OSError, UnicodeError):
        if read_roster(path) != roster:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            draft = path.with_suffix(".tmp")
            draft.write_bytes(msgspec.json.encode(roster, enc_hook=str))
            draft.replace(path)
