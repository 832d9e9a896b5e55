"""Counts the busy worktrees. Git has no such notion, so the report prints the definition that was used."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass

from collectors.common.values import CLOCK_SLACK
from metrics_agent.ingest.log import CollectionLog
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.periods import HOUR, Period
from metrics_agent.warehouse.connection import Row


@dataclass(frozen=True)
class WorktreeCounts:
    # By path, since the trackers of one repository share its worktrees.
    is_busy: dict[str, bool] | None = None
    definition: str | None = None

    @property
    def busy(self) -> int | None:
        return None if self.is_busy is None else sum(self.is_busy.values())

    @property
    def total(self) -> int | None:
        return None if self.is_busy is None else len(self.is_busy)


def joint_worktrees(parts: Iterable[WorktreeCounts]) -> WorktreeCounts:
    """Combine several repositories' worktrees. One that they share is busy if it is busy for any."""
    known = [part for part in parts if part.is_busy is not None]
    busy_last = sorted((pair for part in known for pair in (part.is_busy or {}).items()), key=lambda pair: pair[1])
    return (
        WorktreeCounts(dict(busy_last), max((part.definition or "" for part in known), key=len))
        if known
        else WorktreeCounts()
    )


def worktree_counts(data: Dataset, period: Period, active_ids: Iterable[str]) -> WorktreeCounts:
    db, config = data.db, data.config
    collection = CollectionLog(db, config.repo.key, "git").describing(period.instant, is_slot=period.is_slot)
    if collection is None or data.status("git").state == "off":
        return WorktreeCounts()
    worktrees = db.rows(
        """FROM worktree_versions
           WHERE repo = $repo AND seen_from <= $collected AND (seen_until IS NULL OR seen_until > $collected)""",
        repo=config.repo.key,
        collected=collection.collected_at,
    )
    recent_hours = config.settings.worktrees.recent_commit_hours
    active = {issue_id.lower() for issue_id in active_ids}

    def is_busy(worktree: Row) -> bool:
        if worktree["declared_busy"] is not None:
            return bool(worktree["declared_busy"])
        committed_at = worktree["last_commit_at"]
        return bool(
            worktree["has_changes"]
            or (committed_at and -CLOCK_SLACK <= period.instant - committed_at < recent_hours * HOUR)
            or ids_in((worktree["branch"] or "").lower(), active)
        )

    definition = f"uncommitted changes, a commit in the last {recent_hours:g} h, or an active task's id in its branch"
    if any(worktree["declared_busy"] is not None for worktree in worktrees):
        definition = f"the status busy in worktree-status.jsonl or, if not listed there, {definition}"
    return WorktreeCounts({worktree["path"]: is_busy(worktree) for worktree in worktrees}, definition)


_WORD = re.compile(r"[^\W_]+")
_CHILD_SUFFIX = re.compile(r"\.\d")
_MAX_WORDS_IN_ID = 8


def ids_in(name: str, known: Container[str]) -> set[str]:
    """Return the known ids that appear whole in the name: `s-1` is not found in `s-12` or `s-1.2`."""
    words = list(_WORD.finditer(name))
    return {
        candidate
        for index, first in enumerate(words)
        for last in words[index : index + _MAX_WORDS_IN_ID]
        if (candidate := name[first.start() : last.end()]) in known and not _CHILD_SUFFIX.match(name, last.end())
    }
