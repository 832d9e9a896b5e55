"""Notices a tracker file that has fallen behind the work, from the agents' records and from git."""

import glob
from datetime import datetime, timedelta

from metrics_agent.config.repository import Repository
from metrics_agent.periods import DAY, HOUR
from metrics_agent.warehouse.connection import Connection, scripts_beside
from reports.render import words

sql = scripts_beside(__file__)

# bd exports at most once a minute, and a command is recorded a little after it ran.
_EXPORT_DELAY = timedelta(minutes=5)
# The time that a claim or close made in a worktree gets to reach this checkout.
_MERGE_DELAY = 2 * HOUR
# A team that keeps its tracker well may still commit for over a day without touching it.
_LONG_SILENCE = 2 * DAY
# What lands this soon after the last change belongs to the same working day.
_WRAPPING_UP = 12 * HOUR
_FEWEST_COMMITS = 5
_FEWEST_PULLS = 3
# A team that has worked through silences in this time must exceed the busiest of them by this factor.
_REMEMBERED = 60 * DAY
_UNUSUAL = 1.5
_HAS_COMMANDS = """SELECT count(*) > 0 FROM session_events
                   WHERE kind IN ('claim', 'close') AND happened_at > $after AND happened_at <= $until"""


def evidence_of_lag(db: Connection, repo: Repository, last_change: datetime, until: datetime) -> str | None:
    """Return a clause on the work between the two times that the tracker lacks, or None if it does not seem to lag."""
    found = [_from_agents(db, repo, last_change, until), _from_git(db, repo, last_change, until)]
    return ", and ".join(filter(None, found)) or None


def _from_agents(db: Connection, repo: Repository, last_change: datetime, until: datetime) -> str | None:
    if until - last_change < _MERGE_DELAY:
        return None
    after = last_change + _EXPORT_DELAY
    # Without a command that is overdue, there is no need to read the whole tracker.
    if not db.value(_HAS_COMMANDS, after=after, until=until - _MERGE_DELAY):
        return None
    tasks = db.rows(
        sql("unshown_commands"),
        repo=repo.key,
        remotes=[repo.remote or repo.key, *repo.former_remotes],
        folders=[glob.escape(str(repo.root)), *repo.folders],
        after=after,
        until=until,
    )
    overdue = [task for task in tasks if until - task["first_at"] >= _MERGE_DELAY]
    # A single id that the tracker has never held may be a trial in a scratch database.
    if len(overdue) < 2 and not any(task["is_in_tracker"] for task in overdue):
        return None
    closed = sum(task["was_closed"] for task in tasks)
    counts = {"closed": closed, "claimed": len(tasks) - closed}
    done = words.listing([f"{verb} {words.count(count, 'task')}" for verb, count in counts.items() if count])
    return f"agents have {done} that it does not show, starting with {tasks[0]['id']}"


def _from_git(db: Connection, repo: Repository, last_change: datetime, until: datetime) -> str | None:
    # A tracker in a subfolder is not about all of the checkout's commits.
    if until - last_change < _LONG_SILENCE or repo.folder_in_checkout:
        return None
    work = db.totals(
        sql("work_in_silence"),
        repo=repo.key,
        last_change=last_change,
        until=until,
        long_silence=_LONG_SILENCE,
        wrapping_up=_WRAPPING_UP,
        remembered=_REMEMBERED,
    )
    commits, pulls = work["commits"], work["pulls"]
    has_many_commits = commits >= _FEWEST_COMMITS and commits > _UNUSUAL * work["commits_before"]
    has_many_pulls = pulls >= _FEWEST_PULLS and pulls > _UNUSUAL * work["pulls_before"]
    if not has_many_commits and not has_many_pulls:
        return None
    landed = [words.count(count, noun) for count, noun in ((commits, "commit"), (pulls, "pull request")) if count]
    return f"at least {words.listing(landed)} have landed"
