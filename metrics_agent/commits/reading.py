"""Reads the commits that the warehouse lacks, and stores them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import IO

import msgspec

from collectors.git.diffs import read_changes, with_all_objects
from collectors.git.history import Commit, History, read_commits, read_history
from collectors.git.plumbing import Git
from collectors.git.refs import Refs
from metrics_agent.warehouse.connection import Connection, scripts_beside
from metrics_agent.warehouse.hash_key import KEYED_COLUMNS
from metrics_agent.warehouse.loading import stage

sql = scripts_beside(__file__)

# It bounds the temporary file of diffs, and the time that one git command takes.
_COMMITS_AT_ONCE = 250


class ReadCommit(Commit):
    has_diff: bool = False


@dataclass
class NewCommits:
    history: History
    commits: list[ReadCommit]
    # The path of a file with one `Change` on each line.
    changes: str


def read_new(git: Git, refs: Refs, since: datetime, known: dict[str, bool], changes: IO[bytes]) -> NewCommits:
    """Read the commits that are not `known`, or whose diffs a shallow or partial clone lacked and now has.

    Their changes are written to the file `changes`, as there may be too many to keep in memory.
    """
    history = read_history(git, refs, since)
    wanted = [sha for sha in history.recent if not known.get(sha)]
    batches = [wanted[start : start + _COMMITS_AT_ONCE] for start in range(0, len(wanted), _COMMITS_AT_ONCE)]
    # Git makes one batch's diffs while the last one's are hashed.
    with ThreadPoolExecutor(2) as pool:
        read = list(pool.map(lambda shas: _read_batch(git, shas, history.shallow, changes), batches))
    changes.flush()
    commits = [commit for batch in read for commit in batch if commit.has_diff or commit.sha not in known]
    return NewCommits(history, commits, changes.name)


def _read_batch(git: Git, shas: list[str], shallow: set[str], changes: IO[bytes]) -> list[ReadCommit]:
    commits = read_commits(git, shas)
    # Git would show a commit whose parents are cut off as adding every file.
    readable = [commit for commit in commits if len(commit.parents) < 2 and commit.sha not in shallow]
    if readable and git.is_partial():
        readable = with_all_objects(git, readable)
    for change in read_changes(git, readable):
        changes.write(msgspec.json.encode(change) + b"\n")  # one call, so that two threads' lines do not mix
    whole = {commit.sha for commit in readable} | {commit.sha for commit in commits if len(commit.parents) > 1}
    return [ReadCommit(**msgspec.structs.asdict(commit), has_diff=commit.sha in whole) for commit in commits]


def store(db: Connection, repo: str, new: NewCommits, hash_key: str, now: datetime) -> None:
    if new.commits:
        stage(db, "staged", new.commits)
        statements = sql("store_commits").format(keyed_columns=KEYED_COLUMNS)
        db.run(statements, repo=repo, changes=new.changes, hash_key=hash_key, now=now)
