"""Finds the commits of a family of sessions, in order. Each is an anchor: the calls before it led to it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct, field

from metrics_agent.commits.linking_model import Command, Commit, Family

# How long after an edit a commit may take up its lines, and how long its files alone count.
LONGEST_WAIT, SHORT_WAIT = timedelta(days=7), timedelta(hours=1)
# Between an agent's clock and git's, which counts whole seconds and may run in a container.
CLOCK_ERROR = timedelta(seconds=60)
# Fewer lines than this recur by chance, such as an import.
_TELLING_LINES = 3
# So many do not agree by chance, however long the wait.
_MANY_LINES = 50
_SAME_DAY = timedelta(hours=8)


class Anchor(NamedTuple):
    at: datetime
    # None if the session committed, but not to a repository that is read.
    commit: Commit | None
    evidence: str
    # The sessions whose command or edits it holds.
    sessions: set[str]
    # The edited files that it holds, or is expected to.
    files: set[int]
    holds_edits: bool = False


class _FileEdits(Struct):
    """A family's changes to one file that no commit holds yet."""

    last_at: datetime
    # Each line, with the session that changed it.
    lines: dict[int, str] = field(default_factory=dict)
    sessions: set[str] = field(default_factory=set)


class _Overlap(NamedTuple):
    """What a commit has in common with the edits that are waiting for one."""

    files: list[int]
    lines: int
    # All that the family changed in those files.
    edited_lines: int
    share_of_commit: float
    # Of the files that it edited since its last commit, and of the commit's own.
    share_of_edited_files: float
    share_of_commit_files: float
    waited: timedelta

    @property
    def share_of_edits(self) -> float:
        return self.lines / max(1, self.edited_lines)

    @property
    def holds_edits(self) -> bool:
        return self.lines >= _TELLING_LINES and self.share_of_edits >= 0.5


class _Uncommitted:
    """A family's edits that no commit holds yet, as time goes by."""

    def __init__(self, family: Family) -> None:
        self.edits, self.position = family.edits, 0
        self.main_ids = {member.session_id for member in family.members if member.is_main}
        self.files: dict[int, _FileEdits] = {}
        self.recent_files: set[int] = set()

    def advance(self, until: datetime) -> None:
        """Take in the edits up to that time. A line that was added and removed again is no change."""
        while self.position < len(self.edits) and (edit := self.edits[self.position]).asked_at <= until:
            self.position += 1
            changed = self.files.setdefault(edit.file, _FileEdits(edit.asked_at))
            changed.last_at = edit.asked_at
            changed.sessions.add(edit.session_id)
            self.recent_files.add(edit.file)
            for line in edit.lines:
                if changed.lines.pop(~line, None) is None:
                    changed.lines[line] = edit.session_id

    def overlap(self, commit: Commit, at: datetime) -> _Overlap:
        files = [file for file in commit.shared if file in self.files and at - self.files[file].last_at <= LONGEST_WAIT]
        lines = sum(len(self.files[file].lines.keys() & commit.shared[file]) for file in files)
        # With no edit since the last commit, this one may take what that one left.
        recent = self.recent_files or set(self.files)
        return _Overlap(
            files,
            lines,
            sum(len(self.files[file].lines) for file in files),
            lines / max(1, commit.line_count),
            len(recent.intersection(files)) / max(1, len(recent)),
            len(files) / max(1, commit.file_count),
            min((at - self.files[file].last_at for file in files), default=LONGEST_WAIT),
        )

    def recent_files_of(self, session_id: str) -> set[int]:
        """Return the files that a subagent has edited and not committed. A main session commits its subagents' too."""
        own = {file for file, changed in self.files.items() if session_id in changed.sessions}
        return own if own and session_id not in self.main_ids else set(self.recent_files)

    def hand_to(self, commit: Commit, files: Iterable[int]) -> set[str]:
        """Remove what the commit holds, and return the sessions that wrote it."""
        sessions: set[str] = set()
        for file in files:
            changed = self.files[file]
            writers = {changed.lines.pop(line) for line in commit.shared[file] if line in changed.lines}
            sessions |= writers or changed.sessions
            # With most of its lines left, the file was committed in part.
            if len(changed.lines) <= len(commit.shared[file]):
                del self.files[file]
        self.recent_files.clear()
        return sessions


def find_anchors(family: Family) -> list[Anchor]:
    """Return the family's commits in order of time: those that its commands made, and those that hold its edits."""
    # Listed folders of one checkout have the same commits. The folder that the family worked in comes first.
    commits = sorted(family.commits, key=lambda commit: (not family.home_repos.get(commit.repo), commit.repo))
    by_command: dict[int, list[Commit]] = defaultdict(list)
    for commit in commits:
        for command_id in commit.commands:
            by_command[command_id].append(commit)
    home_repos = family.home_repos.keys() | {commit.repo for commit in family.commits if _is_named(commit)}
    uncommitted, anchors = _Uncommitted(family), list[Anchor]()
    for at, step in _steps(family.commands, commits):
        uncommitted.advance(at)
        if isinstance(step, Command):
            anchor = _made_by(step, by_command[step.id], uncommitted)
        else:
            anchor = _holding_edits(step, at, uncommitted, is_at_home=step.repo in home_repos)
        anchors = _with(anchors, anchor) if anchor else anchors
    return _without_replays(sorted(anchors, key=lambda anchor: anchor.at), family)


def _without_replays(anchors: list[Anchor], family: Family) -> list[Anchor]:
    """Leave out older commits that the family only rebased on the way to one of its own."""
    began_at = min(member.started_at for member in family.members) - CLOCK_ERROR
    own = [
        anchor for anchor in anchors if not anchor.commit or anchor.commit.authored_at >= began_at or anchor.holds_edits
    ]
    return own + [anchor for anchor in anchors if not own or anchor.at > own[-1].at]


def _is_named(commit: Commit) -> bool:
    """Tell whether one of the family's commands gave the commit's hash or subject."""
    return any(evidence != "commit_time" for evidence in commit.commands.values())


def _steps(commands: list[Command], commits: list[Commit]) -> list[tuple[datetime, Command | Commit]]:
    """Return the commands and the commits in order. An amended commit comes twice: as first made, and as amended."""
    steps: list[tuple[datetime, Command | Commit]] = [(command.asked_at, command) for command in commands]
    by_id = {command.id: command for command in commands}
    for commit in sorted(commits, key=lambda commit: (commit.committed_at, -commit.uncontested_lines, commit.sha)):
        makers = [by_id[each] for each in commit.commands]
        for made_at in sorted({commit.authored_at, commit.committed_at}):
            # Git rounds down to the second. A commit comes after its command, however late that was recorded.
            at = made_at + timedelta(seconds=1)
            steps.append((max([at, *(each.asked_at for each in makers if each.began_at <= at)]), commit))
    return sorted(steps, key=lambda step: step[0])


def _made_by(command: Command, commits: list[Commit], uncommitted: _Uncommitted) -> Anchor | None:
    """Return the anchor for a command. A commit that only has the right time must also hold a file that was edited."""
    fitting = [
        (overlap, commit)
        for commit in commits
        if (overlap := uncommitted.overlap(commit, command.asked_at)).files
        or commit.commands[command.id] != "commit_time"
    ]
    if fitting:
        overlap, commit = min(fitting, key=lambda pair: (-pair[0].lines, pair[1].committed_at, pair[1].sha))
        sessions = uncommitted.hand_to(commit, overlap.files) | {command.session_id}
        return Anchor(
            command.asked_at, commit, commit.commands[command.id], sessions, set(overlap.files), overlap.holds_edits
        )
    if command.has_succeeded:
        return Anchor(
            command.asked_at,
            None,
            "unknown_commit",
            {command.session_id},
            uncommitted.recent_files_of(command.session_id),
        )
    return None


def _holding_edits(commit: Commit, at: datetime, uncommitted: _Uncommitted, *, is_at_home: bool) -> Anchor | None:
    overlap = uncommitted.overlap(commit, at)
    if _has_the_lines(commit, overlap, is_at_home=is_at_home):
        evidence = "lines"
    elif _has_the_files(commit, overlap, is_at_home=is_at_home):
        evidence = "files"
    else:
        return None
    last_edit_at = at - overlap.waited
    sessions = uncommitted.hand_to(commit, overlap.files)
    # A rebase sets the committer's time anew, so that time says nothing of when the edits were committed.
    return Anchor(
        at if commit.authored_at >= last_edit_at - CLOCK_ERROR else last_edit_at,
        commit,
        evidence,
        sessions,
        set(overlap.files),
        True,
    )


def _is_contested(commit: Commit, overlap: _Overlap) -> bool:
    """Tell whether another family explains most of these lines better, as the winner of several attempts at a task does."""
    return commit.uncontested_lines < overlap.lines / 2


def _has_the_lines(commit: Commit, overlap: _Overlap, *, is_at_home: bool) -> bool:
    if _is_contested(commit, overlap) and overlap.share_of_edits < 0.9:
        return False
    is_soon = overlap.waited <= SHORT_WAIT
    if overlap.lines < _TELLING_LINES:
        return is_at_home and overlap.share_of_edits >= 0.5 and (is_soon or overlap.share_of_commit >= 0.5)
    if is_soon or min(overlap.lines, commit.uncontested_lines) >= _MANY_LINES:
        return min(overlap.share_of_edits, max(overlap.share_of_edited_files, overlap.share_of_commit)) >= 0.25
    # The longer the wait, the more commits there are to match by chance.
    return overlap.share_of_edits >= 0.5 and overlap.share_of_edited_files >= 0.25


def _has_the_files(commit: Commit, overlap: _Overlap, *, is_at_home: bool) -> bool:
    """Tell whether the commit followed with much the same files. A person may have reworked most of the lines first.

    The next change to those files looks the same, so some lines must agree, unless the edits show none, as with `sed`.
    """
    is_rivals = commit.is_made_elsewhere or _is_contested(commit, overlap)
    if is_rivals or min(overlap.share_of_edited_files, overlap.share_of_commit_files) < 0.5:
        return False
    if overlap.lines >= _TELLING_LINES:
        return overlap.share_of_commit >= 0.2 and overlap.waited <= _SAME_DAY
    return not overlap.edited_lines and is_at_home and overlap.waited <= SHORT_WAIT


def _with(anchors: list[Anchor], new: Anchor) -> list[Anchor]:
    """Add an anchor. It may explain earlier commands whose commits were not found.

    A squash of their work takes their place. One that the session undid, or made in a scratch repository, is dropped.
    """

    is_by_command = new.evidence not in ("lines", "files")
    least_share = 0.1 if is_by_command else 0.5

    def is_explained(anchor: Anchor) -> bool:
        return bool(
            new.commit and not anchor.commit and len(anchor.files & new.files) >= least_share * len(anchor.files)
        )

    if not is_by_command:
        return [*(new._replace(at=each.at) if is_explained(each) else each for each in anchors), new]
    return [*(each for each in anchors if not is_explained(each)), new]


def end_of_turn(family: Family, moment: datetime) -> datetime | None:
    """Return when the next turn began, or None in the last turn."""
    following = bisect_right(family.turns, moment)
    return family.turns[following] if following < len(family.turns) else None
