"""Gathers every metric for one period, unknown wherever its source does not cover it."""

from dataclasses import dataclass, field
from datetime import datetime

from metrics_agent.collection.log import CollectionLog
from metrics_agent.config.loading import Config
from metrics_agent.metrics import outcomes
from metrics_agent.metrics.freshness import UNCOLLECTED_LIMIT, covers, source_statuses
from metrics_agent.metrics.knowledge import knowledge
from metrics_agent.metrics.outcomes import NamedOutcomes, Outcomes
from metrics_agent.metrics.swarm import SwarmState
from metrics_agent.metrics.toggles import ALERTS, LeftOut, left_out
from metrics_agent.metrics.worktrees import WorktreeCounts, worktree_counts
from metrics_agent.periods import DAY, HOUR, WEEK, Period, Times, Window
from metrics_agent.warehouse.session import Session
from reports.model import Knowledge, SourceStatus
from reports.services.github import PullFlow, PullRequests

HISTORY_PERIODS = 8


@dataclass(frozen=True)
class Figures:
    period: Period
    sources: dict[str, SourceStatus]
    state: SwarmState | None
    blocked_week_before: int | None
    outcomes: Outcomes
    previous: Outcomes
    named: NamedOutcomes
    completed_last_24h: int | None
    completed_history: list[int | None]
    last_activity: datetime | None
    knowledge: Knowledge
    worktrees: WorktreeCounts
    last_day: Window
    unalerted: LeftOut
    # Added where GitHub is on.
    pull_requests: PullRequests | None = None
    pulls_last_24h: PullFlow = field(default_factory=PullFlow)

    @property
    def knows_state(self) -> bool:
        """A collection from days before, with changes seen since, vouches for nothing."""
        if self.state is None:
            return False
        collected_at, newest_at = self.state.collection.collected_at, self.sources["beads"].newest_at
        return self.period.instant - collected_at <= UNCOLLECTED_LIMIT or newest_at is None or newest_at <= collected_at


def gather(session: Session, config: Config, period: Period, times: Times) -> Figures:
    """The session must have been through `prepare_tracker`."""
    window, instant = period.window, period.instant
    sources = {status.name: status for status in source_statuses(session, config, instant, times)}
    beads = sources["beads"]

    def outcomes_in(window: Window) -> Outcomes:
        return outcomes.outcomes(session, window, instant, period.kind) if covers(beads, window) else Outcomes()

    def completed_in(window: Window) -> int | None:
        return outcomes.completed_count(session, window) if covers(beads, window) else None

    def state_at(moment: datetime) -> SwarmState | None:
        collection = CollectionLog(session, config.repo.key, "beads").describing(moment, is_slot=period.is_slot)
        if collection is None or beads.state == "off":
            return None
        return SwarmState(session, config.settings.beads, collection, moment, beads.as_of)

    def blocked_at(moment: datetime) -> int | None:
        state = state_at(moment) if covers(beads, Window(moment, instant)) else None
        return len(state.blocked) if state else None

    blocked_week_before = blocked_at(instant - WEEK)
    state = state_at(instant)
    history = [window]
    while len(history) < HISTORY_PERIODS:
        history.insert(0, history[0].previous(config.zone))
    week = window if period.kind == "weekly" else Window.before(instant, WEEK)
    # The day on which the clocks change is still "the last 24 hours" of its digest.
    last_day = window if abs(window.length - DAY) <= HOUR and period.is_slot else Window.before(instant, DAY)
    return Figures(
        period=period,
        sources=sources,
        state=state,
        blocked_week_before=blocked_week_before,
        outcomes=outcomes_in(window),
        previous=outcomes_in(history[-2]),
        named=outcomes.named_outcomes(session, window) if covers(beads, window) else NamedOutcomes(),
        last_day=last_day,
        unalerted=left_out(session, config, ALERTS, window),
        completed_last_24h=completed_in(last_day),
        completed_history=[completed_in(past) for past in history],
        last_activity=outcomes.last_activity(session, instant),
        knowledge=Knowledge()
        if sources["knowledge"].state == "off"
        else knowledge(session, config, week, instant, week_is_known=covers(sources["knowledge"], week)),
        worktrees=WorktreeCounts()
        if sources["git"].state == "off"
        else worktree_counts(session, config, period, [issue.id for issue in state.active] if state else []),
    )
