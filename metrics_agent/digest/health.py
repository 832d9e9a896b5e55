"""The verdict for a swarm coordinator: status, load, agents that have got worse, and the bottleneck."""

from collections import Counter
from datetime import datetime
from typing import Any

from msgspec import Struct

from metrics_agent.alerts.period import PeriodAlerts
from metrics_agent.digest.format_warnings import with_gaps
from metrics_agent.digest.spend import telemetry_section
from metrics_agent.digest.summary import summarise
from metrics_agent.digest.swarm import status, swarm_counts
from metrics_agent.digest.unnamed import leave_out_of_alerts
from metrics_agent.metrics.agents.toggles import DIGEST, left_out
from metrics_agent.metrics.dataset import Dataset
from metrics_agent.metrics.gather import gather
from metrics_agent.metrics.tasks.declines import Decline, declines
from metrics_agent.metrics.tasks.outcomes import outcomes
from metrics_agent.metrics.tasks.swarm import SwarmState
from metrics_agent.metrics.trends import trends
from metrics_agent.periods import WEEK, Window, last_24_hours
from reports.model.parts import Task, by_field_name
from reports.model.report import Alert, SourceStatus, Status, Swarm
from reports.render import words

BOTTLENECK_ITEMS = 5


class AgentLoad(Struct):
    agent: str
    active: int
    stalled: int
    blocked: int
    waiting_for_human: int


class Bottleneck(Struct):
    kind: str
    detail: str
    items: list[Task]


class Health(Struct):
    status: Status
    timestamp: datetime
    summary: str
    alerts: list[Alert]
    swarm: Swarm
    agent_load: list[AgentLoad]
    degraded_agents: list[Decline]
    bottleneck: Bottleneck | None
    sources: list[SourceStatus]

    def to_dict(self) -> dict[str, Any]:
        return dict(by_field_name(self))


def health(data: Dataset) -> Health:
    """Return the swarm's health.

    The alerts are those of a report on the last 24 hours. Agents are compared over 7 days, since a day has too few
    cases.
    """
    now, zone = data.now, data.config.zone
    figures = gather(data, last_24_hours(now, zone))
    alerts = PeriodAlerts(figures).reported()
    firing = [alert for alert in alerts if alert.state != "resolved"]
    hidden = left_out(figures.data, DIGEST, figures.period.window)
    leave_out_of_alerts(firing, hidden)
    # The summary speaks of sessions only where there is no tracker.
    has_tracker = figures.sources["beads"].state != "off"
    telemetry = None if has_tracker else telemetry_section(figures.data, figures.period.window, budgets=[])
    week = Window.before(now, WEEK)
    this_week, week_before = (outcomes(figures.data, window, "weekly").agents for window in (week, week.previous(zone)))
    return Health(
        status=status(figures, alerts),
        timestamp=now,
        summary=summarise(figures, trends(figures), telemetry),
        alerts=firing,
        swarm=swarm_counts(figures),
        agent_load=_load(figures.state) if figures.state else [],
        degraded_agents=declines(this_week, week_before),
        bottleneck=_bottleneck(figures.state, firing) if figures.state else None,
        sources=with_gaps(figures.data, figures.sources.values(), figures.period.window.start),
    )


def _load(state: SwarmState) -> list[AgentLoad]:
    groups = (state.active, state.stalled, state.blocked, state.waiting)
    counters = [Counter(issue.agent for issue in group) for group in groups]
    loads = [AgentLoad(agent, *(counter[agent] for counter in counters)) for agent in sorted(set().union(*counters))]
    return sorted(loads, key=lambda load: -load.active)


def _bottleneck(state: SwarmState, alerts: list[Alert]) -> Bottleneck | None:
    """Return the one cause that keeps the most tasks from moving. A long queue counts only if nothing is stuck."""
    candidates: list[tuple[int, Bottleneck]] = []

    def consider(size: int, kind: str, detail: str, items: list[Task]) -> None:
        if size:
            candidates.append((size, Bottleneck(kind, detail, items[:BOTTLENECK_ITEMS])))

    def tasks_are(count: int) -> str:
        return words.count(count, "task is", "tasks are")

    waiting, stalled = state.actionable_waits, state.stalled
    behind_waits = sum(root.holds_up for root in state.root_blockers if state.issues[root.id] in waiting)
    consider(
        len(waiting) + behind_waits,
        "human",
        f"{tasks_are(len(waiting))} waiting for a human",
        state.named(waiting, "waiting"),
    )
    for root in state.root_blockers[:1]:
        consider(
            root.holds_up,
            "dependency",
            f"{root.id} holds up {words.count(root.holds_up, 'task')}",
            state.named([state.issues[root.id]]),
        )
    ring = [state.issues[issue] for issue in state.graph.cycle()]
    consider(len(ring), "cycle", f"{tasks_are(len(ring))} in a dependency cycle", state.named(ring))
    marked = [issue for issue in state.blocked_by_status if not issue.waiting_since]
    consider(len(marked), "blocked", f"{tasks_are(len(marked))} marked blocked", state.named(marked))
    consider(
        len(stalled), "stalled", f"{tasks_are(len(stalled))} claimed but not moving", state.named(stalled, "unchanged")
    )
    if not candidates and any(alert.rule == "queue_depth" for alert in alerts):
        consider(
            1,
            "capacity",
            f"{tasks_are(len(state.ready))} ready, and {len(state.active)} active",
            state.named(state.ready),
        )
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None
