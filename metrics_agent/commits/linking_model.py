"""What is known of a session and its subagents when their calls are linked to commits. Times are naive, in UTC.

A line is its keyed hash. A removed line is the complement of its hash, so that one set can hold a whole change.
"""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, field


class Member(Struct):
    """A main session, a subagent, or a main session that carries out its parent's plan."""

    runtime: str
    session_id: str
    parent_id: str | None
    is_main: bool
    started_at: datetime
    last_at: datetime


class Edit(Struct):
    session_id: str
    # When the model call that asked for it was made.
    asked_at: datetime
    file: int
    lines: list[int]


class Command(Struct):
    """A command that commits."""

    id: int
    session_id: str
    began_at: datetime
    # The time of the model call that asked for it. Some agents record that call after the command.
    asked_at: datetime
    has_succeeded: bool


class Commit(Struct):
    """A commit that has something in common with a family's edits or commands."""

    repo: str
    sha: str
    authored_at: datetime
    committed_at: datetime
    file_count: int
    line_count: int
    # The files that the family edited too, each with the lines that both changed.
    shared: dict[int, list[int]]
    # How many of those lines no other family, with a larger part in the commit, wrote as well.
    uncontested_lines: int
    # The commands that may have made it, each with the evidence.
    commands: dict[int, str]
    is_made_elsewhere: bool


class Family(Struct):
    """A main session with its subagents, and the sessions that carry out its plans."""

    members: list[Member] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    # When each of the main sessions' turns began.
    turns: list[datetime] = field(default_factory=list)
    opened_pulls_at: list[datetime] = field(default_factory=list)
    # The repositories in whose checkouts it worked. True for one that is a folder of the checkout, if it worked there.
    home_repos: dict[str, bool] = field(default_factory=dict)


class Span(NamedTuple):
    """The calls from `from_at` until just before `until_at`, with their commit or the reason that they have none."""

    from_at: datetime | None
    until_at: datetime | None
    repo: str | None
    sha: str | None
    evidence: str
