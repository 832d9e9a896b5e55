"""The figures of one period, which reports and alerts are made from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from metrics_agent.ingest.freshness import UNCOLLECTED_LIMIT
from metrics_agent.metrics.agents.toggles import LeftOut
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.tasks.knowledge import FactBase, knowledge
from metrics_agent.metrics.tasks.outcomes import NamedOutcomes, Outcomes
from metrics_agent.metrics.tasks.swarm import SwarmState, joint_state
from metrics_agent.metrics.tasks.worktrees import WorktreeCounts
from metrics_agent.periods import Period, Window
from metrics_agent.sources import SOURCES
from reports.model.report import Knowledge, SourceStatus
from reports.model.services import PullFlow, PullRequests


@dataclass(frozen=True)
class Figures:
    """Every figure of one period, for one repository or for the sum of several. The defaults mean unknown."""

    data: Dataset
    period: Period
    state: SwarmState | None
    last_day: Window
    unalerted: LeftOut
    outcomes: Outcomes = field(default_factory=Outcomes)
    named: NamedOutcomes = field(default_factory=NamedOutcomes)
    # No alert rule reads these.
    blocked_week_before: int | None = None
    previous: Outcomes = field(default_factory=Outcomes)
    completed_last_24h: int | None = None
    completed_history: list[int | None] = field(default_factory=list)
    last_activity: datetime | None = None
    fact_bases: list[FactBase] = field(default_factory=list)
    worktrees: WorktreeCounts = field(default_factory=WorktreeCounts)
    # Added where GitHub is on.
    pull_requests: PullRequests | None = None
    pulls_last_24h: PullFlow = field(default_factory=PullFlow)
    # With several repositories: each one's own figures, by its name.
    parts: dict[str, "Figures"] = field(default_factory=dict)

    @property
    def repo(self) -> str:
        return self.data.config.repo.key

    @cached_property
    def sources(self) -> dict[str, SourceStatus]:
        return {source.name: self.data.status(source.name) for source in SOURCES}

    @cached_property
    def knowledge(self) -> Knowledge:
        return knowledge(self.fact_bases, self.period.week)

    @property
    def knows_state(self) -> bool:
        """Whether the swarm's state can be trusted.

        It cannot if its snapshot is over 26 hours older than the instant and the tracker has changed since.
        """
        if self.state is None:
            return False
        if self.parts:
            return all(part.knows_state for part in self.parts.values() if part.sources["beads"].state != "off")
        collected_at, newest_at = self.state.collection.collected_at, self.sources["beads"].newest_at
        return self.period.instant - collected_at <= UNCOLLECTED_LIMIT or newest_at is None or newest_at <= collected_at

    def state_of(self, is_wanted: Callable[["Figures"], bool]) -> SwarmState | None:
        """Return the combined state of the repositories that are wanted."""
        every = list(self.parts.values()) or [self]
        wanted = [part.state for part in every if is_wanted(part)]
        return self.state if len(wanted) == len(every) else joint_state(wanted)

    def repos_known(self, source: str, window: Window) -> list[str]:
        """Return the keys of those of several repositories whose source has data for the window."""
        return [part.repo for part in self.parts.values() if part.data.known(source, window)]
