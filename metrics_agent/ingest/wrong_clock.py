"""Notices a wrong clock, and repairs the times that were stored under one.

A collection dated after now means that the clock was ahead then, or is behind now. The collections tell which:
a clock that jumped ahead leaves a few of them beyond a gap, and one that is behind lands in the midst of them.
"""

from datetime import UTC, datetime, timedelta
from typing import Literal

from collectors.common.values import CLOCK_SLACK
from metrics_agent.errors import MetricsError
from metrics_agent.periods import DAY, WEEK
from metrics_agent.warehouse.connection import Connection, scripts_beside

sql = scripts_beside(__file__)

# `stepped_back` is a change of up to a day, as when a clock was kept in the wrong zone. Either side may be the right one.
Verdict = Literal["right", "was_ahead", "stepped_back", "is_behind"]

# A clock that says an earlier time has never been set.
EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)
# Collections within one tick of the clock are stamped microseconds apart, and so just ahead of it.
JITTER = timedelta(seconds=1)
# A longer pause between collections in the future is another jump of the clock, and not time that passed.
_LONGEST_PAUSE = WEEK + DAY

_VERSIONS = ("issue_versions", "fact_versions", "worktree_versions")
_COLLECTED = (
    "collections",
    "git_commits",
    "pull_requests",
    "pull_request_ci",
    "github_issues",
    "posthog_windows",
    "aws_windows",
    "stripe_snapshots",
    "stripe_mrr",
    "stripe_subscriptions",
)
# The columns that hold readings of our own clock, by table.
_STAMPS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_VERSIONS, ("seen_from", "seen_until")),
    **dict.fromkeys(_COLLECTED, ("collected_at",)),
    "alert_states": ("changed_at", "since", "critical_since", "easing_since", "resolved_at"),
    "alert_notices": ("critical_since",),
    "silences": ("starts_at",),
    "agent_toggles": ("changed_at",),
    "outbox": ("queued_at", "sent_at", "dropped_at"),
    "milestones": ("reported_at",),
    "line_survival": ("counted_at",),
    "machine": ("created_at",),
    "exports": ("started_at",),
}
_JOB_STAMPS = {"job_runs": ("started_at", "finished_at")}


def require_set(now: datetime) -> None:
    """Raise if the clock has never been set."""
    if now < EARLIEST:
        raise MetricsError(
            f"This machine's clock says {now:%Y-%m-%d}, so nothing was collected or sent. Set the clock."
        )


def require_right(db: Connection, now: datetime) -> bool:
    """Raise if the clock is unset or behind the warehouse. Otherwise return whether `repair` has work to do."""
    require_set(now)
    span = db.totals("SELECT min(collected_at) AS first, max(collected_at) AS last FROM collections")
    if span["last"] is None or (span["first"] >= EARLIEST and span["last"] <= now + JITTER):
        return False
    if judge(db, now) == "is_behind":
        raise MetricsError(describe_behind(now, span["last"]))
    return True


def describe_behind(now: datetime, last_collection: datetime) -> str:
    return (
        f"This machine's clock says {now:%Y-%m-%d %H:%M} UTC, before the last collection at "
        f"{last_collection:%Y-%m-%d %H:%M} UTC. Set the clock or, if it is right, run `metrics-agent collect --trust-clock`."
    )


def judge(db: Connection, now: datetime) -> Verdict:
    """Return what the collections dated after `now` say about the clock."""
    if now < EARLIEST:
        return "is_behind"
    later = db.totals(sql("later_collections"), now=now, earliest=EARLIEST, longest_pause=_LONGEST_PAUSE)
    if later["last_at"] is None or later["last_at"] <= now + JITTER:
        return "right"
    # Without an earlier collection there is no gap to measure. Then the sources' own dates decide.
    predates_the_work = later["previous_at"] is None and (later["first_saw"] or now) > now + CLOCK_SLACK
    gap = later["first_at"] - (later["previous_at"] or now)
    if gap.total_seconds() > later["seconds_spanned"] and not predates_the_work:
        return "was_ahead"
    return "stepped_back" if later["last_at"] - now <= DAY else "is_behind"


def repair(db: Connection, now: datetime, *, trust_clock: bool = False) -> bool:
    """Move the times stored under a wrong clock next to the right ones, in their order. `db` must be open for writing.

    Return False, and change nothing, if it is the present clock that seems wrong, unless the caller trusts it.
    """
    require_set(now)
    verdict = judge(db, now)
    if verdict == "is_behind" and not trust_clock:
        return False
    # After a small step, a job's run keeps its time, so that its report is not sent a second time.
    stamps = _STAMPS if verdict == "stepped_back" else _STAMPS | _JOB_STAMPS
    columns = [(table, column) for table, names in stamps.items() for column in names]
    every_stamp = " UNION ".join(f"SELECT {column} AS stamp FROM {table}" for table, column in columns)
    db.execute(f"CREATE OR REPLACE TEMP TABLE stamps AS {every_stamp}")
    db.run(sql("plan_stamp_moves"), now=now, earliest=EARLIEST)
    db.run(sql("undo_wrong_clock"), now=now, earliest=EARLIEST)
    for table, column in columns:
        db.execute(f"UPDATE {table} SET {column} = moved_to FROM stamp_moves WHERE {column} = stamp")
    return True
