"""Gathers the figures of one period, for one repository or for several."""

from collections.abc import Callable
from typing import Any

from metrics_agent.metrics.agents.toggles import ALERTS, left_out
from metrics_agent.metrics.arithmetic import known_sum
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.multi_repo import only
from metrics_agent.metrics.services.github import on_github
from metrics_agent.metrics.services.github_figures import with_pull_requests
from metrics_agent.metrics.tasks import outcomes
from metrics_agent.metrics.tasks.knowledge import fact_bases
from metrics_agent.metrics.tasks.swarm import joint_state, state_at
from metrics_agent.metrics.tasks.worktrees import joint_worktrees, worktree_counts
from metrics_agent.periods import DAY, HOUR, WEEK, Period, Window

HISTORY_PERIODS = 8


def gather(data: Dataset, period: Period) -> Figures:
    """Return the period's figures. Each is None where its source has no data for it."""
    data = data.for_period(period)
    if not data.config.members:
        return _of_one_repository(data, period)
    return with_pull_requests(_of_all_repositories(data, period, _parts(data, period, _of_one_repository)))


def gather_for_alerts(data: Dataset, period: Period) -> Figures:
    """Return only the figures that alert rules read, and leave the others unknown. It runs after every collection."""
    data = data.for_period(period)
    if not data.config.members:
        return _watched_in_one(data, period)
    parts = _parts(data, period, _watched_in_one)
    state = joint_state([part.state for part in parts.values()])
    return Figures(data, period, state, _last_day(period), left_out(data, ALERTS, period.window), parts=parts)


def _parts(data: Dataset, period: Period, figures_of: Callable[[Dataset, Period], Figures]) -> dict[str, Figures]:
    """Return each of several repositories' own figures, by its name."""
    parts = {}
    for member in data.config.members:
        with only(data.db, trackers=[member.repo.key]):
            parts[member.repo.name] = figures_of(data.with_config_of(member), period)
    return parts


def _watched_in_one(data: Dataset, period: Period) -> Figures:
    state = state_at(data, period.instant, is_slot=period.is_slot)
    # The rules on a window are about failures and reviews, which most swarms never record.
    if data.known("beads", period.window) and outcomes.may_have_failures_or_reviews(data, period.window):
        figures = Figures(data, period, state, **_of_the_window(data, period))
    else:
        figures = Figures(data, period, state, _last_day(period), left_out(data, ALERTS, period.window))
    # Reviews on GitHub replace the tracker's labels.
    return with_pull_requests(figures) if on_github(data.config) else figures


def _of_one_repository(data: Dataset, period: Period) -> Figures:
    week = Window.before(period.instant, WEEK)
    week_before = state_at(data, week.start, is_slot=period.is_slot) if data.known("beads", week) else None
    state = state_at(data, period.instant, is_slot=period.is_slot)
    figures = Figures(
        data=data,
        period=period,
        state=state,
        blocked_week_before=len(week_before.blocked) if week_before else None,
        fact_bases=fact_bases(data, period.week),
        worktrees=worktree_counts(data, period, map(state.own_id, state.active) if state else []),
        **_of_the_window(data, period),
        **_of_earlier_windows(data, period),
    )
    return with_pull_requests(figures)


def _of_all_repositories(data: Dataset, period: Period, parts: dict[str, Figures]) -> Figures:
    """Combine several repositories. One with no data for the window is left out of the earlier windows too."""
    every = parts.values()
    counted = [part.repo for part in every if part.data.known("beads", period.window)]
    with only(data.db, trackers=counted or data.config.repo_keys):
        from_history = _of_the_window(data, period) | _of_earlier_windows(data, period)
    before = [part.blocked_week_before for part in every if part.state]
    return Figures(
        data=data,
        period=period,
        state=joint_state([part.state for part in every]),
        blocked_week_before=None if None in before else known_sum(before),
        fact_bases=[base for part in every for base in part.fact_bases],
        worktrees=joint_worktrees(part.worktrees for part in every),
        parts=parts,
        **from_history,
    )


def _of_the_window(data: Dataset, period: Period) -> dict[str, Any]:
    """Return the fields of `Figures` that say what became of tasks in the period."""
    found = outcomes.outcomes(data, period.window, period.kind)
    return {
        "outcomes": found,
        "named": outcomes.named_outcomes(data, period.window, found),
        "last_day": _last_day(period),
        "unalerted": left_out(data, ALERTS, period.window),
    }


def _of_earlier_windows(data: Dataset, period: Period) -> dict[str, Any]:
    """Return the fields of `Figures` that the period is compared with."""
    history = [period.window]
    while len(history) < HISTORY_PERIODS:
        history.insert(0, history[0].previous(data.config.zone))
    last_day, *completed = outcomes.completed_counts(data, [_last_day(period), *history])
    return {
        "previous": outcomes.outcomes(data, history[-2], period.kind),
        "completed_last_24h": last_day,
        "completed_history": completed,
        "last_activity": outcomes.last_activity(data),
    }


def _last_day(period: Period) -> Window:
    # The day on which the clocks change is still "the last 24 hours" of its digest.
    is_a_day = abs(period.window.length - DAY) <= HOUR and period.is_slot
    return period.window if is_a_day else Window.before(period.instant, DAY)
