"""Recommended next steps. Each follows from a figure and names its tasks."""

from collections.abc import Callable, Iterable, Iterator

from metrics_agent.alerts.rules import NAMED_BLOCKERS, stalled_share
from metrics_agent.metrics.figures import Figures
from metrics_agent.metrics.tasks.declines import declines
from metrics_agent.metrics.tasks.swarm import LiveIssue, SwarmState
from reports.model.parts import Task
from reports.model.report import Alert, Recommendation
from reports.render import words

MAX_RECOMMENDATIONS = 6
MAX_ITEMS = 10
URGENT_PRIORITY = 1
URGENT_WAIT_HOURS = 48
REVIEW_WAIT_HOURS = 24
OLD_QUEUE_HOURS = 14 * 24
# Finishing one task to free one more is ordinary planning.
WORTHWHILE_HOLD_UP = 2

Found = Iterator[Recommendation]


def recommend(figures: Figures, alerts: list[Alert]) -> list[Recommendation]:
    """Return the recommendations, the most pressing first."""
    firing = {alert.rule for alert in alerts if alert.state != "resolved"}
    found: list[Recommendation] = []
    # A repository whose data ended before the window began gets no advice: its state is out of date.
    if state := figures.state_of(lambda part: part.outcomes.throughput.tasks_closed is not None):
        found += [item for rule in _STATE_RULES for item in rule(state)]
        found += _old_queue(state) if "queue_depth" in firing else ()
    found += [
        *_failures(figures),
        *_slowdowns(figures),
        *_bulk_closes(figures),
        *_waiting_reviews(figures),
        *_outdated_facts(figures),
    ]
    found += _rework(figures) if "review_iterations" in firing else ()
    return sorted(found, key=lambda item: _ORDER.index(item.id.partition(":")[0]))[:MAX_RECOMMENDATIONS]


def _step(name: str, action: str, reason: str, items: list[Task]) -> Recommendation:
    return Recommendation(id=name, action=action, reason=reason, items=items[:MAX_ITEMS])


def _advisable(state: SwarmState, issues: Iterable[LiveIssue]) -> list[LiveIssue]:
    """Leave out the waits that nobody can act on now."""
    return [issue for issue in issues if not (issue.waiting_since and issue.id in state.not_actionable)]


def _waits(state: SwarmState) -> Found:
    if waits := state.actionable_waits:
        longest = state.waited_hours(waits[0]) or 0
        reason = f"{words.count(len(waits), 'task is', 'tasks are')} waiting for a human"
        reason += " and for nothing else" if len(waits) < len(state.waiting) else ""
        reason += f", the longest for at least {words.hours(longest)}." if longest >= 1 else "."
        is_work = all(issue.is_for_a_person for issue in waits)
        action = "Take up the tasks that are left for a person" if is_work else "Answer the agents that are waiting"
        held_up = state.held_up_by(waits)
        ranked = sorted(waits, key=lambda issue: -held_up[issue.id])
        yield _step("answer_waits", action, reason, state.named(ranked, "waiting"))


def _security(state: SwarmState) -> Found:
    if found := [
        issue for issue in _advisable(state, state.issues.values()) if issue.is_security and issue.is_work_item
    ]:
        reason = (
            f"{words.count(len(found), 'task')} with a security label {'is' if len(found) == 1 else 'are'} still open."
        )
        yield _step("fix_security", "Fix the open security issues", reason, state.named(found))


def _cycle(state: SwarmState) -> Found:
    if ring := state.graph.cycle():
        reason = (
            f"{words.count(len(ring), 'task waits on itself', 'tasks wait on each other')}, and can never become ready."
        )
        yield _step(
            "break_cycle", "Break a dependency cycle", reason, state.named(state.issues[issue] for issue in ring)
        )


def _top_blockers(state: SwarmState) -> Found:
    """Name the tasks that hold up the most work, whatever the threshold of the `blocked_tasks` alert."""
    worthwhile = {root.id: root for root in state.root_blockers if root.holds_up >= WORTHWHILE_HOLD_UP}
    if issues := _advisable(state, (state.issues[root] for root in worthwhile))[:NAMED_BLOCKERS]:
        first, *others = (worthwhile[issue.id] for issue in issues)
        reason = f"It holds up {first.holds_up} blocked tasks"
        reason += f", and closing it frees {first.frees} at once." if first.frees else "."
        if others:
            counts = words.listing([str(root.holds_up) for root in others])
            reason += f" The next {'holds' if len(others) == 1 else 'ones hold'} up {counts}."
        yield _step("finish_blocker", _how_to_clear(state, issues[0]), reason, state.named(issues))


def _how_to_clear(state: SwarmState, blocker: LiveIssue) -> str:
    if blocker.id in state.superseded:
        return f"Close {blocker.id}, which is superseded"
    if blocker.is_deferred:
        return f"Resume the deferred {blocker.id}, or drop the dependencies on it"
    if blocker.waiting_since and not blocker.is_for_a_person:
        return f"Answer {blocker.id} first"
    if blocker in state.stalled:
        return f"Finish or release {blocker.id} first"
    return f"Finish {blocker.id} first"


def _stalled(state: SwarmState) -> Found:
    if state.stalled:
        reason = f"{stalled_share(state, len(state.stalled))}."
        held_up = state.held_up_by(state.stalled)
        ranked = sorted(state.stalled, key=lambda issue: -held_up[issue.id])
        yield _step("release_stalled", "Check or release stalled claims", reason, state.named(ranked, "unchanged"))


def _urgent(state: SwarmState) -> Found:
    urgent = [
        issue
        for issue in state.ready
        if issue.is_work_item
        and issue.priority is not None
        and issue.priority <= URGENT_PRIORITY
        and not issue.waiting_since
        and issue.id not in state.not_actionable
        and (state.age_hours(issue) or 0) > URGENT_WAIT_HOURS
    ]
    if urgent:
        reason = f"{words.count(len(urgent), 'P0 or P1 task is', 'P0 or P1 tasks are')} ready and over 2 days old."
        yield _step("start_urgent", "Start the urgent work, or lower its priority", reason, state.named(urgent))


def _finished_epics(state: SwarmState) -> Found:
    if epics := _advisable(state, state.finished_epics):
        reason = f"{words.count(len(epics), 'open epic has', 'open epics have')} no open child left."
        yield _step("close_epics", "Close the finished epics", reason, state.named(epics))


def _old_queue(state: SwarmState) -> Found:
    if old := [issue for issue in _advisable(state, state.ready) if (state.age_hours(issue) or 0) > OLD_QUEUE_HOURS]:
        old.sort(key=lambda issue: -(state.age_hours(issue) or 0))
        reason = (
            f"{len(old)} of the {len(state.ready)} ready tasks {'is' if len(old) == 1 else 'are'} over 14 days old."
        )
        yield _step("prune_queue", "Defer or drop what nobody picks up", reason, state.named(old))


def _failures(figures: Figures) -> Found:
    throughput = figures.outcomes.throughput
    if not throughput.tasks_failed:
        return
    reason = f"{words.count(throughput.tasks_failed, 'task')} failed, against {throughput.tasks_completed} completed."
    for decline in declines(figures.outcomes.agents, figures.previous.agents):
        if decline.metric == "success_rate":
            reason += f" For {decline.agent}, the {decline.detail}."
            break
    yield _step("review_failures", "Find out why tasks failed", reason, figures.named.failed)


def _slowdowns(figures: Figures) -> Found:
    for decline in declines(figures.outcomes.agents, figures.previous.agents):
        if decline.metric == "work_time_minutes":
            tasks = [task for task in figures.named.completed if task.agent == decline.agent]
            yield _step(
                f"check_agent:{decline.agent}", f"Check why {decline.agent} has slowed", f"Its {decline.detail}.", tasks
            )


def _rework(figures: Figures) -> Found:
    quality = figures.outcomes.quality
    reason = f"Only {quality.passed_first_review} of {quality.reviewed} passed their first review."
    yield _step("reduce_rework", "Turn repeated review comments into checks", reason, figures.named.reworked)


def _waiting_reviews(figures: Figures) -> Found:
    waiting = figures.pull_requests.waiting if figures.pull_requests else []
    if overdue := [pull for pull in waiting if (pull.age_hours or 0) > REVIEW_WAIT_HOURS]:
        reason = f"{words.count(len(overdue), 'PR has', 'PRs have')} been ready for over {REVIEW_WAIT_HOURS} h with no review."
        yield _step("review_prs", "Review the waiting pull requests", reason, overdue)


def _bulk_closes(figures: Figures) -> Found:
    if figures.named.bulk_closed:
        reason = f"{figures.outcomes.throughput.tasks_bulk_closed} tasks were closed in bursts of 20 or more a minute."
        yield _step("check_bulk_close", "Check that a bulk close was finished work", reason, figures.named.bulk_closed)


def _outdated_facts(figures: Figures) -> Found:
    if facts := figures.knowledge.outdated_facts:
        count = words.count(figures.knowledge.outdated_fact_count or 0, "fact was", "facts were")
        reason = f"{count} reported outdated, starting with {words.listing([fact.id for fact in facts[:3]])}."
        yield _step("curate_facts", "Correct or remove outdated facts", reason, [])


_STATE_RULES: tuple[Callable[[SwarmState], Found], ...] = (
    _waits,
    _security,
    _cycle,
    _top_blockers,
    _stalled,
    _urgent,
    _finished_epics,
)
_ORDER = (
    "answer_waits",
    "fix_security",
    "review_failures",
    "break_cycle",
    "finish_blocker",
    "review_prs",
    "release_stalled",
    "check_agent",
    "start_urgent",
    "reduce_rework",
    "check_bulk_close",
    "prune_queue",
    "curate_facts",
    "close_epics",
)
