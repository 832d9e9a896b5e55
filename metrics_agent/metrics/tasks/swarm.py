"""The swarm's state at an instant: what is active, ready, blocked and waiting."""

import shlex
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from itertools import islice

from msgspec import Struct

from collectors.beads.ready_rules import ready_rules
from metrics_agent.ingest.log import SLOT_GRACE, Attempt, CollectionLog
from metrics_agent.metrics.agents.names import UNASSIGNED
from metrics_agent.metrics.arithmetic import hours_between, rounded
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.multi_repo import id_prefix
from metrics_agent.metrics.tasks.dependencies import DependencyGraph
from metrics_agent.metrics.tasks.tracker import task_snapshots
from metrics_agent.warehouse.connection import aware, scripts_beside
from reports.model.parts import Task
from reports.model.report import Blocker

sql = scripts_beside(__file__)

# Counts are always exact; only the lists of named tasks are cut.
MAX_NAMED_TASKS = 200


class LiveIssue(Struct, gc=False):
    """An issue that is not closed. Its times stay naive UTC, as stored, since few of them are ever used."""

    id: str
    title: str
    status: str
    priority: int | None
    assignee: str | None
    agent: str
    created_at: datetime | None
    unchanged_since: datetime | None
    waiting_since: datetime | None
    is_active: bool
    is_work_item: bool
    is_epic: bool
    is_security: bool
    is_postponed: bool
    can_be_ready: bool
    is_human_gate: bool
    is_for_a_person: bool

    @property
    def is_deferred(self) -> bool:
        return self.status == "deferred" or self.is_postponed

    @property
    def is_handoff_note(self) -> bool:
        """Whether it is one of the notes that Gas Town keeps `hooked` for good."""
        return self.status == "hooked" and not self.assignee and self.title.lower().endswith("handoff")


class SwarmState:
    """One repository's live issues at an instant.

    Every list is most urgent first, then oldest first, unless it says otherwise.
    """

    def __init__(self, data: Dataset, collection: Attempt, instant: datetime) -> None:
        data.require(task_snapshots)
        db, config = data.db, data.config
        self.settings = settings = config.settings.beads
        self._prefix = id_prefix(db, config)
        self._place = f" in {config.repo.name}" if config.group else ""
        self.collection = collection
        self.instant = instant
        # Ages stop when the source went stale or failed, since the issues may have changed after that.
        self.known_until = min(instant, data.status("beads").as_of or instant)
        at = {"collected_at": collection.collected_at, "instant": instant}
        rules = ready_rules(collection.cursor.get("bd_version"))
        live = db.execute(
            sql("live_issues"),
            **at,
            wakes_deferred=rules.wakes_deferred,
            undated_parent_hides=rules.undated_parent_hides,
            ready_statuses=["open", *(collection.cursor.get("active_statuses") or ())],
        )
        self.issues = {row[0]: LiveIssue(*row) for row in live.fetchall()}
        # The ids of the issues that another has replaced, though they are not closed.
        self.superseded = {
            row[0] for row in db.execute(sql("superseded"), collected_at=collection.collected_at).fetchall()
        }
        edges = db.execute(sql("edges"), **at).fetchall()
        inheritance = settings.block_inheritance
        all_levels = rules.blocks_all_levels if inheritance == "auto" else inheritance == "descendants"
        self.graph = DependencyGraph(self.issues, edges, all_levels=all_levels)

    @cached_property
    def ready(self) -> list[LiveIssue]:
        """The issues that `bd ready -n 0` lists."""
        postponed = {issue.id for issue in self.issues.values() if issue.is_postponed}
        return [
            issue
            for issue in self.issues.values()
            if issue.can_be_ready
            and issue.id not in self.graph.blocked
            and postponed.isdisjoint([issue.id, *self.graph.parents.get(issue.id, ())])
        ]

    @cached_property
    def blocked_by_dependency(self) -> list[LiveIssue]:
        """The issues that `bd blocked` lists, except deferred ones."""
        return [issue for issue in self.issues.values() if self._waits_on_others(issue)]

    @cached_property
    def blocked_by_status(self) -> list[LiveIssue]:
        return [issue for issue in self.issues.values() if issue.status == "blocked"]

    @cached_property
    def blocked(self) -> list[LiveIssue]:
        return [issue for issue in self.issues.values() if issue.status == "blocked" or self._waits_on_others(issue)]

    @cached_property
    def active(self) -> list[LiveIssue]:
        return [issue for issue in self.issues.values() if issue.is_active and issue.is_work_item]

    @cached_property
    def active_epics(self) -> list[LiveIssue]:
        above_active = self.graph.ancestors(issue.id for issue in self.issues.values() if issue.is_active)
        return [
            issue for issue in self.issues.values() if issue.is_epic and (issue.is_active or issue.id in above_active)
        ]

    @cached_property
    def finished_epics(self) -> list[LiveIssue]:
        """The epics that are still open though all their children are closed."""
        return [
            issue
            for issue in self.issues.values()
            if issue.is_epic
            and issue.status != "deferred"
            and (children := self.graph.children.get(issue.id))
            and not any(child in self.issues for child in children)
        ]

    @cached_property
    def waiting(self) -> list[LiveIssue]:
        """The tasks that wait for a human, longest wait first."""
        waiting = [issue for issue in self.issues.values() if issue.waiting_since and not issue.is_epic]
        return sorted(waiting, key=lambda issue: -(self.waited_hours(issue) or 0))

    @cached_property
    def waiting_epics(self) -> list[LiveIssue]:
        return [issue for issue in self.issues.values() if issue.waiting_since and issue.is_epic]

    @cached_property
    def not_actionable(self) -> set[str]:
        """The ids of the issues that nobody can act on now: they, or a parent, are blocked, deferred or superseded.

        The status `blocked` alone does not count, since agents set it when they ask a person.
        """
        set_aside = self.superseded | {issue.id for issue in self.issues.values() if issue.is_deferred}
        return set_aside | self.graph.descendants(set_aside) | self.graph.out_of_reach()

    @cached_property
    def actionable_waits(self) -> list[LiveIssue]:
        """The tasks that wait for a human and for nothing else, longest wait first."""
        return [issue for issue in self.waiting if issue.id not in self.not_actionable]

    @cached_property
    def stalled(self) -> list[LiveIssue]:
        """The active tasks that have not changed for too long and wait for nobody, longest first."""
        stalled = [
            issue
            for issue in self.active
            if self.unchanged_hours(issue) > self.settings.stalled_after_hours
            and not (issue.waiting_since or issue.is_handoff_note)
        ]
        return sorted(stalled, key=lambda issue: -self.unchanged_hours(issue))

    @cached_property
    def root_blockers(self) -> list[Blocker]:
        roots = self.graph.root_blockers(self._is_wanted)
        return [
            Blocker(
                id=task.id,
                title=task.title,
                age_hours=task.age_hours,
                agent=task.agent,
                priority=task.priority,
                frees=root.frees,
                holds_up=root.holds_up,
            )
            for root, task in zip(roots, self.named(self.issues[root.id] for root in roots), strict=True)
        ]

    def held_up_by(self, issues: Iterable[LiveIssue]) -> dict[str, int]:
        return self.graph.held_up_by((issue.id for issue in issues), self._is_wanted)

    def repository_state(self, issue: LiveIssue) -> "SwarmState":
        """Return the state of the issue's own repository."""
        return self

    def own_id(self, issue: LiveIssue) -> str:
        """Return the issue's id as its tracker writes it, without a repository's prefix."""
        return issue.id.removeprefix(self.repository_state(issue)._prefix)

    def command(self, issue: LiveIssue, template: str) -> str:
        """Return a command line for the issue and, with several repositories, where to run it."""
        return f"`{template.format(shlex.quote(self.own_id(issue)))}`{self.repository_state(issue)._place}"

    def age_hours(self, issue: LiveIssue) -> float | None:
        return hours_between(aware(issue.created_at), self.repository_state(issue).known_until)

    def unchanged_hours(self, issue: LiveIssue) -> float:
        return hours_between(aware(issue.unchanged_since), self.repository_state(issue).known_until) or 0

    def waited_hours(self, issue: LiveIssue) -> float | None:
        """Return a lower bound on the wait, or None if the wait was first seen only after the instant."""
        since = aware(issue.waiting_since)
        if since is None or since > self.instant + SLOT_GRACE:
            return None
        return hours_between(since, self.repository_state(issue).known_until)

    def named(self, issues: Iterable[LiveIssue], age: str = "created") -> list[Task]:
        """Return the issues as a report's tasks, aged since they were `created`, began `waiting` or are `unchanged`."""
        hours = {"created": self.age_hours, "waiting": self.waited_hours, "unchanged": self.unchanged_hours}[age]
        return [
            Task(
                id=issue.id,
                title=issue.title,
                age_hours=rounded(hours(issue)),
                agent=None if issue.agent == UNASSIGNED else issue.agent,
                priority=issue.priority,
            )
            for issue in islice(issues, MAX_NAMED_TASKS)
        ]

    def _is_wanted(self, issue_id: str) -> bool:
        return self.issues[issue_id].status != "deferred"

    def _waits_on_others(self, issue: LiveIssue) -> bool:
        return issue.id in self.graph.blocked and issue.status != "deferred"


def state_at(data: Dataset, instant: datetime, *, is_slot: bool) -> SwarmState | None:
    """Return one repository's state at the instant, or None if no collection describes it."""
    collection = CollectionLog(data.db, data.config.repo.key, "beads").describing(instant, is_slot=is_slot)
    if collection is None or data.status("beads").state == "off":
        return None
    return SwarmState(data, collection, instant)


_NEVER = datetime.max  # noqa: DTZ901 - stored times are naive


class JointState(SwarmState):
    """The combined state of several repositories."""

    def __init__(self, parts: Sequence[SwarmState]) -> None:
        freshest = max(parts, key=lambda part: (part.known_until, part.collection.collected_at))
        self.settings, self.instant = freshest.settings, freshest.instant
        self.collection, self.known_until = freshest.collection, freshest.known_until
        self._parts = {issue: part for part in parts for issue in part.issues}
        every = sorted((issue for part in parts for issue in part.issues.values()), key=_urgency)
        self.issues = {issue.id: issue for issue in every}
        self.superseded = {issue for part in parts for issue in part.superseded}
        self.graph = DependencyGraph.union(self.issues, [part.graph for part in parts])

    def repository_state(self, issue: LiveIssue) -> SwarmState:
        return self._parts[issue.id]


def joint_state(parts: Sequence[SwarmState | None]) -> SwarmState | None:
    known = [part for part in parts if part]
    return JointState(known) if known else None


def _urgency(issue: LiveIssue) -> tuple[object, ...]:
    return issue.priority is None, issue.priority, issue.created_at or _NEVER, issue.id
